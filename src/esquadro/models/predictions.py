"""Reading the rows that are to be predicted, and giving each its answer in its place."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from esquadro.absorption.effects import Absorption
from esquadro.arrays import Integers
from esquadro.errors import EsquadroError, names_of
from esquadro.formula.blocks import usable_rows
from esquadro.formula.design import Design
from esquadro.formula.evaluate import Rows
from esquadro.formula.inversion import inversion_of
from esquadro.message import Message, listed
from esquadro.models.new_rows import check_levels, conversions, open_new, text_levels
from esquadro.moments.passes import Pass
from esquadro.sources import Batch, Source


class Predictions(ABC):
    """A frame for each batch of the data, with nulls where a predictor is missing."""

    def __init__(
        self,
        design: Design,
        levels: Mapping[str, Sequence[str]],
        absorption: Absorption | None,
        columns: Sequence[str],
        data: Any,
        keep: Sequence[str],
        options: Mapping[str, Any],
    ) -> None:
        """`data` may be the model's own `Source`, of which only the rows used are predicted."""
        self._design = design
        self._levels = levels
        self._columns = columns
        self._keep = list(dict.fromkeys(names_of(keep)))
        self._more_keys: list[str] = []
        self.inversion = inversion_of(design.response.nodes[0])
        if clashes := [name for name in self._keep if name in columns]:
            raise EsquadroError("Cannot copy {name}: the output has its own.", name=listed(clashes))
        self._are_fitted = isinstance(data, Source)
        if self._are_fitted and options:
            raise EsquadroError("The option {names} is for new rows only.", names=listed(options))
        known = text_levels(design, levels, absorption)
        self.source = (
            data if self._are_fitted else open_new(design, known, data, options, self._keep)
        )
        self._conversions = conversions(design, self.source)
        # One long array is far quicker to make than many short ones.
        self._known_numbers = np.arange(1, (self.source.rows or 0) + 1)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        own = self._design.keys if self._are_fitted else self._design.predictor_keys
        keys = list(dict.fromkeys((*own, *self._keep, *self._more_keys)))
        rows = Pass(self._design, self.source, Message("Predicting"), only=keys)
        return rows.mapped(self._of_batch)

    @abstractmethod
    def _frame(self, rows: Rows) -> pl.DataFrame: ...

    def _whole_frame(self, batch: Batch) -> pl.DataFrame | None:
        """For a quicker way, where it shows that every row can be used."""
        return None

    def _numbers(self, start: int, stop: int) -> Integers:
        is_known = stop <= len(self._known_numbers)
        return self._known_numbers[start:stop] if is_known else np.arange(start + 1, stop + 1)

    def _of_batch(self, batch: Batch) -> pl.DataFrame:
        dates = {key: to(batch.columns[key]) for key, to in self._conversions.items()}
        alike = batch._replace(columns={**batch.columns, **dates})
        number = pl.Series("row", self._numbers(batch.start, batch.start + batch.size))
        labels = [number, *(pl.Series(name, batch.columns[name]) for name in self._keep)]
        if (whole := self._whole_frame(alike)) is not None:
            return pl.DataFrame([*labels, *whole.get_columns()])
        rows, _ = usable_rows(self._design, alike, fitting=self._are_fitted)
        check_levels(self._levels, rows)
        frame = self._frame(rows)
        if rows.chosen is not None and self._are_fitted:
            labels = [column.gather(rows.chosen) for column in labels]
        elif rows.chosen is not None:
            places = pl.repeat(None, batch.size, dtype=pl.UInt32, eager=True)
            frame = frame.select(pl.all().gather(places.scatter(rows.chosen, np.arange(rows.size))))
        return pl.DataFrame([*labels, *frame.get_columns()])
