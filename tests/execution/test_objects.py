"""Objects from the user's Python: what is refused, what is sent, and when their fingerprint changes."""

import importlib
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import cloudpickle
import pytest
import sklearn
from helpers import table
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from harness import Adapter, UserError
from harness.execution import adapters
from harness.execution.runtime import without_secrets
from harness.execution.slot import Outcome
from harness.running import invocation
from harness.worker.protocol import JobStatus

X, Y = table(40)[["a", "b"]], table(40)["label"]
CELL = """
import dataclasses, enum, functools
import numpy as np, pandas as pd, scipy.stats
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

POWER, COLUMNS, RATES = 2, {"a", "b", "c", "d"}, pd.DataFrame({"town": ["x", "y"], "rate": [0.1, 0.2]})

class Side(enum.Enum):
    LOW = 1

@dataclasses.dataclass
class Limits:
    most: float = 3.0

@functools.cache
def factor():
    return 1.5

class Clip(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self
    def transform(self, X):
        return np.minimum(X, Limits().most) * factor() * Side.LOW.value * RATES["rate"].sum()

steps = FunctionTransformer(lambda X: X[sorted(COLUMNS & set(X))] ** POWER), Clip(), LogisticRegression()
space = {"logisticregression__C": scipy.stats.loguniform(0.1, 10)}
mine = RandomizedSearchCV(make_pipeline(*steps), space, n_iter=1, cv=2)
"""


class Holder(Adapter):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y, context):
        self.mean = y.mean()

    def predict(self, X):
        return [self.mean] * len(X)


class Plain:
    """A step that does not derive from scikit-learn's classes, and so cannot be cloned."""

    def fit(self, X, y=None):
        self.mean_ = X.mean()
        return self

    def transform(self, X):
        return X - self.mean_


class Eager(TransformerMixin, BaseEstimator):
    def __init__(self):
        self.means_ = {"a": 0}

    def fit(self, X, y=None):
        self.means_ = dict(X.mean())
        return self


def executed(cell):
    exec(cell, names := {"__name__": "__main__"})
    return names


def source(value):
    return adapters.resolve_one(value).source


def sent(value):
    found = pickle.loads(adapters.resolve_one(value).pickled.data).adapter
    return found if isinstance(found, Adapter) else found.args[0]


def used_holder():
    (holder := Holder(None)).fit(X, Y, None)
    return holder


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: X, "type DataFrame is no name, no scikit-learn estimator"),
        (lambda: None, "type NoneType is no name"),
        (lambda: lambda X: X, "type function is no name"),
        (lambda: LogisticRegression, r"not its class, as in LogisticRegression\(\)"),
        (lambda: make_pipeline(StandardScaler()), "predicts neither classes nor numbers"),
        (KMeans, "predicts neither classes nor numbers"),
        (lambda: Adapter, "must define fit and predict_proba"),
        (lambda: Holder, "missing a required argument: 'model'. Give an instance"),
        (lambda: Holder(threading.Lock()), "cannot be sent to a worker: cannot pickle '_thread.lock'"),
        (used_holder, "This Holder has been fitted"),
        (lambda: FrozenEstimator(LogisticRegression().fit(X, Y)), "FrozenEstimator keeps what it has learnt"),
        (lambda: make_pipeline(FrozenEstimator(StandardScaler().fit(X)), LogisticRegression()), "FrozenEstimator"),
        (lambda: make_pipeline(Plain(), LogisticRegression()).fit(X, Y), "Plain has been fitted, cannot be cloned"),
    ],
)
def test_what_cannot_run_or_would_leak_is_refused_with_the_cause(make, cause):
    with pytest.raises(UserError, match=f"^Adapter mine: .*{cause}"):
        adapters.resolve({"mine": make()})


def test_nothing_fitted_is_sent_and_the_object_stays_as_it_is(capsys):
    forest, scaler = RandomForestClassifier(2, warm_start=True), StandardScaler()
    pipeline = make_pipeline(FunctionTransformer(lambda X: scaler.transform(X)), forest)
    unfitted = source(pipeline)
    scaler.fit(X)
    before = cloudpickle.dumps(pipeline.fit(X, Y))
    assert not hasattr(sent(pipeline)[-1], "estimators_")
    assert not hasattr(sent(pipeline)[0].func.__closure__[0].cell_contents, "mean_")
    assert not hasattr(sent(Holder([forest])).model[0], "estimators_")
    assert sent(Holder(Eager().fit(X))).model.means_ == {"a": 0}
    assert (source(pipeline), cloudpickle.dumps(pipeline)) == (unfitted, before)
    assert "sent to the jobs unfitted: Pipeline, StandardScaler" in capsys.readouterr().err


