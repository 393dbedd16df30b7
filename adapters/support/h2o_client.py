"""Stands for the package `h2o`, and imports it on first use, so that its JVM can start during that import."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

_SPEC = importlib.util.find_spec("h2o")
if _SPEC is None or _SPEC.origin is None:
    raise ModuleNotFoundError("No module named 'h2o'", name="h2o")
JAR = Path(_SPEC.origin).parent / "backend" / "bin" / "h2o.jar"


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(importlib.import_module("h2o"), name)
