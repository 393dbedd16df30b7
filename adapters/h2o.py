"""H2O AutoML, on a JVM of its own."""

# /// script
# dependencies = ["h2o>=3.46.0.7"]
# tool.harness.install = false
# ///

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import h2o
import numpy as np
import pandas as pd
from h2o.estimators import H2OXGBoostEstimator

from harness import Adapter, Context
from harness.adapters.support.grouping import arrange, fold_numbers, groups_matter, groups_per_class
from harness.adapters.support.h2o_server import Server, find_java
from harness.adapters.support.plain_table import PlainTable
from harness.data.splits import holdout

_PROJECT = "job"
_OWN_VALIDATION = "its own"
#: Above this many cells per second and core, H2O AutoML prefers blending to cross-validation.
_BLENDING_CELLS = 2064
#: With fewer groups, a class could be absent from the validation or the blending rows.
_BLENDING_GROUPS = 10


class H2O(Adapter):
    """`algorithms` narrows the search, for example to `["GBM", "GLM", "StackedEnsemble"]`."""

    def __init__(self, algorithms: Sequence[str] | None = None) -> None:
        self.algorithms = [algorithms] if isinstance(algorithms, str) else algorithms
        self.server: Server | None = None

    def require(self) -> None:
        find_java()

    def start(self, context: Context) -> None:
        self.workdir = context.workdir.resolve()
        self.server = Server(context)
        self.server.connect()
        self.missing = [] if H2OXGBoostEstimator.available() else ["XGBoost"]
        self._warm_up()

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.metric = context.metric
        self.labels = [f"class{code}" for code in range(y.max() + 1)]
        self.plain = PlainTable(X, embed_text=True, seed=context.seed)
        rows, groups = arrange(y, context.groups, context.seed)
        inputs = self._inputs(self.plain(X.iloc[rows]), y[rows], groups, context)
        self.models = self._search(inputs, context)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        self._upload(self.plain(X), "test")
        h2o.api(f"POST /3/Predictions/models/{self.models[0]}/frames/test", data={"predictions_frame": "scores"})
        path = self.workdir / "scores.csv"
        h2o.download_csv(h2o.get_frame("scores"), str(path))
        # By name: H2O sorts class10 before class2.
        scores = pd.read_csv(path)[self.labels].to_numpy(dtype=float)
        return scores / scores.sum(axis=1, keepdims=True)  # Its XGBoost works in single precision.

    def describe(self) -> Mapping[str, Any]:
        self._print_warnings()
        return {
            "model": self.models[0].partition("_AutoML_")[0],
            "metric": self.metric,
            "models": len(self.models),
            "validation": self.validation,
            "missing": self.missing,
        }

    def stop(self) -> None:
        if self.server is not None:
            self.server.stop()

    def _warm_up(self) -> None:
        """Java loads the Parquet reader and each learner on first use, which is an import by another name."""
        self._upload(pd.DataFrame({"x": np.arange(60.0), "y": pd.Categorical(["a", "b"] * 30)}), "toy")
        for learner in ["glm", "gbm"] if self.missing else ["glm", "gbm", "xgboost"]:
            settings = {} if learner == "glm" else {"ntrees": 2}
            request = {"training_frame": "toy", "response_column": "y", "nfolds": 2, **settings}
            _wait(h2o.api(f"POST /3/ModelBuilders/{learner}", data=request), lambda: False)

    def _inputs(self, table: pd.DataFrame, y: np.ndarray, groups: np.ndarray, context: Context) -> dict[str, Any]:
        """Leaves validation to H2O or, where groups or rare classes matter, follows its rule on splits of our own."""
        large = table.size > _BLENDING_CELLS * context.budget * context.cores
        table["label"] = pd.Categorical.from_codes(y, self.labels)
        inputs: dict[str, Any] = {"training_frame": "train", "response_column": "label", "sort_metric": self.metric}
        rare = groups_per_class(y, groups).min() < _BLENDING_GROUPS
        if not rare and not groups_matter(context.groups):
            self.validation = _OWN_VALIDATION
            self._upload(table, "train")
            return inputs
        if rare or not large:
            table["fold"] = fold_numbers(y, groups, 5)
            self.validation = f"{table['fold'].nunique()}-fold cross-validation"
            self._upload(table, "train")
            return {**inputs, "fold_column": "fold"}

        self.validation = "blending"
        outer = holdout(y, groups, 0.3, context.seed)
        inner = holdout(y[outer.test], groups[outer.test], 1 / 3, context.seed)
        parts = {"train": outer.train, "blend": outer.test[inner.train], "validate": outer.test[inner.test]}
        # One import, sliced on the server, is faster than three and gives all parts the same levels.
        self._upload(table.iloc[np.concatenate(list(parts.values()))], "all")
        first = 0
        for name, part in parts.items():
            h2o.rapids(f"(assign {name} (rows all [{first}:{len(part)}]))")
            first += len(part)
        return {**inputs, "blending_frame": "blend", "validation_frame": "validate"}

    def _search(self, inputs: dict[str, Any], context: Context) -> list[str]:
        """Returns the models' names, best first.

        `H2OAutoML.train` sends the same request, but takes whole seconds only, returns seconds late, and cannot be
        stopped when a model overruns.
        """
        # H2O gives each model a share of the limit, and with a tiny share all fail. The loop below keeps the budget.
        seconds = max(4.0, context.seconds_left() - 0.5 - 0.01 * context.budget)
        stopping = {"max_runtime_secs": seconds, "seed": context.seed}
        folds = -1 if self.validation == _OWN_VALIDATION else 0
        request = {
            "input_spec": inputs,
            "build_control": {"project_name": _PROJECT, "nfolds": folds, "stopping_criteria": stopping},
            "build_models": {"include_algos": list(self.algorithms)} if self.algorithms else {},
        }
        # Two models are worth a short wait past the budget: on a tiny table the first, XGBoost, makes no split.
        _wait(
            h2o.api("POST /99/AutoMLBuilder", json=request),
            lambda: context.seconds_left() < -1.5 or (context.seconds_left() < 0 and len(_leaderboard()) > 1),
        )
        if not (ranked := _leaderboard()):
            self._print_warnings()
            raise RuntimeError(f"H2O AutoML built no model in {context.budget:g} s. Raise the budget, or see the log.")
        return ranked

    def _print_warnings(self) -> None:
        """Puts the models that failed into the job's log: the JVM's own goes with the working folder."""
        for event in h2o.api(f"GET /99/AutoML/{_PROJECT}@@label")["event_log"]["events"]:
            if event["level"].lower() in ("warn", "error", "errr"):
                print(event["message"])

    def _upload(self, table: pd.DataFrame, name: str) -> None:
        path = self.workdir / f"{name}.parquet"
        table.to_parquet(path, index=False)
        types = ["enum" if isinstance(dtype, pd.CategoricalDtype) else "numeric" for dtype in table.dtypes]
        frame = h2o.import_file(str(path), destination_frame=name, col_types=types)
        path.unlink()
        # H2O ignores a type that it cannot apply, and would then regress on the label.
        read = frame.types
        for column, kind in zip(table, types, strict=True):
            if (read[column] == "enum") != (kind == "enum") and table[column].notna().any():
                raise RuntimeError(f"H2O read the {kind} column {column} as {read[column]}.")


def _wait(reply: Mapping[str, Any], overdue: Callable[[], bool]) -> None:
    """Returns once the job that `reply` announces has ended, or has been cancelled for being overdue."""
    key = reply["job"]["key"]["name"]
    while (job := h2o.api(f"GET /3/Jobs/{key}")["jobs"][0])["status"] in ("CREATED", "RUNNING"):
        if overdue():
            h2o.api(f"POST /3/Jobs/{key}/cancel")
            return
        time.sleep(0.2)
    if job["status"] == "FAILED":
        raise RuntimeError(f"H2O failed: {job['exception']}")


def _leaderboard() -> list[str]:
    return [model["name"] for model in h2o.api(f"GET /99/Leaderboards/{_PROJECT}@@label")["models"]]
