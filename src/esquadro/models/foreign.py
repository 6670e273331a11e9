"""The keywords of statsmodels, pyfixest, linearmodels and R, and what to give in their place."""

from collections.abc import Mapping
from typing import Any

from esquadro.errors import EsquadroError
from esquadro.front_end import Option
from esquadro.inference.covariances import CLASSICAL, HETEROSKEDASTIC

_COVARIANCES = {
    **{name: name for name in HETEROSKEDASTIC},
    **dict.fromkeys(("nonrobust", "iid", "unadjusted", "homoskedastic", CLASSICAL), CLASSICAL),
    **dict.fromkeys(("robust", "heteroskedastic"), "hc0"),
    **dict.fromkeys(("hac", "nw", "kernel"), "hac"),
    "hetero": "hc1",
}
_CLUSTERING = ("cluster", "clusters", "groups")
_RENAMED = {
    "subset": "where",
    "sample_weight": "weights",
    "freq_weights": "freq",
    "alpha": "level",
    "by": "ols_by",
    "endog": "iv",
    "instruments": "iv",
}


def refuse_foreign_keywords(given: Mapping[str, Any]) -> None:
    for name in given:
        if name in ("cov_type", "vcov", "cov_kwds", *_CLUSTERING):
            ours = Option("cov", _covariance(given))
        elif name in _RENAMED:
            ours = Option(_RENAMED[name])
        elif name == "missing" and given[name] == "raise":
            raise EsquadroError(
                "{option.missing} names the spellings of a gap. Rows with gaps are always dropped, "
                "and counted."
            )
        else:
            continue
        raise EsquadroError("There is no option {name}. Give {ours}.", name=Option(name), ours=ours)


def _covariance(given: Mapping[str, Any]) -> str:
    kind = given.get("cov_type") or given.get("vcov")
    more = dict(given)
    for own in (kind, given.get("cov_kwds")):
        more |= own if isinstance(own, Mapping) else {}
    name = _COVARIANCES.get(kind.lower()) if isinstance(kind, str) else None
    if name == "hac" and isinstance(lags := more.get("maxlags"), int):
        return f"hac:{lags}"
    if name:
        return name
    groups = next((more[key] for key in (*_CLUSTERING, "CRV1") if key in more), None)
    column = groups if isinstance(groups, str) else getattr(groups, "name", None)
    names = column.split("+") if isinstance(column, str) and column else ["COLUMN"]
    return "cluster:" + ",".join(map(str.strip, names))
