"""The Box-Cox profile: the likelihood of each power of the response, from one pass."""

from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting
from esquadro.document import Command
from esquadro.formula.syntax import Name, right_side, spell_name
from esquadro.message import Message
from esquadro.regression.observations import Chunk, Summary
from esquadro.regression.remedy import rerun

_STEP, _STEPS = 0.1, 20
_POWERS = np.arange(-_STEPS, _STEPS + 1) * _STEP
_FINE = np.arange(-2000, 2001) / 1000
_FORMS = {
    -2: "I({y}^-2)",
    -1: "I(1 / {y})",
    -0.5: "I(1 / sqrt({y}))",
    0: "log({y})",
    0.5: "sqrt({y})",
}
_FORMS |= {1: "{y}", 2: "I({y}^2)"}
_CHI_SQUARE_95 = 3.841458820694124
_WORTH_A_CHANGE = 0.02
_NOT_POSITIVE = Message("Box-Cox needs a positive response.")


class BoxCox(NamedTuple):
    power: float
    low: float
    high: float
    """The 95% interval, cut off at ±2."""
    suggested: float
    """The nearest simple power; 1 where a change would gain little."""
    profile: Floats
    """The log-likelihood at each of `powers`, less its maximum."""

    @property
    def powers(self) -> Floats:
        return _FINE[::20]

    def to_dict(self) -> dict[str, Any]:
        figures = {"lambda": self.power, "low": self.low, "high": self.high}
        profile = {"lambdas": self.powers.tolist(), "log_likelihood": self.profile.tolist()}
        return {**figures, "suggested": self.suggested, **profile}

    def said(self) -> Message:
        text = (
            "Box-Cox prefers the power {power:z.2f} of the response (95%: {low:z.2f} to "
            "{high:z.2f}){end}."
        )
        end = Message(", on the boundary of the search") if abs(self.power) == 2 else ""
        return Message(text, power=self.power, low=self.low, high=self.high, end=end)

    def remedies(self, setting: Setting) -> list[tuple[Message, Command | None]]:
        if self.suggested == 1:
            return []
        design = setting.fit.estimate.layout.design
        response = _FORMS[self.suggested].format(y=spell_name(design.response.label))
        formula = f"{response} ~{right_side(design.formula)}"
        return [(Message("Transform the response:"), rerun(setting.fit, formula=formula))]


def obstacle(setting: Setting) -> Message | None:
    estimate = setting.fit.estimate
    is_plain = isinstance(estimate.layout.design.target, Name)
    if not (is_plain and estimate.has_constant) or setting.fit.is_serial:
        return Message("Box-Cox needs a plain response, an intercept and independent rows.")
    return _NOT_POSITIVE if estimate.means()[-1] <= 0 else None


def summaries(setting: Setting) -> dict[str, Summary]:
    """For each power: its products with the basis, and its square. Then the sum of the logs."""
    target, mean = setting.fit.estimate.layout.design.target, setting.fit.estimate.means()[-1]

    def logs_of(chunk: Chunk) -> Floats:
        with np.errstate(all="ignore"):
            return np.log(chunk.rows.column(target).high[chunk.part] / float(mean))

    def of_chunk(chunk: Chunk) -> Floats:
        with np.errstate(all="ignore"):
            powers = chunk.scaled(_powers(logs := logs_of(chunk)))
            counted = chunk.counted(powers)
            total = np.full(len(_POWERS), chunk.counted(logs).sum())
            return np.vstack([chunk.basis @ counted.T, np.vecdot(counted, powers), total])

    by_level = setting.level_sums("box-cox", lambda chunk: chunk.scaled(_powers(logs_of(chunk))))
    return {"box-cox": Summary(of_chunk), **by_level}


def _powers(logs: Floats) -> Floats:
    """yᵃ⁺ᵇ − 1 comes from yᵃ − 1 and yᵇ − 1, which does not cancel."""
    powers = np.empty((len(_POWERS), len(logs)))
    powers[_STEPS] = logs
    with np.errstate(all="ignore"):
        for sign in (1, -1):
            step = powers[_STEPS + sign] = np.expm1(sign * _STEP * logs)
            growth = step + 1
            for j in range(_STEPS + 2 * sign, _STEPS + sign * (_STEPS + 1), sign):
                np.multiply(powers[j - sign], growth, out=powers[j])
                powers[j] += step
    return powers


def profile(setting: Setting, found: dict[str, Any]) -> BoxCox | Message:
    if not np.isfinite(sums := found["box-cox"]).all():
        return _NOT_POSITIVE
    within = sums[-2] - setting.absorbed_products("box-cox", found, sums[-2]).diagonal()
    divisors = np.where(_POWERS == 0, 1.0, _POWERS)
    rss = np.maximum(within - np.square(sums[:-2]).sum(axis=0), 1e-15 * sums[-2]) / divisors**2
    # Scaled by the geometric mean, RSS is all that the likelihood depends on, and is smooth.
    smooth = _interpolated(rss * np.exp(-2 * _POWERS * sums[-1] / setting.n))
    likelihood = -setting.n / 2 * np.log(smooth / smooth.min())
    best, inside = _FINE[likelihood.argmax()], _FINE[2 * likelihood >= -_CHI_SQUARE_95]
    simple = max(_FORMS, key=lambda power: likelihood[round(1000 * power) + 2000])
    gain = (likelihood[round(1000 * simple) + 2000] - likelihood[3000]) / setting.n
    worth = gain > _WORTH_A_CHANGE and not inside[0] <= 1 <= inside[-1]
    return BoxCox(
        float(best), float(inside[0]), float(inside[-1]), simple if worth else 1, likelihood[::20]
    )


def _interpolated(values: Floats) -> Floats:
    """By the polynomial through the six nearest, or by logs where a steep one would overshoot."""
    places = (_FINE - _POWERS[0]) / _STEP
    first = np.clip(np.floor(places).astype(int) - 2, 0, len(values) - 6)
    nodes, offsets = np.arange(6), places - first
    weights = np.array(
        [np.prod([(offsets - k) / (j - k) for k in range(6) if k != j], axis=0) for j in range(6)]
    )
    near = values[first + nodes[:, None]]
    direct, by_logs = (weights * near).sum(axis=0), np.exp((weights * np.log(near)).sum(axis=0))
    steep = (near[0] > 5 * near[-1]) | (near[-1] > 5 * near[0])
    monotone = np.abs(np.sign(np.diff(near, axis=0)).sum(axis=0)) == 5
    positive: Floats = np.maximum(direct, 1e-12 * near.min(axis=0))
    return np.where(steep & monotone, by_logs, positive)
