"""Saves a fitted adapter into a model's folder, and loads it from there with the code that it was fitted with.

Saved pickles name `Fitted`, `DateColumns` and `_restored_context`, so these keep their names and their fields.
"""

import ast
import functools
import importlib.util
import io
import json
import os
import pickle
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FunctionType
from typing import IO, Any

import cloudpickle

from harness.adapter import Adapter, Context
from harness.worker import objects
from harness.worker.dates import DateColumns
from harness.worker.protocol import JobRequest

#: In a model's folder: the pickle, what the adapter's own `save` wrote, and where each copied module is.
PICKLE, OWN_FILES, MODULES = "fitted.pkl", "fitted", "modules.json"
#: The parts of the harness that a fitted adapter consists of.
_COPIED = ("harness.adapters.", "harness.toolkit.", "harness.data.original", "harness.data.splits")
#: While a model is loaded: the context of the job that loads it.
_current: list[Context] = []


@dataclass(frozen=True)
class Fitted:
    dates: DateColumns
    #: The adapter, or None if it saves itself.
    adapter: Adapter | None
    #: For one that saves itself: a pickled function that builds it anew.
    builder: bytes | None


def builder_of(adapter: Adapter, request: JobRequest) -> bytes | None:
    """The `Fitted.builder` of a new adapter."""
    defined = [name for name in ("save", "load") if getattr(type(adapter), name) is not getattr(Adapter, name)]
    if len(defined) == 1:
        raise TypeError(f"{type(adapter).__name__} must define both save(folder) and load(folder), or neither")
    if not defined:
        return None
    if request.target.endswith(objects.SUFFIX):
        return _dumps(functools.partial(pickle.loads, _dumps(adapter)))
    return _dumps(functools.partial(type(adapter), **ast.literal_eval(request.parameters)))


def save(adapter: Adapter, builder: bytes | None, dates: DateColumns, folder: Path) -> None:
    if builder:
        (folder / OWN_FILES).mkdir()
        adapter.save(folder / OWN_FILES)
    with (folder / PICKLE).open("wb") as file:
        _dump(Fitted(dates, None if builder else adapter, builder), file)


def list_modules(folder: Path) -> None:
    """Writes down the file of each loaded module that a model must take along, for the harness to copy."""
    installed = [Path(os.__file__).parent, *(Path(entry) for entry in sys.path if entry.endswith("-packages"))]
    elsewhere = tuple(f"{form}/" for path in installed for form in (path, path.resolve()))
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    own = {
        name: file
        for name, file in files.items()
        if isinstance(file, str) and file.startswith("/") and name not in ("__main__", "__mp_main__")
        if (name.startswith(_COPIED) if name.partition(".")[0] == "harness" else not file.startswith(elsewhere))
    }
    (folder / MODULES).write_text(json.dumps(own))


def load(folder: Path, context: Context) -> Fitted:
    """Unpickles a model. From here on, its modules come from its folder."""
    sys.dont_write_bytecode = True
    files = {name: folder / file for name, file in json.loads((folder / MODULES).read_bytes()).items()}
    sys.meta_path.insert(0, _SavedModules(files))
    sys.meta_path.append(_SavedNeighbours(files))
    _current[:] = [context]
    with (folder / PICKLE).open("rb") as file:
        fitted: Fitted = pickle.load(file)
    return fitted


class _SavedModules:
    """Finds the modules that the fit had loaded, before any other of the same name."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files
        #: The folders of the packages that have no `__init__.py`.
        self._bare = {
            name.rsplit(".", up)[0]: file.parents[up - (file.stem != "__init__")]
            for name, file in files.items()
            for up in range(1, name.count(".") + 1)
            if not name.startswith("harness.")
        }

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._files:
            return importlib.util.spec_from_file_location(name, self._files[name])
        if name not in self._bare:
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(self._bare[name])]
        return spec


class _SavedNeighbours:
    """Finds a module that lay beside those, and that is first imported only now."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._folders = sorted({str(file.parent) for name, file in files.items() if "." not in name})

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._folders) if path is None else None


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Context):
            return _restored_context, ({name: one for name, one in vars(value).items() if name != "workdir"},)
        parts = super().reducer_override(value)
        if isinstance(value, FunctionType) and parts is not NotImplemented and len(parts) > 2:
            # These are the pickler's own copy of the module's names. A function that reads its path still gets it.
            _, module_names, *_ = parts[1]
            for name in ("__file__", "__path__"):
                module_names.pop(name, None)
        return parts


def _restored_context(fields: dict[str, Any]) -> Context:
    """A context that an adapter kept, with the folder, cores and memory of the job that loads it."""
    (now,) = _current
    here = {"workdir": now.workdir, "cores": now.cores, "memory_mb": now.memory_mb, "started": time.monotonic()}
    fields.update(here)
    return Context(**fields)


def _dump(value: Any, file: IO[bytes]) -> None:
    _Pickler(file, protocol=5).dump(value)


def _dumps(value: Any) -> bytes:
    _dump(value, buffer := io.BytesIO())
    return buffer.getvalue()
