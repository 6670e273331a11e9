"""What every result can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from esquadro.document.blocks import Document
from esquadro.document.html import render_html
from esquadro.document.text import render_text

if TYPE_CHECKING:
    from esquadro.document.charts import Chart
    from esquadro.document.drawing import Picture


class Result(ABC):
    """A result gives its numbers and its document; printing follows from the latter."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: full precision, and None for what does not exist."""

    @abstractmethod
    def document(self) -> Document:
        """The tables and notes to show, in no particular format."""

    def __repr__(self) -> str:
        return render_text(self.document())

    def _repr_html_(self) -> str:
        return render_html(self.document())


class Illustrated(Result):
    """A result that has pictures."""

    @abstractmethod
    def charts(self) -> Sequence["Chart"]:
        """What the pictures show, for any renderer."""

    @property
    @abstractmethod
    def inputs(self) -> Sequence[Path]:
        """The files that no output may overwrite."""

    def plot(self, path: str | Path | None = None) -> "Picture":
        """The pictures, which show in Jupyter; with a path, also written as .png, .svg or .pdf."""
        from esquadro.document.drawing import Picture

        picture = Picture(self.charts(), self.inputs)
        if path is not None:
            picture.save(path)
        return picture


def finite(value: float) -> float | None:
    """The value, or None where strict JSON has no word for it."""
    return value if math.isfinite(value) else None
