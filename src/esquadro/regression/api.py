"""The functions that give a `Fit`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Unpack

from esquadro.formula.design import Design, build_design, declared_factors
from esquadro.formula.syntax import spell_name, text_constants
from esquadro.regression.estimate import estimate
from esquadro.regression.fit import Fit
from esquadro.regression.inference import checked_level
from esquadro.sources import ColumnType, ReadOptions, Source, open_arrays, open_source

DEFAULT_LEVEL = 0.95


def ols(
    formula: str,
    data: Any,
    *,
    where: str | None = None,
    level: float = DEFAULT_LEVEL,
    **options: Unpack[ReadOptions],
) -> Fit:
    """Fit a linear model by least squares.

    Args:
        formula: In R's notation, such as ``"weight ~ age + breed"``.
        data: A path, glob or list of paths; a Polars (lazy too), pandas or Arrow table; or a
            dict of arrays.
        where: The rows to use, such as ``"sex == 'M' & year >= 2000"``.
        level: The confidence level of the intervals.
        options: Overrides for what is otherwise worked out from a file; see `ReadOptions`.
    """
    source = open_source(data, options, declared_factors(formula), text_constants(formula, where))
    return fit_source(formula, source, where, level)


def fit_source(formula: str, source: Source, where: str | None, level: float) -> Fit:
    return _fit(build_design(formula, where, source.names, source.type_of), source, level)


def ols_arrays(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    names: Sequence[str] | None = None,
    level: float = DEFAULT_LEVEL,
) -> Fit:
    """Fit `y` on the columns of `X`, which has a row for each observation.

    The terms are called `names`, or as a table's columns are, or else x1, x2 and so on.
    """
    source = open_arrays(X, y, names)
    types = tuple(map(source.type_of, source.names))
    return _fit(_array_design(tuple(source.names), types, intercept), source, level)


@lru_cache(maxsize=4)
def _array_design(names: tuple[str, ...], types: tuple[ColumnType, ...], intercept: bool) -> Design:
    """Remembered, since a simulation fits the same shape again and again."""
    formula = f"{spell_name(names[-1])} ~ {'.' if intercept else '0 + .'}"
    return build_design(formula, None, names, dict(zip(names, types, strict=True)).__getitem__)


def _fit(design: Design, source: Source, level: float) -> Fit:
    level = checked_level(level)
    result = estimate(design, source)
    reading = source.unusual(list(design.types))
    return Fit(result, level, reading, source)
