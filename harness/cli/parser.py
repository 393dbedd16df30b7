"""The commands and their options. Values stay text here: the engine checks them, for Python callers too."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from harness.errors import UserError, unknown
from harness.text import command

_RUN = {
    "--datasets NAMES": "names, table files, .py files or openml:ID, with commas between (ad-image,news,ctr)",
    "--adapters NAMES": "names or .py files, or all; logistic:C=0.1 sets a parameter, flaml==2.5.0 a version and "
    "flaml@../FLAML a folder or git address "
    "(constant,logistic,rda,c50,h2o,autogluon,flaml)",
    "--budget SECONDS": "wall time per fit; a list such as 15,60,240 gives a curve (240)",
    "--repeats N": "splits of each dataset (5)",
    "--test-size SHARE": "of the rows, for testing (0.2)",
    "--split KIND": "grouped keeps identical rows on one side, random does not (grouped)",
    "--jobs N": "jobs at a time, each on cores of its own (1)",
    "--scheduler ADDRESS": "of a Dask cluster to run the jobs on, such as tcp://host:8786",
    "--out FOLDER": "(one under results/, named after the commit and the settings)",
    "--config FILE": "a TOML file of these options",
    "--fresh": "reuse no job",
    "--retry-failed": "run the failed jobs again",
    "--dry-run": "print the plan and stop",
}
_JOB = {
    "--grace SECONDS": "past the budget before the kill (the larger of 10 s and 10%%)",
    "--seed N": "of the splits and the adapters (0)",
    "--cores N": "per job (what the machine or container allows)",
    "--memory SIZE": "per job, such as 512M or 8G (85%% of what the machine or container allows)",
}
_TABLE = {
    "--target COLUMN": "the labels",
    "--positive LABEL": "of two classes (1 or true where those are the labels, else the rarer)",
    "--group COLUMN": "rows with one value stay on one side of a split",
    "--rank-within COLUMN": "rows with one value are ranked against each other, for MAP",
    "--drop COLUMNS": "that are not features",
    "--metric NAME": "to rank by: kappa, kappa_argmax, auc, map, logloss or ap_at_k (the dataset's own)",
    "--kinds COLUMN=KIND,...": "numeric, category, text or date, in place of what the values suggest",
    "--encoding NAME": "of a text file (utf-8)",
    "--header LINE": "the header's line, or none: columns are then named 1, 2, ... (the line that names the target)",
    "--sheet NAME": "of a workbook",
    "--decimal MARK": ". or , where the values leave it open",
    "--date-format FORMAT": "such as %%d/%%m/%%Y, where the values leave it open",
}
_WHICH_RUN = {"[run]": "a run's folder or a git revision (the latest run)"}
_COMPARE = {
    "a": "the run before: a folder or a git revision",
    "[b]": "the run after (the working tree's)",
    "--metric NAME": "to judge by (each dataset's main one)",
    "--margin SIZE": "the least change that counts (0.002)",
    "--format markdown|csv|json": "(markdown)",
    "--run-missing": "first make a side's missing run here, with the other side's options and data",
    "--allow-gaps": "pass although some rows of the baseline could not be compared",
}
_PREDICT = {
    "--dataset NAME": "the labelled rows: a name, a table file or a .py file",
    "--adapter NAME": "a name or a .py file",
    "--input FILE": "the rows to score",
    "--output FILE": "a new CSV file (standard output)",
    "--budget SECONDS": "wall time for the fit (240)",
    "--threshold P": "call a row positive from this probability on (the most probable class)",
    "--submission": "write the dataset's contest format instead",
}
#: Each command's handler, its purpose, and its groups of arguments.
_COMMANDS: dict[str, tuple[str, str, dict[str, dict[str, str]]]] = {
    "run": (
        "run:run",
        "run a suite and print its leaderboard",
        {"the run": _RUN, "each job": _JOB, "own tables": _TABLE},
    ),
    "leaderboard": (
        "results:leaderboard",
        "print a run's leaderboard again",
        {"arguments": _WHICH_RUN | {"--format markdown|csv|json|latex": "(markdown)"}},
    ),
    "compare": (
        "results:compare",
        "compare two runs; exit 1 if anything got worse or newly fails, and 3 if it cannot tell",
        {"arguments": _COMPARE},
    ),
    "report": (
        "report:write",
        "write report.html into a run's folder",
        {"arguments": _WHICH_RUN | {"--logs": "show failed jobs' logs, which may quote the data"}},
    ),
    "list": ("catalogue:show", "list adapters, datasets and runs, with what is missing", {}),
    "inspect": (
        "profile:show",
        "profile a dataset",
        {"arguments": {"dataset": "a name, a table file, a .py file or openml:ID"}, "own tables": _TABLE},
    ),
    "new": ("adapters:new", "write a starter adapter", {"arguments": {"name": "the file is NAME.py"}}),
    "check": (
        "adapters:check",
        "test an adapter against the contract; exit 1 if it breaks it",
        {"arguments": {"adapter": "a name or a .py file", "--budget SECONDS": "for each small fit (3)"}},
    ),
    "predict": (
        "predict:predict",
        "train one adapter on all labelled rows and score a new file",
        {"arguments": _PREDICT, "the job": _JOB, "own tables": _TABLE},
    ),
}
_REQUIRED = ("--dataset", "--adapter", "--input")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See `{command(*self.prog.split()[1:], '--help')}`.")


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The options that were given, and the command's `handler`."""
    parser = _Parser(prog="harness", description="Benchmarks AutoML frameworks under fixed time budgets.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    flags = []
    for name, (handler, purpose, groups) in _COMMANDS.items():
        subparser = commands.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}. Defaults are in brackets.", allow_abbrev=False
        )
        subparser.set_defaults(handler=handler)
        for title, declared in groups.items():
            group = subparser.add_argument_group(title)
            for usage, text in declared.items():
                word, _, value = usage.partition(" ")
                group.add_argument(word.strip("[]"), help=text, **_form(word, value))
                flags += [word] if [name] == list(arguments[:1]) else []

    if arguments and not arguments[0].startswith("-") and arguments[0] not in _COMMANDS:
        raise unknown("command", arguments[0], _COMMANDS)
    options, strays = parser.parse_known_args(arguments or ["--help"])
    if strays and strays[0].startswith("--"):
        raise unknown("option", strays[0].partition("=")[0], (flag for flag in flags if flag.startswith("--")))
    if strays:
        raise UserError(
            f"Unexpected {strays[0]!r}. Lists take commas and no spaces; see `{command(arguments[0], '--help')}`."
        )
    return {name: value for name, value in vars(options).items() if value is not None}


def _form(word: str, value: str) -> dict[str, Any]:
    if not word.startswith("--"):
        return {"metavar": word.strip("[]").upper(), "nargs": "?" if word.startswith("[") else None}
    if not value:
        return {"action": "store_true", "default": None}
    return {"choices": value.split("|")} if "|" in value else {"metavar": value, "required": word in _REQUIRED}
