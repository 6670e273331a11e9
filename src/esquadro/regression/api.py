"""The functions that give a `Fit`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, Unpack

from esquadro.errors import EsquadroError, names_of
from esquadro.formula.building import build_design, declared_factors
from esquadro.formula.design import Design, Roles
from esquadro.formula.syntax import spell_name, text_constants
from esquadro.regression.estimate import estimate
from esquadro.regression.fit import Fit
from esquadro.regression.inference import checked_level
from esquadro.regression.options import CLASSICAL, FitOptions
from esquadro.sources import ColumnType, ReadOptions, Source, open_arrays, open_source

DEFAULT_LEVEL = 0.95
_PLAIN = FitOptions()


def ols(
    formula: str,
    data: Any,
    *,
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    cov: str | None = None,
    order: str | None = None,
    ar1: bool = False,
    fgls: bool = False,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Fit:
    """Fit a linear model by least squares.

    Args:
        formula: In R's notation, such as ``"weight ~ age + breed"``.
        data: A path, glob or list of paths; a Polars (lazy too), pandas, Arrow or Dask table; or a
            dict of arrays.
        where: The rows to use, such as ``"sex == 'M' & year >= 2000"``.
        weights: A column, or arithmetic such as ``"1 / x"``, inverse to each row's variance.
        freq: A column of how many observations each row stands for.
        cov: classical, hc0 to hc3, ``"cluster:a"``, ``"cluster:a,b"``, hac or ``"hac:4"``.
        order: The column that orders the rows in time, if their own order does not.
        ar1: Allow for autocorrelation of order 1, by Prais-Winsten.
        fgls: Weight by a variance estimated from the predictors.
        level: The confidence level of the intervals.
        client: A Dask client, or its scheduler's address, whose workers are to read the rows.
        reading: Overrides for what is otherwise worked out from a file; see `ReadOptions`.
    """
    options = FitOptions(where, weights, freq, cov, order, ar1, fgls)
    return fit_source(formula, opened(formula, data, options, reading, client), options, level)


def gls(
    formula: str,
    data: Any,
    covariance: Any,
    *,
    where: str | None = None,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Fit:
    """Generalised least squares, given the errors' covariance up to a constant.

    It is a matrix with a row and a column for each row of the data, or for each row used.
    """
    options = FitOptions(where)
    source = opened(formula, data, options, reading, client)
    return fit_source(formula, source, options, level, [covariance])


def iv(
    formula: str,
    data: Any,
    *,
    endog: str | Sequence[str],
    instruments: str | Sequence[str],
    method: Literal["2sls", "gmm"] = "2sls",
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    cov: str | None = None,
    order: str | None = None,
    level: float = DEFAULT_LEVEL,
    client: Any = None,
    **reading: Unpack[ReadOptions],
) -> Fit:
    """Instrumental variables, by two-stage least squares or two-step GMM.

    `endog` names the formula's endogenous columns, and `instruments` those from outside it: each
    as terms, ``"z1 + z2"``, or as a list. GMM weights by `cov`, which for it is hc0 by default.
    """
    if str(method) not in ("2sls", "gmm") or not (names_of(endog) and names_of(instruments)):
        raise EsquadroError('iv needs endog and instruments, and its method is "2sls" or "gmm".')
    options = FitOptions(where, weights, freq, cov, order)
    options = options._replace(endog=endog, instruments=instruments, gmm=method == "gmm")
    return fit_source(formula, opened(formula, data, options, reading, client), options, level)


def ols_arrays(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    names: Sequence[str] | None = None,
    weights: Any = None,
    freq: Any = None,
    cov: str | None = None,
    level: float = DEFAULT_LEVEL,
) -> Fit:
    """Fit `y` on the columns of `X`, which has a row for each observation.

    The terms are called `names`, or as a table's columns are, or else x1, x2 and so on. `weights`
    and `freq` are arrays, and they and `cov` are as for `ols`.
    """
    return fit_design(*array_problem(X, y, intercept, names, weights, freq, cov), level)


def array_problem(
    X: Any,
    y: Any,
    intercept: bool,
    names: Sequence[str] | None,
    weights: Any,
    freq: Any,
    cov: str | None,
) -> tuple[Design, Source, FitOptions]:
    given = {"weights": weights, "freq": freq}
    more = {role: values for role, values in given.items() if values is not None}
    source = open_arrays(X, y, names, more)
    options = _PLAIN
    if more or cov is not None:
        roles: dict[str, Any] = dict(zip(more, source.names[-len(more) - 1 :], strict=False))
        options = FitOptions(cov=None if cov is None else str(cov), **roles)
    types = tuple(map(source.type_of, source.names))
    return _array_design(tuple(source.names), types, bool(intercept), options), source, options


def fit_source(
    formula: str, source: Source, options: FitOptions, level: float, covariance: Sequence[Any] = ()
) -> Fit:
    """`covariance` holds that of the errors, if it is given."""
    design = build_design(formula, options.roles(), source.names, source.type_of)
    return fit_design(design, source, options, level, covariance)


def on_the_same_rows(fit: Fit, formula: str) -> tuple[Fit, Fit]:
    """The fit and that of another formula, on the rows that both can use."""
    from esquadro.regression.observations import needs_rows

    if (source := fit.source) is None:
        raise needs_rows()
    own = fit.estimate.layout.design
    other = build_design(formula, fit.options.roles(), source.names, source.type_of)
    keys = (*own.model_keys, *other.model_keys)
    first, second = (replace(design, masking=keys, standards={}) for design in (own, other))
    return fit_design(first, source, fit.options, fit.level), fit_design(
        second, source, fit.options, fit.level
    )


def opened(
    formula: str,
    data: Any,
    options: FitOptions,
    reading: ReadOptions,
    client: Any,
    by: Sequence[str] = (),
) -> Source:
    factors, mentioned = (
        [*declared_factors(formula), *by, *options.roles().clusters],
        text_constants(formula, options.where),
    )
    return open_source(data, reading, factors, mentioned, scheduler=client)


@lru_cache(maxsize=4)
def _array_design(
    names: tuple[str, ...], types: tuple[ColumnType, ...], intercept: bool, options: FitOptions
) -> Design:
    """Remembered, since a simulation fits the same shape again and again."""
    formula = f"{spell_name(names[-1])} ~ {'.' if intercept else '0 + .'}"
    roles: Roles = options.roles()
    return build_design(formula, roles, names, dict(zip(names, types, strict=True)).__getitem__)


def fit_design(
    design: Design,
    source: Source,
    options: FitOptions,
    level: float,
    covariance: Sequence[Any] = (),
) -> Fit:
    if design.absorbed and (covariance or options.ar1 or options.fgls):
        raise EsquadroError(
            "Generalised least squares cannot absorb factors. Add them as terms, with C(); or "
            "keep them absorbed, and use --weights or --cov."
        )
    level, result = checked_level(level), estimate(design, source)
    reading = source.unusual(list(design.types))
    if not covariance and not options.needs_residuals:
        return Fit(result, level, reading, source, options)
    from esquadro.regression import generalised, instruments, sandwich
    from esquadro.regression.observations import Observations

    rows = Observations(result, source).in_order(design.order)
    if options.endog:
        rows, errors, tests = instruments.instrumented(rows, source, options)
        return Fit(
            rows.estimate, level, reading, source, options, errors, None, rows.instruments, tests
        )
    if covariance:
        rows = generalised.with_covariance(rows, covariance[0])
    elif options.ar1 or options.fgls:
        rows = generalised.prais_winsten(rows) if options.ar1 else generalised.feasible(rows)
    robust = options.kind.name != CLASSICAL and rows.estimate.df_residual
    spread = sandwich.covariance(rows, options.kind) if robust else None
    return Fit(rows.estimate, level, reading, source, options, spread, rows.whitener)
