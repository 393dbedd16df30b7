"""The options of `fit` and `predict`. Light enough for `--help` to import."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from harness import options
from harness.errors import UserError, unknown
from harness.execution.options import JobOptions
from harness.options import Option, seconds, switch
from harness.tables.options import TableOptions

_PROBABILITY = float, lambda value: 0 <= value <= 1, "a probability from 0 to 1"
_SHARE = float, lambda share: 0 <= share < 1, "a share from 0 to below 1"
_HOLDOUT = "of the rows, for a trial fit's scores, threshold and importance; 0 makes no trial fit (0.2)"
#: The options that `fit` settles, and that a saved model therefore refuses.
_SETTLED = ("budget", "seed", "holdout", "no_refit", "task", "positive", "time", "test", "fold_column", "kinds")


@dataclass(frozen=True)
class PredictOptions(JobOptions):
    budget: Annotated[float, seconds("wall time per fit (240)")] = 240.0
    threshold: Annotated[
        float | None,
        Option("P", "call a row positive from this probability on (the best by --metric, if any)", *_PROBABILITY),
    ] = None


@dataclass(frozen=True)
class FitOptions(PredictOptions):
    holdout: Annotated[float, Option("SHARE", _HOLDOUT, *_SHARE)] = 0.2
    no_refit: Annotated[bool, switch("save the trial fit itself, and make none on all rows")] = False

    def __post_init__(self) -> None:
        if self.no_refit and not self.holdout:
            raise UserError("--no-refit saves the trial fit, and --holdout 0 makes none. Leave out one of them.")


def for_fitting(given: Mapping[str, Any]) -> tuple[FitOptions, TableOptions]:
    """Reads the options of a fit, in which None stands for the default."""
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() - (known := options.declared(FitOptions, TableOptions)).keys():
        raise unknown("option", name, known)
    return options.read(FitOptions, given), options.read(TableOptions, given)


def for_saved_model(given: Mapping[str, Any]) -> tuple[FitOptions, TableOptions]:
    """Reads the options of a saved model's prediction."""
    for name in (name for name in _SETTLED if given.get(name) is not None):
        raise UserError(f"{options.flag(name)} was settled when the model was fitted. Leave it out.")
    return for_fitting(given)
