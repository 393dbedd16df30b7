"""The input, training loop and clock that `fm` and `wide-deep` share."""

import copy
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch._dynamo  # The first optimiser would import it within the budget.
from scipy import sparse
from sklearn.utils import check_scalar
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from harness import Adapter, Context
from harness.adapters.support import recipe_steps as steps
from harness.toolkit.contexts import on_rows, portion
from harness.toolkit.growth import grow
from harness.toolkit.validation import validation_split

VALIDATION_ROWS = 20_000
#: Training stops after this many checks in a row that lower the validation loss by less than `TOLERANCE`.
PATIENCE, TOLERANCE, MAX_CHECKS = 5, 1e-4, 200
#: Bounds a batch's memory and time where rows are long.
BATCH_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class Cells:
    """The non-zero cells of a batch of rows."""

    rows: int
    row: Tensor
    field: Tensor
    #: Each cell's value times its column's factors.
    vectors: Tensor

    def total(self, values: Tensor) -> Tensor:
        """Sums one vector per cell within each row."""
        return values.new_zeros(self.rows, values.shape[1]).index_add(0, self.row, values)


class _Model(nn.Module):
    """A bias, a weight and some factors per column, and a head that turns the factors into further log-odds."""

    def __init__(self, field: np.ndarray, factors: int, head: nn.Module, spread: float, share: float) -> None:
        super().__init__()
        self.field, self.head = torch.from_numpy(field), head
        table = torch.cat([torch.zeros(len(field), 1), spread * torch.randn(len(field), factors)], dim=1)
        self.table = nn.Embedding.from_pretrained(table, freeze=False, sparse=True)
        self.bias = nn.Parameter(torch.tensor(share, dtype=torch.float32).logit(1e-6))

    def forward(self, batch: sparse.csr_array) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's log-odds, and each cell's column and parameters."""
        column = torch.from_numpy(batch.indices).long()
        row = torch.from_numpy(np.repeat(np.arange(batch.shape[0]), np.diff(batch.indptr)))
        parameters = self.table(column)
        scaled = parameters * torch.from_numpy(batch.data)[:, None]
        cells = Cells(batch.shape[0], row, self.field[column], scaled[:, 1:])
        return self.bias + cells.total(scaled[:, :1])[:, 0] + self.head(cells), column, parameters

    @torch.no_grad()
    def log_odds(self, matrix: sparse.csr_array) -> Tensor:
        size = _batch_rows(matrix, 4096)
        return torch.cat([self(matrix[start : start + size])[0] for start in range(0, matrix.shape[0], size)])


class ClickNetwork(Adapter):
    """Finds the number of steps on a validation split, then trains again on all rows if there is time."""

    step_count: int

    def __init__(self, factors: int, l2: float, rate: float, smoothing: float) -> None:
        self.factors = check_scalar(factors, "rank", Integral, min_val=1)
        self.l2 = check_scalar(l2, "l2", Real, min_val=0)
        self.rate = check_scalar(rate, "rate", Real, min_val=0, include_boundaries="neither")
        self.smoothing = check_scalar(smoothing, "smoothing", Real, min_val=0, max_val=1)

    @abstractmethod
    def head(self, fields: int) -> nn.Module:
        """A new module from `Cells` to one number per row, which is added to the linear part."""

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        steps.require_two_classes(y)
        targets = steps.smoothed(y, context.lists, self.smoothing).astype(np.float32)
        torch.set_num_threads(context.cores)
        context = portion(context, 0.95)
        numbers = list(X.select_dtypes("number"))
        self.fields = steps.Fields([[name] for name in X if name not in numbers] + ([numbers] if numbers else []))
        encoded = grow(lambda rows: self.fields.fit_transform(X.iloc[rows], y[rows]), y, portion(context, 0.4))
        rows, blocks = encoded.rows, encoded.result
        self.field = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        matrix, targets = _joined(blocks), targets[rows]
        split = validation_split(y[rows], on_rows(context, rows), min(0.15, VALIDATION_ROWS / len(rows)))
        # A table too small to hold rows out is watched on its training loss.
        held = split.test if len(split.test) else split.train
        self.batch = _batch_rows(matrix, int(np.clip(len(rows) // 32, 32, 1024)))

        started = time.monotonic()
        taken = self._train_watched(matrix[split.train], targets[split.train], matrix[held], targets[held], context)
        self.rows = len(split.train)
        wanted = round(self.step_count * len(rows) / len(split.train))
        if wanted * (time.monotonic() - started) / taken < context.seconds_left():
            for step, model in enumerate(islice(self._descend(matrix, targets, context), wanted), 1):
                if step == wanted:
                    self.model, self.step_count, self.rows = model, step, len(rows)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return steps.from_log_odds(self.model.log_odds(_joined(self.fields.transform(X))).numpy())

    def describe(self) -> Mapping[str, Any]:
        return {
            "model": f"{self.model.head}, {self.step_count} steps of {self.batch} rows",
            "metric": "logloss",
            "rows": self.rows,
            "columns": len(self.field),
            "cut_short": self.cut_short,
        }

    def _train_watched(
        self, matrix: sparse.csr_array, targets: np.ndarray, held: sparse.csr_array, truth: np.ndarray, context: Context
    ) -> int:
        """Keeps the model with the least loss on the held rows, and returns the number of steps taken."""
        interval = int(np.clip(len(targets) // self.batch, 30, 200))
        least, stale, self.cut_short = np.inf, 0, True
        for step, model in enumerate(self._descend(matrix, targets, context), 1):
            if step % interval and context.seconds_left() > 0:
                continue
            loss = float(binary_cross_entropy_with_logits(model.log_odds(held), torch.from_numpy(truth)))
            if not np.isfinite(loss):
                raise ValueError("Training diverged. Lower the parameter `rate`.")
            stale = 0 if loss < least - TOLERANCE else stale + 1
            if loss < least:
                least, self.model, self.step_count = loss, copy.deepcopy(model), step
            if stale == PATIENCE or step == interval * MAX_CHECKS:
                self.cut_short = False
                break
            if context.seconds_left() <= 0:
                break
        return step

    def _descend(self, matrix: sparse.csr_array, targets: np.ndarray, context: Context) -> Iterator[_Model]:
        """Yields a new model after each AdaGrad step. The last step is the first that begins after the deadline."""
        torch.manual_seed(context.seed)
        random = np.random.default_rng(context.seed)
        # Interactions then start about as small on long rows as on short ones.
        spread = 0.2 / np.sqrt(max(1.0, np.square(matrix.data).sum() / len(targets)))
        model = _Model(self.field, self.factors, self.head(self.field[-1] + 1), spread, targets.mean())
        # Without the initial value, an id's first row would move it by a whole step, however small the error.
        groups = [
            {"params": [model.table.weight, model.bias]},
            {"params": model.head.parameters(), "lr": self.rate / 5},
        ]
        optimiser = torch.optim.Adagrad(groups, lr=self.rate, initial_accumulator_value=1.0)
        # A column's penalty is shared among its cells, so a step touches only the columns in its batch.
        penalty = torch.from_numpy(self.l2 / 2 / np.bincount(matrix.indices, minlength=len(self.field)).clip(1)).float()
        while True:
            for batch in np.array_split(random.permutation(len(targets)), max(1, len(targets) // self.batch)):
                late = context.seconds_left() <= 0
                scores, column, parameters = model(matrix[batch])
                loss = binary_cross_entropy_with_logits(scores, torch.from_numpy(targets[batch]), reduction="sum")
                (loss + penalty[column] @ parameters.square().sum(dim=1)).backward()
                with torch.sparse.check_sparse_tensor_invariants(False):
                    optimiser.step()
                optimiser.zero_grad()
                yield model
                if late:
                    return


def _joined(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    return sparse.hstack(blocks, format="csr", dtype=np.float32)


def _batch_rows(matrix: sparse.csr_array, most: int) -> int:
    return int(np.clip(BATCH_CELLS * matrix.shape[0] // max(1, matrix.nnz), 1, most))
