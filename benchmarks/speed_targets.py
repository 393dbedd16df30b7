"""The speed targets. Each function measures in an empty folder, and yields rows: what, the figure, and the target."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import learners
import measuring
import speed_inputs
from measuring import FOREST, apart, bare, column, command

Rows = Iterator[tuple[str, str, str]]


def first_job(folder: Path) -> Rows:
    for adapter, name in (("constant", "one instant job"), (f"{FOREST}:trees=1", "one scikit-learn tree")):
        line = ["run", "--datasets", "news", "--adapters", adapter, "--repeats", "1", "--fresh", "--out", "run"]
        seconds = median(command(_new(folder), *line).seconds for _ in range(5))
        target = "1.3" if adapter == "constant" else ""
        yield f"a whole run of {name} on `news`", f"{seconds:.2f} s, {seconds / bare():.2f} times bare", target


def further_job(folder: Path) -> Rows:
    def outside_the_adapter(repeats: int) -> float:
        line = ["run", "--datasets", "news", "--adapters", f"{FOREST}:trees=1", "--repeats", repeats, "--out", "run"]
        whole = command(place := _new(folder), *line).seconds
        return whole - sum(column(place / "run", "fit_seconds") + column(place / "run", "predict_seconds"))

    seconds = (outside_the_adapter(31) - outside_the_adapter(1)) / 30
    yield "each further job on `news`", f"{seconds:.3f} s", "0.1 s"


def c50_news(folder: Path) -> Rows:
    command(folder, "run", "--datasets", "news", "--adapters", "c50,logistic", "--budget", 15, "--out", "run")
    c50, logistic = (mean(column(folder / "run", "auc", name)) for name in ("c50", "logistic"))
    yield "`c50` on `news` at 15 s", f"AUC {c50:.4f}; `logistic` {logistic:.4f}", "0.705"


def boosted_fit(folder: Path) -> Rows:
    ours, original = apart(learners.means, "c50")
    figures = f"{ours.seconds:.2f} s, kappa {ours.kappa:.3f}; R {original.seconds:.1f} s, {original.kappa:.3f}"
    yield "one boosted fit on `ad-image`", figures, "0.38 s, within 0.015"


def c50_clicks(folder: Path) -> Rows:
    measuring.python(folder, Path(__file__).with_name("click_log.py"), "ctr", 3_600_000)
    line = ["--datasets", "ctr:rows=none", "--adapters", "c50,logistic", "--repeats", 1, "--out", "run"]
    command(folder, "run", *line, data=folder)
    (c50,), (logistic,) = (column(folder / "run", "map", name) for name in ("c50", "logistic"))
    yield "`c50` on 3.6 million clicks at 240 s", f"MAP {c50:.4f}; `logistic` {logistic:.4f}", "within 0.01"


def csv(folder: Path) -> Rows:
    apart(speed_inputs.table, folder / "table.csv", 1_000_000)
    setup = "from harness.data import sources; from harness.tables.options import TableOptions"
    ours = measuring.call(folder, "sources.load('table.csv', TableOptions(target='y'))", setup)
    plain = measuring.call(folder, "pd.read_csv('table.csv')")
    figures = f"{ours.seconds:.1f} s, {ours.mb / 1024:.2f} GB; pandas {plain.seconds:.1f} s, {plain.mb / 1024:.2f} GB"
    yield "loading a CSV file of a million rows and 20 columns", figures, "2.5 s, 0.7 GB"


def report(folder: Path) -> Rows:
    apart(speed_inputs.wide_run, folder / "run", 100)
    seconds, size = command(folder, "report", "run").seconds, (folder / "run" / "report.html").stat().st_size
    yield "`report` on 100 datasets and 10 adapters", f"{seconds:.1f} s, {size / 1e6:.1f} MB", "10 s, 5 MB"


def repeat(folder: Path) -> Rows:
    """As many jobs as the default run has, on its data, but quick to make."""
    constant = Path(__file__).parents[1] / "adapters" / "constant.py"
    line = ["run", "--adapters", ",".join(str(shutil.copy(constant, folder / f"idle{n}.py")) for n in range(7))]
    command(folder, *line)
    (run,) = (path.parent for path in folder.glob("results/*/run.json"))
    alone = measuring.median(lambda: command(folder, *line), 3)
    speed_inputs.old_runs(run, 500)
    beside = measuring.median(lambda: command(folder, *line), 3)
    yield "repeating a finished run of 105 jobs beside 500 old runs", f"{beside:.1f} s; alone {alone:.1f} s", "3 s"


def h2o_start(folder: Path) -> Rows:
    command(
        folder, "run", "--datasets", "breast-cancer", "--adapters", "h2o", "--budget", 2, "--repeats", 3, "--out", "run"
    )
    seconds = median(column(folder / "run", "startup_seconds"))
    yield "H2O's start", f"{seconds:.1f} s, {seconds / bare():.1f} times bare", "3"


def overrun(folder: Path) -> Rows:
    command(folder, "run", "--datasets", "ctr", "--adapters", "h2o,autogluon", "--repeats", 1, "--out", "run")
    (h2o,), (autogluon,) = (column(folder / "run", "fit_seconds", name) for name in ("h2o", "autogluon"))
    yield "fits on `ctr` at 240 s", f"H2O {h2o:.1f} s, AutoGluon {autogluon:.1f} s", "244.8 s"


def outbrain(folder: Path) -> Rows:
    measuring.python(folder, Path(__file__).with_name("click_log.py"), "ctr", 87_000_000, "outbrain")
    setup = "import os; os.environ['HARNESS_DATA'] = '.'; from harness.data import sources"
    cost = measuring.call(folder, "assert abs(len(sources.load('ctr').y) - 1_000_000) < 20_000", setup)
    figures = f"{cost.seconds:.0f} s, {cost.mb / 1024:.2f} GB"
    yield "sampling a million rows from Outbrain's 87 million, generated", figures, "180 s, 4 GB"


def _new(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder))


TARGETS = {
    function.__name__.replace("_", "-"): function
    for function in (
        *(first_job, further_job, c50_news, boosted_fit, c50_clicks),
        *(csv, report, repeat, h2o_start, overrun, outbrain),
    )
}
