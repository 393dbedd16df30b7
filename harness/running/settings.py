"""Declares a run's options. It imports nothing heavy, since `--help` needs it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from harness import options, plugins
from harness.errors import UserError
from harness.execution.options import JobOptions
from harness.options import Option, as_given, count, switch


def _budgets(given: Any) -> tuple[float, ...]:
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    return tuple(sorted({float(part) for part in parts}))


def _path(given: Any) -> Path:
    return Path(given).expanduser()


_DATASETS = (
    "names, table files, .py files, openml:ID, openml:task/ID, openml:suite/ID, amlb or tabarena, with commas between; "
    "amlb:task=binary,max_rows=5000 takes part of a suite (ad-image,news,ctr)"
)
_ADAPTERS = (
    "names or .py files, or all; logistic:C=0.1 sets a parameter, flaml==2.5.0 a version and flaml@../FLAML a folder "
    "or git address (constant,logistic,rda,c50,h2o,autogluon,flaml; for regression, elastic-net and random-forest "
    "are the baselines)"
)
_BUDGETS = _budgets, lambda each: bool(each) and all(0 < one < math.inf for one in each), "seconds above 0"
_SHARE = float, lambda share: 0 < share < 1, "a share between 0 and 1"
_SPLIT = str, lambda kind: kind in ("grouped", "random"), "grouped or random"
_FOLDER = _path, lambda path: not path.is_file(), "a folder"


@dataclass(frozen=True)
class Settings(JobOptions):
    datasets: Annotated[Any, Option("NAMES", _DATASETS, as_given)] = None
    adapters: Annotated[Any, Option("NAMES", _ADAPTERS, as_given)] = None
    budget: Annotated[
        tuple[float, ...],
        Option("SECONDS", "wall time per fit; a list such as 15,60,240 gives a curve (240)", *_BUDGETS),
    ] = (240.0,)
    repeats: Annotated[int | None, count("splits of each dataset (5, or all given folds)")] = None
    test_size: Annotated[float, Option("SHARE", "of the rows, for testing (0.2)", *_SHARE)] = 0.2
    split: Annotated[str, Option("KIND", "grouped keeps identical rows together, random not (grouped)", *_SPLIT)] = (
        "grouped"
    )
    settle: Annotated[bool, switch("repeat only where a verdict is open; --repeats is then the most")] = False
    margin: Annotated[float, options.margin()] = options.MARGIN
    jobs: Annotated[int, count("jobs at a time, each on cores of its own (1)")] = 1
    scheduler: Annotated[Any, Option("ADDRESS", "of a Dask cluster, as tcp://host:8786", as_given, recorded=False)] = (
        None
    )
    out: Annotated[Path | None, Option("FOLDER", "(a new one under results/)", *_FOLDER, recorded=False)] = None
    config: Annotated[Path | None, Option("FILE", "a TOML file of these options", _path, wanted="a file")] = None
    fresh: Annotated[bool, switch("reuse no job")] = False
    retry_failed: Annotated[bool, switch("run the failed jobs again")] = False
    dry_run: Annotated[bool, switch("print the plan and stop")] = False


def one_budget(given: Any) -> float:
    """Reads `--budget` for a command that takes one number and no list."""
    budgets = options.read(Settings, {"budget": given}).budget
    if len(budgets) > 1:
        raise UserError("This command takes one --budget, not a list.")
    return budgets[0]


def adapter_items(given: Any) -> Any:
    """The user's dictionary of adapters, or else a list of them, in which objects stay as they are."""
    if isinstance(given, Mapping):
        return given
    if isinstance(given, str | Path):
        return specs(given)
    listed = given if isinstance(given, list | tuple) else [given]
    return [str(one) if isinstance(one, Path) else one for one in listed]


def specs(given: Any) -> list[str]:
    """The items of `--datasets` or `--adapters`, given as a list or as one text."""
    if isinstance(given, list | tuple):
        return list(map(str, given))
    return [str(given)] if Path(str(given)[:255]).is_file() else plugins.split_specs(str(given))
