"""What a statistician would notice in the rows, besides the assumptions."""

import math
from collections.abc import Mapping
from itertools import compress
from operator import add, itemgetter

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting
from esquadro.diagnostics.findings import Finding
from esquadro.diagnostics.repairs import persistence
from esquadro.diagnostics.repairs.terms import respelt
from esquadro.diagnostics.residuals import Residuals, standardised
from esquadro.diagnostics.sample import Sample
from esquadro.diagnostics.variance import robust_kind
from esquadro.formula.syntax import Name, spell_name
from esquadro.inference.covariances import CLASSICAL
from esquadro.linear.fit import Fit
from esquadro.linear.notices import fit_notices, lagged_response, likely_codes
from esquadro.message import Message, joined, listed, quoted, row_list
from esquadro.models.remedy import Advice, Notice, Remedy, further, refit
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary, settled
from esquadro.sources import as_series

_STRONG = 0.3
_SURE = 5e-4
_TRENDING = 0.8
_LARGEST_COUNT_MEAN = 30
# Without the row, a variance would be this many times as large.
_RULING = 5.0


def notices_of(
    sample: Sample, findings: Mapping[str, Finding], left: Residuals, lone: list[Notice]
) -> list[Notice]:
    """`left` is what the causes of the `findings` leave."""
    fit = sample.setting.fit
    found = [_with_remedy(sample, notice) for notice in fit_notices(fit)]
    found += [
        Notice("errors", Advice(text)) for text in (fit.robust.warnings if fit.robust else ())
    ]
    if not fit.design.has_lags and (names := persistence.lags_of(sample)):
        found.append(lagged_response(fit, names))
    unordered = _unordered(sample, findings, left)
    if unordered or sample.setting.is_ordered:
        found += _trending(sample)
    return [*unordered, *found, *_counts(sample), *lone]


def lone_rows(setting: Setting) -> Plan[list[Notice]]:
    """Rows without which a slope would be unknown, or nearly."""
    fit = setting.fit
    projection = fit.projection
    first = int(fit.design.intercept)
    if not setting.takes_more_columns or projection.absorption or projection.size <= first:
        return settled([])
    directions = projection.kept_directions()[first:]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    terms = list(compress(fit.terms, projection.kept))[first:]

    def of_chunk(chunk: Chunk) -> list[tuple[float, int, str]]:
        found = []
        for i in np.flatnonzero(chunk.leverage > 0.5).tolist():
            shares = np.square(directions @ chunk.basis[:, i])
            growth = 1 + shares.max() / max(1 - chunk.leverage[i], 1e-12)
            if growth > _RULING and shares.max() > 1e-9:
                found.append((float(growth), int(chunk.numbers()[i]), terms[shares.argmax()]))
        return found

    def conclude(found: Found) -> list[Notice]:
        if not (ruling := found[rows]):
            return []
        growth, row, term = max(ruling, key=itemgetter(0))
        if growth > 1e6:
            text = (
                "Row {row:,} alone fixes the coefficient of {term}. The fit passes through it, so "
                "nothing can show whether it is right."
            )
        else:
            text = (
                "Row {row:,} nearly alone fixes the coefficient of {term}: without it, the "
                "standard error would be {factor:.1f} times as large."
            )
        said = [Message(text, row=row, term=quoted(term), factor=math.sqrt(growth))]
        if others := [number for _, number, _ in ruling if number != row]:
            said.append(Message("Other such rows: {rows}.", rows=row_list(others)))
        return [Notice("lone_row", Advice(joined(said, " ")))]

    rows = Summary(of_chunk, add)
    return Plan([rows], conclude)


def _with_remedy(sample: Sample, notice: Notice) -> Notice:
    """The fit's own notices, with what the rows add to them."""
    fit = sample.setting.fit
    text = notice.advice.text
    if notice.kind == "codes":
        factors = {name: f"C({spell_name(name)})" for name in likely_codes(fit)}
        return notice._replace(
            advice=Advice(text, refit(fit.request, formula=respelt(fit.design, factors)))
        )
    if notice.kind == "binary_response":
        fitted = sample.response - sample.white[-1] / sample.scale * fit.sigma
        more = Message(
            "Here fitted values run from {low:z.2f} to {high:.2f}.",
            low=fitted.min(),
            high=fitted.max(),
        )
        return notice._replace(advice=Advice(joined([text, more], " "), _robust(fit)))
    return notice


