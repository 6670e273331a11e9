"""Which fold each row is in. It never depends on batches, threads or workers."""

import hashlib
import re
from functools import lru_cache
from numbers import Integral
from typing import NamedTuple

import numpy as np

from esquadro import limits
from esquadro.arrays import Integers
from esquadro.errors import EsquadroError
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import gaps
from esquadro.message import Message, quoted
from esquadro.moments.keys import key_frame, numbered, spelt_keys

USUAL_FOLDS = 10
MOST_OWN_FOLDS = 50
"""A column of more levels than this has them dealt into the usual number of folds."""
_SHUFFLES = 1021
_COUNT = re.compile(r"\s*-?\d{1,100}\s*")

FoldsGiven = int | str | None


class Folding(NamedTuple):
    """What the user asked for: so many folds, those of a column, or else the usual."""

    folds: int | None
    column: str | None
    seed: int

    @property
    def more(self) -> list[str]:
        return [self.column] if self.column else []

    def of_few(self, rows: int) -> Integers:
        """As even as they can be."""
        count = self.folds or min(USUAL_FOLDS, rows)
        self.require_rows(rows)
        return np.random.default_rng(self.seed).permutation(rows) % count

    def of_numbers(self, numbers: Integers) -> Integers:
        """Each run of as many rows as folds has one row of each."""
        table = _shuffles(self.folds or USUAL_FOLDS, self.seed)
        return table[numbers % len(table)]

    def levels(self, rows: Rows) -> tuple[list[str], Integers]:
        """The names of the column's levels, and the place of each row's."""
        assert self.column is not None
        if (mask := gaps(rows.values(self.column))) is not None:
            raise EsquadroError(
                "Column {name} gives the folds, and has a gap on row {row}. Fill it in, or leave "
                "such rows out with {option.where}.",
                name=quoted(self.column),
                row=rows.numbers()[mask.argmax()],
            )
        keys, codes = numbered(key_frame(rows, [self.column]))
        return spelt_keys(keys).to_list(), codes

    def dealt(self, level: str) -> int:
        """By a hash that no release or platform changes."""
        digest = hashlib.blake2b(f"{self.seed} {level}".encode(), digest_size=8).digest()
        return int.from_bytes(digest) % (self.folds or USUAL_FOLDS)

    def require_rows(self, rows: int) -> None:
        if rows < (self.folds or 2):
            raise EsquadroError(
                "There are more folds than rows: {folds:,} against {rows:,}. Give fewer "
                "{option.folds}; as many as the rows leaves one out at a time.",
                folds=self.folds or 2,
                rows=rows,
            )

    def description(self, count: int, are_dealt: bool) -> Message:
        if self.column is None:
            return Message(
                "{count} random folds, from the seed {seed}", count=count, seed=self.seed
            )
        text = (
            "{count} folds, each with whole levels of {name}"
            if are_dealt
            else "{count} folds, the levels of {name}"
        )
        return Message(text, count=count, name=quoted(self.column))


def folding_of(folds: object, seed: object) -> Folding:
    """Text of digits alone is a count."""
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise EsquadroError("A seed is a whole number from 0.")
    if isinstance(folds, str) and not _COUNT.fullmatch(folds):
        return Folding(None, folds.strip("`"), int(seed))
    count = int(folds) if isinstance(folds, str | Integral) else folds
    if count is None or (isinstance(count, int) and 2 <= count <= limits.FOLDS):
        return Folding(count, None, int(seed))
    raise EsquadroError(
        "{option.folds} takes a count from 2 to {most:,}, or the name of a column.",
        most=limits.FOLDS,
    )


@lru_cache(maxsize=4)
def _shuffles(count: int, seed: int) -> Integers:
    ordered = np.tile(np.arange(count, dtype=np.int16), (_SHUFFLES, 1))
    # Rows are numbered from 1.
    return np.roll(np.random.default_rng(seed).permuted(ordered, axis=1).ravel(), 1)
