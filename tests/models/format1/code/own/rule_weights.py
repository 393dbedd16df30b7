from typing import NamedTuple


class Weights(NamedTuple):
    size: float
    north: float
    month: float
