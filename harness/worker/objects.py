"""An adapter that is an object in the user's Python, as a job receives it."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.adapter import Adapter

if TYPE_CHECKING:
    from harness.data.original import Original

#: Ends the name of a file that holds a `Packed`.
SUFFIX = ".pickle"
#: The file name that cloudpickle gives to the code that it packs.
PACKED_CODE = "<dynamic-code>"


@dataclass(frozen=True)
class Packed:
    #: An `Adapter` class or instance or, for an estimator, what makes its adapter from an `Original`.
    adapter: type[Adapter] | Adapter | Callable[[Original | None], Adapter]
    #: The settings of `sklearn.set_config`.
    config: Mapping[str, Any]


@dataclass(frozen=True)
class Surroundings:
    """What an object's job needs to know of the Python that it came from, and of the table."""

    #: The working folder, and the folders that were on the import path besides the installed ones.
    folder: str
    import_folders: Sequence[str]
    original: Original | None

    def write_beside(self, packed: Path) -> None:
        packed.with_suffix(".surroundings").write_bytes(pickle.dumps(self))

    @classmethod
    def read_beside(cls, packed: Path) -> Surroundings:
        found: Surroundings = pickle.loads(packed.with_suffix(".surroundings").read_bytes())
        return found
