"""Likelihood-ratio tests of variances, which lie on the boundary when they are 0."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from esquadro.inference.distributions import chi_square_tail
from esquadro.inference.evidence import Evidence, chi_square_test
from esquadro.multilevel.estimation import MixedProblem, log_likelihood
from esquadro.multilevel.figures import MixedModel
from esquadro.multilevel.groupings import slices_of
from esquadro.multilevel.likelihood import Likelihood
from esquadro.multilevel.search import optimum_of


class RandomTest(NamedTuple):
    group: str
    term: str
    test: Evidence


def random_tests(model: MixedModel) -> Iterator[RandomTest]:
    """Of each slope, with its covariances, and of each intercept that stands alone."""
    if (problem := model.problem) is None:
        return
    is_restricted = not model.method.ml
    for f, grouping in enumerate(problem.products.groupings):
        coding = grouping.coding
        for term, block in zip(coding.factoring.terms, coding.blocks, strict=True):
            first = block.start + bool(term.has_intercept and term.slopes)
            for j in range(first, block.stop):
                criterion = _criterion_without(problem, f, j, is_restricted)
                smaller = log_likelihood(problem.plain, criterion, is_restricted)
                test = ratio_test(
                    smaller, model.log_likelihood, len(term.labels), is_on_boundary=True
                )
                yield RandomTest(term.group_label, coding.labels[j], test)


def ratio_test(smaller: float, larger: float, df: int, is_on_boundary: bool) -> Evidence:
    """On the boundary it is an even mixture of chi-squares, after Stram and Lee."""
    statistic = 2 * (larger - smaller)
    test = chi_square_test("likelihood_ratio", statistic if statistic > 1e-8 else 0.0, df)
    if not (is_on_boundary and test.statistic):
        return test
    fewer = chi_square_tail(test.statistic, df - 1) if df > 1 else 0.0
    return test._replace(p_value=(test.p_value + fewer) / 2)


def _criterion_without(problem: MixedProblem, f: int, j: int, is_restricted: bool) -> float:
    weights = []
    blocks = []
    for g, grouping in enumerate(problem.products.groupings):
        users = np.linalg.inv(grouping.coding.to_scaled)
        kept = (
            [i for i in range(own.start, own.stop) if (g, i) != (f, j)]
            for own in grouping.coding.blocks
        )
        parts = [np.linalg.qr(users[:, own]).Q for own in kept if own]
        weights.append(np.hstack(parts) if parts else np.zeros((0, 0)))
        blocks += [slices_of([part.shape[1] for part in parts])] if parts else []
    if not blocks:
        return 0.0
    smaller = Likelihood(
        problem.products.combined(weights), blocks, problem.plain.tally.n, is_restricted
    )
    return optimum_of(smaller).point.criterion
