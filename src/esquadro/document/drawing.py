"""Charts in Matplotlib, without pyplot: no window opens, and no global state changes."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter
from PIL import Image

from esquadro.arrays import Floats
from esquadro.document.charts import Band, Chart, Heatmap, Intervals, Line, Mark, Points, Rule, Text
from esquadro.errors import path_of
from esquadro.message import printable
from esquadro.output import atomic_write, check_picture
from esquadro.translation import current, punctuated, speaking

_PANEL_INCHES = (6.6, 5.4)
_PAGE_INCHES = 6.5
_COLOURS = ("#0b5394", "#c0392b", "#1e7b46", "#7d3c98", "#b9650b", "#117a8b", "#444444")
_DASHES = ("-", "--", ":")
_GREY = "#8a8a8a"
_LONGEST_LABEL = 28
_MOST_WRITTEN_CELLS = 16
_MOST_TICKS = 40
_STYLE: Any = {
    "text.parse_math": False,  # A name with dollar signs is no formula.
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "svg.hashsalt": "esquadro",
}


class Picture:
    """Shows in Jupyter. `figure` is Matplotlib's, to change at will."""

    def __init__(
        self, charts: Sequence[Chart], inputs: Iterable[Path], on_page: bool = False
    ) -> None:
        """`on_page`, it has the width of the text, and its captions are left to the page."""
        self._inputs = list(inputs)
        self._language = current()
        across = 1 if len(charts) == 1 else 2 if len(charts) in (2, 4) else 3
        down = -(-len(charts) // across)
        with matplotlib.rc_context(_STYLE):
            size = (_PANEL_INCHES[0] * across, _PANEL_INCHES[1] * down)
            if on_page:
                size = (_PAGE_INCHES, 4.0 if across == 1 else 2.7 * down)
            self.figure = Figure(figsize=size, layout="constrained")
            if on_page:
                for chart, axes in zip(
                    charts, self.figure.subplots(down, across, squeeze=False).flat, strict=False
                ):
                    _draw(chart, axes, 9 * (across > 1))
                return
            panels = self.figure.subfigures(down, across, squeeze=False, wspace=0.03, hspace=0.04)
            for chart, panel in zip(charts, panels.flat, strict=False):
                _draw(chart, panel.subplots(), 10.5)
                caption = textwrap.fill(str(chart.caption), 100)
                panel.supxlabel(caption, x=0.02, ha="left", fontsize=8.5, color="#444444")

    def save(self, path: str | Path) -> None:
        """As .png, .svg or .pdf."""
        path = check_picture(path_of(path))
        with self._drawing():
            self.figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower(), dpi=200)
        with atomic_write(path, self._inputs) as stream:
            stream.write(content.getvalue())

    def small_png(self, dpi: int) -> bytes:
        """Of 256 colours, a third of the size; and drawn once, where `savefig` draws twice."""
        self.figure.set_dpi(dpi)
        with self._drawing():
            pixels, size = FigureCanvasAgg(self.figure).print_to_buffer()  # type: ignore[no-untyped-call]
        image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
        image = image.quantize(method=Image.Quantize.FASTOCTREE)
        # The palette's colours are means, which would tint the paper.
        palette = np.array(image.getpalette()).reshape(-1, 3)
        palette[palette.min(axis=1) >= 250] = 255
        image.putpalette(palette.ravel().tolist())
        image.save(content := io.BytesIO(), "png", dpi=(dpi, dpi))
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self.small_png(100)

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        with speaking(self._language), matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            yield


