"""Finding a table's summaries, at the cost of a further pass only where a row may be one."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from operator import call
from threading import RLock
from typing import NamedTuple

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.message import Message, listed
from esquadro.parallel import ordered_map
from esquadro.questions import UnclearError
from esquadro.sources.base import Decision, fold
from esquadro.sources.cells.grid import CHUNKS_AT_ONCE, CellChunk, Grid
from esquadro.sources.cells.legend import Dash
from esquadro.sources.options import Settings
from esquadro.sources.summaries.doubts import question_of
from esquadro.sources.summaries.figures import FigureReader, Numbers
from esquadro.sources.summaries.labels import (
    Candidate,
    Key,
    find_candidates,
)
from esquadro.sources.summaries.proof import Printed, Prover
from esquadro.sources.summaries.screen import Screen
from esquadro.sources.summaries.sums import Stretches
from esquadro.sources.summaries.unnamed import unnamed_candidate
from esquadro.sources.summaries.verdicts import Fate, Judge, Verdict

# So many rows in one chunk show what a label is, without the rest of the file.
_PLAINLY_A_LEVEL = 10
_SCENARIOS = ("mean", "median", "min", "max")
_TABNET_TITLE = re.compile(r"Per[ií]odo ?: ?\S")


_Read = tuple[list[Candidate], Numbers, Floats]
"""A chunk's candidates, its figures, and the units of the candidates' own."""


class _Outcome(NamedTuple):
    verdicts: dict[Key, Verdict]
    starts: list[int]
    """The rows before each chunk."""
    dash: Dash | None


class Audit:
    def __init__(self, grid: Grid, settings: Settings) -> None:
        self._grid = grid
        self._settings = settings
        self._positions = list(grid.outline.columns.values())
        self._screen = Screen(grid, settings)
        self._figures = self._screen.figures
        self._lock = RLock()
        self._failure: UnclearError | None = None
        self._proved: set[Key] = set()
        """They leave even if a doubtful row that is kept then upsets their sums."""
        self._clear: set[int] = set()
        """The chunks that are known to hold no summary."""
        self._leaving: dict[int, list[int]] | None = None
        """By chunk, once the whole table has been judged."""
        if settings.footer == 0 or not self._figures:
            self._leaving = {}
        self.decisions: list[Decision] = []
        self.dash: Dash | None = None

    def leaving(self, index: int, chunk: CellChunk) -> Sequence[int]:
        """The rows of a chunk that are summaries. Threads may ask at once."""
        while self._leaving is None and index not in self._clear:
            known = len(self._screen.learnt)
            if self._screen.suspects(index, chunk, trusts_levels=True):
                with self._lock:
                    if self._failure:
                        raise self._failure
                    if self._leaving is None:
                        self._examine(index, chunk)
            if len(self._screen.learnt) == known:
                self._clear.add(index)
        return (self._leaving or {}).get(index, ())

    def has_doubts(self, index: int, chunk: CellChunk) -> bool:
        """By the quick look alone, which asks of `index` only whether it is 0."""
        if self._leaving is not None:
            return bool(self._leaving)
        return self._screen.suspects(index, chunk, trusts_levels=True)

    def _examine(self, index: int, chunk: CellChunk) -> None:
        """Either finds more levels, whose rows count in the sums of the others, or concludes."""
        outcome = self._judged([(index, chunk)])
        if outcome and (index or not chunk.is_last):
            if staying := _staying(outcome.verdicts, _PLAINLY_A_LEVEL):
                self._screen.learnt |= staying
                return
            outcome = self._judged(enumerate(self._grid.chunks()))
        if outcome is None:
            return
        if staying := _staying(outcome.verdicts, 1) or self._kept(outcome):
            self._screen.learnt |= staying
        else:
            self._conclude(outcome)

    def _kept(self, outcome: _Outcome) -> set[Key]:
        """The rows in doubt, if they are to stay."""
        self._proved |= {key for key, one in outcome.verdicts.items() if one.fate is Fate.LEAVES}
        doubtful = {key: one for key, one in outcome.verdicts.items() if key not in self._proved}
        nested = [one for one in doubtful.values() if one.fate is Fate.NESTED]
        if not doubtful or (self._settings.summaries == "drop" and not nested):
            return set()
        if self._settings.summaries == "keep" or self._settings.every_row:
            # An earlier row that stays may be all that a later total lacked.
            earlier = list(doubtful)[:-1]
            return set(earlier or doubtful)
        self._failure = self._question([*nested, *doubtful.values()][0], outcome)
        raise self._failure

    def _conclude(self, outcome: _Outcome) -> None:
        leaving: dict[int, list[int]] = {}
        rows = sorted(one for verdict in outcome.verdicts.values() for one in verdict.rows)
        for one in filter(self._has_no_prediction, rows) if self._settings.every_row else rows:
            index, row = _place(one, outcome.starts)
            leaving.setdefault(index, []).append(row)
        if rows and not self._settings.every_row:
            labels = listed(dict.fromkeys(one.label for one in rows), 5)
            text = Message(
                "summary rows left out ({count:,}): {labels}", count=len(rows), labels=labels
            )
            if rows[0].row == outcome.starts[-1] - 1:
                text = Message("the closing row {name} left out", name=labels)
            self.decisions = [Decision(text)]
        self.dash = outcome.dash
        self._leaving = leaving

    def _has_no_prediction(self, one: Candidate) -> bool:
        """A row of means or extremes is a scenario, unless the model would read its label."""
        factors = self._settings.spellings
        columns = self._grid.outline.columns.items()
        is_read = any(j == one.position and fold(name) in factors for name, j in columns)
        return is_read or one.position in self._figures or one.statistic not in _SCENARIOS

    @cached_property
    def _reader(self) -> FigureReader:
        samples = (chunk.cells(self._figures) for chunk in self._grid.chunks())
        return FigureReader(next(s for s in samples if len(s[self._figures[0]])), self._settings)

    def _judged(self, chunks: Iterable[tuple[int, CellChunk]]) -> _Outcome | None:
        """None if there is no candidate."""
        candidates: list[Candidate] = []
        values = []
        units = []
        starts = [0]
        stretches = Stretches()
        for own, figures, own_units in ordered_map(call, self._readings(chunks), CHUNKS_AT_ONCE):
            rows = [one.row for one in own]
            stretches.add(figures, rows)
            candidates += [one._replace(row=starts[-1] + one.row) for one in own]
            values.append(figures.values[rows])
            units += [own_units] if own else []
            starts.append(starts[-1] + len(figures.values))
        if not candidates:
            return None
        stretches.finish(np.array([one.row for one in candidates]), starts[-1])
        printed = Printed(np.concatenate(values), np.concatenate(units))
        is_tabnet = any(_TABNET_TITLE.match(record.text) for record in self._grid.outline.above)
        prover = Prover(candidates, printed, stretches, self._reader)
        judge = Judge(candidates, prover, starts[-1], is_tabnet, self._settings.every_row)
        verdicts = judge.verdicts()
        return _Outcome(verdicts, starts, judge.dash(verdicts))

    def _readings(self, chunks: Iterable[tuple[int, CellChunk]]) -> Iterator[Callable[[], _Read]]:
        """Candidates are found in order, since each chunk may show more levels."""
        for index, chunk in chunks:
            if index in self._clear or not self._screen.suspects(index, chunk, trusts_levels=False):
                yield partial(_without_candidates, self._reader, chunk)
                continue
            cells = chunk.cells(self._positions)
            levels = set(self._screen.levels)
            found = {one.row: one for one in find_candidates(cells, levels)}
            self._screen.learnt |= levels - self._screen.levels
            height = len(cells[self._positions[0]])
            for row in self._screen.unnamed_rows(index, chunk):
                one = unnamed_candidate(cells, row % height, self._figures)
                if one.key not in levels:
                    found.setdefault(one.row, one)
            yield partial(_with_candidates, self._reader, cells, sorted(found.values()))

    def _question(self, verdict: Verdict, outcome: _Outcome) -> UnclearError:
        one = verdict.example
        index, row = _place(one, outcome.starts)
        line = next(islice(self._grid.chunks(), index, None)).line(row)
        is_only_last = verdict.rows == [one] and one.row == outcome.starts[-1] - 1
        is_footer = (
            is_only_last
            and len(outcome.verdicts) == self._settings.files == 1
            and not self._grid.ending.notes
        )
        return UnclearError(question_of(verdict, self._grid.label, line, is_footer))


def _without_candidates(reader: FigureReader, chunk: CellChunk) -> _Read:
    return [], reader.of_chunk(chunk), np.zeros(0)


def _with_candidates(
    reader: FigureReader, cells: Mapping[int, pl.Series], candidates: list[Candidate]
) -> _Read:
    rows = [one.row for one in candidates]
    printed = {position: cells[position].gather(rows) for position, _ in reader.readings}
    return candidates, reader.of_cells(cells), reader.units(printed)


def _staying(verdicts: Mapping[Key, Verdict], fewest_rows: int) -> set[Key]:
    """Those of the weakest claim first: without their rows, a true total would not add up."""
    claims = {
        key: verdict.example.claim
        for key, verdict in verdicts.items()
        if verdict.fate is Fate.STAYS and len(verdict.rows) >= fewest_rows
    }
    weakest = min(claims.values(), default=None)
    return {key for key, claim in claims.items() if claim == weakest}


def _place(candidate: Candidate, starts: Sequence[int]) -> tuple[int, int]:
    """Its chunk, and its row there."""
    index = bisect_right(starts, candidate.row) - 1
    return index, candidate.row - starts[index]
