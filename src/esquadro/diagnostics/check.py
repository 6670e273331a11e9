"""All seven assumptions, from one pass over the rows."""

from collections.abc import Mapping, Sequence
from typing import get_args

from esquadro.diagnostics import groups, linearity, serial, shape, stability, variance
from esquadro.diagnostics.auxiliary import Setting
from esquadro.diagnostics.causes import weighed
from esquadro.diagnostics.findings import Finding, Verdict
from esquadro.diagnostics.mixed import check_mixed
from esquadro.diagnostics.notices import lone_rows, notices_of
from esquadro.diagnostics.result import ASSUMPTIONS, NAMES, NO_RESIDUALS, VERDICTS, Check
from esquadro.diagnostics.sample import Others, sample_plan, with_other_columns
from esquadro.errors import EsquadroError
from esquadro.formula.inputs import keys_of
from esquadro.linear.fit import Fit, require_fit
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.remedy import Advice, Notice
from esquadro.models.support import Support
from esquadro.multilevel.result import Mixed
from esquadro.parallel import single_blas_thread
from esquadro.rows.observations import Observations
from esquadro.rows.plans import Found, Plan, planned, settled

_ASSUMPTION_OF = {"serial": "uncorrelated", "groups": "uncorrelated"}


def check(fit: Model, *, order: str | None = None, break_at: object = None) -> Check:
    """Check each assumption of least squares, and say what a departure does to this fit.

    Args:
        fit: A fit that still has its data.
        order: The column that orders the rows in time, unless the fit was given one.
        break_at: Where a second regime starts, for Chow's test: a condition such as
            ``"year >= 2000"``, a value of the ordering column, or else a row number.
    """
    if isinstance(fit, Mixed):
        if order is not None or break_at is not None:
            raise EsquadroError(
                "The check of a mixed model takes no {option.order} or {option.break_at}."
            )
        return check_mixed(fit)
    plain = require_fit(fit, Message("The check of assumptions"))

    def checked(others: Others) -> Check:
        rows, plan = check_plan(plain, order, break_at, others)
        return rows.carry_out(plan)

    return with_other_columns(plain, checked)


def check_plan(
    fit: Fit, order: str | None, break_at: object, others: Others, more: Sequence[str] = ()
) -> tuple[Observations, Plan[Check]]:
    """Subjects and times are sought among the `others`. The pass also reads `more` columns."""
    source = fit.rows()
    if not fit.projection.has_residuals:
        findings = dict.fromkeys(ASSUMPTIONS, Finding("untested", [NO_RESIDUALS]))
        return fit.observations(), settled(Check(fit, findings, None))
    own = fit.design.order
    column = own if order is None else source.finder.find(str(order))
    if column != own and not fit.supports(Support.INDEPENDENT_ROWS):
        raise EsquadroError(
            "This fit depends on the order of its rows. Give {option.order} to the fit."
        )
    split = None if break_at is None else stability.break_at(break_at, column, source)
    inputs = [
        *keys_of([split.condition] if split and split.condition else []),
        *filter(None, [column]),
    ]
    spare = [name for name in others.names if name != column]
    rows = fit.observations(*inputs, *spare, *more).in_order(column)
    is_serial = fit.method.follows_order or fit.request.covariance_kind.name == "hac"
    setting = Setting(fit, bool(column) or is_serial, column)
    sampled = sample_plan(setting, list(dict.fromkeys((*fit.design.keys, *inputs, *spare))), spare)
    # Each may change the errors that remedies use, and later changes allow for earlier failures.
    suspicions = planned(
        {
            "linear": linearity.plan(setting, sampled),
            "constant_variance": variance.plan(setting, rows, sampled),
            "serial": serial.plan(setting, rows, sampled),
            "groups": groups.plan(setting, sampled, spare),
            "constant_parameters": stability.plan(setting, sampled, split),
            "normal": shape.normality(setting, sampled),
            "zero_mean": shape.zero_mean(setting),
        }
    )
    lone = lone_rows(setting)

    def conclude(found: Found) -> Check:
        sample = found[sampled]
        with single_blas_thread(wanted=True):
            findings, left = weighed(sample, found[suspicions])
        notices = notices_of(sample, findings, left, found[lone])
        if others.fault:
            text = (
                "A column that might name subjects could not be read, so it was not looked at. "
                "{fault}"
            )
            notices.append(Notice("unread", Advice(Message(text, fault=others.fault))))
        merged = _by_assumption({"exogenous": shape.exogeneity(fit), **findings})
        causes = [key for key, finding in merged.items() if finding.verdict == "matters"]
        return Check(fit, {key: merged[key] for key in ASSUMPTIONS}, column, causes, notices)

    return rows, Plan([suspicions, lone, sampled], conclude)


def _by_assumption(findings: Mapping[str, Finding]) -> dict[str, Finding]:
    """In the same order. Correlation in time and by group make one, with the graver verdict."""
    merged: dict[str, Finding] = {}
    for suspicion, finding in findings.items():
        key = _ASSUMPTION_OF.get(suspicion, suspicion)
        if cause := finding.follows_from:
            cause = _ASSUMPTION_OF.get(cause, cause)
            text = Message(
                "Its tests reject, but no longer do once this is mended: {name}.", name=NAMES[cause]
            )
            finding = finding._replace(
                said=[] if cause == key else [text], follows_from=None if cause == key else cause
            )
        merged[key] = _together(merged[key], finding) if key in merged else finding
    return merged


def _together(one: Finding, other: Finding) -> Finding:
    def gravity(finding: Finding) -> int:
        is_own_echo = finding.verdict == "follows" and not finding.follows_from
        return len(VERDICTS) if is_own_echo else get_args(Verdict).index(finding.verdict)

    graver, lesser = sorted((one, other), key=gravity)
    remedies = (
        graver.remedies if graver.verdict == "matters" else [*graver.remedies, *lesser.remedies]
    )
    return graver._replace(
        said=[*graver.said, *(text for text in lesser.said if text not in graver.said)],
        tests=sorted([*one.tests, *other.tests], key=lambda test: test.test == "groups"),
        sizes={**lesser.sizes, **graver.sizes},
        remedies=remedies,
    )
