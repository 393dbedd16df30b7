"""Vowpal Wabbit's input lines, and its online logistic regression with a deadline."""

import math
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from vowpalwabbit import Workspace

from harness import Context
from harness.adapters.support.recipe_steps import Fields, from_log_odds
from harness.toolkit.column_encoders import Words


class Lines:
    """Writes rows as column numbers and values, so no name, category or word can be read as VW's syntax.

    The namespaces are `c` for categories, `n` for numbers and `t` for terms, of which each text column has its own.
    """

    def __init__(self, ngrams: int, tfidf: bool) -> None:
        self.ngrams, self.tfidf = ngrams, tfidf

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
        self.fields = Fields([list(X.select_dtypes("category")), list(X.select_dtypes("number"))])
        self.words = {name: Words(500_000) for name in X.select_dtypes("string")}
        counts = {} if self.tfidf else {"use_idf": False, "sublinear_tf": False, "norm": None}
        for words in self.words.values():
            words.vectorizer.set_params(ngram_range=(1, self.ngrams), **counts)
        texts = [words.fit_transform(X[name]) for name, words in self.words.items()]
        blocks = self.fields.fit_transform(X, y)
        categories, numbers = (block.shape[1] for block in blocks)
        #: An upper bound on the distinct features, crosses included.
        self.features = (categories + 1) * (categories + numbers) + sum(text.shape[1] for text in texts)
        return _written(blocks, texts)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return _written(self.fields.transform(X), [words.transform(X[name]) for name, words in self.words.items()])


def _written(blocks: list[sparse.csr_array], texts: list[sparse.csr_array]) -> np.ndarray:
    if texts:
        blocks = [*blocks, sparse.hstack(texts, format="csr")]

    def cells(matrix: sparse.csr_array, start: int, end: int) -> str:
        return " ".join(map("{}:{:.5g}".format, matrix.indices[start:end].tolist(), matrix.data[start:end].tolist()))

    parts = [
        [f"|{space} {cells(block, start, end)}" for start, end in pairwise(block.indptr.tolist())]
        for space, block in zip("cnt", blocks, strict=False)
    ]
    return np.array([" ".join(row) for row in zip(*parts, strict=True)], dtype=object)


@dataclass(eq=False)
class Wabbit:
    """Learns from `Lines` until the passes are done or the context's time is up, which `timed_out_` then says."""

    context: Context
    bits: int
    bags: int
    crosses: bool
    #: The importance of a positive row, where a negative one has 1.
    weight: float
    passes: int
    rate: float

    def fit(self, lines: np.ndarray, y: np.ndarray) -> Self:
        # Not VW's default of --normalized too: it rescales each feature, which undoes the IDF.
        options = f"--quiet --loss_function logistic --adaptive --invariant -b {self.bits} -l {self.rate}"
        options += f" --random_seed {self.context.seed}"
        options += f" --bootstrap {self.bags}" if self.bags > 1 else ""
        options += " -q cc -q cn" if self.crosses else ""
        self.workspace = Workspace(arg_list=options.split())
        labels = ("-1 1 ", f"1 {self.weight:f} ")
        random = np.random.default_rng(self.context.seed)
        self.timed_out_, self.examples_ = False, 0
        for _ in range(self.passes):
            for row in random.permutation(len(y)).tolist():
                if self.examples_ % 256 == 255 and self.context.seconds_left() < 0:
                    self.timed_out_ = True
                    return self
                self.workspace.learn(labels[y[row]] + lines[row])
                self.examples_ += 1
        return self

    def decision_function(self, lines: np.ndarray) -> np.ndarray:
        """Log-odds, without the shift that the importance weight gave them."""
        return np.array([self.workspace.predict(line) for line in lines]) - math.log(self.weight)

    def predict_proba(self, lines: np.ndarray) -> np.ndarray:
        return from_log_odds(self.decision_function(lines))

    def __getstate__(self) -> dict[str, Any]:
        """A workspace cannot be pickled, so the bytes of its model file take its place."""
        with tempfile.TemporaryDirectory() as folder:
            self.workspace.save(file := Path(folder, "model"))
            return vars(self) | {"workspace": file.read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "model")).write_bytes(state["workspace"])
            vars(self).update(state, workspace=Workspace(arg_list=["--quiet", "--testonly", "-i", str(file)]))
