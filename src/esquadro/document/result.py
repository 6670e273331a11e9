"""What every result can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from esquadro.document.blocks import Document, Figure
from esquadro.document.text import render_text
from esquadro.errors import EsquadroError, path_of
from esquadro.output import check_export, is_document
from esquadro.speech import language

if TYPE_CHECKING:
    import polars as pl

    from esquadro.document.charts import Chart
    from esquadro.document.drawing import Picture


class Result(ABC):
    """A result gives its numbers and its document; printing follows from the latter."""

    _PLUMBING: ClassVar[tuple[str, ...]] = ("charts", "document", "inputs", "pages")
    """Names that serve other parts of the library, and that completion leaves out."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """For JSON: full precision, and None for what does not exist."""

    @abstractmethod
    def document(self) -> Document:
        """The tables and notes to show, in no particular format."""

    @property
    @abstractmethod
    def inputs(self) -> Sequence[Path]:
        """The files that no output may overwrite."""

    @property
    def table(self) -> "pl.DataFrame":
        """Its main table, which is what a .csv file gets."""
        raise EsquadroError("This result is no one table. Write .html, .docx, .xlsx, .md or .tex.")

    def pages(self) -> Document:
        """The document for a file, which has room for more."""
        return self.document()

    def export(
        self, path: str | PathLike[str], *, lang: str | None = None, decimal_comma: bool = False
    ) -> None:
        """Write it as .html, .docx, .xlsx, .md or .tex; or its `table` as .csv, .tsv or .parquet.

        `decimal_comma` makes a .csv file for Brazilian Excel.
        """
        from esquadro.document.export import write_rows
        from esquadro.document.formats import write_document

        with language(lang):
            if is_document(path := check_export(path_of(path))):
                write_document(self.pages(), path, self.inputs)
            else:
                write_rows([self.table], path, self.inputs, decimal_comma)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in self._PLUMBING]

    def __copy__(self) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def __deepcopy__(self, _memo: object) -> Self:
        """A result never changes, so a copy may share its parts. Unlike a pickle, it has rows."""
        return self.__copy__()

    def __repr__(self) -> str:
        return render_text(self.document())

    def _repr_html_(self) -> str:
        from esquadro.document.html import render_html

        return render_html(self.document())


class Illustrated(Result):
    """A result that has pictures."""

    @abstractmethod
    def charts(self) -> Sequence["Chart"]:
        """What the pictures show, for any renderer."""

    def pages(self) -> Document:
        with suppress(EsquadroError):  # There may be nothing to plot.
            return [*self.document(), *(Figure([chart], chart.title) for chart in self.charts())]
        return self.document()

    def plot(self, path: str | Path | None = None, *, lang: str | None = None) -> "Picture":
        """The pictures, which show in Jupyter; with a path, also written as .png, .svg or .pdf."""
        from esquadro.document.drawing import Picture

        with language(lang):
            picture = Picture(self.charts(), self.inputs)
        if path is not None:
            picture.save(path)
        return picture


def finite(value: float) -> float | None:
    """The value, or None where strict JSON has no word for it."""
    return value if math.isfinite(value) else None
