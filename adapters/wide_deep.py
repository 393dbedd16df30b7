"""A linear model and an embedding network, trained jointly under one sigmoid."""

# /// script
# dependencies = ["torch>=2.6"]
# tool.harness.install = false
# ///

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral

from sklearn.utils import check_scalar
from torch import Tensor, nn

from harness.adapters.support.click_network import Cells, ClickNetwork


class Deep(nn.Module):
    """ReLU layers on the fields' embeddings, side by side."""

    def __init__(self, fields: int, rank: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.fields, self.rank, self.hidden = fields, rank, hidden
        layers = [nn.Sequential(nn.Linear(*sizes), nn.ReLU()) for sizes in pairwise([fields * rank, *hidden])]
        self.layers = nn.Sequential(*layers, nn.Linear(hidden[-1], 1))

    def forward(self, cells: Cells) -> Tensor:
        empty = cells.vectors.new_zeros(cells.rows * self.fields, self.rank)
        embeddings = empty.index_add(0, cells.row * self.fields + cells.field, cells.vectors)
        return self.layers(embeddings.view(cells.rows, -1))[:, 0]

    def __str__(self) -> str:
        return f"wide and deep with {self.fields} embeddings of size {self.rank} and layers of {list(self.hidden)}"


class WideDeep(ClickNetwork):
    def __init__(
        self,
        rank: int = 16,
        hidden: int | Sequence[int] = (64, 32),
        l2: float = 5.0,
        rate: float = 0.1,
        smoothing: float = 0.0,
    ) -> None:
        super().__init__(rank, l2, rate, smoothing)
        sizes = hidden if isinstance(hidden, list | tuple) and hidden else [hidden]
        self.hidden = [check_scalar(size, "hidden", Integral, min_val=1) for size in sizes]

    def head(self, fields: int) -> nn.Module:
        return Deep(int(fields), self.factors, self.hidden)
