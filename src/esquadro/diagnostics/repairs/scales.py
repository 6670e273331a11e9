"""Another scale for the response, with the logs of any predictors that gain from it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.diagnostics.boxcox import FORMS
from esquadro.diagnostics.findings import Repair
from esquadro.diagnostics.repairs.terms import respelt, stands_alone, with_formula
from esquadro.diagnostics.residuals import Residuals, residuals_of
from esquadro.diagnostics.sample import Sample, Slope
from esquadro.formula.syntax import Name, spell_name
from esquadro.inference.evidence import chi_square_test
from esquadro.message import Message, listed
from esquadro.models.remedy import Advice
from esquadro.models.request import Request
from esquadro.solving.spectrum import triangle_of

_MOST_LOGGED = 20


class _Scale(NamedTuple):
    form: str
    power: float
    shift: float = 0.0


_AS_IT_IS = _Scale("{y}", 1.0)
_OF_POSITIVES = [_Scale(form, power) for power, form in FORMS.items() if power != 1]
_WITH_ZEROS = [_Scale("log({y} + 1)", 0.0, 1.0), _Scale("sqrt({y} + 0.5)", 0.5, 0.5)]
# In twice the log-likelihood: a log is easier to read than another power.
_FAVOUR_TO_LOGS = 4.0


def rescalings(sample: Sample, residuals: Residuals) -> list[Repair]:
    """The best that changes the response, and the best that does not."""
    fit = sample.setting.fit
    is_possible = sample.setting.takes_more_columns and fit.projection.has_constant
    is_demeaned = sample.is_whole or not fit.projection.absorption
    if residuals is not sample.residuals or not (is_possible and is_demeaned and sample.has_basis):
        return []
    search = _Search(sample)
    changed = [search.repair(place) for place in range(1, len(search.scales))]
    best = max(filter(None, changed), key=lambda repair: repair.score, default=None)
    return list(filter(None, [best, search.repair(0)]))


def response_rescalings(sample: Sample, residuals: Residuals) -> list[Repair]:
    return [one for one in rescalings(sample, residuals) if one.test.term]


class _Search:
    """Every candidate is a regression among the same few columns, so one triangle serves all."""

    def __init__(self, sample: Sample) -> None:
        fit = sample.setting.fit
        self._design = design = fit.design
        self._residuals = sample.residuals
        self.scales = [_AS_IT_IS, *_scales_for(sample)]
        kept = np.flatnonzero(fit.projection.kept).tolist()
        self._width = len(kept)
        logged: dict[int, Slope] = {}
        for slope in sample.slopes:
            if slope.key and slope.values.min() > 0 and stands_alone(design, slope.key):
                place = fit.layout.places[design.dense.index(Name(slope.key)) + 1]
                is_number = design.types[slope.key].kind in ("number", "integer")
                if is_number and place in kept and len(logged) < _MOST_LOGGED:
                    logged[kept.index(place)] = slope
        self._logged = logged
        new = [np.log(slope.values) for slope in logged.values()]
        new += [_transformed(sample.response, scale) for scale in self.scales]
        own = fit.projection.coordinates_but_constant()[:, kept].T @ sample.white[:-1]
        own /= np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1e-300)
        centred = np.array(new) - np.mean(new, axis=1, keepdims=True)
        self._columns = np.vstack([own, sample.residuals.whiten(centred)])
        self._triangle = triangle_of(self._columns.T)

    def repair(self, place: int) -> Repair | None:
        """With predictors logged one by one, while each pays for itself."""
        residuals = self._residuals
        chosen: list[int] = []
        while trials := [[*chosen, j] for j in self._logged if j not in chosen]:
            best = min(trials, key=lambda trial: self._log_rss(trial, place))
            gain = residuals.df * (self._log_rss(chosen, place) - self._log_rss(best, place))
            if residuals.score(gain, 1, len(trials)) <= 0:
                break
            chosen = best
        if not (changes := len(chosen) + (place > 0)):
            return None
        scale = self.scales[place]
        gain = residuals.df * (self._log_rss([], 0) - self._log_rss(chosen, place))
        test = chi_square_test("likelihood_ratio", max(gain, 0), changes)
        return Repair(
            test=test._replace(term=self._design.response.label if place else None),
            score=residuals.score(gain, changes) + _FAVOUR_TO_LOGS * (scale.power in (0, 1)),
            applied=lambda: residuals_of(
                self._columns[self._places(chosen, place)], residuals.df, residuals.whiten
            ),
            advice=self._advice(scale, [self._logged[j].key or "" for j in chosen]),
        )

    def _places(self, chosen: list[int], place: int) -> list[int]:
        logs = {j: self._width + i for i, j in enumerate(self._logged) if j in chosen}
        return [
            *(logs.get(j, j) for j in range(self._width)),
            self._width + len(self._logged) + place,
        ]

    def _log_rss(self, chosen: list[int], place: int) -> float:
        triangle = triangle_of(self._triangle[:, self._places(chosen, place)])
        return 2 * math.log(abs(triangle[-1, -1]) or 1e-300)

    def _advice(self, scale: _Scale, keys: list[str]) -> Callable[[Request], list[Advice]]:
        response = scale.form.format(y=self._design.spelt((self._design.response,)))
        formula = respelt(self._design, {key: f"log({spell_name(key)})" for key in keys}, response)
        if scale is _AS_IT_IS:
            return with_formula(Message("Take the log of {names}:", names=listed(keys)), formula)
        if keys:
            text = "Transform the response, and take the log of {names}:"
            return with_formula(Message(text, names=listed(keys)), formula)
        return with_formula(Message("Transform the response:"), formula)


def _scales_for(sample: Sample) -> list[_Scale]:
    """By the least value of all the rows, which the sample may lack."""
    if (
        not isinstance(sample.setting.fit.design.target, Name)
        or len(np.unique(sample.response)) < 3
    ):
        return []
    return (
        _OF_POSITIVES
        if sample.least_response > 0
        else _WITH_ZEROS
        if sample.least_response == 0
        else []
    )


def _transformed(values: Floats, scale: _Scale) -> Floats:
    """Box and Cox's, scaled so that sums of squares compare; in a unit that cannot overflow."""
    unit = np.abs(values).max()
    if scale is _AS_IT_IS:
        plain: Floats = values / unit
        return plain
    logs = np.log(values + scale.shift)
    centre = logs.mean()
    powers = np.expm1(scale.power * (logs - centre)) / scale.power if scale.power else logs
    scaled: Floats = powers * np.exp(centre) / unit
    return scaled
