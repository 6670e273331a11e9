"""The OUTEST table of SAS's PROC REG."""

from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from esquadro.document.tables import table_of
from esquadro.errors import EsquadroError
from esquadro.message import listed
from esquadro.shrinkage.estimators import BiasedFigures, Problem


class OutestRows(NamedTuple):
    kind: Literal["RIDGE", "IPC"]
    settings: NDArray[Any]
    """Each k, or each count of components omitted."""
    figures: BiasedFigures


def outest(problem: Problem, rows: OutestRows, seb: bool, stb: bool) -> pl.DataFrame:
    kind, settings, figures = rows
    fit = problem.plain
    response = problem.projection.design.response.label
    parts = {"VIF": figures.vif, "": figures.estimate}
    parts |= {"SEB": figures.std_error} if seb else {}
    parts |= {"STB": figures.standardized} if stb else {}
    first = {"PARMS": fit.estimates} | ({"SEB": fit.std_errors} if seb else {})
    types = [*first, *[kind + suffix for suffix in parts] * len(settings)]
    body = np.stack(list(parts.values()), axis=1).reshape(-1, len(fit.terms))
    sigmas = np.outer(figures.sigma, [np.nan if suffix == "VIF" else 1 for suffix in parts])
    setting = np.append(np.full(len(first), np.nan), settings.repeat(len(parts)))
    absent = np.full(len(types), np.nan)
    columns: dict[str, Any] = {
        "_MODEL_": ["MODEL1"] * len(types),
        "_TYPE_": types,
        "_DEPVAR_": [response] * len(types),
        "_RIDGE_": setting if kind == "RIDGE" else absent,
        "_PCOMIT_": setting if kind == "IPC" else absent,
        "_RMSE_": np.append(np.full(len(first), fit.sigma), sigmas),
    }
    names = [*columns, *fit.terms, response]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise EsquadroError(
            "OUTEST would have two columns {name}. Rename one.", name=listed(repeated)
        )
    columns |= dict(zip(fit.terms, np.vstack([*first.values(), body]).T, strict=True))
    return table_of(columns | {response: np.full(len(types), -1)})
