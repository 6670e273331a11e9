"""What the checks of one assumption come to, and the rule that turns tests into a verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from esquadro.diagnostics.residuals import Residuals
from esquadro.inference.evidence import Evidence
from esquadro.message import Message
from esquadro.models.remedy import Advice
from esquadro.models.request import Request
from esquadro.rows.plans import Plan, settled

DOUBT = 0.05
ALARM = 0.008
"""For each assumption, over all its tests, so that clean data fail none 95 times in 100."""

_CHANCE = Message(
    "A p-value is under 0.05, but with so many tests chance often gives one. The pictures may "
    "settle it: see {option.plot}."
)

Verdict = Literal[
    "matters", "follows", "allowed_for", "negligible", "doubtful", "no_evidence", "untested"
]
"""The gravest first."""


class Finding(NamedTuple):
    verdict: Verdict
    said: Sequence[Message] = ()
    """How large the departure is, and what it does to this fit."""
    tests: Sequence[Evidence] = ()
    sizes: Mapping[str, Any] = {}
    remedies: Sequence[Advice] = ()
    """In the order advised."""
    follows_from: str | None = None
    """The assumption whose failure explains this one."""

    def reasons(self) -> list[Message]:
        absent = (test for test in self.tests if test.reason)
        return [
            Message("{test}: not tested. {reason}", test=t.title, reason=t.reason) for t in absent
        ]

    def saying(self, *more: Message) -> "Finding":
        return self._replace(said=[*self.said, *more])


class Repair(NamedTuple):
    """One way to explain a departure, tried on the sample."""

    test: Evidence
    score: float
    """Twice the gain in log-likelihood, less the price of its parameters and of its search."""
    applied: Callable[[], Residuals]
    """What it leaves."""
    advice: Callable[[Request], list[Advice]]
    """From the request whose errors allow for every failure."""
    errors: Callable[[Request], Request] = lambda request: request
    """The change that makes standard errors allow for this one."""
    is_plainest: bool = False
    """Whether it goes before added terms, if it leaves them nothing. They can bend to anything."""
    adds_terms: bool = False


class Suspicion(NamedTuple):
    """A finding on its own, before it is weighed against the others."""

    finding: Finding
    repairs: Callable[[Residuals], list[Repair]] = lambda _: []
    harm: Sequence[Message] = ()
    """What it does to the fit, if it stands."""
    hidden: Callable[[], list[Repair]] = list
    """A cause that its own tests can miss. It is sought once any assumption fails."""


def is_significant(tests: Sequence[Evidence], level: float = ALARM) -> bool:
    """Over all of them together."""
    p_values = [test.p_value for test in tests if not math.isnan(test.p_value)]
    return any(p_value * len(p_values) < level for p_value in p_values)


def verdict_of(
    tests: Sequence[Evidence], is_large: bool, beside: Sequence[Evidence] = ()
) -> Verdict:
    """Tests `beside` these are shown too, but are too rough or too alike to raise the alarm."""
    if all(math.isnan(test.p_value) for test in tests):
        return "untested"
    if is_significant(tests):
        return "matters" if is_large else "negligible"
    return "doubtful" if any(test.p_value < DOUBT for test in (*tests, *beside)) else "no_evidence"


def with_any_doubt(finding: Finding) -> Finding:
    return finding.saying(_CHANCE) if finding.verdict == "doubtful" else finding


def not_applicable(reason: Message, *names: str) -> Plan[Suspicion]:
    tests = [Evidence(name, reason=reason) for name in names]
    return settled(Suspicion(Finding("untested", tests=tests)))
