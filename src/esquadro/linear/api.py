"""The functions that give a `Fit`."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal, Unpack, cast

import numpy as np

from esquadro.errors import EsquadroError, names_of
from esquadro.formula.building import build_design
from esquadro.formula.design import Design
from esquadro.formula.layout import lay_out
from esquadro.formula.syntax import spell_name
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.linear.estimators import LEAST_SQUARES, Gls, Instrumental, estimator_of
from esquadro.linear.fit import Fit, fit_request, require_fit
from esquadro.linear.wide import NARROWEST, Wide, fit_unless_wide, held_arrays
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.request import Request, widest
from esquadro.models.subject import Described, Subject, described
from esquadro.sources import ColumnType, ReadOptions, Source, open_arrays


def ols(
    formula: str,
    data: Any,
    *,
    where: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    cov: str | None = None,
    order: str | None = None,
    panel: str | None = None,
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
        cov: classical, hc0 to hc3, ``"cluster:a"``, ``"cluster:a,b"``, ``"cr2:a"``,
            ``"cr3:a"``, hac or ``"hac:4"``.
        order: The column that orders the rows in time, if their own order does not.
        panel: The column that tells series apart. Lags, ar1 and hac stay within each.
        ar1: Allow for autocorrelation of order 1, by Prais-Winsten.
        fgls: Weight by a variance estimated from the predictors.
        level: The confidence level of the intervals.
        client: A Dask client, or its scheduler's address, whose workers are to read the rows.
        reading: Overrides for what is otherwise worked out from a file; see `ReadOptions`.

    With over 100 columns and fewer rows, the result has no estimates, and names the way out. It can
    be given to `ridge`, `ridge_trace`, `pcr`, `collinearity` and `remedies`.
    """
    estimator = estimator_of(ar1, fgls)
    request = Request(
        formula, data, estimator, where, weights, freq, cov, order, panel, level, reading, client
    )
    source = request.opened()
    return cast("Fit", fit_unless_wide(request, request.design(source, may_be_wide=True), source))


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
    request = Request(
        formula, data, Gls(covariance), where, level=level, reading=reading, client=client
    )
    return fit_request(request, request.opened())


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
    panel: str | None = None,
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
    estimator = Instrumental(endog, instruments, is_gmm=method == "gmm")
    request = Request(
        formula, data, estimator, where, weights, freq, cov, order, panel, level, reading, client
    )
    return fit_request(request, request.opened())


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
    is_wide = type(X) is np.ndarray and X.ndim == 2 and X.shape[1] >= max(NARROWEST, len(X) + 1)
    if is_wide and freq is None and (held := held_arrays(X, y, weights)):
        return cast("Fit", Wide(array_subject(X, y, intercept, names, weights), held, intercept))
    request, design, source = array_problem(X, y, intercept, names, weights, freq, cov)
    if level is not DEFAULT_LEVEL:
        request = request._replace(level=level)
    return cast("Fit", fit_unless_wide(request, design, source))


def array_subject(
    X: Any, y: Any, intercept: bool, names: Sequence[str] | None, weights: Any
) -> Subject:
    def describe() -> Described:
        request, design, source = array_problem(X, y, intercept, names, weights)
        return described(request, source, lay_out(design, [], 0))

    return Subject(describe)


def merge(*fits: Model | Iterable[Model]) -> Fit:
    """The fit to the rows of several fits or loaded models of one formula, without those rows."""
    from esquadro.linear.merging import merged

    given = [fit for one in fits for fit in (one if isinstance(one, list | tuple) else [one])]
    if not given:
        raise EsquadroError("Give the fits to merge.")
    return merged([require_fit(fit, Message("Merging")) for fit in given])


def array_problem(
    X: Any,
    y: Any,
    intercept: bool,
    names: Sequence[str] | None,
    weights: Any,
    freq: Any = None,
    cov: str | None = None,
) -> tuple[Request, Design, Source]:
    given = {"weights": weights, "freq": freq}
    more = {role: values for role, values in given.items() if values is not None}
    source = open_arrays(X, y, names, more)
    types = tuple(map(source.type_of, source.names))
    cov = None if cov is None else str(cov)
    request, design = _array_design(tuple(source.names), types, bool(intercept), tuple(more), cov)
    return request, design, source


@lru_cache(maxsize=4)
def _array_design(
    names: tuple[str, ...],
    types: tuple[ColumnType, ...],
    intercept: bool,
    roles: tuple[str, ...],
    cov: str | None,
) -> tuple[Request, Design]:
    """Remembered, since a simulation fits the same shape again and again."""
    *others, response = names
    formula = f"{spell_name(response)} ~ {'.' if intercept else '0 + .'}"
    columns: dict[str, Any] = dict(zip(roles, others[len(others) - len(roles) :], strict=True))
    request = Request(formula, None, LEAST_SQUARES, cov=cov, **columns)
    type_of = dict(zip(names, types, strict=True)).__getitem__
    own = request.roles()._replace(most_columns=widest(len(names)))
    return request, build_design(formula, own, names, type_of)
