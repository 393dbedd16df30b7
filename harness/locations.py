"""Where the harness's own files are. A wheel has `adapters` and `datasets` inside the package, a checkout beside it."""

from pathlib import Path


def is_checkout(folder: Path) -> bool:
    """Whether a folder is the root of the harness's source tree."""
    return (folder / "harness" / "__init__.py").exists() and not (folder / "harness" / "adapters").is_dir()


PACKAGE = Path(__file__).resolve().parent
#: The folder that holds the built-in `adapters` and `datasets`.
BUILT_IN = PACKAGE.parent if is_checkout(PACKAGE.parent) else PACKAGE
