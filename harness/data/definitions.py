"""Runs the Python files that define datasets."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from harness.data.download import data_folder
from harness.errors import UserError, unknown
from harness.fingerprint import fingerprint


class Definition:
    """A dataset file: its `load`, and its optional `missing`, `load_new` and `submission`."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"There is no file {path}.")
        self.path = path.resolve()
        self.folder = data_folder() / path.stem.replace("_", "-")
        self.module = ModuleType(f"_harness_dataset_{fingerprint(str(self.path))}")
        self.module.__file__ = str(self.path)
        # Dataclasses look their module up by name.
        sys.modules[self.module.__name__] = self.module
        with self._blamed():
            exec(compile(self.path.read_bytes(), self.path, "exec"), vars(self.module))

    def defines(self, function: str) -> bool:
        return callable(getattr(self.module, function, None))

    def call(self, function: str, parameters: Mapping[str, Any] | None = None, **supplied: Any) -> Any:
        """Calls a function with the user's `parameters`, and with the folder if it asks for it."""
        if not self.defines(function):
            raise UserError(f"{self.path.name} must define a function {function}().")
        target = getattr(self.module, function)
        with self._blamed():
            if "folder" in inspect.signature(target).parameters:
                supplied["folder"] = self.folder
            return target(**supplied, **_checked(target, parameters or {}, set(supplied)))

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(self.path)]
            where = f" in line {lines[-1]}" if lines else ""
            raise UserError(f"{self.path.name} failed{where}: {type(error).__name__}: {error}") from error


def _checked(function: Callable[..., Any], given: Mapping[str, Any], supplied: set[str]) -> dict[str, Any]:
    accepted = {name: p for name, p in inspect.signature(function).parameters.items() if name not in supplied}
    checked = {}
    for name, value in given.items():
        if name not in accepted:
            raise unknown("dataset parameter", name, accepted)
        hint = accepted[name].annotation
        words = hint.split("|") if isinstance(hint, str) else get_args(hint) or [hint]
        allowed = {getattr(word, "__name__", str(word)).strip().removesuffix("Type") for word in words}
        if isinstance(value, float) and "int" in allowed and value.is_integer():
            value = int(value)
        found = type(value).__name__.removesuffix("Type")
        plain = allowed <= {"int", "float", "str", "bool", "None"} and not hasattr(hint, "__origin__")
        if plain and found not in allowed and not (found == "int" and "float" in allowed):
            raise UserError(f"The dataset parameter {name} must be {' or '.join(sorted(allowed))}, not {value!r}.")
        checked[name] = value
    return checked
