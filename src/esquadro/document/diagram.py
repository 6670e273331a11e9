"""A path diagram: boxes, arrows and arcs."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from esquadro.document.charts import PathDiagram
from esquadro.document.shortening import distinct, short
from esquadro.message import Message
from esquadro.translation import punctuated

_INK = "#0b5394"
_GREY = "#666666"
_MOST_ARCS = 6
_LEFT = 0.3
_RIGHT = 0.54
_RESPONSE = (0.9, 0.5)
_BOX: Any = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": _INK}
_CLEAR: Any = {"boxstyle": "square,pad=0.1", "facecolor": "white", "edgecolor": "none"}


def draw_diagram(diagram: PathDiagram, axes: Axes) -> None:
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.axis("off")
    count = len(diagram.causes)
    heights = 1 - (np.arange(count) + 0.5) / count
    size = 9 if count <= 8 else 7
    centred: Any = {"ha": "center", "va": "center", "fontsize": size}
    response = axes.text(
        *_RESPONSE, textwrap.fill(short(diagram.response, 40), 14), bbox=_BOX, **centred
    )

    def arrow(start: tuple[float, float], effect: float, share: float) -> None:
        pen = _pen(effect, _INK) | {"arrowstyle": "-|>", "patchB": response.get_bbox_patch()}
        axes.annotate("", _RESPONSE, start, arrowprops=pen)
        x, y = np.add(start, share * np.subtract(_RESPONSE, start))
        axes.text(x, y, _figure(effect, 3), bbox=_CLEAR, **centred)

    for name, y, effect in zip(distinct(diagram.causes, 24), heights, diagram.direct, strict=True):
        axes.fill_between(
            [_LEFT, _RIGHT], y - _half(count), y + _half(count), facecolor="white", edgecolor=_INK
        )
        axes.text(
            (_LEFT + _RIGHT) / 2, y, name, **centred | {"fontsize": min(size, 170 / len(name))}
        )
        arrow((_RIGHT, y), effect, 0.25)
    axes.text(_RESPONSE[0], 0.06, str(Message("Residual")), **centred)
    arrow((_RESPONSE[0], 0.1), diagram.residual, 0.35)
    first, second = np.triu_indices(count, 1)
    strengths = np.abs(diagram.correlations[first, second])
    turn = np.linspace(0, np.pi, 41)
    for pair in np.argsort(-strengths, kind="stable")[:_MOST_ARCS]:
        top, bottom = heights[first[pair]], heights[second[pair]]
        x = _LEFT - (0.03 + 0.26 * (top - bottom)) * np.sin(turn)
        y = (top + bottom) / 2 + (top - bottom) / 2 * np.cos(turn)
        correlation = diagram.correlations[first[pair], second[pair]]
        axes.plot(x, y, **_pen(correlation / 2, _GREY))
        axes.text(
            x[20],
            y[20],
            _figure(correlation, 2),
            bbox=_CLEAR,
            color=_GREY,
            **centred | {"fontsize": 7},
        )


def _half(count: int) -> float:
    """Of a box's height."""
    return min(0.36 / count, 0.045)


def _pen(effect: float, colour: str) -> dict[str, Any]:
    width = 0.6 + 2 * min(abs(effect), 1)
    return {"color": colour, "linewidth": width, "linestyle": "--" if effect < 0 else "-"}


def _figure(value: float, decimals: int) -> str:
    return punctuated(f"{value:z.{decimals}f}").replace("-", "−")
