"""What a column holds, decided from its first cells."""

import polars as pl

from esquadro.message import Message, quoted
from esquadro.questions import Choice
from esquadro.sources.base import fold
from esquadro.sources.cells.column import CellColumn, Surroundings, column_question
from esquadro.sources.cells.date_column import DateColumn, MonthColumn
from esquadro.sources.cells.dates import survey_dates
from esquadro.sources.cells.gaps import as_typed, gap_spellings, without_gaps
from esquadro.sources.cells.legend import marks_of, without_marks
from esquadro.sources.cells.months import are_months, are_surely_months, opens_with_month
from esquadro.sources.cells.number_column import NumberColumn
from esquadro.sources.cells.numbers import plain_marks, survey
from esquadro.sources.cells.suffixes import have_multipliers, look_measured
from esquadro.sources.cells.text_column import TextColumn


def learn_column(name: str, sample: pl.Series, table: Surroundings, is_factor: bool) -> CellColumn:
    """`sample` has cells as typed, not all of them gaps. A factor's words are levels."""
    settings = table.settings
    may_be_months = opens_with_month(sample)
    if not (is_factor or may_be_months or settings.decimal == ",") and (
        (marks := plain_marks(sample)) is not None
    ):
        return NumberColumn(name, table).of_plain(marks)
    cells = without_gaps(sample, gap_spellings(settings.missing))
    if may_be_months and _holds_months(name, cells, table):
        return TextColumn(name, table, sample, is_factor) if is_factor else MonthColumn(name, table)
    found = survey(cells)
    if found.words and marks_of(cells).count():
        cells = without_marks(cells, table.legend().marks)
        found = survey(cells)
    if is_factor:
        is_text = found.words and not survey_dates(cells).kind
        if is_text or cells.str.contains("^[0-9]{19,}$").any():
            return TextColumn(name, table, sample, is_factor)
    if found.numeric:
        return NumberColumn(name, table).of_survey(found, cells, is_factor)
    if kind := survey_dates(cells).kind:
        return DateColumn(name, table, kind, cells, is_factor)
    if look_measured(cells):
        raise _measured_question(name, cells, table)
    return TextColumn(name, table, sample, is_factor)


def _holds_months(name: str, cells: pl.Series, table: Surroundings) -> bool:
    settings = table.settings
    known = settings.conventions.get((fold(name), "kind"))
    if known in ("number", "integer") or not are_months(cells):
        return False
    if known or settings.dates == "ym" or are_surely_months(cells):
        settings.conventions.setdefault((fold(name), "kind"), "date")
        return True
    unclear = Message(
        "In {file}, column {name} is ambiguous: {example} could be a month or a number.",
        example=quoted(as_typed(cells.drop_nulls()[0])),
    )
    choices = [
        Choice(Message("it holds months"), {"dates": "ym"}),
        Choice(Message("it holds numbers"), {"number": [*settings.number, name]}),
    ]
    raise column_question(table, name, unclear, choices)


def _measured_question(name: str, cells: pl.Series, table: Surroundings) -> Exception:
    suffixed = cells.filter(cells.str.contains("[0-9].*[^0-9]$"))
    unclear = Message(
        "In {file}, column {name} holds numbers with a suffix, such as {example}. As text, each "
        "would be a level of its own.",
        example=quoted(suffixed[0]),
    )
    meaning = Message("they are numbers, and the suffix only their unit or footnote")
    if have_multipliers(suffixed):
        meaning = Message("they are numbers, with K for thousands, M for millions, B for billions")
    choices = [
        Choice(meaning, {"number": [*table.settings.number, name]}),
        Choice(Message("the column holds codes"), {"text": [*table.settings.text, name]}),
    ]
    return column_question(table, name, unclear, choices)
