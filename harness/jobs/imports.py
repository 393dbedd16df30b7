"""What source files import, read without running them."""

import ast
import sys
from collections.abc import Container, Iterable
from pathlib import Path


def closure(files: Iterable[Path], folder: Path, installed: Container[str] = ()) -> tuple[set[Path], set[str]]:
    """The files with all that they import from `folder`, and the top-level names that any of those imports."""
    found: set[Path] = set()
    names: set[str] = set()
    waiting = list(files)
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            new = _imports(path) - names - sys.stdlib_module_names - {"harness"}
            names |= new
            for name in (name for name in new if name not in installed):
                waiting += [*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")]
    return found, names


def _imports(path: Path) -> set[str]:
    """A file that cannot be parsed is left for its job to report."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, OSError, ValueError):
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return {name.partition(".")[0] for name in names}
