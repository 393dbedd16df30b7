"""Imports an adapter's file, or unpickles its object, and builds the adapter."""

import importlib
import importlib.util
import inspect
import os
import pickle
import pkgutil
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.adapter import PREDICTORS, Adapter, Skip
from harness.errors import UserError, unknown
from harness.locations import BUILT_IN, is_checkout
from harness.worker import objects


def build(target: str, parameters: dict[str, Any]) -> Adapter:
    """Builds the adapter at `target`, which is the path of a file or a pickle, or an entry point's `module:Class`."""
    if target.endswith(objects.SUFFIX):
        return _unpickle(Path(target))
    try:
        found = _import_file(Path(target)) if target.endswith(".py") else pkgutil.resolve_name(target)
    except ModuleNotFoundError as error:
        if not error.name or "." in error.name:
            raise
        raise Skip(f"needs the package {error.name!r}, which is not installed") from error
    cls = _only_adapter(found) if isinstance(found, ModuleType) else found

    accepted = inspect.signature(cls).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        for name in parameters.keys() - accepted.keys():
            raise unknown("parameter", name, accepted)
    try:
        return cls(**parameters)
    except (TypeError, ValueError) as error:
        if not parameters:
            raise
        raise UserError(f"Its parameters were not accepted: {error}") from error


def _unpickle(path: Path) -> Adapter:
    """Builds an object's adapter, and moves the job to where the object's relative paths and imports lead from."""
    import sklearn

    surroundings = objects.Surroundings.read_beside(path)
    os.chdir(surroundings.folder)
    for folder in surroundings.import_folders:
        _allow_imports(Path(folder))
    packed: objects.Packed = pickle.loads(path.read_bytes())
    sklearn.set_config(**packed.config)
    found: Any = packed.adapter
    if isinstance(found, Adapter):
        return found
    arguments = [] if isinstance(found, type) else [surroundings.original]
    return found(*arguments)


def _import_file(path: Path) -> ModuleType:
    builtin = BUILT_IN / "adapters"
    name = path.stem.replace(".", "_")
    if path.parent == builtin:
        name = f"harness.adapters.{name}"
    elif importlib.util.find_spec(name):
        name = f"adapter_{name}"

    _allow_imports(path.parent, but=path.stem)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _allow_imports(folder: Path, but: str = "") -> None:
    """Lets the job import the modules in a folder."""
    if folder == BUILT_IN / "adapters" or is_checkout(folder):
        sys.meta_path.append(_Neighbours(folder, but))
        return
    # Last, so that a file may be named after the package that it wraps. Only a namespace package, such as
    # autogluon, would still lose to it.
    for installed in (PathFinder.find_spec(file.stem) for file in folder.glob("*.py")):
        if installed and installed.origin is None:
            sys.modules.setdefault(installed.name, importlib.util.module_from_spec(installed))
    sys.path.append(str(folder))


class _Neighbours:
    """Finds the modules beside a file in a checkout, whose folders must not pass for `datasets` or `h2o`."""

    def __init__(self, folder: Path, adapter: str) -> None:
        self._folder, self._adapter = folder, adapter

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None or name in (self._adapter, "adapters", "datasets"):
            return None
        return PathFinder.find_spec(name, [str(self._folder)])


def _only_adapter(module: ModuleType) -> type[Adapter]:
    defined = {
        value
        for value in vars(module).values()
        if inspect.isclass(value) and issubclass(value, Adapter) and value.__module__ == module.__name__
    }
    leaves = [cls for cls in defined if not defined.intersection(cls.__mro__[1:])]
    if len(leaves) != 1:
        names = ", ".join(sorted(cls.__name__ for cls in leaves)) or "none"
        raise UserError(f"Its file must define one subclass of harness.Adapter, and defines {names}.")
    check_methods(leaves[0])
    return leaves[0]


def check_methods(cls: type[Adapter]) -> None:
    """Refuses an adapter's class that cannot fit or cannot predict."""
    lacking = sorted(cls.__abstractmethods__)
    if all(getattr(cls, method) is getattr(Adapter, method) for method in PREDICTORS.values()):
        lacking.append("predict_proba (for classes) or predict (for numbers)")
    if lacking:
        raise UserError(f"Its class {cls.__name__} must define {' and '.join(lacking)}.")
