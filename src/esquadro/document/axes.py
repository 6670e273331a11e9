"""One chart, drawn on Matplotlib's axes."""

import textwrap
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter

from esquadro.arrays import Floats
from esquadro.document.charts import (
    Band,
    Chart,
    Estimated,
    Heatmap,
    Intervals,
    Line,
    Mark,
    PathDiagram,
    Points,
    Rule,
    Text,
)
from esquadro.document.diagram import draw_diagram
from esquadro.document.shortening import distinct, short
from esquadro.translation import punctuated
from esquadro.typography import with_power_of_ten

_COLOURS = ("#0b5394", "#c0392b", "#1e7b46", "#7d3c98", "#b9650b", "#117a8b", "#444444")
_DASHES = ("-", "--", ":")
_MARKERS = "os^DvP"
_GREY = "#8a8a8a"
_MOST_WRITTEN_CELLS = 16
_MOST_TICKS = 40
_SLANTED: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


class _Localised(ScalarFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return punctuated(super().__call__(x, pos))

    def get_offset(self) -> str:
        return with_power_of_ten(super().get_offset().replace("−", "-")).removeprefix("1 ")


def _plainly(value: float, _position: int) -> str:
    return with_power_of_ten(punctuated(f"{value:g}")).removeprefix("1 × ")


def draw_chart(chart: Chart, axes: Axes, title_size: float) -> None:
    if title_size:
        axes.set_title(
            short(chart.title, 70), loc="left", fontweight="bold", fontsize=title_size, y=1.0
        )
    axes.set(xlabel=short(chart.x_label, 80), ylabel=short(chart.y_label, 60))
    for wanted, name, axis in ((chart.log_x, "x", axes.xaxis), (chart.log_y, "y", axes.yaxis)):
        if wanted:
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_formatter(FuncFormatter(_plainly))
            axis.set_minor_formatter(NullFormatter())
        else:
            ticks = 7 if chart.is_for_print else 4 if name == "x" else 5
            axis.set_major_formatter(_Localised())
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    pens = cycle(product(_DASHES, _COLOURS))
    ends = []
    for mark in chart.marks:
        is_line = isinstance(mark, Line) and not mark.faint
        dash, colour = next(pens) if is_line else ("-", _COLOURS[0])
        if isinstance(mark, Line | Band | Estimated) and mark.group is not None:
            dash, colour = _pen(mark.group)
        _mark(mark, axes, colour, dash)
        if isinstance(mark, Line) and mark.label:
            ends.append((mark.x[-1], mark.y[-1], mark.label, _GREY if mark.faint else colour))
        elif isinstance(mark, Band) and mark.label:
            ends.append((mark.x[-1], mark.high[-1], mark.label, colour))
    if chart.falls_x:
        axes.invert_xaxis()
    low, high = axes.get_ylim()
    if chart.log_y and high < 300 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if ends:
        axes.margins(x=0.01)
        _label_ends(axes, ends)
    if chart.x_names:
        _name_places(axes, chart.x_names, 80 if chart.is_for_print else 45)
    if chart.key:
        _key(chart, axes)


def _pen(group: int) -> tuple[Any, str]:
    """Groups differ in dash and marker too, for a journal that prints in grey."""
    return _DASHES[group % len(_DASHES)], _COLOURS[group % len(_COLOURS)]


def _marker(group: int) -> str:
    return _MARKERS[group % len(_MARKERS)]


def _name_places(axes: Axes, names: Sequence[Text], characters: int) -> None:
    axes.set_xlim(-0.6, len(names) - 0.4)
    if len(names) > 2 * _MOST_TICKS:
        axes.set_xticks([])
        return
    labels = distinct(names)
    room = characters // len(labels)
    if max(len(word) for label in labels for word in label.split() or [""]) <= room:
        axes.set_xticks(range(len(labels)), [textwrap.fill(label, room) for label in labels])
        return
    is_dense = len(labels) > _MOST_TICKS / 2
    slant: Any = {"rotation": 90, "fontsize": 6} if is_dense else _SLANTED
    axes.set_xticks(range(len(labels)), labels, **slant)


def _key(chart: Chart, axes: Axes) -> None:
    """Above the chart, where it can hide nothing."""
    has_lines = any(isinstance(mark, Line) for mark in chart.marks)
    has_points = any(isinstance(mark, Estimated) for mark in chart.marks)
    handles = [
        Line2D(
            [],
            [],
            linestyle=_pen(group)[0] if has_lines else "",
            color=_pen(group)[1],
            marker=_marker(group) if has_points else "",
            markersize=5,
        )
        for group in range(len(chart.key))
    ]
    labels = distinct(chart.key, 100)
    across = max(80 // (max(map(len, labels)) + 8), 1)
    axes.legend(
        handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=across, frameon=False
    )


def _estimated(mark: Estimated, axes: Axes, colour: str) -> None:
    is_sparse = len(mark.x) <= _MOST_TICKS / 2
    errors = np.nan_to_num([mark.y - mark.low, mark.high - mark.y]).clip(0)
    axes.errorbar(
        mark.x,
        mark.y,
        errors if errors.any() else None,
        fmt=_marker(mark.group),
        color=colour,
        markersize=5 if is_sparse else 2.5,
        elinewidth=0.9,
        capsize=2.5 * is_sparse,
    )
    for text, x, top in zip(mark.letters, mark.x, mark.y + errors[1], strict=False):
        upright: Any = {} if is_sparse else {"rotation": 90, "fontsize": 6}
        if text and np.isfinite(top):
            axes.annotate(
                text,
                (x, top),
                (0, 3),
                textcoords="offset points",
                ha="center",
                color=colour,
                **upright,
            )
    axes.margins(y=0.1)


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
                axes.annotate(short(label), at, (across, up), textcoords="offset points", ha=side)
        case Band(x, low, high):
            axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        case Estimated():
            _estimated(mark, axes, colour)
        case Intervals(values, low, high, labels):
            heights = np.arange(len(values))
            axes.hlines(heights, low, high, colour, linewidth=1.2 if labels else 0.5, alpha=0.6)
            axes.scatter(values, heights, 16 if labels else 3, colour, linewidths=0, zorder=3)
            size = 9 if len(labels) <= 20 else 6
            axes.set_yticks(heights[: len(labels)], distinct(labels), fontsize=size)
        case Rule():
            _rule(mark, axes)
        case Heatmap():
            _heatmap(mark, axes)
        case PathDiagram():
            draw_diagram(mark, axes)


def _rule(rule: Rule, axes: Axes) -> None:
    line = axes.axvline if rule.vertical else axes.axhline
    line(rule.value, color=_GREY, linewidth=0.9, linestyle=(0, (8, 4)), zorder=0.5)
    if rule.label and rule.vertical:
        across = axes.get_xaxis_transform()
        axes.annotate(
            short(rule.label),
            (rule.value, 1),
            (3, -9),
            xycoords=across,
            textcoords="offset points",
        )
    elif rule.label:
        along = axes.get_yaxis_transform()
        axes.text(0.99, rule.value, short(rule.label), transform=along, ha="right", va="bottom")


def _heatmap(heatmap: Heatmap, axes: Axes) -> None:
    values = heatmap.values
    signed = heatmap.signed
    palette = "RdBu_r" if signed else "Oranges"
    image = axes.imshow(values, palette, vmin=-signed, vmax=1, aspect="auto")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if max(values.shape) <= _MOST_TICKS:
        labels = distinct(heatmap.columns)
        crowded = max(map(len, labels)) * len(labels) > 60
        axes.set_xticks(range(len(labels)), labels, **(_SLANTED if crowded else {}))
        axes.set_yticks(range(len(values)), distinct(heatmap.rows))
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
    labels = distinct([label for _, _, label, _ in ends])
    for (x, y, _, colour), label, height in zip(ends, labels, heights, strict=True):
        thread = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5)}
        axes.annotate(
            label,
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
