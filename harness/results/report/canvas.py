"""What all plots share: each adapter's look, the axes' style, and the conversion to SVG."""

import io
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast
from xml.etree import ElementTree

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from harness.privacy import without_paths

# Okabe and Ito's palette, without the yellow that fades on white.
_COLOURS = ("#000000", "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7")
# One more than the colours, so that no pair recurs before the 57th adapter. A cross is kept for failures.
MARKERS = "os^Dv<>p"
_DASHES = ("-", "--", ":", "-.")
GUIDE: dict[str, Any] = {"color": "#888888", "linewidth": 0.8, "linestyle": "--", "zorder": 1}

_SVG: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "report", "font.sans-serif": ["DejaVu Sans"]}

#: Each adapter's arguments for `Axes.plot`.
Looks = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Panel:
    """Plots that share a heading, a caption and a legend."""

    title: str
    caption: str
    plots: Sequence[Markup] = ()
    legend: Sequence[str] = ()


def looks(adapters: Iterable[str]) -> Looks:
    return {
        name: {
            "color": _COLOURS[place % len(_COLOURS)],
            "marker": MARKERS[place % len(MARKERS)],
            "linestyle": _DASHES[place // len(_COLOURS) % len(_DASHES)],
            "markersize": 5,
            "linewidth": 1.4,
        }
        for place, name in enumerate(adapters)
    }


def label(text: str, width: int = 36) -> str:
    """Shortens a text for a plot. The cut is in the middle, as variants of one adapter differ at the end."""
    text = " ".join(without_paths(text).split())
    if len(text) > width:
        text = f"{text[: width // 2 - 1]}…{text[-(width // 2) :]}"
    return text.replace("$", r"\$")


def frame(x: str, y: str, height: float = 3.0) -> Axes:
    """New axes as wide as a phone, so that the page can lay plots side by side without shrinking their text."""
    return framed(Figure(figsize=(4, height), layout="constrained").add_subplot(), x, y)


def framed(axes: Axes, x: str, y: str) -> Axes:
    axes.set(xlabel=label(x), ylabel=label(y))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=9)
    axes.ticklabel_format(useOffset=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
    return axes


def draw(axes: Axes, x: ArrayLike, y: ArrayLike, look: dict[str, Any], **changes: Any) -> None:
    axes.plot(x, y, **(look | changes))


def spread(axes: Axes, values: Sequence[float]) -> None:
    """Makes the x axis logarithmic if the values span orders of magnitude."""
    if values and 0 < 30 * min(values) < max(values):
        axes.set_xscale("log")
        axes.set_xlabel(f"{axes.get_xlabel()} (log scale)")
        axis = axes.xaxis
        axis.set_major_locator(LogLocator(numticks=6, subs=(1,) if max(values) > 300 * min(values) else (1, 3)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def swatch(look: dict[str, Any]) -> Markup:
    axes = Figure(figsize=(0.42, 0.14)).add_axes((0, 0, 1, 1))
    axes.plot([0, 1, 2], [0, 0, 0], markevery=[1], **look)
    axes.set_axis_off()
    return svg(axes, "key")


def svg(axes: Axes, name: str = "") -> Markup:
    """Renders a figure as inline SVG, in which text stays text. The same figure gives the same bytes."""
    name = name or f"{axes.get_ylabel()} against {axes.get_xlabel()}".replace(r"\$", "$")
    figure, buffer = cast(Figure, axes.figure), io.StringIO()
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        # The browser draws the letters, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        # `savefig` would draw all of it twice.
        FigureCanvasSVG(figure).print_svg(buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawing = ElementTree.fromstring(buffer.getvalue())
    drawing.attrib = {"role": "img", "aria-label": name, "viewBox": drawing.attrib["viewBox"]}
    for element in drawing.iter():
        # HTML has no namespaces, and every figure gives its groups the same ids.
        element.tag, element.tail = element.tag.rpartition("}")[2], None
        element.attrib = {
            key.rpartition("}")[2]: value for key, value in element.items() if (element.tag, key) != ("g", "id")
        }
    return Markup(ElementTree.tostring(drawing, encoding="unicode"))
