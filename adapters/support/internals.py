"""Guards an adapter against a framework's missing parts: private methods that are gone, and broken learners."""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType

from harness import Skip


def require_members(owner: type | ModuleType, *names: str) -> None:
    """Raises `Skip` if the class or module lacks one. An override of a method that is gone would quietly do nothing."""
    for name in names:
        if not hasattr(owner, name):
            raise Skip(
                f"This release has no {owner.__name__}.{name}, on which the adapter relies to keep the budget. "
                "Pin an older release, or update the adapter."
            )


def unavailable(modules: Mapping[str, str]) -> list[str]:
    """Imports each model family's module, outside the budget, and gives the families whose import fails.

    Such a module is marked as absent, which a framework copes with. It would not with the `ValueError` that XGBoost
    raises on a Mac without `libomp`.
    """
    missing = []
    for family, module in modules.items():
        try:
            importlib.import_module(module)
        except Exception as error:
            print(f"{family} is not available: {error}")
            sys.modules[module.partition(".")[0]] = None  # type: ignore[assignment]
            missing.append(family)
    return missing
