"""The two errors of a split plot, as the textbook has them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esquadro.formula.design import keys_of_term
from esquadro.inference.covariances import Covariance
from esquadro.inference.estimated_variances import Satterthwaite
from esquadro.linear.estimation import Estimation
from esquadro.linear.estimators import SATTERTHWAITE
from esquadro.multilevel.result import Mixed
from esquadro.solving.from_rows import project


class Stratum(NamedTuple):
    df: int
    ss: float

    @property
    def ms(self) -> float:
        return self.ss / (self.df or math.nan)


def strata_of(model: Mixed) -> tuple[Stratum, Stratum]:
    """What the fixed terms leave between the groups of its one random term, and within them."""
    assert model.problem is not None
    plain = model.problem.plain
    (term,) = model.design.random
    design = replace(model.design, random=(), absorbed=(term.group,), intercept=False)
    inner = project(design, model.rows())
    within = Stratum(inner.df_residual, inner.units.length(inner.residual_norm, 2))
    rest = max(plain.units.length(plain.residual_norm, 2) - within.ss, 0.0)
    return Stratum(plain.df_residual - within.df, rest), within


def unpooled(model: Mixed, between: Stratum, within: Stratum) -> Mixed:
    """For a balanced design. Each error stays its own, even where the groups' is the smaller.

    REML would hold the groups' variance at 0 there, which pools the two.
    """
    assert model.problem is not None
    plain = model.problem.plain
    design = model.design
    group = set(design.random[0].group)
    columns = [
        j
        for j, column in enumerate(model.layout.columns)
        if plain.kept[j]
        and (column.term is None or group >= set(keys_of_term(design.terms[column.term])))
    ]
    basis = np.linalg.qr(plain.coordinates()[:, columns]).Q
    projectors = (basis @ basis.T, np.eye(plain.size) - basis @ basis.T)
    parts = [
        (projector * plain.units.working_response(stratum.ms**0.5) ** 2, stratum.df)
        for projector, stratum in zip(projectors, (between, within), strict=True)
    ]
    matrix = parts[0][0] + parts[1][0]
    freedom = Satterthwaite(matrix, np.array([part * math.sqrt(2 / df) for part, df in parts]))
    covariance = Covariance(SATTERTHWAITE, matrix, plain.df_residual, freedom=freedom)
    return replace(model, linear=replace(model.linear, estimation=Estimation(plain, covariance)))
