"""What the bulk of a table's first records look like, against which a single one is judged."""

from collections.abc import Sequence

from esquadro.sources.cells.gaps import (
    DASHES,
    UNCALCULATED,
    USUAL_GAPS,
    WORDS_LIKE_GAPS,
    gap_spellings,
)
from esquadro.sources.cells.numbers import is_number
from esquadro.sources.cells.record import Record, is_figure, is_period, usual_length

_SAMPLE_RECORDS = 60
_NOT_REPEATED = (*DASHES, *WORDS_LIKE_GAPS, UNCALCULATED)


class Shape:
    def __init__(self, records: Sequence[Record], missing: Sequence[str] | None) -> None:
        self._records = records
        self._missing = missing
        self._gaps = USUAL_GAPS | gap_spellings(missing)
        self.fields = _field_count(records)
        """The length of a record, with any empty cells around the table."""
        self._sample = [record for record in records if self.fits(record)][:_SAMPLE_RECORDS]
        padded = (
            record.cells + [""] * (self.fields - len(record.cells)) for record in self._sample
        )
        columns = list(zip(*padded, strict=True))
        self.used = [j for j, cells in enumerate(columns) if any(cells)]
        self.figures = [j for j, cells in enumerate(columns) if self._mostly_figures(cells)]
        """The positions of the columns that hold numbers or dates."""

    def fits(self, record: Record) -> bool:
        """Whether it is as long as a row, but perhaps for an empty last field."""
        length = len(record.cells)
        return length == self.fields or (length == self.fields - 1 and not record.cells[-1])

    def is_gap(self, cell: str) -> bool:
        return cell.upper() in self._gaps

    def gaps_in_use(self) -> list[str]:
        """What a longer list of gaps must repeat, since it replaces the usual one."""
        if self._missing is not None:
            return list(self._missing)
        cells = {cell for row in self._records for cell in row.filled}
        return sorted(cell for cell in cells if self.is_gap(cell) and cell not in _NOT_REPEATED)

    def is_word(self, cell: str) -> bool:
        return not self.is_gap(cell) and not is_figure(cell)

    def is_full(self, record: Record) -> bool:
        """Titles fill few cells, or are pairs such as "Station:; A701"."""
        filled = record.filled
        if filled[0].endswith(":") and len(filled) <= 2:
            return False
        unnamed_index = len(record.cells) == 2 and not record.cells[0]
        return 2 * (len(filled) + unnamed_index) > len(self.used)

    def under_figures(self, record: Record) -> list[str]:
        """Its filled cells in the columns of figures."""
        return [cell for j in self.figures if (cell := record.cell(j))]

    def has_values(self, record: Record) -> bool:
        """Whether it has numbers in the columns of figures, other than years."""
        return any(is_number(cell) and not is_period(cell) for cell in self.under_figures(record))

    def is_row(self, record: Record) -> bool:
        """Whether it has values or gaps in all the columns of figures, as an observation does."""
        cells = self.under_figures(record)
        is_value = [is_number(cell) or (is_figure(cell) and cell[-1].isdigit()) for cell in cells]
        is_gap = [self.is_gap(cell) for cell in cells]
        return any(is_value) and all(map(max, is_value, is_gap))

    def years_of(self, record: Record) -> list[str]:
        """Its cells over the figures, if all are periods and the figures themselves are not."""
        cells = {j: cell for j in self.figures if (cell := record.cell(j))}
        if not all(map(is_period, cells.values())):
            return []
        below = [row for row in self._sample if row.line > record.line]
        over_values = (sum(is_period(row.cell(j)) for row in below) * 2 < len(below) for j in cells)
        return list(cells.values()) if all(over_values) else []

    def _mostly_figures(self, cells: Sequence[str]) -> bool:
        figures = sum(map(is_figure, cells))
        if figures == 0 or 2 * figures >= len(cells):
            return figures > 0
        # The header and a title or a note are words even in a column of numbers.
        return figures >= sum(map(self.is_word, cells)) - 2


def _field_count(records: Sequence[Record]) -> int:
    """Where rows end in a separator, some programs leave it off after an empty last field."""
    usual = usual_length(records)
    longer = [record for record in records if len(record.cells) == usual + 1]
    ends_empty = not any(
        record.cells[-1] for record in records if len(record.cells) in (usual, usual + 1)
    )
    return usual + 1 if len(longer) > 1 and ends_empty else usual
