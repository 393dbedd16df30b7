"""Where data is kept, and how public files get there."""

import hashlib
import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.errors import UserError

#: Seconds to connect, and of silence afterwards.
TIMEOUT = (10, 15)
RETRIES = 2


class Unavailable(UserError):
    """A dataset's files are absent and cannot be fetched. The message says how to get them."""


def data_folder() -> Path:
    """The folder where data is kept, with one subfolder per dataset."""
    from platformdirs import user_cache_path

    given = os.environ.get("HARNESS_DATA")
    return Path(given).expanduser() if given else user_cache_path("automl-harness") / "data"


def offline() -> bool:
    """Whether the user has forbidden downloads."""
    return os.environ.get("HARNESS_OFFLINE", "").lower() not in ("", "0", "false", "no")


@dataclass(frozen=True)
class Archive:
    """A public zip file. Checksums guard its download; files that a user puts in place are taken as they are."""

    url: str
    #: The path of each wanted file in the archive, to its SHA-256 where that is known.
    members: Mapping[str, str | None]
    sha256: str | None = None

    def missing(self, folder: Path) -> str | None:
        """What is absent from the folder, and how to get it."""
        absent = [member for member in self.members if not self._place(folder, member).is_file()]
        if not absent:
            return None
        when = "unset HARNESS_OFFLINE" if offline() else "run with a network connection"
        return f"Needs {' and '.join(absent)} from {self.url}: {when} to download, or unpack into {folder}."

    def fetch(self, folder: Path) -> list[Path]:
        """The members' paths in the folder, after downloading any that are absent."""
        if remedy := self.missing(folder):
            if offline():
                raise Unavailable(remedy)
            try:
                self._download(folder)
            except (OSError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
                # With a bad certificate the files are there to be had, so no simulation should run in their place.
                kind = UserError if _is_certificate(error) else Unavailable
                raise kind(f"The download failed ({describe_failure(error)}). {remedy}") from error
        return [self._place(folder, member) for member in self.members]

    def _download(self, folder: Path) -> None:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        print(f"Downloading {self.url}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # On the same file system, so that a file appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
            downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=TIMEOUT)
            name = "download.zip"
            store = pooch.create(
                scratch, "", registry={name: self.sha256}, urls={name: self.url}, retry_if_failed=RETRIES
            )
            path = store.fetch(name, downloader=downloader)
            with zipfile.ZipFile(path) as archive:
                unpacked = {member: Path(archive.extract(member, scratch)) for member in self.members}
            for member, expected in self.members.items():
                if expected and hashlib.sha256(unpacked[member].read_bytes()).hexdigest() != expected:
                    raise ValueError(f"{member} has the wrong checksum")
            for member, file in unpacked.items():
                if not self._place(folder, member).exists():
                    (folder / member).parent.mkdir(parents=True, exist_ok=True)
                    file.replace(folder / member)

    def _place(self, folder: Path, member: str) -> Path:
        """A member's path. A user may put its file straight into the folder, unless two members have that name."""
        flat = folder / PurePosixPath(member).name
        alone = [PurePosixPath(other).name for other in self.members].count(flat.name) == 1
        return flat if alone and flat.is_file() else folder / member


def _is_certificate(error: Exception) -> bool:
    return "CERTIFICATE_VERIFY_FAILED" in str(error)


def describe_failure(error: Exception) -> str:
    """Why a download failed, in a few words."""
    import requests

    if _is_certificate(error):
        detail = str(error).rpartition("verify failed: ")[2].partition(" (")[0]
        return f"the server's certificate is not valid: {detail}"
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "the server did not answer in time"
    if isinstance(error, requests.exceptions.ProxyError | requests.exceptions.SSLError):
        return f"the proxy or the encryption failed: {error}"
    if isinstance(error, requests.ConnectionError):
        return "no connection"
    return "wrong checksum" if "hash of downloaded file" in str(error) else str(error)
