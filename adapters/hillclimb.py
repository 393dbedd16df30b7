"""A hill-climbed blend of c50 and rda, tuned together, after tree imputation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from harness import Adapter, Context
from harness.adapters.c50 import C50
from harness.adapters.rda import RDA
from harness.adapters.support.published_ensemble import PublishedEnsemble
from harness.toolkit.contexts import portion
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.imputation import TreeImputer
from harness.toolkit.joint_ensemble import JointEnsemble


class HillClimb(Adapter):
    """With `objective="kappa"`, members are selected by the kappa of the most probable class, as in the original.

    With `published`, they keep the original's settings, which were tuned on all of the ad images, and their
    probabilities are averaged as they are.
    """

    def __init__(self, objective: str | None = None, steps: int = 25, published: bool = False) -> None:
        if objective not in (None, "kappa", "logloss") or steps < 1:
            raise ValueError("objective must be kappa or logloss if it is given, and steps at least 1.")
        self.objective = objective
        self.steps = steps
        self.published = published

    def members(self) -> Mapping[str, SklearnAdapter]:
        members = {"rda": RDA(), "c50": C50()}
        for member in members.values():
            member.racing = True
        return members

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        options = self.objective, self.steps
        self.ensemble = PublishedEnsemble(*options) if self.published else JointEnsemble(self.members(), *options)
        self.imputer = TreeImputer().fit(X, portion(context, 0.1))
        self.ensemble.fit(self.imputer.transform(X), y, context)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.ensemble.predict_proba(self.imputer.transform(X))

    def describe(self) -> Mapping[str, Any]:
        return {**self.ensemble.describe(), "imputed_columns": len(self.imputer.trees) + len(self.imputer.flags)}
