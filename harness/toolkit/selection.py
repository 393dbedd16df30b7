"""Selects a blend of classifiers from their held-out probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from harness.adapter import Context
from harness.toolkit.blending import climb, merit
from harness.toolkit.calibration import Calibration, logs_of
from harness.toolkit.growth import CAUTION

#: A blend holds no more models, since each has to be fitted, stored and asked.
MAX_MODELS = 8
#: The shares of a blend at which a candidate is tried.
SHARES = (0.1, 0.3, 0.6)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One setting of one member."""

    member: str
    params: Mapping[str, Any]
    calibration: Calibration
    #: Its held-out log-probabilities, calibrated.
    logs: np.ndarray
    #: What a fit on all rows would take, or 0 if there is one.
    seconds: float


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted mean of calibrated log-probabilities."""

    weights: Mapping[Candidate, float]
    logs: np.ndarray
    merit: float

    @property
    def seconds(self) -> float:
        return sum(candidate.seconds for candidate in self.weights)


@dataclass(frozen=True, eq=False)
class Selector:
    """Judges candidates and blends by a metric of `blending.merit`, on held-out rows with these labels and weights."""

    metric: str
    y: np.ndarray
    row_weights: np.ndarray | None
    steps: int

    def candidate(
        self, member: str, params: Mapping[str, Any], probabilities: np.ndarray, seconds: float = 0.0
    ) -> Candidate:
        logs = logs_of(probabilities)
        calibration = self.calibration(logs)
        return Candidate(member, params, calibration, calibration(logs), seconds)

    def calibration(self, logs: np.ndarray) -> Calibration:
        return Calibration.of(logs, self.y, self.row_weights)

    def merit(self, logs: np.ndarray) -> float:
        return merit(self.metric, self.y, softmax(logs, axis=1), self.row_weights)

    def merit_with(self, blend: Blend, candidate: Candidate) -> float:
        """The most that the blend reaches by giving the candidate one of the `SHARES`."""
        return max(self.merit((1 - share) * blend.logs + share * candidate.logs) for share in SHARES)

    def select(self, candidates: Sequence[Candidate], context: Context | None = None) -> Blend:
        """Hill-climbs to a blend of at most `MAX_MODELS`.

        With a context, only as far as leaves time to fit them. One of the candidates must then be fitted already.
        """

        def allowed(counts: np.ndarray) -> list[int]:
            chosen = np.flatnonzero(counts)
            left = np.inf if context is None else context.seconds_left() / CAUTION - seconds[chosen].sum()
            if len(chosen) and left < 0:
                return []
            return list(chosen if len(chosen) == MAX_MODELS else np.flatnonzero(counts + (seconds <= max(0, left))))

        held, seconds = np.stack([one.logs for one in candidates]), np.array([one.seconds for one in candidates])
        weights = climb(held, self.merit, self.steps, allowed)
        logs = np.tensordot(weights, held, 1)
        used = {candidate: float(weight) for candidate, weight in zip(candidates, weights, strict=True) if weight}
        return Blend(used, logs, self.merit(logs))
