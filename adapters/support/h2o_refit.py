"""Fits H2O AutoML's leader again on all rows. AutoML does so only with cross-validation, which ignores time."""

from typing import Any

import pandas as pd

from harness import Context
from harness.adapters.support import h2o_client as h2o
from harness.adapters.support.h2o_server import cancel, wait

#: Parameters that name the first fit's frames, or that made it score itself and stop.
_DROPPED = ("model_id", "validation_frame", "max_runtime_secs", "score_tree_interval", "stopping_metric")


def refit(leader: str, frame: str, growth: float, context: Context) -> str:
    """Replaces the leader, or the members of an ensemble, by fits on `frame`, which has `growth` times the rows.

    The most important member comes first, and one that does not finish in time stays as it is. An ensemble looks its
    members up by name, and so keeps its weights. Returns how many were replaced, such as "2 of 3".
    """
    members = {name: _model(name) for name in _members(leader)}
    # A first fit's time includes its scoring, so a member that seems too slow is still tried, after the others.
    limit_ms = 1000 * context.seconds_left() / growth
    replaced = 0
    for number, name in enumerate(sorted(members, key=lambda name: members[name]["output"]["run_time"] > limit_ms)):
        if context.seconds_left() < 0:
            break
        model = members[name]
        request = _parameters(model) | {"training_frame": frame, "model_id": f"refit{number}"}
        try:
            reply = h2o.api(f"POST /3/ModelBuilders/{model['algo']}", data=request)
            if wait(reply, lambda: context.seconds_left() < 0, interval=0.05):
                h2o.rapids(f'(rename "refit{number}" "{name}")')
                replaced += 1
            else:
                cancel(reply, patience=0)
        except (h2o.exceptions.H2OResponseError, RuntimeError) as error:
            print(f"{name} could not be fitted again: {error}")
    return f"{replaced} of {len(members)}"


def _model(name: str) -> dict[str, Any]:
    return h2o.api(f"GET /3/Models/{name}")["models"][0]


def _members(leader: str) -> list[str]:
    """The models that the leader's predictions depend on, the most important first."""
    model = _model(leader)
    if model["algo"] != "stackedensemble":
        return [leader]
    table = _model(model["output"]["metalearner"]["name"])["output"]["variable_importances"]
    # With several classes, a member has one input for each, named MEMBER/CLASS.
    names = [variable.partition("/")[0] for variable in table["variable"]]
    importance = pd.Series(table["relative_importance"], dtype=float).groupby(names).sum()
    return list(importance[importance > 0].sort_values(ascending=False).index)


def _parameters(model: dict[str, Any]) -> dict[str, Any]:
    """What the model was given, with the trees, epochs or penalty that its validation settled on."""
    given = {
        parameter["name"]: value.get("column_name") if isinstance(value, dict) else value
        for parameter in model["parameters"]
        if (value := parameter["input_value"]) != parameter["default_value"] and parameter["name"] not in _DROPPED
    }
    output = model["output"]
    if model["algo"] == "glm":
        return given | {"lambda_search": False, "lambda": [output["lambda_best"]], "alpha": [output["alpha_best"]]}
    if model["algo"] == "deeplearning":
        return given | {"stopping_rounds": 0, "epochs": output["scoring_history"]["epochs"][-1]}
    return given | {"stopping_rounds": 0, "ntrees": int(output["model_summary"]["number_of_trees"][0])}
