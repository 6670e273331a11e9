"""The division of the target's sum of squares between the model and the residual."""

import math
from typing import NamedTuple

from esquadro.inference.evidence import f_test
from esquadro.solving.projection import Projection


class Anova(NamedTuple):
    """The model against the mean, or against zero where it has no constant."""

    df_model: int
    df_residual: int
    ss_model: float
    ss_residual: float
    ss_total: float
    r2: float
    adj_r2: float
    f: float
    p_value: float

    @property
    def df_total(self) -> int:
        return self.df_model + self.df_residual

    @property
    def ms_model(self) -> float:
        return _ratio(self.ss_model, self.df_model)

    @property
    def ms_residual(self) -> float:
        return _ratio(self.ss_residual, self.df_residual)


def overall_anova(projection: Projection) -> Anova:
    """Within any absorbed groups."""
    df_model = projection.size - projection.spans_constant
    df_residual = projection.df_residual
    model = projection.model_norm if df_model else 0.0
    residual = projection.residual_norm
    total = projection.total_norm
    signal = math.nan if projection.is_perfect else _ratio(model, residual)
    f = signal * signal * _ratio(df_residual, df_model)
    unexplained = _ratio(residual, total) ** 2
    units = projection.units
    return Anova(
        df_model,
        df_residual,
        ss_model=units.length(model, 2),
        ss_residual=units.length(residual, 2),
        ss_total=units.length(total, 2),
        r2=1 - unexplained if unexplained < 0.5 else _ratio(model, total) ** 2,
        adj_r2=1 - unexplained * _ratio(df_model + df_residual, df_residual),
        f=f,
        p_value=f_test("f", f, df_model, df_residual).p_value,
    )


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan
