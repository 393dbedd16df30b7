"""Finds adapter and dataset files, and reads the `name:key=value` that selects one."""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import privacy
from harness.errors import UserError

_PARAMETER = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


def builtin_folder(kind: str) -> Path:
    """Where the built-in "adapters" or "datasets" are: inside an installed package, or beside a checkout's."""
    package = Path(__file__).resolve().parent
    return package / kind if (package / kind).is_dir() else package.parent / kind


def shipped_adapters() -> set[Path]:
    """The files of the adapters that come with the harness. In a checkout, a user's may lie beside them."""
    folder = builtin_folder("adapters")
    return {folder / name for name in (folder / "shipped.txt").read_text().split()}


def find(kind: str) -> dict[str, Path]:
    """The "adapters" or "datasets" by name. Files in the working directory's folder of that name come first."""
    paths = [path for folder in (builtin_folder(kind), Path.cwd() / kind) for path in folder.glob("[!_.]*.py")]
    return dict(sorted({path.stem.replace("_", "-"): path.resolve() for path in paths}.items()))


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
