"""From the rows to the estimates of a mixed model."""

import math
from typing import NamedTuple

import numpy as np

from esquadro.arrays import Floats
from esquadro.errors import EsquadroError
from esquadro.formula.design import Design
from esquadro.inference.covariances import Covariance, Freedom
from esquadro.inference.criteria import criteria
from esquadro.inference.estimated_variances import KenwardRoger, Satterthwaite
from esquadro.linear.estimation import Estimation
from esquadro.linear.estimators import KENWARD_ROGER, RandomEffects
from esquadro.moments.kernels import choose_kernel
from esquadro.moments.learning import with_learnt
from esquadro.multilevel.groupings import Products, products_of
from esquadro.multilevel.joint import Joint
from esquadro.multilevel.likelihood import Likelihood
from esquadro.multilevel.random_effects import GroupEffects, group_effects
from esquadro.multilevel.search import optimum_of
from esquadro.multilevel.sums import factorings_of, random_pass
from esquadro.multilevel.uncertainty import Spread, by_kenward_roger, by_satterthwaite
from esquadro.solving.from_rows import solved_from
from esquadro.solving.projection import Projection
from esquadro.solving.rebasing import stepped
from esquadro.sources import Source


class MixedProblem(NamedTuple):
    """What it takes to fit the model again, or one with fewer random terms."""

    plain: Projection
    """Least squares on the fixed terms."""
    products: Products

    def likelihood(self, is_restricted: bool) -> Likelihood:
        blocks = [one.coding.blocks for one in self.products.groupings]
        return Likelihood(self.products, blocks, self.plain.tally.n, is_restricted)


class MixedEstimation(NamedTuple):
    """In working units."""

    linear: Estimation
    """The fixed effects and their covariance, in the basis of least squares."""
    groups: list[GroupEffects]
    sigma: float
    sigma_spreads: Floats
    """Of σ², over itself."""
    triangle: Floats
    """r × r: the factor of X'V⁻¹X in that basis."""
    log_likelihood: float
    joint: Joint | None
    """None with one grouping."""


def problem_of(design: Design, source: Source) -> MixedProblem:
    design = with_learnt(design, source)
    kernel = choose_kernel(source.rows, len(design.dense))
    factorings = factorings_of(design, source)
    found = random_pass(design, source, kernel, factorings)
    plain = solved_from(design, source, kernel, found.moments, found.tally)
    if not (plain.has_residuals and plain.size):
        raise EsquadroError(
            "A mixed model needs a fixed term, and residuals that the fixed terms leave."
        )
    if not all(np.isfinite(one.sums).all() for one in found.groupings):
        raise EsquadroError("The sums of these values are out of range. Change their units.")
    return MixedProblem(plain, products_of(found, factorings, plain))


def estimated(problem: MixedProblem, method: RandomEffects) -> MixedEstimation:
    plain = problem.plain
    likelihood = problem.likelihood(is_restricted=not method.ml)
    optimum = optimum_of(likelihood)
    point = optimum.point
    spread = Spread(optimum)
    variance = point.rss * plain.residual_norm**2 / likelihood.df
    if method.df == KENWARD_ROGER:
        matrix, spreads = by_kenward_roger(point)
        freedom: Freedom = KenwardRoger(variance * point.covariance, variance * spreads)
    else:
        matrix, spreads = by_satterthwaite(point, spread)
        freedom = Satterthwaite(variance * matrix, variance * spreads)
    covariance = Covariance(method.df, variance * matrix, plain.df_residual, freedom=freedom)
    return MixedEstimation(
        linear=Estimation(
            stepped(plain, -point.to_residual[:-1] * plain.residual_norm), covariance
        ),
        groups=group_effects(point, spread, plain.residual_norm),
        sigma=math.sqrt(variance),
        sigma_spreads=spread.of(np.ones(()), np.zeros(len(likelihood.places))),
        triangle=point.triangle[:-1, :-1],
        log_likelihood=log_likelihood(plain, point.criterion, likelihood.is_restricted),
        joint=Joint(problem.products, point.factorised.roots)
        if problem.products.meetings
        else None,
    )


def log_likelihood(plain: Projection, criterion: float, is_restricted: bool) -> float:
    """In the user's units, as lme4 has it. With no random terms the criterion is 0."""
    df = plain.df_residual if is_restricted else plain.tally.n
    log_rss = 2 * plain.units.log_length(plain.residual_norm)
    if is_restricted:
        criterion += plain.log_determinant()
    return float(criteria(log_rss, df, plain.tally.log_weights, 0).log_likelihood) - criterion / 2
