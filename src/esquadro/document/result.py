"""What every result can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from esquadro.document.blocks import Document, Figure
from esquadro.document.style import Labels, Stars, current_style, styled
from esquadro.document.text import render_text
from esquadro.errors import EsquadroError, path_of
from esquadro.message import listed, quoted
from esquadro.output import check_export, is_document
from esquadro.speech import language
from esquadro.typography import typeset

if TYPE_CHECKING:
    import polars as pl

    from esquadro.document.charts import Chart
    from esquadro.document.drawing import Picture


class Result(ABC):
    """A result gives its numbers and its document; printing follows from the latter."""

    _PLUMBING: ClassVar[tuple[str, ...]] = (
        "charts",
        "document",
        "inputs",
        "names_as_styled",
        "pages",
        "paper_names",
        "sheets",
        "with_figures",
    )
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

    def sheets(self) -> Document:
        """For a workbook, which has room for any table."""
        return self.pages()

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        """What each of its columns and terms is called on paper."""
        return {}

    def export(
        self,
        path: str | PathLike[str],
        *,
        lang: str | None = None,
        decimal_comma: bool = False,
        labels: Labels = None,
        stars: Stars = False,
        fragment: bool = False,
    ) -> None:
        """Write it as .html, .docx, .xlsx, .md or .tex; or its `table` as .csv, .tsv or .parquet.

        Args:
            path: The file.
            lang: pt or en; by default, that of the user's locale.
            decimal_comma: Make a .csv file for Brazilian Excel.
            labels: What to call columns or terms: ``{"dose": "Dose (kg/ha)"}``.
            stars: Mark p-values under 0.05, 0.01 and 0.001, or under the levels given.
            fragment: In a .tex file, write only the tables, to be put in a paper.
        """
        from esquadro.document.export import write_rows
        from esquadro.document.formats import write_document

        with language(lang), styled(labels, stars):
            path = check_export(path_of(path))
            if fragment and path.suffix.lower() != ".tex":
                raise EsquadroError("A fragment is of LaTeX. End the file's name in .tex.")
            if is_document(path):
                with typeset(self.names_as_styled()):
                    document = self.sheets() if path.suffix.lower() == ".xlsx" else self.pages()
                    write_document(document, path, self.inputs, fragment)
            else:
                write_rows([self.table], path, self.inputs, decimal_comma)

    def names_as_styled(self) -> dict[str, str]:
        labels = current_style().labels
        names = self.paper_names(labels)
        known = {name.casefold() for name in names}
        if unknown := [name for name in labels if name.casefold() not in known]:
            raise EsquadroError(
                "There is no column or term {name} to label. There are {names}.",
                name=quoted(unknown[0]),
                names=listed(names, 20),
            )
        return names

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
        return self.with_figures(self.document())

    def with_figures(self, document: Document) -> Document:
        with suppress(EsquadroError):  # There may be nothing to plot.
            return [*document, *(Figure([chart], chart.title) for chart in self.charts())]
        return document

    def plot(
        self, path: str | Path | None = None, *, lang: str | None = None, labels: Labels = None
    ) -> "Picture":
        """The pictures, which show in Jupyter; with a path, also written as .png, .svg or .pdf."""
        from esquadro.document.drawing import Picture

        with language(lang), styled(labels), typeset(names := self.names_as_styled()):
            picture = Picture(self.charts(), self.inputs, names)
        if path is not None:
            picture.save(path)
        return picture


def finite(value: float) -> float | None:
    """The value, or None where strict JSON has no word for it."""
    return value if math.isfinite(value) else None
