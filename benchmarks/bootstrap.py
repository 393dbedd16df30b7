"""Scores the published ad-image solutions under their authors' protocols.

Kappa is that of the most probable class, under the .632+ bootstrap: see `plus_632`.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from queue import SimpleQueue

import numpy as np
from scipy.stats import sem

from harness import UserError, plugins
from harness.data import sources
from harness.data.rows import take_frame
from harness.data.task import Task
from harness.execution import adapters, resources
from harness.execution.runtime import AdapterRuntime
from harness.execution.slot import JobData, Limits, Slot
from harness.results.store.schema import allowed_seconds
from harness.scoring.metric import Truth, score

#: With the settings that their authors published.
ORIGINALS = (
    "c50:trials=25,min_cases=7,confidence=0.262,winnow=false,rda:pooling=0.958,gamma=0.00312,"
    "hillclimb:objective=kappa,published=true,pca-net"
)
PUBLISHED_KAPPA = {"c50": "0.918", "rda": "0.912", "hillclimb": "0.923"}
#: The published error is exactly 1/279, and the last 279 rows of the file hold no ad.
PUBLISHED_ERROR, LAST_ROWS = "0.00358", 279


@dataclass(frozen=True, eq=False)
class Job:
    adapter: str
    #: "apparent" trains and tests on all rows, "resample" tests out of bag, and "last" on the file's last rows.
    kind: str
    train: np.ndarray
    test: np.ndarray
    seed: int


@dataclass(frozen=True)
class Result:
    kappa: float
    error: float
    seconds: float


def plus_632(apparent: float, out_of_bag: float) -> float:
    """Efron and Tibshirani's estimate, with 1 - kappa as the loss.

    Predictions that are independent of the labels have kappa 0, so that is the no-information level.
    """
    out_of_bag = max(out_of_bag, 0.0)
    overfitting = (apparent - out_of_bag) / apparent if apparent > out_of_bag else 0.0
    weight = 0.632 / (1 - 0.368 * overfitting)
    return (1 - weight) * apparent + weight * out_of_bag


def plan(adapter: str, rows: int, resamples: int, seed: int) -> list[Job]:
    """Every adapter gets the same rows, and more resamples extend the list."""
    everything = np.arange(rows)
    jobs = [Job(adapter, "apparent", everything, everything, seed)]
    for number in range(resamples):
        drawn = np.random.RandomState([seed, number]).randint(rows, size=rows)
        jobs.append(Job(adapter, "resample", drawn, np.setdiff1d(everything, drawn), seed + number))
    if plugins.parse(adapter)[0] == "pca-net":
        jobs.append(Job(adapter, "last", everything[:-LAST_ROWS], everything[-LAST_ROWS:], seed))
    return jobs


def work_for(job: Job, task: Task) -> tuple[JobData, np.ndarray]:
    """The shuffled rows, and the test labels. Each row is a group, which keeps its copies together in validation."""
    random = np.random.RandomState(job.seed)
    train, test = random.permutation(job.train), random.permutation(job.test)
    return JobData.of(task, train, np.arange(len(task.y)), take_frame(task.X, test), job.seed), task.y[test]


def perform(job: Job, task: Task, installed: AdapterRuntime, slot: Slot, limits: Limits) -> Result | None:
    work, y = work_for(job, task)
    outcome = installed.run(slot, limits, work)
    if outcome.report.status != "ok" or outcome.predictions is None:
        print(f"{job.adapter}, {job.kind}: {outcome.report.status}: {outcome.report.full_message}", file=sys.stderr)
        return None
    scores = score(task.metrics, Truth(y, task.target.constant(work.training.y)), outcome.predictions)
    error = float((outcome.predictions.argmax(axis=1) != y).mean())
    result = Result(scores.values.get("kappa_argmax", np.nan), error, outcome.report.seconds["fit"])
    print(f"{job.adapter}, {job.kind}: kappa {result.kappa:.3f}, {result.seconds:.1f} s", file=sys.stderr)
    return result


def run(jobs: list[Job], task: Task, budget: float, at_once: int) -> list[Result | None]:
    installed = {name: AdapterRuntime(adapters.resolve_one(name)) for name in {job.adapter for job in jobs}}
    limits = Limits.of(budget, None)
    free: SimpleQueue[Slot] = SimpleQueue()

    def on_free_slot(job: Job) -> Result | None:
        slot = free.get()
        try:
            return perform(job, task, installed[job.adapter], slot, limits)
        finally:
            free.put(slot)

    # The slots close first, so that an interrupt does not wait for the running jobs.
    with ThreadPoolExecutor(at_once) as pool, ExitStack() as stack:
        for share in resources.allocate(at_once, cores=1):
            free.put(stack.enter_context(Slot(share)))
        return list(pool.map(on_free_slot, jobs))


def row(adapter: str, results: dict[Job, Result | None], budget: float) -> list[str]:
    """An adapter with a failed job gets no figures: the mean of the survivors would flatter it."""
    own = {job: result for job, result in results.items() if job.adapter == adapter}
    done = [(job.kind, result) for job, result in own.items() if result is not None]
    published = PUBLISHED_KAPPA.get(plugins.parse(adapter)[0], "")
    if len(done) < len(own):
        return [adapter, published, f"{len(own) - len(done)} of {len(own)} jobs failed", "", "", "", ""]
    (apparent,) = (result.kappa for kind, result in done if kind == "apparent")
    kappas, errors = np.array([(result.kappa, result.error) for kind, result in done if kind == "resample"]).T
    longest = max(result.seconds for _, result in done)
    return [
        adapter,
        published,
        f"{plus_632(apparent, kappas.mean()):.3f}",
        f"{kappas.mean():.3f}" + (f" ± {sem(kappas):.3f}" if len(kappas) > 1 else ""),
        f"{apparent:.3f}",
        f"{errors.mean():.4f}",
        f"{longest:.1f} s" + (" (over budget)" if longest > allowed_seconds(budget) else ""),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--adapters", default=ORIGINALS, help="as for `harness run`")
    parser.add_argument("--budget", type=float, default=240, help="seconds per fit, on one core")
    parser.add_argument("--resamples", type=int, default=10, help="bootstrap samples")
    parser.add_argument("--jobs", type=int, default=1, help="fits at once")
    parser.add_argument("--seed", type=int, default=0, help="of the samples and the adapters")
    options = parser.parse_args()
    if min(options.budget, options.resamples, options.jobs) <= 0 or options.seed < 0:
        parser.error("--budget, --resamples and --jobs must be positive, and --seed cannot be negative.")
    try:
        task = sources.load("ad-image")
        names = list(dict.fromkeys(plugins.split_specs(options.adapters)))
        jobs = [job for name in names for job in plan(name, len(task.y), options.resamples, options.seed)]
        results = dict(zip(jobs, run(jobs, task, options.budget, options.jobs), strict=True))
    except UserError as error:
        parser.error(str(error))

    print(f"{task.source}. Resamples: {options.resamples}. Budget: {options.budget:g} s on one core.\n")
    head = ["adapter", "published kappa", ".632+", "out of bag ± s.e.", "apparent", "out-of-bag error", "longest fit"]
    for cells in (head, ["---"] * len(head), *(row(name, results, options.budget) for name in names)):
        print(f"| {' | '.join(cells)} |")
    for job, result in results.items():
        if job.kind == "last" and result is not None:
            print(
                f"\n{job.adapter}: the published error is {PUBLISHED_ERROR}. Beside the out-of-bag error above, ours"
                f" is {result.error:.5f} on the last {LAST_ROWS} rows, of which {task.y[job.test].sum()} are ads."
            )
    return int(None in results.values())


if __name__ == "__main__":
    sys.exit(main())
