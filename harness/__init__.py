"""Benchmarks AutoML frameworks and hand-built baselines under fixed time budgets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.locations import BUILT_IN, PACKAGE

if TYPE_CHECKING:
    from harness.adapter import Adapter, Context, Skip
    from harness.api import compare, import_results, load_run, load_scores, run
    from harness.data.dataset import Dataset
    from harness.errors import UserError
    from harness.models.api import Model, fit, load_model
    from harness.results.run import Run
    from harness.running.fetching import fetch

__all__ = [
    "Adapter",
    "Context",
    "Dataset",
    "Model",
    "Run",
    "Skip",
    "UserError",
    "compare",
    "fetch",
    "fit",
    "import_results",
    "load_model",
    "load_run",
    "load_scores",
    "run",
]

if BUILT_IN != PACKAGE:
    __path__.append(str(BUILT_IN))

_HOMES = dict.fromkeys(("Adapter", "Context", "Skip"), "adapter")
_HOMES |= {"Dataset": "data.dataset", "UserError": "errors", "Run": "results.run", "fetch": "running.fetching"}
_HOMES |= dict.fromkeys(("Model", "fit", "load_model"), "models.api")


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that `--help` and the workers load only what they need."""
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(f"harness.{_HOMES.get(name, 'api')}"), name)
