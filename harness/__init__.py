"""Benchmarks AutoML frameworks and hand-built baselines under fixed time budgets."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.adapter import Adapter as Adapter
    from harness.adapter import Context as Context
    from harness.adapter import Skip as Skip
    from harness.api import compare as compare
    from harness.api import load_run as load_run
    from harness.api import load_scores as load_scores
    from harness.api import run as run
    from harness.data.dataset import Dataset as Dataset
    from harness.errors import UserError as UserError
    from harness.results.folder import Run as Run

# In a checkout, `adapters` and `datasets` lie beside this package; a wheel has them inside it.
if not Path(__file__).with_name("adapters").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

# Imported on first use, so that `--help` and the workers load only what they need.
_HOMES = {
    "Adapter": "adapter",
    "Context": "adapter",
    "Skip": "adapter",
    "Dataset": "data.dataset",
    "UserError": "errors",
    "Run": "results.folder",
    "run": "api",
    "load_run": "api",
    "load_scores": "api",
    "compare": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(f"harness.{_HOMES[name]}"), name)
