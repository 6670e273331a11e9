"""What every result can do."""

import math
from abc import ABC, abstractmethod
from typing import Any

from esquadro.document.blocks import Document
from esquadro.document.html import render_html
from esquadro.document.text import render_text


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


def finite(value: float) -> float | None:
    """The value, or None where strict JSON has no word for it."""
    return value if math.isfinite(value) else None
