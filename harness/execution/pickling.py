"""Pickles a user's object for a worker: with the code that the worker cannot import, and without anything fitted."""

import contextlib
import functools
import io
import json
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from harness.adapter import Adapter
from harness.errors import UserError
from harness.locations import BUILT_IN

PROTOCOL = 4
_STDLIB = (f"{sysconfig.get_path('stdlib')}/", f"{Path(sysconfig.get_path('stdlib')).resolve()}/")
_CACHED = type(functools.cache(len))
_LEAK = "and may have seen the test rows"
#: Prints where a worker finds each of the named top-level modules. As in a worker, a checkout's root is left out.
_FIND = """
import importlib.util, json, os, sys
sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != sys.argv[1]]
specs = {name: importlib.util.find_spec(name) for name in sys.argv[2:]}
places = {}
for name, spec in specs.items():
    if spec and spec.origin:
        file = os.path.realpath(spec.origin)
        places[name] = [os.path.dirname(file) if spec.parent == name else file]
    elif spec:
        places[name] = list(map(os.path.realpath, spec.submodule_search_locations))
print(json.dumps(places))
"""


class UnfittedPickler(cloudpickle.Pickler):
    """Puts a clone in the place of each estimator, wherever it is: in a step, an attribute or a function's globals."""

    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, PROTOCOL)
        #: The class names of the estimators that were fitted.
        self.fitted: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, Adapter) and value._has_seen_rows:
            raise UserError(f"This {kind.__name__} has been fitted, {_LEAK}. Give a new instance.")
        if kind is np.random.RandomState and _same_state(value, _global_random()):
            # SciPy's distributions hold it. In a job it has the job's seed.
            return _global_random, ()
        if kind is _CACHED and value.__module__ in ("__main__", *cloudpickle.list_registry_pickle_by_value()):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if callable(getattr(kind, "fit", None)) and not issubclass(kind, Adapter | type):
            return self._unfitted(value).__reduce_ex__(PROTOCOL)
        return super().reducer_override(value)

    def _unfitted(self, estimator: Any) -> Any:
        name, fitted = type(estimator).__name__, _is_fitted(estimator)
        if isinstance(estimator, FrozenEstimator):
            raise UserError(
                f"Its FrozenEstimator keeps what it has learnt, {_LEAK}. Give the estimator itself, to be fitted on "
                "each split. A model of other data can be loaded from its file within fit()."
            )
        try:
            copy = clone(estimator)
        except (TypeError, RuntimeError, AttributeError):
            copy = estimator
        # A pipeline holds nothing but its steps, which come here in their turn.
        if copy is estimator and _has_learnt(estimator) and not isinstance(estimator, Pipeline):
            raise UserError(f"Its {name} has been fitted, cannot be cloned, {_LEAK}. Give one that is not fitted yet.")
        self.fitted |= {name} if fitted and not _is_fitted(copy) else set()
        return copy


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    except (AttributeError, TypeError):  # It does not derive from scikit-learn's classes.
        return _has_learnt(estimator)
    return True


def _has_learnt(estimator: Any) -> bool:
    """Whether it says that it is fitted, or has a fitted attribute with something in it."""
    if hasattr(estimator, "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    attributes = getattr(estimator, "__dict__", {}).items()
    learnt = (value for name, value in attributes if name.endswith("_") and not name.startswith("__"))
    return any(value is not None and not (isinstance(value, list | dict) and not value) for value in learnt)


def _global_random() -> np.random.RandomState:
    return np.random.mtrand._rand


def _same_state(one: np.random.RandomState, other: np.random.RandomState) -> bool:
    return all(map(np.array_equal, one.get_state(), other.get_state()))


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def import_folders() -> list[Path]:
    """The folders on this Python's import path, apart from its own and those of its packages."""
    folders = dict.fromkeys(Path(entry).resolve() for entry in sys.path)
    return [one for one in folders if one.is_dir() and not _is_pythons(f"{one}/")]


@contextlib.contextmanager
def local_modules_by_value() -> Iterator[None]:
    """Within the block, what comes from the user's own modules is pickled as it is in memory, and not by its name."""
    before = cloudpickle.list_registry_pickle_by_value()
    local = [sys.modules[name] for name in _local_modules() if name not in before]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def _local_modules() -> list[str]:
    """The names of the loaded Python files that a worker would not find where this Python did."""
    places = {name: place for name, module in list(sys.modules.items()) if (place := _source_of(name, module))}
    tops = sorted({name.partition(".")[0] for name in places})
    # Editable packages are found by hooks of their own, so only a new Python can tell.
    asked = [sys.executable, "-P", "-c", _FIND, str(BUILT_IN), *tops]
    found = json.loads(subprocess.check_output(asked, text=True).splitlines()[-1]) if tops else {}
    homes = {name: found.get(name.partition(".")[0], ()) for name in places}
    return [name for name, place in places.items() if not any(map(place.is_relative_to, homes[name]))]


def _source_of(name: str, module: Any) -> Path | None:
    """A module's Python file or its folder, unless it belongs to Python, to `site-packages` or to the harness."""
    if type(module) is not ModuleType or name != module.__name__ or name.partition(".")[0] in ("harness", "__main__"):
        return None
    file = vars(module).get("__file__")
    # A folder without an `__init__.py` has no file.
    places = [file] if file else list(vars(module).get("__path__", ()))
    if not places or any(map(_is_pythons, places)) or (file and not file.endswith(".py")):
        return None
    return Path(places[0]).resolve()


def _is_pythons(path: str) -> bool:
    return "-packages/" in path or path.startswith(_STDLIB)
