"""The derivation of a fit with its own numbers, for students."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from esquadro.arrays import Floats
from esquadro.document import (
    Block,
    Cell,
    Document,
    Heading,
    Note,
    Number,
    Table,
    finite,
    headers,
)
from esquadro.document.tables import strict_lists
from esquadro.errors import EsquadroError
from esquadro.formula.syntax import label
from esquadro.inference.distributions import critical_t
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.linear.fit import Fit, OfFit, require_fit
from esquadro.message import Message
from esquadro.models.describe import heading, term_names

_MOST_COLUMNS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Steps(OfFit):
    fit: Fit

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The matrices are over the terms that are not aliased."""
        fit = self.fit
        projection = fit.projection
        units = projection.units
        kept = np.flatnonzero(projection.kept)
        with_target = np.append(kept, -1)
        factor = projection.factor()[:, with_target]
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            products = units.products(_products(factor.T), with_target)
            inverse = units.products(_products(projection.inverse_factor()[kept]), kept, power=-1)
            centred = units.products(_products(factor[1:].T), with_target)
        found = {"xtx": products[:-1, :-1], "xty": products[:-1, -1], "xtx_inverse": inverse}
        if self._is_simple:
            x, y = fit.projection.means()[1:].tolist()
            found |= {"mean_x": x, "mean_y": y, "sxx": centred[1, 1], "sxy": centred[1, 2]}
        return found | {
            "tss": fit.anova.ss_total,
            "critical_t": critical_t(fit.level, fit.df_residual),
        }

    def to_dict(self) -> dict[str, Any]:
        own = self.figures.items()
        plain = {
            k: strict_lists(v) if isinstance(v, np.ndarray) else finite(float(v)) for k, v in own
        }
        return {"terms": self.fit.coefficients.drop_nulls("estimate")["term"].to_list(), **plain}

    def document(self) -> Document:
        fit = self.fit
        first = self._by_means() if self._is_simple else self._by_matrices()
        blocks: list[Block] = [heading(Message("Step by step"), fit), *first]
        if fit.design.is_weighted:
            blocks.insert(
                1,
                Note(
                    Message(
                        "Every mean and sum here is weighted, and 1/n stands for 1 over the sum "
                        "of the weights."
                    )
                ),
            )
        if fit.projection.absorption:
            blocks.insert(
                1,
                Note(
                    Message(
                        "Every column here is less its absorbed effects, so R² is within the "
                        "groups."
                    )
                ),
            )
        return [*blocks, *self._fitting(), *self._testing()]

    @property
    def _terms(self) -> list[Cell]:
        aliased = self.fit.projection.aliased
        return [term for term, gone in zip(term_names(self.fit), aliased, strict=True) if not gone]

    @property
    def _is_simple(self) -> bool:
        return self.fit.design.intercept and len(self.fit.terms) == self.fit.rank == 2

    def _number(self, value: float) -> Number:
        return Number(float(value), min(self.fit.digits, 12), trim=True)

    def _line(self, text: Message, **values: float) -> Note:
        return Note(text.filled(**{key: self._number(value) for key, value in values.items()}))

    def _by_means(self) -> Iterator[Block]:
        own = self.figures
        a, b = self.fit.estimates
        x = self._terms[1]
        y = label(self.fit.design.target)
        yield Heading(Message("1. The estimates, with x = {x} and y = {y}", x=x, y=y))
        yield self._line(
            Message("The means are mx = {x} and my = {y}."), x=own["mean_x"], y=own["mean_y"]
        )
        yield self._line(Message("Sxy = Σ(x − mx)(y − my) = {sxy}"), sxy=own["sxy"])
        yield self._line(Message("Sxx = Σ(x − mx)² = {sxx}"), sxx=own["sxx"])
        yield self._line(
            Message("The slope is b = Sxy / Sxx = {sxy} / {sxx} = {b}"),
            sxy=own["sxy"],
            sxx=own["sxx"],
            b=b,
        )
        yield self._line(Message("The intercept is a = my − b·mx = {a}"), a=a)

    def _by_matrices(self) -> Iterator[Block]:
        own = self.figures
        estimates = self.fit.estimates[self.fit.projection.kept]
        yield Heading(Message("1. The estimates, b = (X′X)⁻¹X′y"))
        yield self._matrix(
            Message("X′X, the sums of the products of the columns"), self._terms, own["xtx"]
        )
        yield self._matrix(Message("Its inverse, (X′X)⁻¹"), self._terms, own["xtx_inverse"])
        both = np.column_stack([own["xty"], estimates])
        yield self._matrix(Message("X′y, and the inverse times it"), ["X′y", "b"], both)

    def _matrix(self, title: Message, names: Sequence[Cell], values: Floats) -> Table:
        rows: list[list[Cell]] = [
            [term, *map(self._number, row)] for term, row in zip(self._terms, values, strict=True)
        ]
        return Table([Message("Term"), *names], rows, title)

    def _fitting(self) -> Iterator[Block]:
        fit = self.fit
        df = self.fit.df_residual
        tss = self.figures["tss"]
        yield Heading(Message("2. How well it fits"))
        yield self._line(
            Message(
                "RSS, the sum of the squared residuals, is {rss}, on {n} − {p} = {df} degrees of "
                "freedom."
            ),
            rss=fit.rss,
            n=fit.n,
            p=fit.rank,
            df=df,
        )
        yield self._line(Message("s = √(RSS / {df}) = {s}"), df=df, s=fit.sigma)
        yield self._line(Message("TSS, the total sum of squares, is {tss}."), tss=tss)
        yield self._line(Message("R² = 1 − RSS / TSS = {r2}"), r2=fit.anova.r2)
        yield self._line(
            Message("Adjusted R² = 1 − (1 − R²)·{total} / {df} = {r2}"),
            total=fit.anova.df_total,
            df=df,
            r2=fit.anova.adj_r2,
        )

    def _testing(self) -> Iterator[Block]:
        fit = self.fit
        diagonal = self.figures["xtx_inverse"].diagonal()
        yield Heading(Message("3. The test of each estimate"))
        if self._is_simple:
            yield Note(Message("c is 1/n + mx²/Sxx for the intercept, and 1/Sxx for the slope."))
        else:
            yield Note(Message("c is the term's place on the diagonal of (X′X)⁻¹."))
        figures = fit.figures()
        errors = figures.std_error[fit.projection.kept]
        ts = figures.t[fit.projection.kept]
        rows: list[list[Cell]] = [
            [term, *map(self._number, row)]
            for term, *row in zip(self._terms, diagonal, errors, ts, strict=True)
        ]
        yield Table(
            headers("Term", "c", "Std. error = s·√c", "t = b / std. error"),
            rows,
            caption=Message("Tests of the estimates"),
        )
        text = Message(
            "The critical t, for {percent:g}% and {df:,} degrees of freedom, is {t:.4f}. An "
            "estimate whose t is further than that from 0 differs significantly from 0.",
            percent=100 * fit.level,
            df=fit.df_residual,
            t=self.figures["critical_t"],
        )
        yield Note(text)


def steps(fit: Fit) -> Steps:
    """Derive a fit with its own numbers: the estimates, s, R² and each t."""
    fit = require_fit(fit, Message("The derivation"))
    is_classical = fit.method == LEAST_SQUARES and not fit.robust
    if not (is_classical and 0 < fit.projection.size <= _MOST_COLUMNS):
        raise EsquadroError(
            "The steps are shown for least squares with classical errors, and 1 to {most} terms.",
            most=_MOST_COLUMNS,
        )
    if not fit.projection.units.squares_are_in_range:
        raise EsquadroError("The squares of these values are out of range. Change their units.")
    return Steps(fit)


def _products(rows: Floats) -> Floats:
    """With zeros where there is only rounding."""
    products = rows @ rows.T
    lengths = np.linalg.norm(rows, axis=1)
    return np.where(np.abs(products) > 1e-14 * np.outer(lengths, lengths), products, 0.0)
