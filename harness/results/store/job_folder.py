"""One job's folder under a run's `jobs`. Git ignores those, so whatever is read here may be absent."""

import contextlib
import fnmatch
import io
import json
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from harness import atomic
from harness.errors import UserError
from harness.scoring.metric import Truth

JOBS = "jobs"
#: Up to this size, a file is read sooner than it is mapped.
_READ_BYTES = 2**17
#: The fields of a `Truth` that are kept beside the labels, where it has them.
_TRUTH = ("constant", "lists", "weights")


@dataclass(frozen=True)
class JobFolder:
    """The files of one finished job. The folder appears by one rename, and so whole or not at all."""

    run: Path
    name: str

    @staticmethod
    def names_in(run: Path) -> list[str]:
        """The names of a run's finished jobs."""
        with contextlib.suppress(OSError):
            return fnmatch.filter(os.listdir(run / JOBS), "[!.]*-*-*")  # noqa: PTH208
        return []

    @staticmethod
    def remove_partial(run: Path) -> None:
        """Removes what an interrupted command left half written."""
        for partial in (run / JOBS).glob(".*.partial"):
            shutil.rmtree(partial, ignore_errors=True)

    @cached_property
    def path(self) -> Path:
        return self.run.joinpath(JOBS, self.name)

    @property
    def log_path(self) -> Path:
        return self.path / "log.txt"

    def write(self, record: str, predictions: np.ndarray | None, truth: Truth, blocks: np.ndarray, log: bytes) -> None:
        """Writes the folder. With the truth in it, curves and other metrics need no dataset."""
        partial = self._partial()
        partial.path.mkdir()
        if predictions is not None:
            labels = truth.y.astype(np.int16) if truth.y.dtype.kind == "i" else truth.y
            arrays = {"predictions": predictions, "labels": labels, "blocks": blocks.astype(np.int8)}
            arrays |= {name: getattr(truth, name) for name in _TRUTH}
            for name in (name for name in arrays if arrays[name] is not None):
                np.save(buffer := io.BytesIO(), arrays[name])
                atomic.write(partial.path / f"{name}.npy", buffer.getvalue())
        atomic.write(partial.log_path, log)
        atomic.write(partial.path / "job.json", record)
        partial.path.rename(self.path)

    def copy_from(self, other: "JobFolder") -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.copytree(other.path, self._partial().path).rename(self.path)

    def record(self) -> Any:
        """The content of `job.json`, or None if that is absent or damaged."""
        return self._json("job.json")

    def description(self) -> dict[str, Any] | None:
        """What the adapter's `describe` returned."""
        with contextlib.suppress(ValueError, TypeError, KeyError):
            return dict(self.record()["report"]["description"])
        return None

    def predicted(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The test rows' labels and their predictions. Large files are read from disk only when they are used."""
        with contextlib.suppress(OSError, ValueError, EOFError):
            paths = self.path / "labels.npy", self.path / "predictions.npy"
            mode: Literal["r"] | None = "r" if paths[1].stat().st_size > _READ_BYTES else None
            y, predictions = (np.load(path, mmap_mode=mode) for path in paths)
            return (y, predictions) if predictions.shape[:1] == y.shape else None
        return None

    def array(self, name: str, needed: bool = False) -> np.ndarray | None:
        """The split's "constant", "lists", "weights" or "blocks". None if it has none, unless that one is `needed`."""
        path = self.path / f"{name}.npy"
        try:
            return np.load(path) if needed or path.exists() else None
        except (OSError, ValueError, EOFError):
            raise UserError(f"{path} is gone or damaged. Delete its folder, and repeat the run's command.") from None

    def scores(self, scoring: str) -> Any:
        """The scores that were kept under this fingerprint of the scoring code, if any."""
        return self._json(f"scores-{scoring}.json")

    def keep_scores(self, scoring: str, scores: Any) -> None:
        atomic.write(self.path / f"scores-{scoring}.json", json.dumps(scores))

    def _json(self, name: str) -> Any:
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self.path / name).read_bytes())
        return None

    def _partial(self) -> "JobFolder":
        return JobFolder(self.run, f".{self.name}.partial")
