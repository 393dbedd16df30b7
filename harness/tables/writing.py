"""Writes CSV in which a user's text stays text for a spreadsheet."""

import re

import pandas as pd

# A spreadsheet runs a cell that starts with one of these. Earlier apostrophes count too, so that it can be undone.
_FORMULA = r"(?='*[=+\-@\t\r])"


def to_csv(values: pd.DataFrame, header: bool = True) -> str:
    """The table as CSV, with an apostrophe before text that a spreadsheet would run as a formula. Numbers get none."""

    def guard(cell: object) -> object:
        plain = not isinstance(cell, str) or re.fullmatch(r"[-+]?\d+(\.\d+)?", cell)
        return cell if plain else re.sub(f"^{_FORMULA}", "'", str(cell))

    guarded = values.copy()
    for column in values.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = values[column].map(guard, na_action="ignore")
    return str(guarded.rename(columns=guard).to_csv(index=False, header=header, lineterminator="\n"))


def unguard(cell: str) -> str:
    """A cell of `to_csv` without the apostrophe that it added."""
    return re.sub(f"^'{_FORMULA}", "", cell)
