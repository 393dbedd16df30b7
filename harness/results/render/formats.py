"""Tables as Markdown, LaTeX, CSV and JSON. In each, a user's text stays text."""

import html
import json
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from tabulate import tabulate

from harness.errors import unknown
from harness.tables.writing import to_csv

WIDTH = 120
#: The formats that hold values, for programs, and no sections.
OF_VALUES = ("csv", "json")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(±[\d.]+|%| of \d+| \(\S+ to \S+\))?|")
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
    """A titled table with its notes, all in plain text. Each part may be empty."""

    title: str = ""
    intro: str = ""
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()

    def numeric(self) -> list[bool]:
        """Tells for each column whether it holds only numbers, and so is aligned right."""
        return [all(_NUMBER.fullmatch(cell) for cell in column) for column in zip(*self.rows, strict=True)]


def decimals(values: Iterable[float]) -> int:
    """The decimal places that show four digits of the smallest value, and no more than eight of the largest."""
    sizes = [math.floor(math.log10(abs(value))) for value in values if value and math.isfinite(value)]
    return max(0, min(3 - min(sizes), 7 - max(sizes))) if sizes else 3


def render(format: str, sections: Sequence[Section], values: pd.DataFrame) -> str:
    """The `sections` as "markdown" or "latex", for people, or the `values` as "csv" or "json", for programs."""
    writers = {
        "markdown": lambda: to_markdown(sections),
        "latex": lambda: to_latex(sections),
        "csv": lambda: to_csv(values),
        "json": lambda: json.dumps(json.loads(values.to_json(orient="records")), indent=1, ensure_ascii=False) + "\n",
    }
    if format not in writers:
        raise unknown("format", format, writers)
    return writers[format]()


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
            begin, _, header, *rows, _, end = _lines(section, _latex, "latex_raw")
            lines += [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", end, ""]
        lines += [f"{_latex(note)}\n" for note in section.notes]
    return "\n".join(lines)


def to_html(sections: Sequence[Section]) -> str:
    """The sections as a piece of a notebook's page. The classes keep MathJax from reading text between dollar signs."""
    parts = []
    for section in sections:
        parts += [
            f"<{tag}>{html.escape(text)}</{tag}>" for tag, text in (("h3", section.title), ("p", section.intro)) if text
        ]
        if section.rows:
            sides = ["right" if right else "left" for right in section.numeric()]
            parts.append(tabulate(section.rows, section.headers, "html", disable_numparse=True, colalign=sides))
        if section.notes:
            parts += ["<ul>", *(f"<li>{html.escape(note)}</li>" for note in section.notes), "</ul>"]
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def _lines(section: Section, escape: Callable[[str], str], style: str) -> list[str]:
    """A table's lines from tabulate, which knows neither Markdown's special characters nor all of LaTeX's.

    The header goes in as a row, since tabulate would make each column two places wider than its heading.
    """
    rows = [[escape(cell) for cell in row] for row in (section.headers, *section.rows)]
    sides = ["right" if right else "left" for right in section.numeric()]
    return tabulate(rows, tablefmt=style, disable_numparse=True, colalign=sides).splitlines()


def _markdown_table(section: Section) -> str:
    rule, header, *rows = _lines(section, _markdown, "pipe")
    return "\n".join([header, rule, *rows])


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
