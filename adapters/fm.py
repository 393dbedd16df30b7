"""A factorization machine of order 2 or 3."""

# /// script
# dependencies = ["torch>=2.6"]
# tool.harness.install = false
# ///

from numbers import Integral

from sklearn.utils import check_scalar
from torch import Tensor, nn

from harness.adapters.support.click_network import Cells, ClickNetwork


class Interactions(nn.Module):
    """Sums the products of all pairs, and triples, of a row's cells. Newton's identities do it in linear time."""

    def __init__(self, order: int, rank: int) -> None:
        super().__init__()
        self.order, self.rank = order, rank

    def forward(self, cells: Cells) -> Tensor:
        pairs, triples = cells.vectors[:, : self.rank], cells.vectors[:, self.rank :]
        products = (cells.total(pairs) ** 2 - cells.total(pairs**2)) / 2
        if self.order == 3:
            first, second, third = (cells.total(triples**power) for power in (1, 2, 3))
            products = products + (first**3 - 3 * first * second + 2 * third) / 6
        return products.sum(dim=1)

    def __str__(self) -> str:
        return f"factorization machine of order {self.order} and rank {self.rank}"


class FM(ClickNetwork):
    def __init__(
        self, order: int = 2, rank: int = 8, l2: float = 5.0, rate: float = 0.1, smoothing: float = 0.0
    ) -> None:
        self.order, self.rank = check_scalar(order, "order", Integral, min_val=2, max_val=3), rank
        super().__init__(rank * (order - 1), l2, rate, smoothing)

    def head(self, fields: int) -> nn.Module:
        return Interactions(self.order, self.rank)
