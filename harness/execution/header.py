"""An adapter file's PEP 723 header, and the release, folder or git revision that takes its framework's place."""

import platform
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from harness import plugins
from harness.errors import UserError

_HEADER = re.compile(r"^# /// script\s*$((?:\n#(?: .*)?)+?)\n# ///\s*$", re.MULTILINE)
_ARCHIVES = (".whl", ".tar.gz", ".zip")


@dataclass(frozen=True)
class Header:
    requirements: tuple[str, ...] = ()
    #: Whether missing packages may be installed.
    install: bool = False
    #: The framework's package: the one that is named like the adapter, or else the first.
    package: str | None = None
    #: Where each of the framework's packages lies in its repository, if that has several.
    subdirectories: dict[str, str] = field(default_factory=dict)
    #: Whether it needs Java. Only `list` asks, and only of the adapters that come with the harness.
    java: bool = False

    @classmethod
    def read(cls, path: Path, adapter: str) -> "Header":
        """Reads an adapter file's header, and refuses one that this Python does not suit."""
        match = _HEADER.search(path.read_text("utf-8-sig", errors="replace"))
        try:
            header = tomllib.loads(re.sub(r"(?m)^# ?", "", match[1])) if match else {}
            if not isinstance(lines := header.get("dependencies", []), list):
                raise TypeError('dependencies must be a list, such as ["lightgbm"]')
            requirements = [Requirement(line) for line in lines]
            pythons = SpecifierSet(header.get("requires-python", ""))
            own = header.get("tool", {}).get("harness", {})
            install, subdirectories = own.get("install", True), dict(own.get("subdirectories", {}))
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"The `# /// script` header of {path.name} cannot be read: {error}") from None
        if not pythons.contains(platform.python_version(), prereleases=True):
            raise UserError(f"{path.name} requires Python {pythons}, and this is {platform.python_version()}.")
        names = [canonicalize_name(one.name) for one in requirements]
        package = canonicalize_name(adapter) if canonicalize_name(adapter) in names else next(iter(names), None)
        return cls(tuple(map(str, requirements)), install, package, subdirectories, bool(own.get("java")))

    def at_version(self, adapter: str, version: str) -> "Header":
        """The header with its framework pinned to `version`, which must lie within the header's range."""
        framework = self._framework(adapter)
        try:
            exact = Requirement(f"{framework.name}=={version}").specifier
        except (InvalidRequirement, InvalidSpecifier):
            raise UserError(f"{version!r} is not a version. Write it like {adapter}==2.5.0.") from None
        if version.endswith(".*"):
            exact &= framework.specifier
        elif not framework.specifier.contains(version, prereleases=True):
            raise UserError(f"The adapter {adapter} supports {framework.name}{framework.specifier}, and not {version}.")
        framework.specifier, framework.url = exact, None
        return self.with_requirements([str(framework)])

    def from_source(self, adapter: str, source: str) -> "Header":
        """The header with its framework from a wheel, or a folder or git address that may end in `@REVISION`."""
        framework, url = self._framework(adapter), _url(source)
        several = not url.endswith(_ARCHIVES) and "#" not in url
        places = {str(canonicalize_name(name)): place for name, place in self.subdirectories.items()} if several else {}
        # The range stays beside the address, so that uv refuses a build whose version is outside it.
        lines = [f"{framework.name}{framework.specifier}"] if framework.specifier else []
        lines += [f"{name} @ {url}#subdirectory={place}" for name, place in places.items() if name != self.package]
        framework.specifier = SpecifierSet()
        framework.url = f"{url}#subdirectory={places[self.package]}" if self.package in places else url
        return self.with_requirements([str(framework), *lines])

    def with_requirements(self, lines: list[str]) -> "Header":
        """The header with `lines` in place of its own requirements for those packages, and installing allowed."""
        replaced = {canonicalize_name(Requirement(line).name) for line in lines}
        kept = (line for line in self.requirements if canonicalize_name(Requirement(line).name) not in replaced)
        return replace(self, requirements=(*lines, *kept), install=True)

    def _framework(self, adapter: str) -> Requirement:
        if self.package is None:
            raise UserError(f"{adapter} declares no packages in a `# /// script` header, so it takes no version.")
        return next(one for one in map(Requirement, self.requirements) if canonicalize_name(one.name) == self.package)


def installs_itself(name: str, target: str) -> bool:
    """Whether an adapter comes with the harness and installs its own packages, and so runs only where it is named."""
    header = Header.read(Path(target), name) if Path(target) in plugins.shipped_adapters() else Header()
    return header.install and bool(header.requirements)


def without_own_environment(targets: Mapping[str, str]) -> list[str]:
    """The names that `--adapters all` stands for, of the known adapters' names and files."""
    return [name for name, target in targets.items() if not installs_itself(name, target)]


def source_name(source: str) -> str:
    """A source as a row's name shows it: without a host, a login or an absolute path's folders."""
    if source.startswith(("/", "~")) or "file://" in source:
        path, at, revision = source.partition("#")[0].partition("@")
        return f"{Path(path).name}{at}{revision}"
    url = _url(source) if _is_remote(source) else ""
    return urlsplit(url).path.strip("/").replace(".git@", "@").removesuffix(".git") if url else source


def _is_remote(source: str) -> bool:
    return "://" in source or source.startswith("git@")


def _url(source: str) -> str:
    if source.startswith("git@"):
        return f"git+ssh://{source.replace(':', '/', 1)}"
    if _is_remote(source):
        plain = source.startswith(("git+", "file:")) or urlsplit(source).path.endswith(_ARCHIVES)
        return source if plain else f"git+{source}"
    if (path := Path(source).expanduser()).exists() and source:
        return path.resolve().as_uri()
    folder, at, revision = source.partition("@")
    if at and (path := Path(folder).expanduser()).is_dir():
        return f"git+{path.resolve().as_uri()}@{revision}"
    raise UserError(f"{source!r} is neither a folder, a wheel nor a git address such as https://host/repository@main.")
