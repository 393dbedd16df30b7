"""The report on a saved model: what it is, how it did on held-out rows, and the columns that it relies on."""

from collections.abc import Iterator

import matplotlib.style
import numpy as np

from harness.results.render import formats
from harness.results.render.formats import Section
from harness.results.report import artifacts, canvas, decisions, template
from harness.results.report.canvas import Panel
from harness.results.store.model_card import HeldOut, Importance, ModelCard
from harness.scoring.metric import built_in
from harness.scoring.thresholds import Cut
from harness.text import counted

#: The most columns in the plot of importance.
_DRAWN = 20


def render(card: ModelCard, name: str) -> str:
    plot, columns = _importance(card.importance) if card.importance and card.importance.columns else (None, None)
    given, built = (list(artifacts.described(one).items()) for one in (card.parameters, card.description))
    details = [
        Section("Parameters as given", headers=["name", "value"], rows=given),
        Section("What was built", headers=["name", "value"], rows=built),
        Section("Versions", headers=["part", "version"], rows=list(card.versions.items())),
    ]
    return template.render(
        "model",
        name=name,
        card=card,
        answer=" ".join(_answer(card)),
        held_out=list(_held_out(card, card.held_out)) if card.held_out else [],
        importance=plot,
        columns=columns,
        details=details,
    )


def _answer(card: ModelCard) -> Iterator[str]:
    target = f"{card.target} in " * bool(card.target)
    yield f"{card.adapter} predicts {target}{card.dataset}. It was fitted on {counted(card.rows, 'row')}"
    yield f"within {card.budget:g} s."
    if card.classes:
        yield _rule(card)
    if card.threshold_metric:
        yield f"That threshold was chosen for {card.threshold_metric} on held-out rows."


def _rule(card: ModelCard) -> str:
    if card.threshold is None:
        return "Each row is called its most probable class."
    threshold = np.format_float_positional(card.threshold, trim="-")
    return f"A row is called {card.classes[1]} from a probability of {threshold} on."


def _held_out(card: ModelCard, held_out: HeldOut) -> Iterator[Section]:
    fit = counted(held_out.fits, "trial fit") if held_out.refitted else "the saved model"
    intro = (
        f"These figures are those of {fit}, on {counted(held_out.rows, 'held-out row')}. "
        f"{'Each' if held_out.fits > 1 else 'It'} had {counted(held_out.training_rows, 'other row')} to learn from."
    )
    if held_out.refitted:
        intro += " The saved model was then fitted anew."
    if card.threshold_metric:
        intro += " The threshold was chosen on the same rows, which flatters the scores of its calls."
    scores = [f"{value:z.{formats.decimals([value])}f}" for value in held_out.scores.values()]
    labels = [metric.label if (metric := built_in(name)) else name for name in held_out.scores]
    yield Section("Scores", intro, labels, [scores] if scores else [])
    if held_out.confusion:
        yield decisions.confusion(np.array(held_out.confusion), card.classes, _rule(card))
    if held_out.cuts:
        judges = decisions.metrics(filter(None, [card.threshold_metric, card.metric.definition]))
        cuts = held_out.cuts
        if card.threshold is not None:
            saved = Cut(card.threshold, *held_out.confusion[0], *held_out.confusion[1])
            others = (cut for cut in cuts if not np.allclose([cut.fp, cut.tp], [saved.fp, saved.tp], 1e-9, 0))
            cuts = sorted([saved, *others], key=lambda cut: cut.threshold)
        yield decisions.of_cuts(cuts, judges, card.classes[1], card.threshold)


def _importance(importance: Importance) -> tuple[Panel, Section]:
    drawn = importance.columns[:_DRAWN]
    caption = (
        f"How much worse {importance.metric} gets when one column's values are shuffled among "
        f"{counted(importance.rows, 'held-out row')}. A line spans one standard deviation of the shuffles on each "
        "side. This shows what the model relies on, and not what causes the target. Columns that carry the same "
        "information hide each other's importance."
    )
    if len(drawn) < len(importance.columns):
        caption += f" Drawn are the first {len(drawn)} of {len(importance.columns):,} columns."
    if importance.unmeasured:
        caption += f" Not shuffled on their own, to save time: {counted(importance.unmeasured, 'column')}."
    with matplotlib.style.context("default"):
        axes = canvas.frame(f"{importance.metric} worse by", "column", 0.8 + 0.25 * max(len(drawn), 3))
        spreads = [one.spread or 0 for one in drawn]
        axes.barh(range(len(drawn)), [one.loss for one in drawn], xerr=spreads, color="#56b4e9")
        axes.set_yticks(range(len(drawn)), [canvas.label(one.name, 20) for one in drawn])
        axes.set_ylim(len(drawn) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(False, axis="y")
        plot = canvas.svg(axes)
    places = formats.decimals([max(abs(one.loss) for one in importance.columns)])
    rows = [
        [
            one.name,
            f"{one.loss:z.{places}f}",
            "" if one.spread is None else f"{one.spread:.{places}f}",
            str(one.shuffles),
        ]
        for one in importance.columns
    ]
    headers = ["column", f"{importance.metric} worse by", "standard deviation", "shuffles"]
    return Panel("Permutation importance", caption, [plot]), Section("Every column", headers=headers, rows=rows)
