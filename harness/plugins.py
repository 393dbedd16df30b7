"""Finds the files that extend the harness, and reads the `name:key=value` that selects one."""

import ast
import inspect
import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from harness import privacy
from harness.errors import UserError
from harness.locations import BUILT_IN

#: The simple baselines of the default suite, for classes and for numbers.
BASELINES = {"classification": ("logistic", "rda", "c50"), "regression": ("elastic-net", "random-forest")}
_PARAMETER = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


def shipped_adapters() -> set[Path]:
    """The files of the adapters that come with the harness. In a checkout, a user's may lie beside them."""
    folder = BUILT_IN / "adapters"
    return {folder / name for name in (folder / "shipped.txt").read_text().split()}


def find(kind: str) -> dict[str, Path]:
    """The "adapters" or "datasets" by name. Files in the working directory's folder of that name come first."""
    paths = [path for folder in (BUILT_IN / kind, Path.cwd() / kind) for path in folder.glob("[!_.]*.py")]
    return dict(sorted({path.stem.replace("_", "-"): path.resolve() for path in paths}.items()))


@cache
def members(package: str) -> list[Any]:
    """All that the files of one of the harness's own packages define or import."""
    files = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [value for file in files for value in vars(import_module(file.name)).values()]


def kinds_of(base: Any) -> list[Any]:
    """The concrete subclasses in the files beside that of `base`. The one marked as the `fallback` comes last."""
    classes = filter(inspect.isclass, members(base.__module__.rpartition(".")[0]))
    concrete = dict.fromkeys(one for one in classes if issubclass(one, base) and not inspect.isabstract(one))
    return sorted(concrete, key=lambda one: vars(one).get("fallback", False))


def defines(path: Path, function: str) -> bool:
    """Whether a file defines a function of this name, read without running the file."""
    try:
        statements = ast.parse(path.read_bytes()).body
        return any(isinstance(one, ast.FunctionDef) and one.name == function for one in statements)
    except SyntaxError:
        return False


def summary(path: Path) -> str:
    """The first line of a file's docstring, read without running the file."""
    try:
        return (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
    except SyntaxError as error:
        return f"Has a syntax error in line {error.lineno}."


def split_specs(text: str) -> list[str]:
    """Splits `a,b:x=1,y=[2,3],c` into `a`, `b:x=1,y=[2,3]` and `c`."""
    specs: list[str] = []
    for piece in _split_outside_brackets(text, ","):
        if specs and ":" in specs[-1] and _PARAMETER.match(piece):
            specs[-1] += f",{piece}"
        else:
            specs.append(piece)
    return specs


def parse(spec: str) -> tuple[str, dict[str, Any]]:
    """Splits `name:x=1,y=a` (or `name:x=1:y=a`) into the name and its parameters."""
    name, *rest = re.split(r":(?=\s*\w+\s*=)", spec, maxsplit=1)
    parameters = {}
    for piece in _split_outside_brackets("".join(rest), r",|:(?=\s*\w+\s*=)"):
        match = _PARAMETER.match(piece)
        if not match:
            raise UserError(f"Cannot read {piece!r} in {spec!r}. Write parameters as name:key=value,key=value.")
        parameters[match[1]] = _value(match[2].strip())
    return name.strip(), parameters


def public_name(name: str, parameters: Mapping[str, Any]) -> str:
    """`name:key=value,key=value` for tables and folders, without secrets or folders. `parse` reads it back."""
    shown = ",".join(f"{key}={privacy.public_value(key, value)}" for key, value in parameters.items())
    return f"{name}:{shown}" if shown else name


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    pieces = re.findall(rf"""(?:\[[^\]]*\]|\([^)]*\)|\{{[^}}]*\}}|"[^"]*"|'[^']*'|(?!{separator})[\s\S])+""", text)
    return [piece.strip() for piece in pieces if piece.strip()]


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)
