"""Hands a job the rows to predict, and takes its predictions back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from harness.adapter import PREDICTORS
from harness.data.targets.target import Target
from harness.worker import handover
from harness.worker.protocol import PREDICTIONS


@dataclass(eq=False)
class Exchange:
    #: The job's scratch folder.
    folder: Path
    target: Target
    #: The first rows to predict, and later the latest.
    rows: pd.DataFrame
    #: Takes the predictions for the latest rows, and gives the next rows, if any.
    further: Callable[[np.ndarray], pd.DataFrame | None] | None
    _begun: bool = False

    def hand_over(self) -> None:
        """Gives the waiting job its next rows, or tells it that there are none."""
        if self._begun:
            predictions = self.predictions()[0]
            if predictions is None or not self.further or (rows := self.further(predictions)) is None:
                handover.end_test(self.folder)
                return
            self.rows = rows
        self._begun = True
        handover.write_test(self.folder, self.rows)

    def predictions(self) -> tuple[np.ndarray | None, str]:
        """The predictions for the latest rows, or None and what makes them unusable."""
        predictions = self.target.shaped(np.load(self.folder / PREDICTIONS))
        if fault := self.target.fault(predictions, len(self.rows)):
            return None, f"{PREDICTORS[self.target.kind]}() returned {fault}"
        return predictions, ""
