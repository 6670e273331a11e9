"""The Box-Cox profile: the likelihood of each power of the response, from one pass."""

from typing import Any, NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.auxiliary import Setting
from esquadro.formula.syntax import Name
from esquadro.message import Message
from esquadro.rows.chunks import Chunk
from esquadro.rows.plans import Found, Plan, Summary, settled

_STEP = 0.1
_STEPS = 20
_POWERS = np.arange(-_STEPS, _STEPS + 1) * _STEP
_FINE = np.arange(-2000, 2001) / 1000
FORMS = {
    -2: "I({y}^-2)",
    -1: "I(1 / {y})",
    -0.5: "I(1 / sqrt({y}))",
    0: "log({y})",
    0.5: "sqrt({y})",
}
FORMS |= {1: "{y}", 2: "I({y}^2)"}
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


def plan(setting: Setting) -> Plan[BoxCox | Message]:
    """The profile, or why there is none."""
    fit = setting.fit
    target = fit.design.target
    if not (
        setting.takes_more_columns and isinstance(target, Name) and fit.projection.has_constant
    ):
        return settled(
            Message("Box-Cox needs a plain response, an intercept and independent rows.")
        )
    if (mean := fit.projection.means()[-1]) <= 0:
        return settled(_NOT_POSITIVE)

    def logs_of(chunk: Chunk) -> Floats:
        with np.errstate(all="ignore"):
            return np.log(chunk.rows.column(target).high[chunk.part] / float(mean))

    def of_chunk(chunk: Chunk) -> Floats:
        """For each power: its products with the basis, and its square. Then the sum of the logs."""
        with np.errstate(all="ignore"):
            powers = chunk.scaled(_powers(logs := logs_of(chunk)))
            counted = chunk.counted(powers)
            total = np.full(len(_POWERS), chunk.counted(logs).sum())
            return np.vstack([chunk.basis @ counted.T, np.vecdot(counted, powers), total])

    def conclude(found: Found) -> BoxCox | Message:
        if not np.isfinite(found[sums]).all():
            return _NOT_POSITIVE
        *products, squares, log_sum = found[sums]
        within = squares - found[absorbed](squares).diagonal()
        explained = np.square(np.reshape(products, (-1, len(_POWERS)))).sum(axis=0)
        return _profile(np.maximum(within - explained, 1e-15 * squares), log_sum, setting.n)

    sums = Summary(of_chunk)
    absorbed = setting.absorbed_products(lambda chunk: chunk.scaled(_powers(logs_of(chunk))))
    return Plan([sums, absorbed], conclude)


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


def _profile(rss: Floats, log_sum: Floats, n: int) -> BoxCox:
    rss = rss / np.where(_POWERS == 0, 1.0, _POWERS) ** 2
    # Scaled by the geometric mean, RSS is all that the likelihood depends on, and is smooth.
    smooth = _interpolated(rss * np.exp(-2 * _POWERS * log_sum / n))
    likelihood = -n / 2 * np.log(smooth / smooth.min())
    best = _FINE[likelihood.argmax()]
    inside = _FINE[2 * likelihood >= -_CHI_SQUARE_95]
    simple = max(FORMS, key=lambda power: likelihood[round(1000 * power) + 2000])
    gain = (likelihood[round(1000 * simple) + 2000] - likelihood[3000]) / n
    worth = gain > _WORTH_A_CHANGE and not inside[0] <= 1 <= inside[-1]
    return BoxCox(
        float(best), float(inside[0]), float(inside[-1]), simple if worth else 1, likelihood[::20]
    )


def _interpolated(values: Floats) -> Floats:
    """By the polynomial through the six nearest, or by logs where a steep one would overshoot."""
    places = (_FINE - _POWERS[0]) / _STEP
    first = np.clip(np.floor(places).astype(int) - 2, 0, len(values) - 6)
    nodes = np.arange(6)
    offsets = places - first
    weights = np.array(
        [np.prod([(offsets - k) / (j - k) for k in range(6) if k != j], axis=0) for j in range(6)]
    )
    near = values[first + nodes[:, None]]
    direct = (weights * near).sum(axis=0)
    by_logs = np.exp((weights * np.log(near)).sum(axis=0))
    steep = (near[0] > 5 * near[-1]) | (near[-1] > 5 * near[0])
    monotone = np.abs(np.sign(np.diff(near, axis=0)).sum(axis=0)) == 5
    positive: Floats = np.maximum(direct, 1e-12 * near.min(axis=0))
    return np.where(steep & monotone, by_logs, positive)
