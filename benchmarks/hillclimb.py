"""Measures what each step of `hillclimb` gains on the test rows of the ad images, and what rule sets would.

Work is counted in trials and runs on one core, so the figures do not depend on the clock.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from rule_sets import BoostedRules
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from harness import Context
from harness.adapters.c50 import C50
from harness.adapters.hillclimb import HillClimb
from harness.adapters.rda import RDA
from harness.adapters.support.published_ensemble import PUBLISHED_C50, PUBLISHED_RDA
from harness.data import sources
from harness.data.resampling.resampling import Resampling, choose
from harness.scoring import jackknife
from harness.scoring.metric import find, score
from harness.scoring.statistics import SHARED_TRAINING, Design, Sample, estimate
from harness.toolkit import tuning
from harness.toolkit.blending import hill_climb, merit
from harness.toolkit.calibration import logs_of
from harness.toolkit.ensemble import fit_members, out_of_fold
from harness.toolkit.imputation import TreeImputer
from harness.toolkit.joint_search import JointSearch
from harness.toolkit.selection import Blend, Candidate, Selector

METRICS = [find(name) for name in ("kappa", "auc", "logloss")]
STEPS = HillClimb().steps


@dataclass(frozen=True, eq=False)
class Job:
    """One split as `hillclimb`'s members get it."""

    X: pd.DataFrame
    y: np.ndarray
    test: pd.DataFrame
    context: Context


@dataclass(frozen=True, eq=False)
class Row:
    """One method's test probabilities on one split, and the method that it is set against."""

    name: str
    probabilities: np.ndarray
    rda_weight: float
    against: str | None = None


def job_of(splits: Resampling, repeat: int, workdir: Path) -> Job:
    task, split = splits.task, splits.split(repeat)
    groups = task.kept_whole(splits.kind)[split.train]
    context = Context(1e6, splits.seed * 1000 + repeat, 1, 8000, workdir, task.objective, groups)
    X, test = task.X.iloc[split.train], task.X.iloc[split.test]
    imputer = TreeImputer().fit(X, context)
    return Job(imputer.transform(X), task.y[split.train], imputer.transform(test), context)


def blended(blend: Blend, selector: Selector, predict: Callable[[Candidate], np.ndarray]) -> tuple[np.ndarray, float]:
    """The blend's test probabilities, and `rda`'s weight in it."""
    logs = sum(weight * one.calibration(logs_of(predict(one))) for one, weight in blend.weights.items())
    rda_weight = sum(weight for one, weight in blend.weights.items() if one.member == "rda")
    return softmax(selector.calibration(blend.logs)(logs), axis=1), rda_weight


def steps(job: Job) -> Iterator[Row]:
    members = HillClimb().members()
    fit_members(list(members.values()), job.X, job.y, job.context, leave_open=True)
    y = job.y[members["rda"].open_search.rows]
    held = np.stack(
        [next(t.predictions for t in one.open_search.trials if t.params == one.chosen()) for one in members.values()]
    )
    tested = np.stack([one.predict_proba(job.test) for one in members.values()])
    aucs = (f"{merit('auc', y, (1 - share) * held[0] + share * held[1]):.4f}" for share in (0, 1 / STEPS, 1))
    print(
        f"{np.mean(held[0].min(axis=1) < 0.001):.1%} of rda's held-out probabilities are within 0.001 of 0 or 1.",
        f"Held-out AUC with none, 1/{STEPS} and all of c50: {', '.join(aucs)}",
        file=sys.stderr,
    )
    yield Row("`c50` alone", tested[1], 0)
    yield Row("`rda` alone", tested[0], 1)
    weights = hill_climb(held, y, job.context.metric, STEPS)
    yield Row("1. mean of probabilities", np.tensordot(weights, tested, 1), weights[0], "`rda` alone")

    @cache
    def predict(candidate: Candidate) -> np.ndarray:
        return members[candidate.member].variant(candidate.params, job.y, job.context).predict_proba(job.test)

    selector = Selector(job.context.metric, y, None, STEPS)
    search = JointSearch(members, selector, job.y, job.context)
    yield Row("2. calibrated log-odds", *blended(search.blend, selector, predict), "1. mean of probabilities")
    search.recall()
    yield Row("3. selection among all trials", *blended(search.blend, selector, predict), "2. calibrated log-odds")
    search.run()
    final = blended(search.blend, selector, predict)
    yield Row("4. joint trials", *final, "3. selection among all trials")
    yield Row("2 to 4 together", *final, "1. mean of probabilities")


