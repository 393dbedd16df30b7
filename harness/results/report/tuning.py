"""Plots the validation score against each parameter, for adapters that describe their trials."""

import math
from typing import Any

from markupsafe import Markup

from harness.results.analysis.standings import Standing
from harness.results.report import artifacts, canvas
from harness.results.report.canvas import Looks, Panel
from harness.results.store.folder import StoredRun
from harness.text import counted

#: The most that are drawn for one adapter.
_PARAMETERS, _TRIALS = 12, 300


def panel(run: StoredRun, standing: Standing, looks: Looks) -> Panel | None:
    described = [one for job in standing.jobs if (one := run.folder_of(job).description()) and _trials(one)]
    trials: list[dict[str, Any]] = [
        trial | {"split": split} for split, one in enumerate(described) for trial in _trials(one)
    ]
    names = list(dict.fromkeys(name for trial in trials for name in trial["params"]))
    if not names:
        return None
    metric = str(described[0].get("metric") or "score")
    known = run.meta.datasets[standing.jobs[0].dataset].metrics
    score = f"validation {known[metric].label if metric in known else metric}"
    shown = trials[:: math.ceil(len(trials) / _TRIALS)]
    caption = (
        f"{counted(len(trials), 'trial')} on {counted(len(described), 'split')}, with a shape for each split. "
        "The scores are the adapter's own, from its training rows."
    )
    if len(shown) < len(trials) or len(names) > _PARAMETERS:
        caption += f" Drawn are {len(shown)} trials and {min(len(names), _PARAMETERS)} of {len(names)} parameters."
    plots = [_plot(name, score, shown, looks[standing.adapter]) for name in names[:_PARAMETERS]]
    return Panel(f"Tuning of {standing.adapter}", caption, plots)


def _plot(name: str, score: str, trials: list[dict[str, Any]], look: dict[str, Any]) -> Markup:
    trials = [trial for trial in trials if name in trial["params"]]
    values = [trial["params"][name] for trial in trials]
    axes = canvas.frame(name, score, 2.6)
    if all(map(_is_number, values)):
        axes.locator_params(axis="x", integer=all(isinstance(value, int) for value in values))
        canvas.spread(axes, values)
    else:
        ordered = sorted(values, key=lambda value: (0, value) if _is_number(value) else (1, str(value)))
        places = {text: place for place, text in enumerate(dict.fromkeys(map(str, ordered)))}
        values = [places[str(value)] for value in values]
        named = list(places)[:: math.ceil(len(places) / 15)]
        texts = [canvas.label(artifacts.anonymous(text), 14) for text in named]
        axes.set_xticks([places[text] for text in named], texts, rotation=90 * (len("  ".join(texts)) > 36))
        axes.set_xlim(-0.5, len(places) - 0.5)
    # Each split validates on other rows, which can move its scores more than the parameter does.
    for split in sorted({trial["split"] for trial in trials}):
        x, y = zip(*((x, t["score"]) for x, t in zip(values, trials, strict=True) if t["split"] == split), strict=True)
        marker = canvas.MARKERS[split % len(canvas.MARKERS)]
        canvas.draw(axes, x, y, look, linestyle="none", marker=marker, markersize=4, alpha=0.7)
    return canvas.svg(axes)


def _trials(description: dict[str, Any]) -> list[dict[str, Any]]:
    """The trials of the documented shape: a user's adapter may mean something else by the word."""
    trials = description.get("trials")
    return [
        trial
        for trial in (trials if isinstance(trials, list) else [])
        if isinstance(trial, dict) and isinstance(trial.get("params"), dict) and _is_number(trial.get("score"))
    ]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300
