"""Which failures are causes, and which only follow from another.

One fault upsets several tests. So the explanation that gains the most likelihood is taken out of
the residuals first; a failure that then goes away follows from it, and the rest take their turn.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from esquadro.diagnostics.findings import ALARM, Finding, Repair, Suspicion, with_any_doubt
from esquadro.diagnostics.residuals import Residuals
from esquadro.diagnostics.sample import Sample
from esquadro.message import Message
from esquadro.models.remedy import Advice
from esquadro.models.request import Request

_DEPARTURES = ("matters", "allowed_for", "negligible")
_UPSETS = {
    "normal": ("constant_variance",),
    "constant_variance": ("linear", "constant_parameters", "normal", "zero_mean"),
}
"""The tests that these faults can mislead. The other faults can mislead any."""
_LATER = Advice(Message("Mend the leading failure first, and then check again."))
_NO_REMEDY = Advice(Message("No remedy here is known to mend this."))


class Weighed(NamedTuple):
    findings: dict[str, Finding]
    """By suspicion, the leading cause first."""
    residuals: Residuals
    """What every cause leaves."""


def weighed(sample: Sample, suspicions: Mapping[str, Suspicion]) -> Weighed:
    contest = _Contest(sample, suspicions)
    findings = contest.findings
    if any(finding.verdict == "matters" for finding in findings.values()):
        contest.run()
    request = sample.setting.fit.request
    failing = [key for key, finding in findings.items() if finding.verdict == "matters"]
    for key in (key for key in failing if key in contest.causes):
        request = _allowing(contest.causes[key][0], request)
    order = list(dict.fromkeys((*contest.causes, *findings)))
    for place, key in enumerate(key for key in order if key in failing):
        remedies = _remedies(contest.causes.get(key, []), request)
        if place and not remedies[0].remedy:
            remedies = [_LATER]
        findings[key] = findings[key].saying(*suspicions[key].harm)._replace(remedies=remedies)
    return Weighed({key: with_any_doubt(findings[key]) for key in order}, contest.residuals)


class _Contest:
    def __init__(self, sample: Sample, suspicions: Mapping[str, Suspicion]) -> None:
        self._suspicions = suspicions
        self.findings = {key: one.finding for key, one in suspicions.items()}
        self.residuals = sample.residuals
        self.causes: dict[str, list[Repair]] = {}
        """In the order found, each with its repairs, the best first."""

    def run(self) -> None:
        departing = (
            key for key, finding in self.findings.items() if finding.verdict in _DEPARTURES
        )
        waiting = self._repairs(departing, self.residuals)
        hidden = {key: own for key, one in self._suspicions.items() if (own := one.hidden())}
        for key in hidden.keys() & waiting.keys():
            waiting[key] = _best_first([*waiting[key], *hidden[key]])
        while waiting := {key: own for key, own in waiting.items() if own}:
            cause, repairs = self._leading(waiting, {} if self.causes else hidden)
            self.causes[cause] = repairs
            if repairs[0] in hidden.get(cause, ()):
                finding = self.findings[cause]
                self.findings[cause] = finding._replace(
                    verdict="matters", tests=[*finding.tests, repairs[0].test]
                )
            self.residuals = repairs[0].applied()
            waiting.pop(cause, None)
            upset = (
                key
                for key in waiting
                if repairs[0].is_plainest or key in _UPSETS.get(cause, waiting)
            )
            for key, own in self._repairs(upset, self.residuals).items():
                waiting[key] = own if _stands(own) else []
                if not waiting[key]:
                    self.findings[key] = self.findings[key]._replace(
                        verdict="follows", follows_from=cause
                    )

    def _leading(
        self, waiting: Mapping[str, list[Repair]], hidden: Mapping[str, list[Repair]]
    ) -> tuple[str, list[Repair]]:
        best = max(waiting, key=lambda key: waiting[key][0].score)
        for key, repairs in (*waiting.items(), *hidden.items()):
            if repairs[0].is_plainest and _stands(repairs[:1]) and waiting[best][0].adds_terms:
                rivals = self._repairs({best, *waiting} - {key, "normal"}, repairs[0].applied())
                if not any(map(_stands, rivals.values())):
                    return key, repairs
        # Where bad rows explain nearly as much, the user is the one to judge.
        return best, [
            *waiting[best],
            *(one for key in hidden if key != best for one in hidden[key]),
        ]

    def _repairs(self, keys: Iterable[str], residuals: Residuals) -> dict[str, list[Repair]]:
        return {key: _best_first(self._suspicions[key].repairs(residuals)) for key in keys}


def _stands(repairs: list[Repair]) -> bool:
    return any(repair.test.p_value < ALARM for repair in repairs)


def _best_first(repairs: list[Repair]) -> list[Repair]:
    """One whose own test rejects goes before any that is only cheap."""
    return sorted(repairs, key=lambda repair: (not repair.test.p_value < ALARM, -repair.score))


def _allowing(repair: Repair, request: Request) -> Request:
    changed = repair.errors(request)
    return request if changed.clash() else changed


def _remedies(repairs: list[Repair], request: Request) -> list[Advice]:
    """Of the best repair, and of rivals that explain nearly as much."""
    if not repairs:
        return [_NO_REMEDY]
    best, *others = repairs
    found = best.advice(request)
    for place, rival in enumerate(others):
        is_close = rival.score > max(best.score / 2, 0) and (place == 0 or rival.is_plainest)
        # A factor leads only where no curve in its numbers will do.
        is_close &= not (best.test.test == "codes" and rival.test.term == best.test.term)
        for advice in rival.advice(_allowing(rival, request))[:1] if is_close else ():
            if advice.remedy and all(advice.text != one.text for one in found):
                found.append(
                    advice._replace(text=Message("Or instead. {advice}", advice=advice.text))
                )
    return found or [_NO_REMEDY]
