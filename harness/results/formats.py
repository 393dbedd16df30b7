"""Tables as Markdown, LaTeX, CSV and JSON. In each, a user's text stays text."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

WIDTH = 120
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(±[\d.]+|%| of \d+)?|")
# A spreadsheet runs a cell that starts with one of these. Earlier apostrophes count too, so that it can be undone.
_FORMULA = r"^(?='*[=+\-@\t\r])"
_COMMAND = re.compile(r"(`(?:pip|python|sudo|brew) [^`]*`)")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
} | {character: f"\\{character}" for character in "&%$#_{}"}


@dataclass(frozen=True)
class Section:
    """All plain text. Each part may be empty."""

    title: str = ""
    intro: str = ""
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()

    def numeric(self) -> list[bool]:
        """For each column, whether to align it right."""
        return [all(_NUMBER.fullmatch(cell) for cell in column) for column in zip(*self.rows, strict=True)]


def render(format: str, sections: Sequence[Section], values: pd.DataFrame) -> str:
    """People get `sections`, and programs get `values`."""
    if format == "csv":
        return to_csv(values)
    if format == "json":
        return json.dumps(json.loads(values.to_json(orient="records")), indent=1, ensure_ascii=False) + "\n"
    return to_latex(sections) if format == "latex" else to_markdown(sections)


def to_markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks += [
            section.title and f"## {_markdown(section.title)}",
            _wrap(section.intro),
            _markdown_table(section) if section.rows else "",
            "\n".join(_wrap(note, "- ") for note in section.notes),
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_latex(sections: Sequence[Section]) -> str:
    lines = ["% Needs \\usepackage{booktabs}."]
    for section in sections:
        lines += [f"\\paragraph{{{_latex(section.title)}}} {_latex(section.intro)}", ""]
        if section.rows:
            header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (section.headers, *section.rows))
            columns = "".join("r" if right else "l" for right in section.numeric())
            lines += [f"\\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
            lines += [r"\end{tabular}", ""]
        lines += [f"{_latex(note)}\n" for note in section.notes]
    return "\n".join(lines)


def to_csv(values: pd.DataFrame, header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. A negative number does not."""

    def guard(cell: object) -> object:
        plain = not isinstance(cell, str) or re.fullmatch(r"[-+]?\d+(\.\d+)?", cell)
        return cell if plain else re.sub(_FORMULA, "'", str(cell))

    guarded = values.copy()
    for column in values.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = values[column].map(guard, na_action="ignore")
    return str(guarded.rename(columns=guard).to_csv(index=False, header=header, lineterminator="\n"))


def unguard(column: pd.Series) -> pd.Series:
    """Undoes `to_csv`'s apostrophes."""
    return column.str.replace(f"^'{_FORMULA[1:]}", "", regex=True)


def _markdown_table(section: Section) -> str:
    cells = [[_markdown(cell) for cell in row] for row in (section.headers, *section.rows)]
    widths = [max(2, *map(len, column)) for column in zip(*cells, strict=True)]
    layout = list(zip(widths, section.numeric(), strict=True))
    cells.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in layout])
    padded = (
        (cell.rjust(width) if right else cell.ljust(width) for cell, (width, right) in zip(row, layout, strict=True))
        for row in cells
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _wrap(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    # A command stays on one line, and as it is, so that it can be pasted.
    parts = _COMMAND.split(" ".join(text.split()))
    whole = "".join(part.replace(" ", "\0") if place % 2 else _escaped(part) for place, part in enumerate(parts))
    lines = textwrap.wrap(whole, WIDTH - 3, break_on_hyphens=False, break_long_words=False)
    lines = [line.replace("\0", " ") for line in lines]
    # At the start of a line, these would open a heading or a list.
    lines = [re.sub(r"^(?=[#+-]+( |$)|=+$)|(?<=^\d)(?=[.)] )", r"\\", line) for line in lines]
    return bullet + f"\n{indent}".join(lines) if lines else ""


def _markdown(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|~$&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))
