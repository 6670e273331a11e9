"""The values that one input takes in the data, and the model that gives each its own mean."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from esquadro import limits
from esquadro.errors import EsquadroError
from esquadro.formula.binding import Factor, Numeric, Variable
from esquadro.formula.blocks import levels_of, usable_rows
from esquadro.formula.inputs import keys_of
from esquadro.formula.syntax import Name
from esquadro.linear.around import fixed_part
from esquadro.linear.fit import Fit
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.support import Support
from esquadro.moments.passes import READING, Pass
from esquadro.multilevel.api import model_of
from esquadro.sources import Batch

MOST_DRAWN = 1000


def doses_of(fit: Fit, key: str, factors: Sequence[str]) -> pl.DataFrame:
    """Rows of the input, `x`, and of the factors' levels, named by their places.

    Of few rows, it has each. Of more, it has each distinct one; or, past `limits.DOSES` values,
    more than that many, with each cell's least and greatest.
    """
    cell = [str(place) for place in range(len(factors))]

    def reduced(frame: pl.DataFrame) -> pl.DataFrame:
        if fit.projection.tally.used <= MOST_DRAWN:
            return frame
        if frame["x"].n_unique() <= limits.DOSES:
            return frame.unique()
        x = pl.col("x")
        ends = [end.over(cell) if cell else end for end in (x.min(), x.max())]
        some = frame.unique("x").head(limits.DOSES + 1)
        return pl.concat([some, frame.filter((x == ends[0]) | (x == ends[1])).unique()])

    def of_batch(batch: Batch) -> pl.DataFrame:
        rows, _ = usable_rows(fit.design, batch)
        columns = {"x": pl.Series(rows.column(Name(key)).high)}
        for name, factor in zip(cell, factors, strict=True):
            codes, levels = levels_of(factor, rows.values(factor))
            columns[name] = pl.Series(levels, dtype=pl.Enum(fit.layout.levels[factor])).gather(
                codes
            )
        return reduced(pl.DataFrame(columns))

    rows = Pass(fit.design, fit.rows(), READING, uses_blas=False)
    return rows.reduced(of_batch, lambda *two: reduced(pl.concat(two)))


def with_free_means(model: Model, key: str, count: int) -> Fit | None:
    """The model with a factor for every function of the input, if its `count` values repeat."""
    design = model.design
    can_refit = model.supports(Support.LEAST_SQUARES) or design.random
    is_number = key in design.types and design.types[key].kind in ("number", "integer")
    if not (can_refit and is_number and count <= min(limits.DOSES, 2 * model.n / 3)):
        return None
    factor = Factor(key, key)

    def freed(variable: Variable) -> Variable:
        return (
            factor
            if isinstance(variable, Numeric) and keys_of(variable.nodes) == (key,)
            else variable
        )

    terms = [tuple(dict.fromkeys(map(freed, term))) for term in design.terms]
    distinct = {frozenset(term): term for term in (*terms, (factor,))}
    with suppress(EsquadroError):  # It may be too wide, or leave no error.
        free = model_of(model.request, design.with_terms(list(distinct.values())), model.rows())
        linear = fixed_part(free, Message("This"))
        linear.require_error_variance()
        return linear
    return None
