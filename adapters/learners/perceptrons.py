"""Feed-forward networks in PyTorch."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch._dynamo  # The first optimiser would import it within the budget.
from scipy.special import expit
from torch import nn

from harness.adapters.learners.base import Clock, Learner
from harness.adapters.learners.stepwise import Rows, Stepwise

_LOSSES: dict[str, Callable[..., torch.Tensor]] = {
    "logloss": nn.functional.cross_entropy,
    "rmse": nn.functional.mse_loss,
    "mae": nn.functional.l1_loss,
}


@dataclass(eq=False, repr=False)
class Perceptron(Stepwise):
    """Rectified layers with dropout, trained by AdamW. A step is an epoch."""

    units: int = 64
    layers: int = 2
    dropout: float = 0.3
    rate: float = 0.002
    decay: float = 0.05
    epochs: int = 25
    n_jobs: int = 1
    max_seconds: float | None = None
    random_state: int = 0
    loss: str = "logloss"

    patience = 6

    def _steps(self, train: Rows, held: Rows) -> Iterator[float]:
        torch.set_num_threads(self.n_jobs)
        torch.manual_seed(self.random_state)
        (X, y, weights), (X_held, *truth) = self._tensors(train), self._tensors(held)
        widths = [X.shape[1], *[self.units] * self.layers]
        hidden = [(nn.Linear(width, self.units), nn.ReLU(), nn.Dropout(self.dropout)) for width in widths[:-1]]
        output = nn.Linear(widths[-1], 1 if self.regresses else len(self.classes_))
        output.bias.data = torch.zeros(1) if self.regresses else (torch.bincount(y, weights) / len(y)).log()
        self._network = network = nn.Sequential(*(part for layer in hidden for part in layer), output)
        optimiser = torch.optim.AdamW(network.parameters(), self.rate, weight_decay=self.decay, fused=True)
        # A small table needs small batches to get enough updates out of few epochs.
        size = int(np.clip(len(y) // 16, 8, 256))
        for _ in range(self.epochs):
            network.train()
            for batch in torch.randperm(len(y)).split(size):
                batch_weights = None if weights is None else weights[batch]
                _update(optimiser, self._mean_loss(network(X[batch]), y[batch], batch_weights))
            yield self._mean_loss(network.eval()(X_held).detach(), *truth).item()

    def _tensors(self, rows: Rows) -> tuple[Any, Any, Any]:
        """The inputs, the targets, and the weights with the mean 1 or None."""
        X, y = torch.from_numpy(rows.X), torch.from_numpy(rows.y)
        weights = None if rows.weights is None else torch.from_numpy(rows.weights / rows.weights.mean()).float()
        return X, y.float()[:, None] if self.regresses else y, weights

    def _mean_loss(self, outputs: torch.Tensor, y: torch.Tensor, weights: torch.Tensor | None) -> torch.Tensor:
        loss = _LOSSES[self.loss]
        return loss(outputs, y) if weights is None else (loss(outputs, y, reduction="none").ravel() * weights).mean()

    def _remember(self) -> None:
        self.network_ = copy.deepcopy(self._network).double().requires_grad_(False)

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        outputs = self.network_(torch.from_numpy(X).double())
        return (outputs[:, 0] if self.regresses else outputs.softmax(dim=1)).numpy()


@dataclass(eq=False, repr=False)
class LogisticUnits(Learner):
    """One layer of logistic units and a logistic output for the codes 0 and 1, trained by RMSprop on squared error."""

    units: int = 8
    epochs: int = 200
    max_seconds: float | None = None
    random_state: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        clock = Clock(self.max_seconds)
        # Threads only slow down so small a network.
        torch.set_num_threads(1)
        torch.manual_seed(self.random_state)
        inputs, targets = torch.tensor(X, dtype=torch.float64), torch.tensor(y[:, None], dtype=torch.float64)
        self.network_ = nn.Sequential(nn.Linear(X.shape[1], self.units), nn.Sigmoid(), nn.Linear(self.units, 1))
        optimiser = torch.optim.RMSprop(self.network_.double().parameters(), lr=0.01, alpha=0.88, foreach=True)
        self.classes_, self.epochs_, self.timed_out_ = np.arange(2), 0.0, False
        clock.begin_step()
        batches = (batch for _ in range(self.epochs) for batch in torch.randperm(len(y)).split(32))
        for batch in batches:
            _update(optimiser, nn.functional.mse_loss(self.network_(inputs[batch]).sigmoid(), targets[batch]))
            self.epochs_ += len(batch) / len(y)
            if clock.next_is_late():
                self.timed_out_ = True
                break
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        odds = self.network_(torch.tensor(X, dtype=torch.float64)).detach().numpy()
        return expit(np.hstack([-odds, odds]))


def _update(optimiser: Any, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
