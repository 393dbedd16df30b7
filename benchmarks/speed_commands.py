"""The sweep: every command and Python call, on a small input and on one ten times as large."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import measuring
import speed_inputs
from measuring import FOREST, Cost, apart, print_row

#: The small inputs: rows of the table, datasets of the runs and of the published file, and OpenML's tasks.
ROWS, DATASETS, TASKS = 20_000, 10, 2
_READ = "frame = pd.read_csv('table.csv')"
_RUN = "run = harness.load_run('a')"
_TREE = "from sklearn.tree import DecisionTreeClassifier as Tree"
_SERVER = """
import sys, numpy as np
from openml_server import OpenMLServer, counters, splits
server, tasks = OpenMLServer(), range(1, int(sys.argv[1]) + 1)
for number in tasks:
    server.add_dataset(number, f"set{number}", counters("{0,1}", 2000), "y")
    server.add_task(number, number, "y", splits(np.arange(2000)[:, None] // 200))
server.add_suite(1, tasks)
print(server.url, flush=True)
sys.stdin.read()
"""


@dataclass(frozen=True)
class Step:
    """A command line, and the Python call that does the same. Either may be empty."""

    name: str
    line: str
    code: str = ""
    setup: str = ""


#: In order: some use what an earlier one made.
STEPS = {
    "none": [
        Step("`--help`", "--help"),
        Step("`new`", "new starter"),
        Step("`check`", "check constant"),
        Step("`list`", "list"),
    ],
    "table": [
        Step("for scale: `pandas.read_csv`", "", _READ),
        Step("`inspect`", "inspect table.csv --target y"),
        Step(
            "`run`, three instant jobs",
            "run --datasets table.csv --target y --adapters constant --repeats 3",
            "harness.run(frame, 'constant', target='y', repeats=3, seed=1)",
            _READ,
        ),
        Step(
            "`run` again, all reused",
            "run --datasets table.csv --target y --adapters constant --repeats 3",
            "harness.run(frame, 'constant', target='y', repeats=3, seed=1)",
            _READ,
        ),
        Step(
            "`run`, an estimator",
            "",
            "harness.run(frame, Tree(max_depth=1), target='y', repeats=1)",
            f"{_READ}; {_TREE}",
        ),
        Step(
            "`fit`, one tree",
            f"fit --dataset table.csv --target y --adapter {FOREST}:trees=1 --save model",
            f"harness.fit(frame, '{FOREST}:trees=1', target='y')",
            _READ,
        ),
        Step(
            "`predict --model`",
            "predict --model model --input table.csv --output scored.csv",
            "harness.load_model('model').predict(frame)",
            _READ,
        ),
        Step(
            "`Model.predict` again",
            "",
            "model.predict(frame)",
            f"{_READ}; model = harness.load_model('model'); model.predict(frame[:9])",
        ),
        Step("`Model.score`", "", "harness.load_model('model').score(frame)", _READ),
        Step(
            "`predict --dataset`",
            "predict --dataset table.csv --target y --adapter constant --input table.csv --output constant.csv",
        ),
        Step("`report` on a model", "report model"),
        Step("`report` on that run", "report"),
    ],
    "runs": [
        Step("`load_run`", "", "harness.load_run('a')"),
        Step("`load_scores`", "", "harness.load_scores('a')"),
        Step("`leaderboard`", "leaderboard a", "run.leaderboard()", _RUN),
        Step("`leaderboard --format csv`", "leaderboard a --format csv", "run.standings()", _RUN),
        Step("`leaderboard --summary`", "leaderboard a --summary", "run.summary()", _RUN),
        Step("`leaderboard --metric`", "leaderboard a --metric brier", "run.leaderboard(metric='brier')", _RUN),
        Step("`leaderboard` of two runs", "leaderboard a c", "harness.load_run('a', 'c').leaderboard()"),
        Step("`compare`", "compare a b --margin 1", "harness.compare('a', 'b', margin=1).rows"),
        Step("`report`", "report a"),
        Step("`predictions`", "predictions a --output all.csv", "run.predictions()", _RUN),
        Step("`import`", "import published.csv --out imported", "harness.import_results('published.csv', 'again')"),
    ],
    "openml": [
        Step(
            "`fetch`",
            "fetch openml:suite/1",
            "harness.fetch('openml:suite/1')",
            "import os; os.environ['HARNESS_DATA'] = 'again'",
        )
    ],
}


def sweep(folder: Path, kinds: list[str]) -> None:
    """Prints a row for each step with these kinds of input."""
    print_row("", "input", "command s", "× bare", "tenfold s", "Python s", "tenfold s", "tenfold MB")
    print_row("---", "---", *["--:"] * 6)
    for kind in kinds:
        small, large = (_costs(folder / f"{kind}{factor}", kind, factor) for factor in (1, 10))
        bare = measuring.bare()
        for step, (line, code), (large_line, large_code) in zip(STEPS[kind], small, large, strict=True):
            seconds = [f"{cost.seconds:.2f}" if cost else "" for cost in (line, large_line, code, large_code)]
            ratio, peak = f"{line.seconds / bare:.1f}" if line else "", large_line or large_code
            print_row(step.name, kind, seconds[0], ratio, *seconds[1:], f"{peak.mb:.0f}" if peak else "")


def _costs(folder: Path, kind: str, factor: int) -> list[tuple[Cost | None, Cost | None]]:
    if kind == "none" and factor > 1:
        return [(None, None)] * len(STEPS[kind])
    folder.mkdir()
    with _inputs(folder, kind, factor):
        return [
            (
                measuring.command(folder, *step.line.split()) if step.line else None,
                measuring.call(folder, step.code, step.setup) if step.code else None,
            )
            for step in STEPS[kind]
        ]


@contextmanager
def _inputs(folder: Path, kind: str, factor: int) -> Iterator[None]:
    if kind == "table":
        apart(speed_inputs.table, folder / "table.csv", ROWS * factor)
    if kind == "runs":
        for draw, name in enumerate("abc"):
            apart(speed_inputs.wide_run, folder / name, DATASETS * factor, draw)
        apart(speed_inputs.published, folder / "published.csv", DATASETS * factor)
    if kind != "openml":
        yield
        return
    support = Path(__file__).parents[1] / "tests" / "support"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _SERVER, str(TASKS * factor)], cwd=support, **pipes) as server:
        address = server.stdout.readline().strip()
        with patch.dict(os.environ, HARNESS_OPENML_URL=address, HARNESS_OFFLINE="0", HARNESS_DATA="data"):
            yield
