"""Reads NumPy's files quickly. A large run has tens of thousands of small ones, with few different headers."""

import io
import math
import mmap
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib import format as npy


def mapped(path: Path | str) -> np.ndarray:
    """As `np.load(path, mmap_mode="r")`, several times as fast. A damaged file raises a `ValueError`."""
    with io.FileIO(path) as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = data.find(b"\n", npy.MAGIC_LEN + 2, 4096) + 1
    shape, by_column, dtype = _header(data[:start])
    return np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape, order="F" if by_column else "C")


@lru_cache(maxsize=256)
def _header(text: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy.read_magic(file := io.BytesIO(text))
    return npy.read_array_header_1_0(file)
