"""Which failures are causes, and which only follow from another.

One fault upsets several tests. So the explanation that gains the most likelihood is taken out of
the residuals first; a failure that then goes away follows from it, and the rest take their turn.
"""

from collections.abc import Mapping
from typing import NamedTuple

from esquadro.diagnostics.findings import ALARM, Finding, Repair, Suspicion
from esquadro.diagnostics.residuals import Residuals
from esquadro.diagnostics.sample import Sample
from esquadro.message import Message
from esquadro.models.remedy import Advice
from esquadro.models.request import Request

_DEPARTURES = ("matters", "allowed_for", "negligible")
_MOST_REPAIRS = 2
_NO_REMEDY = Advice(Message("No remedy here is known to mend this."))
_CHANCE = Message(
    "A p-value is under 0.05, but with so many tests chance often gives one. The pictures may "
    "settle it: see {option.plot}."
)


class Weighed(NamedTuple):
    findings: dict[str, Finding]
    """By suspicion, the leading cause first."""
    residuals: Residuals
    """What every cause leaves."""


def weighed(sample: Sample, suspicions: Mapping[str, Suspicion]) -> Weighed:
    findings = {key: one.finding for key, one in suspicions.items()}
    waiting = [key for key, finding in findings.items() if finding.verdict in _DEPARTURES]
    residuals = sample.residuals
    causes: dict[str, list[Repair]] = {}
    if any(findings[key].verdict == "matters" for key in waiting):
        repairs = {key: _best_first(suspicions[key].repairs(residuals)) for key in waiting}
        while contest := {key: own for key, own in repairs.items() if own}:
            cause = _leading(contest, suspicions)
            causes[cause] = contest.pop(cause)
            residuals = causes[cause][0].applied()
            repairs = {key: _best_first(suspicions[key].repairs(residuals)) for key in contest}
            for key, own in list(repairs.items()):
                if not any(repair.test.p_value < ALARM for repair in own):
                    findings[key] = findings[key]._replace(verdict="follows", follows_from=cause)
                    del repairs[key]
    request = sample.setting.fit.request
    failing = [key for key, finding in findings.items() if finding.verdict == "matters"]
    for key in (key for key in failing if key in causes):
        request = _allowing(causes[key][0], request)
    for key in failing:
        remedies = _remedies(causes.get(key, []), request)
        findings[key] = findings[key].saying(*suspicions[key].harm)._replace(remedies=remedies)
    for key, finding in findings.items():
        if finding.verdict == "doubtful":
            findings[key] = finding.saying(_CHANCE)
    return Weighed({key: findings[key] for key in (*causes, *findings)}, residuals)


def _leading(contest: Mapping[str, list[Repair]], suspicions: Mapping[str, Suspicion]) -> str:
    """A curve can be bent through a few bad rows, so they lead if the rest show nothing else."""
    for key, (best, *_) in contest.items():
        if best.is_of_few_rows:
            rest = best.applied()
            rivals = (
                one for other in contest if other != key for one in suspicions[other].repairs(rest)
            )
            if not any(one.test.p_value < ALARM for one in rivals):
                return key
    return max(contest, key=lambda key: contest[key][0].score)


def _best_first(repairs: list[Repair]) -> list[Repair]:
    return sorted(repairs, key=lambda repair: -repair.score)


def _allowing(repair: Repair, request: Request) -> Request:
    changed = repair.errors(request)
    return request if changed.clash() else changed


def _remedies(repairs: list[Repair], request: Request) -> list[Advice]:
    """Of the best repair, and of a rival that explains nearly as much."""
    rivals = (one for one in repairs[1:_MOST_REPAIRS] if one.score > max(repairs[0].score / 2, 0))
    first = [advice for repair in repairs[:1] for advice in repair.advice(request)]
    others = (
        advice
        for repair in rivals
        for advice in repair.advice(_allowing(repair, request))[:1]
        if advice.remedy
    )
    instead = [
        one._replace(text=Message("Or instead. {advice}", advice=one.text)) for one in others
    ]
    return [*first, *instead] or [_NO_REMEDY]
