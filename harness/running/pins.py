"""The package versions that a revision's requirement and lock files pin."""

import contextlib
import re
import tomllib

from packaging.utils import canonicalize_name

from harness.results.store import revisions
from harness.results.store.revisions import GitState

_PIN_FILE = re.compile(
    r".*(constraints|requirements).*\.(txt|in)|(.*/)?(pyproject\.toml|setup\.(py|cfg)|(uv|poetry|pdm)\.lock|pylock\.toml)"
)
_PIN = re.compile(r"""(?m)(?:^|["'])\s*([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?\s*==\s*(\d[\w.+!]*)(?![\w.*])""")


def differing(tree: GitState, other: GitState) -> dict[str, str]:
    """The version that `tree` pins of each package that `other` pins otherwise, or not at all."""
    names = [name for name in tree.differences(other) if _PIN_FILE.fullmatch(name)]
    ours, theirs = ({name: version for file in names for name, version in _pins(one, file)} for one in (tree, other))
    return {name: version for name, version in ours.items() if theirs.get(name) != version}


def _pins(tree: GitState, name: str) -> list[tuple[str, str]]:
    if name not in tree.blobs:
        return []
    if tree.is_working:
        text = (tree.root / name).read_text(errors="replace")
    else:
        text = revisions.git("-C", tree.root, "cat-file", "blob", tree.blobs[name]) or ""
    found = _PIN.findall(text)
    if "lock" in name.rpartition("/")[2]:
        with contextlib.suppress(tomllib.TOMLDecodeError):
            locked = tomllib.loads(text)
            packages = locked.get("package") or locked.get("packages") or []
            found = [(one["name"], one["version"]) for one in packages if "version" in one]
    return [(canonicalize_name(package), version) for package, version in found]
