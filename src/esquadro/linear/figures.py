"""The figures of a fitted linear model."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.document import finite
from esquadro.errors import EsquadroError
from esquadro.formula.layout import Layout
from esquadro.inference.combinations import Combinations, combinations_of
from esquadro.inference.covariances import CLASSICAL, Covariance
from esquadro.inference.criteria import Criteria, criteria
from esquadro.inference.estimates import Estimates, estimates_of
from esquadro.inference.evidence import Evidence
from esquadro.inference.variation import Anova, overall_anova
from esquadro.linear.estimation import Estimation, LinearEstimator
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.request import Request
from esquadro.models.support import Support
from esquadro.rows.averages import Averages, ByCell, Wanted, averaged, evident
from esquadro.rows.extent import Extent, extent_of
from esquadro.rows.observations import Observations
from esquadro.rows.whiteners import Ar1
from esquadro.solving.projection import Projection
from esquadro.solving.standardised import Scalings
from esquadro.sources import Source

_DIGITS_OF_ROBUST_ERRORS = 10
_WEIGHTED = Message("Weighted least squares")
_ABBREVIATIONS = {
    "ols": Message("OLS"),
    "wls": Message("WLS"),
    "gls": Message("GLS"),
    "fgls": Message("FGLS"),
    "ar1": Message("Prais-Winsten"),
    "2sls": Message("2SLS"),
    "gmm": Message("GMM"),
}


@dataclass
class Kept:
    """What a loaded model has in place of its rows, and a fit remembers of them."""

    titles: Mapping[str, str] = field(default_factory=dict)
    averages: dict[Wanted, ByCell] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Model):
    """All of `Fit` that describing, saving and merging it need."""

    request: Request
    estimation: Estimation
    source: Source | None = None
    reading: Sequence[Message] = ()
    """What was unusual about reading the data."""
    earlier_files: Sequence[Path] = ()
    """Where its rows came from, if it no longer has them."""
    extents: list[Extent | None] = field(default_factory=list)
    """Its one `extent`, once known. Copies at another level share the list."""
    kept: Kept = field(default_factory=Kept)

    _PLUMBING = (
        *Model._PLUMBING,
        *(
            "absorbed_norm",
            "averages",
            "basis_covariance",
            "criteria_of",
            "earlier_files",
            "estimation",
            "extent",
            "extents",
            "kept",
        ),
        *("has_collinearity_measures", "overall_test", "method", "projection", "reading", "robust"),
        *("require_error_variance", "response_deviation", "scalings", "title"),
    )

    @property
    def projection(self) -> Projection:
        return self.estimation.projection

    @property
    def layout(self) -> Layout:
        return self.estimation.projection.layout

    @property
    def robust(self) -> Covariance | None:
        return self.estimation.robust

    @property
    def method(self) -> LinearEstimator:
        assert isinstance(self.request.estimator, LinearEstimator)
        return self.request.estimator

    @property
    def kind(self) -> Message:
        return self.method.kind

    @property
    def abbreviation(self) -> Message:
        return _ABBREVIATIONS.get(self.estimator, self.kind)

    @property
    def support(self) -> Collection[Support]:
        support = self.method.support | {Support.PROJECTION, Support.COMBINATIONS}
        return support - {Support.MERGING} if self.robust else support

    @property
    def inputs(self) -> Sequence[Path]:
        return self.source.paths if self.source else self.earlier_files

    @property
    def titles(self) -> Mapping[str, str]:
        return super().titles if self.source else self.kept.titles

    def extent(self) -> Extent | None:
        """It takes a pass. Without the rows as they were fitted, there may be none."""
        if self.source and not self.extents:
            is_whitened = bool(self.estimation.whitener)
            rows = Observations(self.projection, self.source, provisional=is_whitened)
            with suppress(EsquadroError):
                self.extents.append(extent_of(rows, self.estimator in ("ols", "ar1")))
        return next(iter(self.extents), None)

    def averages(self, wanted: Sequence[Wanted]) -> Averages:
        """With one pass for those that are not yet known. A loaded model may lack some."""
        known = evident(self.projection, bool(self.estimation.whitener)) | self.kept.averages
        if self.source and (others := [one for one in wanted if one not in known]):
            (found,) = averaged(self.projection, self.source, others, [{}])
            self.kept.averages.update(found)
            known |= found
        return known

    @property
    def estimator(self) -> str:
        """ols, wls, ar1, fgls, gls, 2sls or gmm."""
        name = self.method.name
        return "wls" if name == "ols" and self.request.weights else name

    @property
    def title(self) -> Message:
        return _WEIGHTED if self.estimator == "wls" else self.method.title

    @property
    def cov(self) -> str:
        return self.robust.name if self.robust else CLASSICAL

    @property
    def instrument_tests(self) -> Sequence[Evidence]:
        return self.estimation.instrument_tests

    @property
    def n(self) -> int:
        return self.projection.tally.n

    @property
    def rank(self) -> int:
        """Absorbed factors count as their dummies would."""
        return self.projection.size + self.projection.df_absorbed

    @property
    def df_residual(self) -> int:
        return self.projection.df_residual

    @property
    def df_tests(self) -> int:
        """The degrees of freedom of t and F: the residual ones, or the clusters less one.

        Under cr2 each test has its own.
        """
        return self.robust.df if self.robust else self.df_residual

    @property
    def rho(self) -> float:
        """The errors' autocorrelation, under ar1."""
        whitener = self.estimation.whitener
        return whitener.rho if isinstance(whitener, Ar1) else math.nan

    @property
    def digits(self) -> int:
        """How many digits of each coefficient, each standard error and RSS hold."""
        return min(self.projection.solution.digits, _DIGITS_OF_ROBUST_ERRORS if self.robust else 15)

    @property
    def estimates(self) -> Floats:
        estimates, _ = self._working_estimates
        return self.projection.units.coefficients(estimates.copy())

    @property
    def std_errors(self) -> Floats:
        _, std_errors = self._working_estimates
        return self.projection.units.coefficients(std_errors.copy())

    def figures(self) -> Estimates:
        tested = not self.projection.is_perfect
        working = estimates_of(*self._working_estimates, self._dfs, self.level, tested)
        units = self.projection.units
        return working.converted(units.coefficients) if units.differ else working

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """A row for each term: estimate, std_error, t, p_value, ci_low, ci_high and df."""
        figures = zip(Estimates._fields, self.figures(), strict=True)
        columns = [
            # Polars takes a short list in two thirds of the time of an array.
            pl.Series(name, [v if v == v else None for v in values.tolist()], pl.Float64)
            for name, values in figures
        ]
        df_type = pl.Int64 if isinstance(self._dfs, int) else pl.Float64
        columns.append(pl.Series("df", self.term_dfs(), df_type))
        return pl.Series("term", self.layout.labels, pl.String).to_frame().hstack(columns)

    def term_dfs(self) -> list[float | None]:
        df = self._dfs
        if isinstance(df, np.ndarray):
            return list(map(finite, df.tolist()))
        return [None if is_aliased else df for is_aliased in self.projection.aliased.tolist()]

    @property
    def table(self) -> pl.DataFrame:
        return self.coefficients

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of the estimates, in the order of `terms`."""
        projection = self.projection
        root = projection.directions().T
        left = projection.units.coefficients(root)
        right = projection.units.coefficients(self.basis_covariance.matrix @ root)
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            matrix = left.T @ right
        unknown = projection.aliased | self.basis_covariance.is_unmeasured(root.T)
        matrix[unknown] = matrix[:, unknown] = np.nan
        return (matrix + matrix.T) / 2

    @property
    def basis_covariance(self) -> Covariance:
        if self.robust:
            return self.robust
        matrix = np.eye(self.projection.size) * self.projection.sigma**2
        return Covariance(CLASSICAL, matrix, self.df_residual)

    def combinations(
        self, weights: Floats, constants: Floats, absorbed: Floats | None = None
    ) -> Combinations:
        """Each may also hold the average of the `absorbed` effects so many times."""
        self.require_error_variance()
        return combinations_of(self.projection, self.basis_covariance, weights, constants, absorbed)

    def require_error_variance(self) -> None:
        if self.projection.is_perfect or not self.df_residual:
            raise EsquadroError("The fit is perfect, so it has no error variance to test against.")

    @cached_property
    def anova(self) -> Anova:
        """Within any absorbed groups. Under another covariance, its F is Wald's."""
        projection = self.projection
        anova = overall_anova(projection)
        if Support.LEAST_SQUARES not in self.method.support:
            unexplained = projection.residual_norm / (projection.total_norm or math.nan)
            anova = anova._replace(ss_model=math.nan, r2=1 - unexplained**2)
        if self.robust is None:
            return anova
        return anova._replace(f=self.overall_test.statistic, p_value=self.overall_test.p_value)

    @cached_property
    def overall_test(self) -> Evidence:
        """That every slope is 0."""
        projection = self.projection
        anova = overall_anova(projection)
        if self.robust is None or math.isnan(anova.f):
            return Evidence("f", anova.f, anova.p_value, anova.df_model, self.df_tests)
        slopes = np.eye(projection.size)
        if (ones := projection.constant()) is not None:
            slopes = np.linalg.qr(ones[:, None], "complete").Q[:, 1:]
        return self.robust.joint_test(slopes, slopes.T @ projection.target_but_constant())

    @property
    def sigma(self) -> float:
        """The residual standard deviation, s."""
        return self.projection.units.length(self.projection.sigma)

    @property
    def sigma2_ml(self) -> float:
        """The maximum-likelihood estimate of σ², RSS/n."""
        return self.rss / self.n

    @property
    def rss(self) -> float:
        return self.anova.ss_residual

    @property
    def r2(self) -> float:
        """With absorbed factors, that of the whole model."""
        return 1 - self._unexplained if self.projection.absorption else self.anova.r2

    @property
    def within_r2(self) -> float:
        """The share that the terms explain of what absorbed factors leave."""
        return self.anova.r2 if self.projection.absorption else math.nan

    @property
    def adj_r2(self) -> float:
        if not self.projection.absorption:
            return self.anova.adj_r2
        return 1 - self._unexplained * (self.n - 1) / (self.df_residual or math.nan)

    @property
    def f(self) -> float:
        return self.anova.f

    @property
    def f_p_value(self) -> float:
        return self.anova.p_value

    @property
    def log_likelihood(self) -> float:
        return float(self._criteria.log_likelihood)

    @property
    def aic(self) -> float:
        """As R's: the error variance counts as a parameter."""
        return float(self._criteria.aic)

    @property
    def bic(self) -> float:
        return float(self._criteria.bic)

    def criteria_of(self, log_rss: float, rank: int) -> Criteria:
        """For a model of the same rows, by the same estimator."""
        parameters = rank + self.method.more_parameters
        return criteria(log_rss, self.n, self.projection.tally.log_weights, parameters)

    @cached_property
    def absorbed_norm(self) -> float:
        return self.projection.absorbed_norm()

    @property
    def response_deviation(self) -> float:
        """The target's root mean square about its mean, across any absorbed groups too."""
        projection = self.projection
        whole = math.hypot(projection.centred_norms[-1], self.absorbed_norm)
        return float(projection.units.response(whole / projection.ones_norm))

    @cached_property
    def scalings(self) -> Scalings:
        """The design in standard units, shared by the analyses of this fit."""
        return Scalings(self.projection)

    @property
    def has_collinearity_measures(self) -> bool:
        """Instruments leave them undefined, as does GLS with no intercept."""
        is_uncentred = self.estimation.whitener and not self.design.intercept
        return self.supports(Support.LEAST_SQUARES) and not is_uncentred

    @property
    def _unexplained(self) -> float:
        total = math.hypot(self.projection.total_norm, self.absorbed_norm) or math.nan
        return (self.projection.residual_norm / total) ** 2

    @property
    def _criteria(self) -> Criteria:
        projection = self.projection
        if projection.is_perfect or Support.LEAST_SQUARES not in self.method.support:
            return self.criteria_of(math.nan, self.rank)
        log_rss = 2 * projection.units.log_length(projection.residual_norm)
        return self.criteria_of(log_rss, self.rank)

    @cached_property
    def _dfs(self) -> int | Floats:
        return self.robust.dfs(self.projection.directions()) if self.robust else self.df_residual

    @cached_property
    def _working_estimates(self) -> tuple[Floats, Floats]:
        """With their standard errors."""
        projection = self.projection
        estimates = projection.coefficients
        sigma = projection.sigma
        if self.robust is None:
            inverse = projection.inverse_factor()
            std_errors = np.sqrt(np.vecdot(inverse, inverse)) * sigma
        elif sigma:
            std_errors = self.robust.deviations(projection.directions())
        else:
            std_errors = 0 * estimates
        if projection.size < len(estimates):
            estimates[projection.aliased] = std_errors[projection.aliased] = np.nan
        return estimates, std_errors
