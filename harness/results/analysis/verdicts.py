"""Judges whether one row's score really moved between two runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.results.store.schema import NO_JOB, JobRow
from harness.scoring.statistics import ALPHA, Estimate, estimate, holm
from harness.text import counted

REGRESSIONS = ("worse", "newly failing")
ONE_REPEAT = "one repeat allows no test"


@dataclass(frozen=True, eq=False)
class Pairing:
    """One adapter's jobs on the splits that two runs have in common."""

    metric: str
    direction: int
    pairs: Sequence[tuple[JobRow, JobRow]]
    step: float = 0.0
    #: Whether a margin is a share of the score before.
    relative: bool = False

    @property
    def scored(self) -> list[tuple[JobRow, JobRow]]:
        return [pair for pair in self.pairs if not any(math.isnan(job.score(self.metric)) for job in pair)]

    @property
    def difference(self) -> Estimate:
        """The change, with the plain paired error: the question is whether the score on this very data moved."""
        return estimate([new.score(self.metric) - old.score(self.metric) for old, new in self.scored], step=self.step)

    @property
    def rerun(self) -> bool:
        return any(before.job != after.job or after.job == NO_JOB for before, after in self.scored)


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str = ""
    #: Corrected for the number of rows that were rerun.
    p_value: float = math.nan


def judge(pairings: Sequence[Pairing], margin: float) -> list[Verdict]:
    """Each row's verdict. A reused row cannot raise a false alarm, and so does not make the others' test stricter."""
    tested = [pairing for pairing in pairings if pairing.rerun and len(pairing.scored) > 1]
    corrected = dict(zip(tested, holm([pairing.difference.p_value for pairing in tested]), strict=True))
    verdicts = []
    for pairing in pairings:
        p_value = float(corrected.get(pairing, math.nan))
        verdicts.append(Verdict(*_with_failures(pairing, *_by_score(pairing, p_value, len(tested), margin)), p_value))
    return verdicts


def _by_score(pairing: Pairing, p_value: float, tested: int, margin: float) -> tuple[str, str]:
    difference = pairing.difference
    if not pairing.scored:
        return "not comparable", "no split has a score in both runs"
    if not pairing.rerun:
        if abs(difference.mean) > 1e-9:
            return "not comparable", "the same predictions were scored by other code"
        return "no clear change", "not rerun"
    if difference.repeats < 2:
        return ("not comparable", ONE_REPEAT) if difference.mean else ("no clear change", "the same score")
    if pairing.relative:
        margin *= abs(sum(old.score(pairing.metric) for old, _ in pairing.scored)) / len(pairing.scored)
    if p_value < ALPHA and abs(difference.mean) > margin:
        return "better" if pairing.direction * difference.mean > 0 else "worse", ""
    resolution = difference.quantile(1 - ALPHA / 2 / tested) * difference.error
    if resolution > margin:
        return "no clear change", f"too noisy: resolves {resolution:.2g}"
    return "no clear change", "within the margin" if p_value < ALPHA else ""


def _with_failures(pairing: Pairing, word: str, reason: str) -> tuple[str, str]:
    before, after = ([job for job in side if not job.ok] for side in zip(*pairing.pairs, strict=True))
    splits = counted(len(pairing.pairs), "split")
    if new := [now for then, now in pairing.pairs if then.ok and not now.ok]:
        return "newly failing", f"fails on {len(after)} of {splits}; {new[0].status}: {new[0].message}"
    if after:
        still = f"still fails on {len(after)} of {splits}"
        return (word, "; ".join(filter(None, [still, reason]))) if pairing.scored else ("no clear change", still)
    # A repair must not hide a loss on the other splits.
    if before and word != "worse":
        return "fixed", f"failed on {len(before)} of {splits}"
    return word, reason
