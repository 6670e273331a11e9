"""Charts in Matplotlib, without pyplot: no window opens, and no global state changes."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from esquadro.document.axes import draw_chart
from esquadro.document.charts import Chart, Intervals, Points
from esquadro.errors import path_of
from esquadro.output import atomic_write, check_picture
from esquadro.translation import current, speaking
from esquadro.typography import typeset

_PANEL_INCHES = (6.6, 5.4)
_PAGE_INCHES = 6.5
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
        self,
        charts: Sequence[Chart],
        inputs: Iterable[Path],
        names: Mapping[str, str],
        on_page: bool = False,
    ) -> None:
        """`on_page`, it has the width of the text, and its captions are left to the page."""
        self._inputs = list(inputs)
        self._language = current()
        self._names = names
        self._drawn: list[tuple[Chart, Axes]] = []
        is_for_print = all(chart.is_for_print for chart in charts)
        across = 1 if len(charts) == 1 else 2 if len(charts) in (2, 4) else 3
        across = 1 if is_for_print else across
        down = -(-len(charts) // across)
        with self._drawing():
            size = (_PANEL_INCHES[0] * across, _PANEL_INCHES[1] * down)
            if on_page or is_for_print:
                height = sum(map(_height, charts)) if across == 1 else 2.7 * down
                size = (_PAGE_INCHES, height)
            self.figure = Figure(figsize=size, layout="constrained")
            if on_page or is_for_print:
                grid = self.figure.subplots(down, across, squeeze=False)
                for chart, axes in zip(charts, grid.flat, strict=False):
                    draw_chart(chart, axes, 9 * (across > 1))
                    self._drawn.append((chart, axes))
                return
            panels = self.figure.subfigures(down, across, squeeze=False, wspace=0.03, hspace=0.04)
            for chart, panel in zip(charts, panels.flat, strict=False):
                draw_chart(chart, panel.subplots(), 10.5)
                caption = textwrap.fill(str(chart.caption), 100)
                panel.supxlabel(caption, x=0.02, ha="left", fontsize=8.5, color="#444444")

    def save(self, path: str | Path) -> None:
        """As .png, .svg or .pdf."""
        path = check_picture(path_of(path))
        with self._drawing():
            self.figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower(), dpi=300)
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

    def rows_drawn(self) -> list[tuple[float, float, int]]:
        """Once drawn on a page: each point that is a row, in shares of the width and the height."""
        found = []
        for chart, axes in self._drawn:
            to_shares = axes.transData + self.figure.transFigure.inverted()
            for mark in chart.marks:
                if isinstance(mark, Points) and mark.rows is not None:
                    places = to_shares.transform(np.column_stack([mark.x, mark.y])).round(4)
                    points = np.column_stack([places, mark.rows])
                    points = points[np.isfinite(points).all(axis=1)]
                    found += [(x, 1 - y, int(row)) for x, y, row in points.tolist()]
        return found

    def _repr_png_(self) -> bytes:
        return self.small_png(100)

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        with (
            speaking(self._language),
            typeset(self._names),
            matplotlib.rc_context(_STYLE),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph")
            yield


def _height(chart: Chart) -> float:
    """In inches, with room for its key."""
    if not chart.is_for_print:
        return 4.0
    rows = [len(mark.labels) for mark in chart.marks if isinstance(mark, Intervals) and mark.labels]
    return min(1.2 + 0.25 * rows[0], 8.0) if rows else 3.6 + 0.2 * min(len(chart.key), 12)
