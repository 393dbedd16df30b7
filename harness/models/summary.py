"""A model's card as text, for the terminal and for its folder's README."""

import json
from collections.abc import Mapping
from typing import Any

from harness.results.store.model_card import ModelCard
from harness.text import counted

_SHOWN_COLUMNS = 5
_WARNING = "Loading this model runs the code in its folder. Load only a model from someone whom you trust."


def scores(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in values.items())


def lines(card: ModelCard) -> list[str]:
    """What was fitted, and how it did."""
    model = card.description.get("model")
    found = [f"{card.adapter} on {counted(card.rows, 'row')} of {card.dataset}{f': {model}' if model else ''}"]
    if card.threshold is not None:
        why = f"the best by {card.threshold_metric} on the held-out rows" if card.threshold_metric else "as given"
        found.append(f"Threshold: {card.classes[1]!r} from a probability of {card.threshold:g} on, {why}")
    if held := card.held_out:
        whose = f", by {counted(held.fits, 'trial fit')} on {counted(held.training_rows, 'row')}" * held.refitted
        found.append(f"Scores on {counted(held.rows, 'held-out row')}{whose}: {scores(held.scores)}")
    if card.importance and (columns := [one for one in card.importance.columns if one.loss > 0][:_SHOWN_COLUMNS]):
        losses = ", ".join(f"{one.name!r} {one.loss:.3g}" for one in columns)
        found.append(f"Most important columns, by how much shuffling worsens {card.importance.metric}: {losses}")
    return found


def page(card: ModelCard) -> str:
    """The README of a model's folder."""
    sections = {
        "Model": lines(card),
        "Use": ["python -m harness predict --model THIS_FOLDER --input FILE", _WARNING],
        "Classes": [repr(name) for name in card.classes],
        "Warnings": card.warnings,
        "Training table": card.notes,
        "Given parameters": _listed({"budget": card.budget, "seed": card.seed} | card.parameters),
        "What the adapter built": _listed({key: one for key, one in card.description.items() if key != "trials"}),
        "Versions": _listed(card.versions),
    }
    return "\n".join(
        "".join([f"{title}\n", *(f"  {line}\n" for line in body)]) for title, body in sections.items() if body
    )


def _listed(values: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in values.items()
    ]
