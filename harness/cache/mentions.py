"""The modules, files and variables that source files and parameters name, found without running anything."""

import ast
import os
import re
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.fingerprint import signature

_FILE_NAME = re.compile(r"[^\n\0]{0,500}\w\.\w{1,12}")
_HIDDEN_NAME = re.compile(r"([^\n\0]{0,500}/)?\.[\w-]{1,50}")
_FOLDER_NAME = re.compile(r"[\w.][\w./-]{0,100}")
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]+")


@dataclass
class Mentions:
    #: The source files, with all that they import from the adapter's folder.
    sources: set[Path] = field(default_factory=set)
    #: The top-level names that they import.
    modules: set[str] = field(default_factory=set)
    #: Their string literals.
    texts: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, files: Iterable[Path], folder: Path, installed: Container[str] = ()) -> "Mentions":
        found, waiting = cls(), list(files)
        while waiting:
            if (path := waiting.pop()) not in found.sources:
                modules, texts = _parse(path, signature(path))
                for name in modules - found.modules:
                    if name not in installed:
                        waiting += [*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")]
                found.sources.add(path)
                found.modules |= modules
                found.texts |= texts
        return found

    def variables(self) -> set[str]:
        return set(filter(_VARIABLE_NAME.fullmatch, self.texts))

    def files(self, folders: Iterable[Path]) -> set[Path]:
        """The files that a literal such as "weights.bin" names, in these folders or in one that a literal names."""
        absolute = {path for text in self.texts if (path := as_absolute(text))}
        bases = {*folders, *filter(os.path.isdir, absolute)}
        parts = [text for text in self.texts if _FOLDER_NAME.fullmatch(text)]
        bases |= set(filter(os.path.isdir, [base / part for base in bases for part in parts]))
        names = [text for text in self.texts if _FILE_NAME.fullmatch(text) or _HIDDEN_NAME.fullmatch(text)]
        candidates = (Path(os.path.normpath(base / name.lstrip("/"))) for base in bases for name in names)
        named = {path for path in absolute if _FILE_NAME.fullmatch(path.name) and os.path.isdir(path.parent)}
        return named | set(filter(os.path.isfile, candidates))


def as_absolute(text: str) -> Path | None:
    """The text as an absolute path, or None unless it begins at the root or in a home folder."""
    expanded = os.path.expanduser(text) if "\0" not in text else ""  # noqa: PTH111
    return Path(os.path.normpath(expanded)) if expanded.startswith("/") and expanded.strip("/") else None


def parameter_paths(parameters: Mapping[str, Any], bases: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """The paths that parameters name, each with whether it was absolute. A relative one must exist below a base."""
    for text in _texts_in(parameters):
        if path := as_absolute(text):
            yield path, True
        elif text.strip("/") and "\0" not in text:
            found = (Path(os.path.normpath(base / text)) for base in bases)
            yield from ((path, False) for path in found if os.path.exists(path))


def _texts_in(value: Any) -> Iterator[str]:
    """The strings in a parameter's value, however deep in lists and dictionaries."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple | set):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(item)


@lru_cache(maxsize=4096)
def _parse(path: Path, signature: str) -> tuple[frozenset[str], frozenset[str]]:
    """A file's imports and string literals. One that cannot be parsed is left for its job to report."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, OSError, ValueError):
        return frozenset(), frozenset()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    modules = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"harness"}
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return frozenset(modules), frozenset(texts)
