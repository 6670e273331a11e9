"""Forward, backward and stepwise selection, and dropping by VIF."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from esquadro.inference.evidence import Evidence, f_test
from esquadro.selection.candidates import Candidates, Subset


class Step(NamedTuple):
    model: Subset
    entered: int | None = None
    removed: int | None = None
    test: Evidence = Evidence("f")
    vif: float = math.nan


class Thresholds(NamedTuple):
    penalty: float | None
    """For each parameter, as in AIC; None to go by p-values."""
    enter: float
    stay: float


def stepwise(candidates: Candidates, method: str, rule: Thresholds) -> Iterator[Step]:
    """The first step is the model that it starts from."""
    step: Step | None = Step(
        candidates.full if method == "backward" else candidates.fitted(candidates.kept)
    )
    seen = set()
    while step and step.model.terms not in seen:
        yield step
        seen.add((model := step.model).terms)
        smaller = [one for one, _ in candidates.removals(model)] if method != "forward" else []
        larger = candidates.additions(model) if method != "backward" else []
        steps = [_step(candidates, model, other) for other in (*smaller, *larger)]
        if rule.penalty is None:
            step = _by_p_value(steps[: len(smaller)], steps[len(smaller) :], rule)
        else:
            step = _by_criterion(candidates, model, steps, rule.penalty)


def by_vif(candidates: Candidates, limit: float) -> Iterator[Step]:
    yield Step(model := candidates.full)
    while removals := candidates.removals(model):
        # Of twins, whose VIFs differ only by rounding, the later goes.
        smaller, vif = max(reversed(removals), key=lambda removal: float(f"{removal[1]:.9g}"))
        if vif <= limit:
            return
        yield _step(candidates, model, smaller)._replace(vif=vif)
        model = smaller


def _step(candidates: Candidates, model: Subset, other: Subset) -> Step:
    (term,) = model.terms ^ other.terms
    small, large = sorted((model, other), key=lambda one: len(one.terms))
    df = large.rank - small.rank
    df_residual = candidates.df_total - large.rank
    test = Evidence("f", 0.0, 1.0)
    if df and df_residual and small.rss > candidates.floor:
        gain = max(small.rss - large.rss, 0) / max(large.rss, candidates.floor)
        test = f_test("f", gain * df_residual / df, df, df_residual)
    return Step(other, term, None, test) if large is other else Step(other, None, term, test)


def _by_p_value(removals: list[Step], additions: list[Step], rule: Thresholds) -> Step | None:
    def weakness(step: Step) -> tuple[float, float]:
        return step.test.p_value, -step.test.statistic

    if removals and (worst := max(reversed(removals), key=weakness)).test.p_value > rule.stay:
        return worst
    if additions and (best := min(additions, key=weakness)).test.p_value < rule.enter:
        return best
    return None


def _by_criterion(
    candidates: Candidates, model: Subset, steps: list[Step], penalty: float
) -> Step | None:
    def score(one: Subset) -> float:
        return candidates.fit.n * math.log(max(one.rss, candidates.floor)) + penalty * one.rank

    if idle := [step for step in steps if step.model.rank == model.rank]:
        return idle[-1]
    best = min(steps, key=lambda step: score(step.model), default=None)
    return best if best and score(best.model) < score(model) else None
