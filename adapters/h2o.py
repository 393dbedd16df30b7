"""H2O AutoML, on a JVM of its own."""

# /// script
# dependencies = ["h2o>=3.46.0.7"]
# tool.harness.install = false
# tool.harness.java = true
# ///

import pickle
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness import Adapter, Context
from harness.adapters.support import h2o_client as h2o
from harness.adapters.support.grouping import fold_numbers, groups_matter, groups_per_class
from harness.adapters.support.h2o_refit import refit
from harness.adapters.support.h2o_server import Server, cancel, find_java, wait
from harness.adapters.support.plain_table import PlainTable
from harness.adapters.support.training_rows import SEARCH_SHARE, TrainingRows, time_facts
from harness.data.splits import Split, holdout
from harness.toolkit.contexts import portion

_PROJECT = "job"
_OWN_VALIDATION = "its own"
#: Above this many cells per second and core, H2O AutoML prefers blending to cross-validation.
_BLENDING_CELLS = 2064
#: With fewer groups, a class could be absent from the validation or the blending rows.
_BLENDING_GROUPS = 10
#: The share of the rows that blending and validation take together, and validation's share of that.
_HELD_OUT, _VALIDATED = 0.3, 1 / 3
#: The seconds that it takes to cancel the search and read its leaderboard.
_CLOSING = 0.2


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
        self.missing = [] if h2o.estimators.H2OXGBoostEstimator.available() else ["XGBoost"]
        self._warm_up()

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.metric = context.metric
        self.labels = [] if context.task == "regression" else [f"class{code}" for code in range(y.max() + 1)]
        self.plain = PlainTable(X, embed_text=True, seed=context.seed)
        rows = TrainingRows.of(self.plain(X), y, context).arranged()
        table = rows.labelled()
        if self.labels:
            table["label"] = pd.Categorical.from_codes(rows.y, self.labels)
        inputs = {"training_frame": "train", "response_column": "label", "sort_metric": self.metric}
        if rows.weights is not None:
            inputs["weights_column"] = "weight"
        parts = _forward_parts(rows)
        self.facts = time_facts(context, bool(parts))
        if parts:
            inputs |= self._upload_parts(table, parts)
            self.models = self._search(inputs, portion(context, SEARCH_SHARE), context)
            self.facts["refitted"] = refit(self.models[0], "all", len(table) / len(parts["train"]), context)
        else:
            self.models = self._search(inputs | self._upload_timeless(table, rows, context), context, context)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        # By name: H2O sorts class10 before class2.
        scores = self._scores(X)[self.labels].to_numpy(dtype=float)
        return scores / scores.sum(axis=1, keepdims=True)  # Its XGBoost works in single precision.

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._scores(X)["predict"].to_numpy(dtype=float)

    def describe(self) -> Mapping[str, Any]:
        self._print_warnings()
        return {
            "model": self.models[0].partition("_AutoML_")[0],
            "metric": self.metric,
            "models": len(self.models),
            "validation": self.validation,
            "missing": self.missing,
            **self.facts,
        }

    def save(self, folder: Path) -> None:
        # H2O's binary format, which includes an ensemble's members, and opens only in the release that wrote it.
        h2o.api(f"GET /99/Models.bin/{self.models[0]}", data={"dir": str(folder / "leader")})
        (folder / "table.pkl").write_bytes(pickle.dumps((self.plain, self.labels)))

    def load(self, folder: Path) -> None:
        self.plain, self.labels = pickle.loads((folder / "table.pkl").read_bytes())
        # A copy, since H2O takes a path for a URL, and not every folder's name makes one.
        copy = shutil.copy(folder / "leader", self.workdir)
        self.models = [h2o.api("POST /99/Models.bin/", data={"dir": copy})["models"][0]["model_id"]["name"]]

    def stop(self) -> None:
        if self.server is not None:
            self.server.stop()

    def _scores(self, X: pd.DataFrame) -> pd.DataFrame:
        self._upload(self.plain(X), "test")
        h2o.api(f"POST /3/Predictions/models/{self.models[0]}/frames/test", data={"predictions_frame": "scores"})
        path = self.workdir / "scores.csv"
        h2o.download_csv(h2o.get_frame("scores"), str(path))
        return pd.read_csv(path)

    def _warm_up(self) -> None:
        """Java loads the Parquet reader and each learner on first use, which is an import by another name."""
        table = pd.DataFrame({"x": np.arange(60.0), "y": pd.Categorical([*"aabb"] * 15)})
        with ThreadPoolExecutor(1) as beside:
            upload = beside.submit(self._upload, table, "read")
            h2o.rapids('(assign toy (append (seq_len 60) (as.factor (< (% (seq_len 60) 4) 2)) "y"))')
            replies = []
            for learner in ["glm", "gbm"] if self.missing else ["glm", "gbm", "xgboost"]:
                # The learners share the code for folds.
                settings = {"nfolds": 2, "fold_assignment": "Modulo"} if learner == "glm" else {"ntrees": 1}
                request = {"training_frame": "toy", "response_column": "y", **settings}
                replies.append(h2o.api(f"POST /3/ModelBuilders/{learner}", data=request))
            for reply in replies:
                wait(reply, lambda: False, interval=0.05)
            upload.result()

    def _upload_timeless(self, table: pd.DataFrame, rows: TrainingRows, context: Context) -> dict[str, str]:
        """Leaves validation to H2O or, where groups or rare classes matter, follows its rule on splits of our own."""
        large = rows.table.size > _BLENDING_CELLS * context.budget * context.cores
        classes, groups = rows.classes, rows.groups
        rare = groups_per_class(classes, groups).min() < _BLENDING_GROUPS
        if not rare and not groups_matter(context.groups):
            self.validation = _OWN_VALIDATION
            self._upload(table, "train")
            return {}
        if rare or not large:
            table["fold"] = fold_numbers(classes, groups, 5)
            self.validation = f"{table['fold'].nunique()}-fold cross-validation"
            self._upload(table, "train")
            return {"fold_column": "fold"}
        outer = holdout(classes, groups, _HELD_OUT, context.seed)
        inner = holdout(classes[outer.test], groups[outer.test], _VALIDATED, context.seed)
        return self._upload_parts(table, _parts(outer, inner))

    def _upload_parts(self, table: pd.DataFrame, parts: Mapping[str, np.ndarray]) -> dict[str, str]:
        """Makes a frame of each part and the frame `all` of every row, and returns the inputs that name them."""
        used = np.concatenate(list(parts.values()))
        # One import, sliced on the server, is faster than three and gives all parts the same levels.
        self._upload(table.iloc[np.append(used, np.setdiff1d(np.arange(len(table)), used))], "all")
        first = 0
        for name, part in parts.items():
            h2o.rapids(f"(assign {name} (rows all [{first}:{len(part)}]))")
            first += len(part)
        self.validation = "blending" if "blend" in parts else "holdout"
        # Without a leaderboard frame, H2O ranks its models on a random tenth of the training rows.
        frames = {"validation_frame": "validate", "leaderboard_frame": "validate"}
        return frames | {"blending_frame": "blend"} if "blend" in parts else frames

    def _search(self, inputs: dict[str, str], context: Context, job: Context) -> list[str]:
        """Returns the models' names, best first.

        `H2OAutoML.train` sends the same request, but takes whole seconds only, returns seconds late, and cannot be
        stopped when a model overruns. The search has the time of `context`, and of the whole `job` if it needs it.
        """
        # H2O gives each model a share of the limit, and with a tiny share all fail. The loop below keeps the budget.
        seconds = max(4.0, context.seconds_left() - 0.5 - 0.02 * context.budget)
        stopping = {"max_runtime_secs": seconds, "seed": context.seed}
        folds = -1 if self.validation == _OWN_VALIDATION else 0
        request = {
            "input_spec": inputs,
            "build_control": {"project_name": _PROJECT, "nfolds": folds, "stopping_criteria": stopping},
            "build_models": {"include_algos": list(self.algorithms)} if self.algorithms else {},
        }
        reply = h2o.api("POST /99/AutoMLBuilder", json=request)
        # Two models are worth a short wait past the budget: on a tiny table the first, XGBoost, makes no split.
        if not wait(
            reply,
            lambda: job.seconds_left() < -1.5 or (context.seconds_left() < _CLOSING and len(_leaderboard()) > 1),
            interval=0.1,
        ):
            # It has until the end of the budget to stop, and as long as it needs while it has no model.
            cancel(reply, patience=job.seconds_left() - _CLOSING if _leaderboard() else None)
        if not (ranked := _leaderboard()):
            self._print_warnings()
            raise RuntimeError(f"H2O AutoML built no model in {job.budget:g} s. Raise the budget, or see the log.")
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


def _forward_parts(rows: TrainingRows) -> dict[str, np.ndarray]:
    """The rows to train, blend and validate on, each later than the one before. Empty without a cut in time."""
    outer = rows.later_holdout(_HELD_OUT)
    if outer is None:
        return {}
    later = rows.take(outer.test)
    # The ensemble can predict only the classes that it is blended on.
    inner = later.later_holdout(_VALIDATED) if np.isin(rows.classes, later.classes).all() else None
    return _parts(outer, inner) if inner else {"train": outer.train, "validate": outer.test}


def _parts(outer: Split, inner: Split) -> dict[str, np.ndarray]:
    """The rows to train, blend and validate on, where `inner` splits the rows that `outer` holds out."""
    return {"train": outer.train, "blend": outer.test[inner.train], "validate": outer.test[inner.test]}


def _leaderboard() -> list[str]:
    return [model["name"] for model in h2o.api(f"GET /99/Leaderboards/{_PROJECT}@@label")["models"]]