def _robust(fit: Fit) -> Remedy | None:
    remedy = refit(fit.request, cov=robust_kind(fit))
    return remedy if remedy.is_possible and fit.cov == CLASSICAL else None


def _counts(sample: Sample) -> list[Notice]:
    fit = sample.setting.fit
    values = sample.response
    is_count = sample.least_response == 0 and not (values % 1).any() and values.max() > 1
    if not is_count or values.mean() > _LARGEST_COUNT_MEAN:
        return []
    text = (
        "The response is whole numbers from 0, as counts are. Their variance tends to grow with "
        "their mean, and a straight line can predict less than 0. Use robust errors, or a square "
        "root; for rates, fit a Poisson model elsewhere."
    )
    return [Notice("count_response", Advice(Message(text), _robust(fit)))]


def _unordered(sample: Sample, findings: Mapping[str, Finding], left: Residuals) -> list[Notice]:
    """Strong correlation in the rows' own order, which no failure explains."""
    serial = findings["serial"]
    rho = serial.sizes.get("autocorrelation", 0.0)
    if sample.setting.is_ordered or serial.verdict != "untested" or abs(rho) < _STRONG:
        return []
    steps = np.diff(sample.response)
    is_sorted_by_response = not ((steps > 0).any() and (steps < 0).any())
    is_left = abs(sample.correlation(left.values)) > _STRONG / 2 and serial.sizes["p_value"] < _SURE
    groups = findings["groups"]
    is_in_groups = groups.verdict == "matters" and sample.holds_series(groups.sizes["group"])
    if is_sorted_by_response or is_in_groups or not is_left:
        return []
    text = (
        "In the order of the file, successive residuals have a correlation of {rho:.2f}, which "
        "chance does not give. If the rows are in order of time, or in groups, the standard errors "
        "are wrong. {step}"
    )
    step = serial.remedies[0]
    if not step.remedy and (order := _time_column(sample)):
        again = further(sample.setting.fit.request, "check", order=order)
        step = Advice(Message("For a verdict and a remedy:"), again)
    return [Notice("unordered", step._replace(text=Message(text, rho=rho, step=step.text)))]


def _time_column(sample: Sample) -> str | None:
    """One that rises from row to row by about the same."""
    for key in (*sample.others, *(slope.key for slope in sample.slopes if slope.key)):
        if as_series(sample.rows.values(key)).dtype not in (pl.String, pl.Categorical, pl.Enum):
            steps = np.diff(sample.rows.column(Name(key)).high)[sample.follows]
            least, low, high = np.quantile(steps, [0, 0.3, 0.7])
            if least > 0 and high < 1.1 * low:
                return key
    return None


def _trending(sample: Sample) -> list[Notice]:
    fit = sample.setting.fit
    times = standardised(np.arange(sample.size, dtype=np.float64))

    def trend(values: Floats) -> float:
        values = standardised(values)
        return abs(float(values @ times)) / (math.sqrt((values @ values) * (times @ times)) or 1)

    trends = {slope.term[0].label: trend(slope.values) for slope in sample.slopes}
    names = [name for name, size in trends.items() if size > _TRENDING]
    has_time = max(trends.values(), default=0) > 0.9999 or sample.setting.order in trends
    if has_time or fit.design.panel or not names or trend(sample.response) < _TRENDING:
        return []
    text = Message(
        "The response trends with time, and so does {names}. Trending series look related even "
        "when they are not. See whether the relation survives a trend among the terms, or holds "
        "for their changes.",
        names=listed(names),
    )
    (differences,) = persistence.differencing(sample, fit.request)
    return [Notice("trending", Advice(text, differences.remedy))]
