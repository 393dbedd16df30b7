"""Judges whether one row's score really moved between two runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.results.analysis import evidence
from harness.results.store.schema import NO_JOB, DatasetInfo, JobRow
from harness.scoring.statistics import ALPHA, Estimate, holm
from harness.text import counted

REGRESSIONS = ("worse", "newly failing")
ONE_REPEAT = "one repeat cannot tell"


@dataclass(frozen=True, eq=False)
class Pairing:
    """One adapter's jobs on the splits that two runs have in common."""

    metric: str
    info: DatasetInfo
    pairs: Sequence[tuple[JobRow, JobRow]]

    @cached_property
    def scored(self) -> list[tuple[JobRow, JobRow]]:
        return [pair for pair in self.pairs if not any(math.isnan(job.score(self.metric)) for job in pair)]

    @cached_property
    def difference(self) -> Estimate:
        """The change, with the error for the question whether the score on this very data moved."""
        sides = ([(pair[side].scores, pair[side].jackknife) for pair in self.scored] for side in (1, 0))
        after, before = (evidence.samples(self.info.metrics, side) for side in sides)
        design = evidence.on_this_data(self.info, [job.repeat for job, _ in self.scored])
        return evidence.difference(after, before, self.metric, self.info, design)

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
    tested = [pairing for pairing in pairings if pairing.rerun and not math.isnan(pairing.difference.p_value)]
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
    if difference.repeats < 2 and not difference.mean:
        return "no clear change", "the same score"
    if (kind := pairing.info.metrics[pairing.metric]).relative:
        margin *= abs(sum(old.score(pairing.metric) for old, _ in pairing.scored)) / len(pairing.scored)
    if p_value < ALPHA and abs(difference.mean) > margin:
        return "better" if kind.direction * difference.mean > 0 else "worse", ""
    resolution = difference.reach(ALPHA / 2 / max(tested, 1))
    if difference.repeats < 2 and not abs(difference.mean) + resolution <= margin:
        return "not comparable", ONE_REPEAT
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
