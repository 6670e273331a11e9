"""Biased estimates as dictionaries and as documents."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from esquadro.document import (
    Block,
    Cell,
    Document,
    Heading,
    Note,
    Number,
    Table,
    finite,
    headers,
    plain_equation,
)
from esquadro.document.tables import rows_of, strict_lists
from esquadro.message import Message, listed, quoted
from esquadro.models.describe import fitted_equation, heading, term_cell, term_names
from esquadro.shrinkage.estimators import OVERALL_FIGURES, BiasedFigures
from esquadro.shrinkage.models import Biased, PcrModel, RidgeModel, RuleOutcome, Trace
from esquadro.shrinkage.rules import about_reml

_MOST_TRACE_ROWS = 60
_REJECTED = 4.0
_LABELS = {
    "sigma": Message("Residual std. deviation"),
    "r2": Message("R²"),
    "effective_df": Message("Effective degrees of freedom"),
    "variance": Message("Estimated variance"),
    "squared_bias": Message("Estimated squared bias"),
    "mse": Message("Estimated MSE"),
    "bias_percent": Message("Bias, % (shrinkage)"),
}


def ridge_dict(ridge: RidgeModel) -> dict[str, Any]:
    penalty = finite(ridge.equivalent_penalty)
    return {
        "k": finite(ridge.k),
        "rule": ridge.rule,
        "on_boundary": ridge.choice.boundary is not None,
        **_biased_dict(ridge),
        "equivalent_penalty": {"sklearn_alpha": penalty, "lm_ridge_lambda": penalty},
        "rules": list(map(_comparison_dict, ridge.comparisons)) or None,
        "variance_share": finite(ridge.variance_share),
        "trace": ridge.trace and trace_dict(ridge.trace),
        "notes": [str(text) for text in (*_ridge_notes(ridge), *_notes(ridge))],
    }


def pcr_dict(pcr: PcrModel) -> dict[str, Any]:
    return {
        "omit": pcr.omit,
        "components": pcr.components,
        **_biased_dict(pcr),
        "notes": [str(text) for text in _notes(pcr)],
    }


def trace_dict(trace: Trace) -> dict[str, Any]:
    """Each list has an entry for each k; those of the coefficients are lists by term."""
    summary = {name: strict_lists(trace.summary[name].to_numpy()) for name in trace.summary.columns}
    names = ("estimate", "std_error", "vif", "standardized")
    columns = {name: strict_lists(getattr(trace.figures, name)) for name in names}
    return {"terms": list(trace.problem.projection.layout.labels), **summary, **columns}


def ridge_document(ridge: RidgeModel) -> Document:
    if ridge.choice.by_column is None:
        setting = Message("k = {k:.6g}", k=ridge.k)
    elif math.isnan(ridge.k):
        setting = Message("A k for each term")
    else:
        setting = Message("θ = {k:.6g}, and each term's k is θ VIF / largest VIF", k=ridge.k)
    if ridge.rule:
        setting = Message("{setting}, by the rule {rule}", setting=setting, rule=ridge.rule)
    blocks: list[Block] = [heading(Message("Ridge"), ridge.problem.fit)]
    blocks += _comparison_blocks(ridge.comparisons)
    blocks += [Heading(setting), *_biased_blocks(ridge, Message("Ridge"))]
    blocks += trace_document(ridge.trace) if ridge.trace else []
    return [*blocks, *map(Note, (*_ridge_notes(ridge), *_notes(ridge)))]


def pcr_document(pcr: PcrModel) -> Document:
    count = len(pcr.problem.design.columns)
    setting = Message(
        "{kept} of {count} components, with {share:.6g}% of the predictors' variation",
        kept=pcr.components,
        count=count,
        share=100 * pcr.problem.eigenvalues[: pcr.components].sum() / count,
    )
    return [
        heading(Message("Principal-component regression"), pcr.problem.fit),
        Heading(setting),
        *_biased_blocks(pcr, Message("Components")),
        *map(Note, _notes(pcr)),
    ]


def trace_document(trace: Trace) -> Document:
    labels = ["max_vif", "effective_df", "sigma", "mse", "bias_percent"]
    if trace.press is not None:
        labels.append("press")
    titles = headers("k", "Largest VIF", "Eff. df", "Residual sd", "MSE", "Bias, %", "PRESS")
    step = -(-len(trace.k) // _MOST_TRACE_ROWS)
    shown = trace.summary.select("k", *labels).fill_null(math.nan).gather_every(step)
    rows: list[list[Cell]] = [
        [
            Number(k, trim=True),
            *(Number(value, 8 if j == 5 else 5) for j, value in enumerate(figures)),
        ]
        for k, *figures in shown.iter_rows()
    ]
    title = Message("Ridge trace" if step == 1 else "Ridge trace, one k in {step}", step=step)
    advice = Message(
        "{option.plot}, {option.outest} and {option.json} give each coefficient along the trace."
    )
    return [Table(titles[: len(labels) + 1], rows, title), Note(advice)]


def _overall(figures: BiasedFigures) -> dict[str, float | None]:
    overall = {name: finite(float(getattr(figures, name)[0])) for name in OVERALL_FIGURES}
    return overall | {"max_vif": finite(float(np.nanmax(figures.vif)))}


def _biased_dict(model: Biased) -> dict[str, Any]:
    return {
        "formula": model.problem.fit.formula,
        "equation": plain_equation(fitted_equation(model)),
        "n": model.n,
        "df_residual": model.problem.df,
        **_overall(model.outcome),
        "coefficients": rows_of(model.coefficients),
        "least_squares": _overall(model.least_squares),
    }


def _comparison_dict(comparison: RuleOutcome) -> dict[str, Any]:
    rule, choice, figures, reason = comparison
    absent = dict.fromkeys((*OVERALL_FIGURES, "max_vif"))
    return {
        "rule": rule,
        "k": choice and choice.k,
        **(_overall(figures) if figures else absent),
        "on_boundary": choice and choice.boundary is not None,
        "reason": reason and str(reason),
    }


def _comparison_blocks(comparisons: Sequence[RuleOutcome]) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    reasons: dict[str, list[str]] = {}
    for rule, choice, figures, reason in comparisons:
        if choice and figures:
            shown = (np.nanmax(figures.vif), figures.effective_df[0], figures.sigma[0])
            shown += (figures.mse[0], figures.bias_percent[0])  # type: ignore[assignment]
            rows.append([rule, Number(choice.k, 4), *(Number(value, 5) for value in shown)])
        if text := reason or (choice and choice.boundary):
            reasons.setdefault(str(text), []).append(rule)
    if rows:
        titles = headers("Rule", "k", "Largest VIF", "Eff. df", "Residual sd", "MSE", "Bias, %")
        yield Table(titles, rows, caption=Message("Rules for k"))
    for said, rules in reasons.items():
        yield Note(Message("{rules}: {reason}", rules=", ".join(rules), reason=said))


def _biased_blocks(model: Biased, name: Message) -> Iterator[Block]:
    yield fitted_equation(model)
    table = model.coefficients.fill_null(math.nan)
    own_k = isinstance(model, RidgeModel) and model.choice.by_column is not None
    rows: list[list[Cell]] = []
    second: list[list[Cell]] = []
    for row, term in zip(table.iter_rows(named=True), term_names(model), strict=True):
        row["term"] = term
        if math.isnan(row["estimate"]):
            rows.append([row["term"], Message("constant"), *[None] * 5])
            continue
        ours, theirs = (_estimate_cells(row, prefix) for prefix in ("", "ls_"))
        rows.append([row["term"], *ours, *theirs])
        if not math.isnan(row["vif"]):
            sizes = (
                Number(row[key], decimals=5) for key in ("standardized", "standardized_std_error")
            )
            second.append([row["term"], *sizes, *([Number(row["k"], 4)] if own_k else [])])
    titles = headers("Std. error", "VIF", "Least sq.", "Std. error", "VIF")
    yield Table(
        [Message("Term"), name, *titles],
        rows,
        caption=Message("Biased estimates beside least squares"),
    )
    yield Table(
        headers("Term", "Standardised", "Std. error", "k")[: 3 + own_k],
        second,
        caption=Message("Standardised biased estimates"),
    )
    overall: list[list[Cell]] = [
        [
            label,
            *(Number(getattr(f, key)[0]) for f in (model.outcome, model.least_squares)),
        ]
        for key, label in _LABELS.items()
    ]
    yield Table(
        [Message(""), name, Message("Least squares")],
        overall,
        caption=Message("Fit, variance and bias"),
    )


def _estimate_cells(row: dict[str, Any], prefix: str) -> list[Cell]:
    estimate, std_error, vif = (row[prefix + key] for key in ("estimate", "std_error", "vif"))
    if math.isnan(estimate):
        return [Message("aliased"), None, None]
    inflation = (
        None if math.isnan(vif) else Number(vif, decimals=3) if vif < 1e4 else Number(vif, 3)
    )
    return [Number(estimate), Number(std_error, 4), inflation]


def _ridge_notes(ridge: RidgeModel) -> Iterator[Message]:
    if ridge.comparisons:
        yield Message(
            "No k was given, so gcv chose it, for the best prediction. For steadier coefficients, "
            "give {option.k:vif} or another rule."
        )
    if ridge.choice.boundary:
        yield ridge.choice.boundary
    elif ridge.rule and ridge.rule.startswith("vif") and not ridge.k:
        yield Message("No VIF passes the limit, so k is 0 and this is least squares.")
    if ridge.rule == "reml":
        yield about_reml(ridge.problem.variance_shares(ridge.k))
    if ridge.choice.tried:
        yield from ridge.choice.tried[1].notes(ridge.layout.slope_labels)
    if ridge.equivalent_penalty > 0:
        yield Message(
            "The same fit is alpha = {penalty:.6g} in scikit-learn's Ridge after StandardScaler, "
            "and lambda = {penalty:.6g} in MASS::lm.ridge.",
            penalty=ridge.equivalent_penalty,
        )


def _notes(model: Biased) -> Iterator[Message]:
    problem = model.problem
    plain = problem.plain.figures()
    with np.errstate(all="ignore"):
        distances = np.nan_to_num(
            np.abs(model.estimates - plain.estimate) / plain.std_error, posinf=0
        )
    if not problem.design.is_singular and distances.max() > _REJECTED:
        yield Message(
            "The estimate of {term} lies {size:.1f} standard errors from that of least squares, "
            "further than the data allow: this is more bias than they need.",
            term=quoted(term_cell(model.terms[int(distances.argmax())])),
            size=float(distances.max()),
        )
    if problem.fit.request.cov:
        yield Message("The errors here are classical, whatever covariance the fit had.")
    if problem.design.is_singular:
        yield Message(
            "Aliased terms share their effect with those they depend on. The overall figures of "
            "least squares are for its shortest solution."
        )
    if not problem.df:
        yield Message("With no residual degrees of freedom, errors and MSE cannot be estimated.")
    if gone := [term for term in problem.fit.terms if term not in problem.projection.layout.labels]:
        yield Message(
            "The terms add up to a constant, which must not be shrunk, so an intercept takes the "
            "place of {name}.",
            name=listed(gone),
        )
    elif problem.projection.absorption:
        yield Message("The absorbed effects are not shrunk; VIF and R² are within their groups.")
    elif not problem.design.centred:
        yield Message("With no intercept, the columns are scaled but not centred.")
    yield Message(
        "These estimates are biased, so there are no p-values. Their standard errors leave out the "
        "bias: an estimate give or take two of them is no confidence interval."
    )
    yield Message(
        "Variance, bias and MSE are sums over the slopes of unit-length columns. Bias and MSE take "
        "the least-squares estimates for the truth, so they cannot say which fit is nearer to it."
    )
