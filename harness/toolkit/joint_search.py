"""Tunes an ensemble's members for what they add to the blend, rather than for their own scores."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

import numpy as np
import optuna

from harness.adapter import Context
from harness.toolkit import tuning
from harness.toolkit.contexts import portion, without
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.growth import CAUTION
from harness.toolkit.selection import Blend, Candidate, Selector
from harness.toolkit.tuning import OpenSearch, Trial

#: Each member has this many trials between two selections.
ROUND = 4
#: A selection considers this many of each member's candidates, beside those that are in the blend or fitted.
SHORTLIST = 8


class JointSearch:
    """Goes on with the members' open searches, which must be over the same folds. `blend` is the best so far."""

    def __init__(
        self, members: Mapping[str, SklearnAdapter], selector: Selector, y: np.ndarray, context: Context
    ) -> None:
        self._members, self._selector, self._y, self._context = members, selector, y, context
        self._searches: dict[str, OpenSearch] = {name: s for name, one in members.items() if (s := one.open_search)}
        #: The number of joint trials, by member.
        self.trials: Counter[str] = Counter()
        #: The candidates whose models the members hold.
        self.fitted = [
            selector.candidate(name, trial.params, trial.predictions)
            for name, search in self._searches.items()
            for trial in [next(one for one in search.trials if one.params == members[name].chosen())]
        ]
        self.candidates = list(self.fitted)
        self.blend: Blend = selector.select(self.fitted)
        #: What the blend would reach with each candidate.
        self._merits: dict[Candidate, float] = {}
        self._selecting_seconds = 0.0

    def recall(self) -> None:
        """Selects among the trials that the members ran alone. If time is short, only among the best of them."""
        allowance = portion(self._context, 0.25)
        ranked = [
            [(name, trial) for trial in sorted(search.trials, key=lambda one: -one.score.merit)]
            for name, search in self._searches.items()
        ]
        for name, trial in filter(None, chain.from_iterable(zip_longest(*ranked))):
            if allowance.seconds_left() < 0 or self._memory_is_full():
                break
            self._add(name, trial)
        self._select()

    def run(self) -> str:
        """Gives the members rounds of trials in turn, with a selection after each, and says what ended that."""
        waiting = list(self._members)
        stopped = "trial limit"
        while waiting:
            name = waiting.pop(0)
            count = min(ROUND, tuning.MAX_TRIALS - self.trials[name])
            if self._memory_is_full():
                return "memory"
            if (done := self._try(name, count)) > 0:
                self._select()
            if done < count:
                stopped = "clock"
            elif self.trials[name] < tuning.MAX_TRIALS:
                waiting.append(name)
        return stopped

    def _try(self, name: str, count: int) -> int:
        """Runs so many trials of a member, and returns how many there was time for."""
        self._judge()
        search, own = self._searches[name], [one for one in self.candidates if one.member == name]
        known = [(one.params, self._merits[one]) for one in own]
        study = tuning.new_study(search.space, self._context.seed + 1 + self.trials[name], known)
        usual = float(np.mean([trial.seconds for trial in search.trials]))
        # The next blend may need one more model than this one.
        reserve = CAUTION * (self._selecting_seconds + self.blend.seconds + max(one.seconds for one in self.candidates))
        allowance = self._members[name].resumed(without(self._context, reserve), self._y)
        allowance = replace(allowance, cores=1) if search.workers > 1 else allowance
        asked: list[optuna.Trial] = []
        before = self.trials[name]

        def proposals() -> Iterator[Callable[[], Trial | None]]:
            while len(asked) < count and allowance.seconds_left() >= usual:
                asked.append(study.ask(dict(search.space)))
                yield partial(tuning.evaluate, search.build, asked[-1].params, search.folds, allowance)

        outcomes = tuning.run_trials(proposals(), search.workers, allowance.seconds_left, allowance.memory_mb)
        for number, trial in enumerate(outcomes):
            if trial is not None:
                self.trials[name] += 1
                study.tell(asked[number], self._selector.merit_with(self.blend, self._add(name, trial)))
        return self.trials[name] - before

    def _add(self, name: str, trial: Trial) -> Candidate:
        for known in self.candidates:
            if (known.member, known.params) == (name, trial.params):
                return known
        seconds = trial.seconds * len(self._y) / sum(len(fold.y_train) for fold in self._searches[name].folds)
        self.candidates.append(self._selector.candidate(name, trial.params, trial.predictions, seconds))
        return self.candidates[-1]

    def _select(self) -> None:
        """Selects afresh among the candidates that add most to the blend, and keeps the better of the two blends."""
        started = time.monotonic()
        self._judge()
        ranked = sorted(self.candidates, key=self._merits.__getitem__, reverse=True)
        best = ([one for one in ranked if one.member == name][:SHORTLIST] for name in self._members)
        blend = self._selector.select(list(dict.fromkeys(chain(self.fitted, self.blend.weights, *best))), self._context)
        if blend.merit > self.blend.merit:
            self.blend, self._merits = blend, {}
            self._judge()
        self._selecting_seconds = time.monotonic() - started

    def _judge(self) -> None:
        for candidate in self.candidates:
            if candidate not in self._merits:
                self._merits[candidate] = self._selector.merit_with(self.blend, candidate)

    def _memory_is_full(self) -> bool:
        return len(self.candidates) * self.blend.logs.nbytes > self._context.memory_mb * 2**20 / 5
