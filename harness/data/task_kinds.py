"""The kinds of task as published benchmarks name and rank them."""

#: The metric that AMLB and TabArena rank each kind of task by.
CONVENTIONAL_METRICS = {"binary": "auc", "multiclass": "logloss", "regression": "rmse"}
#: The kinds of task that each word of a filter stands for.
KINDS = {kind: (kind,) for kind in CONVENTIONAL_METRICS} | {"classification": ("binary", "multiclass")}