def test_the_same_cell_has_the_same_fingerprint_here_and_in_a_new_python():
    first = source(executed(CELL)["mine"])
    again = executed(f"# A remark\n\n{CELL}\nnp.random.rand(3)\nunrelated = 1")["mine"]
    assert source(again) == source(again.fit(X, Y)) == first
    Path("cell.py").write_text(
        f"{CELL}\nfrom harness.execution import adapters\nprint(adapters.resolve_one(mine).source)"
    )
    assert subprocess.check_output([sys.executable, "cell.py"], text=True).strip() == first


def test_every_change_of_meaning_changes_the_fingerprint():
    edits = [("= 2,", "= 3,"), ('"d"', '"e"'), ("0.2]", "0.3]"), ("LOW = 1", "LOW = 2"), ("3.0", "4.0"), ("1.5", "1.6")]
    edits += [("minimum", "maximum"), ("** POWER", "* POWER"), ("0.1, 10", "0.1, 20"), ("cv=2", "cv=3")]
    cells = [CELL, *(CELL.replace(*edit) for edit in edits)]
    found = [source(executed(cell)["mine"]) for cell in cells]
    with sklearn.config_context(transform_output="pandas"):
        found.append(source(executed(CELL)["mine"]))
    assert len(set(found)) == len(found)


def test_a_local_module_counts_as_it_is_in_memory(monkeypatch):
    Path("notebook_steps").mkdir()
    Path("notebook_steps/scaling.py").write_text("FACTOR = 2\ndef scaled(X):\n    return X * FACTOR\n")
    monkeypatch.syspath_prepend(".")
    names = executed("import notebook_steps.scaling\nstep = lambda X: notebook_steps.scaling.scaled(X)")
    pipeline = make_pipeline(FunctionTransformer(names["step"]), LogisticRegression())
    before = source(pipeline)
    sys.modules["notebook_steps.scaling"].FACTOR = 3
    changed = adapters.resolve_one(pipeline)
    del sys.modules["notebook_steps"], sys.modules["notebook_steps.scaling"]
    Path("notebook_steps/scaling.py").unlink()
    assert changed.source != before
    assert pickle.loads(changed.pickled.data).adapter.args[0][0].func(1) == 3
    assert not cloudpickle.list_registry_pickle_by_value()


def test_a_module_that_a_worker_finds_itself_goes_by_its_name(monkeypatch):
    for name in ("installed", "loose"):
        Path(name).mkdir()
        Path(f"{name}/{name}_step.py").write_text(f"def step(X):\n    return 'body of {name}'\n")
        monkeypatch.syspath_prepend(name)
        monkeypatch.setitem(sys.modules, f"{name}_step", importlib.import_module(f"{name}_step"))
    monkeypatch.setenv("PYTHONPATH", "installed")
    data = adapters.resolve_one(
        Holder([sys.modules[f"{name}_step"].step for name in ("installed", "loose")])
    ).pickled.data
    assert (b"body of installed" in data, b"body of loose" in data) == (False, True)


def test_rows_are_named_by_keys_or_by_classes():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    listed, named = (
        ["constant", pipeline, LogisticRegression(), Holder(1)],
        {"mine": pipeline, "weak": "logistic:C=0.1"},
    )
    rows = ["constant", "LogisticRegression", "LogisticRegression-2", "Holder", "mine", "weak"]
    assert [one.name for one in (*adapters.resolve(listed), *adapters.resolve(named))] == rows
    assert invocation.as_typed({"adapters": named | {"rda": "rda"}}) == {"adapters": "<mine>,<weak>,rda"}
    assert invocation.as_typed({"adapters": pipeline}) == {"adapters": "<LogisticRegression>"}
    with pytest.raises(UserError, match="name must be one line"):
        adapters.resolve({pipeline: "mine"})


def test_an_objects_secrets_stay_out_of_its_description():
    holder = Holder({"auth": ("marianne", "open sesame"), "name": "forest"})
    holder.api_key, holder.model["loop"] = "abc123xyz", holder.model
    told = Outcome(JobStatus("ok", description={"model": "forest by abc123xyz", "with": ["marianne: open sesame"]}))
    shown = str(without_secrets(adapters.resolve_one(holder), told).report.description)
    assert "forest by hidden-" in shown
    assert not any(secret in shown for secret in ("abc123xyz", "marianne", "sesame"))