class _Localised(ScalarFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return punctuated(super().__call__(x, pos))


def _draw(chart: Chart, axes: Axes, title_size: float) -> None:
    if title_size:
        axes.set_title(
            _short(chart.title, 70), loc="left", fontweight="bold", fontsize=title_size, y=1.0
        )
    axes.set(xlabel=_short(chart.x_label, 80), ylabel=_short(chart.y_label, 60))
    for wanted, name, axis in ((chart.log_x, "x", axes.xaxis), (chart.log_y, "y", axes.yaxis)):
        if wanted:
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_formatter(FuncFormatter(lambda value, _: punctuated(f"{value:g}")))
            axis.set_minor_formatter(NullFormatter())
        else:
            axis.set_major_formatter(_Localised())
            axis.set_major_locator(MaxNLocator(4 if name == "x" else 5, steps=[1, 2, 5, 10]))
    pens = cycle(product(_DASHES, _COLOURS))
    ends = []
    for mark in chart.marks:
        is_line = isinstance(mark, Line) and not mark.faint
        dash, colour = next(pens) if is_line else ("-", _COLOURS[0])
        _mark(mark, axes, colour, dash)
        if isinstance(mark, Line) and mark.label:
            ends.append((mark.x[-1], mark.y[-1], mark.label, _GREY if mark.faint else colour))
        elif isinstance(mark, Band) and mark.label:
            ends.append((mark.x[-1], mark.high[-1], mark.label, colour))
    low, high = axes.get_ylim()
    if chart.log_y and high < 300 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if ends:
        axes.margins(x=0.01)
        _label_ends(axes, ends)


def _mark(mark: Mark, axes: Axes, colour: str, dash: str) -> None:
    match mark:
        case Line(x, y, _, faint, trend):
            ink, width = (_GREY, 0.7) if faint else (_COLOURS[1] if trend else colour, 1.5)
            axes.plot(x, y, "o" if len(x) == 1 else dash, color=ink, linewidth=width)
        case Points(x, y, (), np.ndarray() as counts):
            order = np.argsort(counts)
            shades = 0.5 + 0.5 * np.log(counts[order]) / np.log(counts.max())
            size = 22 if len(x) < 300 else 7
            inks = matplotlib.colormaps["Blues"](shades)
            axes.scatter(x[order], y[order], size, inks, linewidths=0, rasterized=True)
        case Points(x, y, ()):
            size, alpha = (22, 0.75) if len(x) < 300 else (6, 0.4)
            axes.scatter(x, y, size, colour, alpha=alpha, linewidths=0, rasterized=len(x) > 1000)
        case Points(x, y, labels):
            axes.scatter(x, y, 26, _COLOURS[1], linewidths=0, zorder=3)
            # Each to another side, since extreme points often lie together.
            sides = cycle([(4, 3, "left"), (-4, 3, "right"), (4, -9, "left")])
            for label, *place, (across, up, side) in zip(labels, x, y, sides, strict=False):
                at = (place[0], place[1])
                axes.annotate(_short(label), at, (across, up), textcoords="offset points", ha=side)
        case Band(x, low, high):
            axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        case Intervals(values, low, high, labels):
            heights = np.arange(len(values))
            axes.hlines(heights, low, high, colour, linewidth=1.2 if labels else 0.5, alpha=0.6)
            axes.scatter(values, heights, 16 if labels else 3, colour, linewidths=0, zorder=3)
            size = 9 if len(labels) <= 20 else 6
            axes.set_yticks(heights[: len(labels)], list(map(_short, labels)), fontsize=size)
        case Rule():
            _rule(mark, axes)
        case Heatmap():
            _heatmap(mark, axes)


def _rule(rule: Rule, axes: Axes) -> None:
    line = axes.axvline if rule.vertical else axes.axhline
    line(rule.value, color=_GREY, linewidth=0.9, linestyle=(0, (8, 4)), zorder=0.5)
    if rule.label and rule.vertical:
        across = axes.get_xaxis_transform()
        axes.annotate(
            _short(rule.label),
            (rule.value, 1),
            (3, -9),
            xycoords=across,
            textcoords="offset points",
        )
    elif rule.label:
        along = axes.get_yaxis_transform()
        axes.text(0.99, rule.value, _short(rule.label), transform=along, ha="right", va="bottom")


def _heatmap(heatmap: Heatmap, axes: Axes) -> None:
    values = heatmap.values
    signed = heatmap.signed
    palette = "RdBu_r" if signed else "Oranges"
    image = axes.imshow(values, palette, vmin=-signed, vmax=1, aspect="auto")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if max(values.shape) <= _MOST_TICKS:
        labels = [_short(column) for column in heatmap.columns]
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        crowded = max(map(len, labels)) * len(labels) > 60
        axes.set_xticks(range(len(labels)), labels, **(slanted if crowded else {}))  # type: ignore[arg-type]
        axes.set_yticks(range(len(values)), [_short(row) for row in heatmap.rows])
    if max(values.shape) > _MOST_WRITTEN_CELLS:
        axes.figure.colorbar(image, shrink=0.6, format=_Localised())
        return
    size = 9 if values.shape[1] <= 9 else 6.5
    for (i, j), value in np.ndenumerate(values):
        if abs(value) >= 0.005:
            ink = "white" if abs(value) > 0.62 else "#222222"
            axes.text(
                j, i, punctuated(f"{value:.2f}"), ha="center", va="center", fontsize=size, color=ink
            )


def _label_ends(axes: Axes, ends: list[tuple[float, float, Text, str]]) -> None:
    """Beside the chart, in the order of the lines, each joined to its own by a thread."""
    axes.autoscale_view()
    ends = sorted(ends, key=lambda end: end[1])
    to_fraction = axes.transData + axes.transAxes.inverted()
    heights = _apart(to_fraction.transform([end[:2] for end in ends])[:, 1])
    for (x, y, label, colour), height in zip(ends, heights, strict=True):
        thread = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5)}
        axes.annotate(
            _short(label),
            (x, y),
            (1.06, height),
            textcoords="axes fraction",
            color=colour,
            va="center",
            arrowprops=thread,
            annotation_clip=False,
        )


def _apart(heights: Floats) -> Floats:
    """Ascending heights between 0 and 1, pushed apart by a line of text."""
    steps = np.arange(len(heights)) * min(0.042, 1 / len(heights))
    slack = np.nan_to_num(heights) - steps
    pushed = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    apart: Floats = np.clip(pushed, 0, 1 - steps[-1]) + steps
    return apart


def _short(text: Text, most: int = _LONGEST_LABEL) -> str:
    text = printable(str(text))
    return text if len(text) <= most else text[: most - 1] + "…"