class Rules(C50):
    def estimator(self, context: Context) -> BoostedRules:
        return BoostedRules(random_state=context.seed)


def rules(job: Job) -> Iterator[Row]:
    """Trees and rule sets with the published settings, calibrated, alone and beside `rda`."""
    members = {"rda": RDA(**PUBLISHED_RDA), "trees": C50(**PUBLISHED_C50), "rules": Rules(**PUBLISHED_C50)}
    for name, member in members.items():
        started = time.process_time()
        member.fit(job.X, job.y, job.context)
        print(f"{name}: fitted in {time.process_time() - started:.1f} CPU seconds", file=sys.stderr)
    rows, held = out_of_fold(list(members.values()), job.X, job.y, job.context)
    selector = Selector(job.context.metric, job.y[rows], None, STEPS)
    candidates = {name: selector.candidate(name, {}, one) for name, one in zip(members, held, strict=True)}
    for others, suffix in ([], ""), ([candidates["rda"]], " and `rda`"):
        for name, against in ("trees", None), ("rules", f"trees{suffix}"):
            blend = selector.select([*others, candidates[name]])
            found = blended(blend, selector, lambda one: members[one.member].predict_proba(job.test))
            yield Row(name + suffix, *found, against)


def table(splits: Resampling, results: list[list[Row]]) -> Iterator[str]:
    """Mean scores, and paired differences with their standard errors as the leaderboard estimates them."""
    task, repeats = splits.task, range(len(results))
    parts = [splits.split(repeat) for repeat in repeats]
    design = Design(repeats, splits.parts, np.mean([len(one.test) for one in parts]), SHARED_TRAINING)
    samples: dict[tuple[str, str], Sample] = {}
    yield "| | weight of `rda` | kappa | AUC | log loss | change in kappa | in AUC | in log loss |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    for rows in zip(*results, strict=True):
        scores, moves, row = [], [], rows[0]
        for one, split in zip(rows, parts, strict=True):
            truth = task.truth_of(split.train, split.test)
            scores.append(score(METRICS, truth, one.probabilities).values)
            moves.append(jackknife.measure(METRICS, truth, one.probabilities, task.blocks_of(split.test)))
        means, changes = [], []
        for name in scores[0]:
            own = samples[row.name, name] = Sample.of([one[name] for one in scores], [one[name] for one in moves])
            means.append(f"{own.values.mean():.4f}")
            gap = estimate(own - samples[row.against, name], design) if row.against else None
            changes.append(f"{gap.mean:+.4f} ± {gap.variance_with(gap.repeats) ** 0.5:.4f}" if gap else "")
        weights = [one.rda_weight for one in rows]
        spread = " to ".join(dict.fromkeys(f"{weight:.2f}" for weight in (min(weights), max(weights))))
        yield f"| {' | '.join([row.name, spread, *means, *changes])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--seed", type=int, default=0, help="as for `harness run`")
    parser.add_argument("--repeats", type=int, default=5, help="as for `harness run`")
    parser.add_argument("--trials", type=int, default=12, help="the most for each member alone, and again jointly")
    options = parser.parse_args()
    if options.repeats < 2 or options.trials < 1 or options.seed < 0:
        parser.error("--repeats must be at least 2, --trials at least 1, and --seed cannot be negative.")
    tuning.MAX_TRIALS = options.trials
    splits, results = choose(sources.load("ad-image"), options.seed, 0.2, "grouped"), []
    for repeat in range(options.repeats):
        with tempfile.TemporaryDirectory() as workdir, threadpool_limits(1):
            results.append(list(STUDIES[options.study](job_of(splits, repeat, Path(workdir)))))
        print(f"Split {repeat} is done, after {time.process_time():.0f} CPU seconds.", file=sys.stderr)
    print(*table(splits, results), sep="\n")


STUDIES = {"steps": steps, "rules": rules}

if __name__ == "__main__":
    main()
