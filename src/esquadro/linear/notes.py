"""What a reader of a fit must be told besides its figures."""

import math
from collections.abc import Iterator

import numpy as np

from esquadro.document import Note, brief
from esquadro.formula.binding import Factor, Numeric
from esquadro.formula.design import Design
from esquadro.formula.layout import Layout, level_label, reference_level
from esquadro.formula.selection import Tally
from esquadro.formula.splines import Knots
from esquadro.formula.syntax import Power, label, spell_name
from esquadro.inference.covariances import Covariance
from esquadro.linear.figures import LinearModel
from esquadro.linear.notices import fit_notices
from esquadro.message import Message, joined, listed, quoted
from esquadro.solving.projection import Projection
from esquadro.solving.relations import Relation, aliases
from esquadro.solving.standardised import TROUBLESOME_VIF
from esquadro.sources import looks_numeric

_MOST_ALIASES = 20
TIME_UNITS = {
    "date": Message("{name} is a date, counted in days since 1970-01-01."),
    "datetime": Message("{name} is a date and time, counted in seconds since 1970-01-01."),
    "time": Message("{name} is a time, counted in seconds."),
}


def fit_notes(
    fit: LinearModel, aliases: list[Relation], near: list[Relation], in_report: bool = False
) -> list[Note]:
    """A report has sections of its own for the rows and for collinearity."""
    projection = fit.projection
    texts = [*_method(fit), *_undefined(projection), *_coding(projection)]
    notes = [*map(Note, texts), *_dependencies(aliases, near, projection)]
    if in_report:
        return notes
    notices = (notice.advice.note for notice in fit_notices(fit))
    rows = map(Note, row_notes(projection.design, projection.tally))
    return [*notices, *rows, *notes, *_inflation(fit)]


def design_notes(projection: Projection) -> list[Note]:
    """Those that hold however the coefficients were estimated."""
    texts = [*row_notes(projection.design, projection.tally), *_variables(projection.layout)]
    return [*map(Note, texts), *_dependencies(aliases(projection), [], projection)]


def _method(fit: LinearModel) -> Iterator[Message]:
    request = fit.request
    if request.weights:
        text = "Weights: {name}. Sums of squares are weighted, and s is for a weight of 1."
        yield Message(text, name=quoted(request.weights))
    if request.freq:
        text = "Frequencies: {name}. The {rows:,} rows stand for {n:,} observations."
        yield Message(text, name=quoted(request.freq), rows=fit.projection.tally.used, n=fit.n)
    yield from fit.method.notes(fit.estimation)
    if fit.method.follows_order or request.covariance_kind.name == "hac":
        column = fit.design.order
        order = quoted(column) if column else Message("the data (see {option.order})")
        yield Message("Rows are in the order of {order}, taken as evenly spaced.", order=order)
        if panel := fit.design.panel:
            yield Message(
                "Each {panel} is a series, independent of the others.", panel=quoted(panel)
            )
    if fit.robust:
        yield from _robust(fit, fit.robust)


def _robust(fit: LinearModel, robust: Covariance) -> Iterator[Message]:
    yield from (*robust.notes, *robust.warnings)
    overall = fit.overall_test
    is_unmeasured = robust.is_unmeasured(fit.projection.directions())
    if np.isnan(fit.std_errors[fit.projection.kept & ~is_unmeasured]).any():
        yield Message(
            "A robust variance came out zero or negative, so it has no test. Use more "
            "clusters, or one column of them."
        )
    elif math.isnan(fit.f) and overall.df and not fit.projection.is_perfect:
        yield Message("F is undefined: these errors cannot test every slope at once.")
    elif overall.df and overall.df_denominator:
        yield Message(
            "F is Wald's test under the covariance of the estimates, on {df:,} and {denominator:,} "
            "degrees of freedom.",
            df=overall.df,
            denominator=round(overall.df_denominator, 1),
        )


def _inflation(fit: LinearModel) -> Iterator[Note]:
    if not fit.has_collinearity_measures:
        return
    design = fit.scalings.governing
    if design.vif.max(initial=0) <= TROUBLESOME_VIF:
        return
    worst = max((row for row in design.inflations if row.df), key=lambda row: row.per_column)
    if worst.per_column > TROUBLESOME_VIF:
        text = "The largest VIF is {vif} ({term}). See {option.collinearity}."
        yield Note(Message(text, vif=brief(worst.per_column, 3), term=quoted(worst.term)))


def row_notes(design: Design, tally: Tally) -> Iterator[Message]:
    if where := design.where:
        yield Message(
            "Rows left out by the condition {where}: {rows:,}.", where=where, rows=tally.unchosen
        )
    if tally.dropped:
        counts = joined(
            Message("{name} {count:,}", name=n, count=count) for n, count in tally.gaps.items()
        )
        yield Message(
            "Rows dropped for missing values: {rows:,} (by column: {counts}).",
            rows=tally.dropped,
            counts=counts,
        )
    if tally.weightless:
        yield Message("Rows left out for a weight of 0: {rows:,}.", rows=tally.weightless)


def _undefined(projection: Projection) -> Iterator[Message]:
    layout = projection.layout
    tally = projection.tally
    if len(layout.columns) > tally.n:
        yield Message(
            "There are more terms than rows ({terms:,} against {rows:,}), so least squares cannot "
            "estimate them all. Use fewer terms, more rows, or ridge regression.",
            terms=len(layout.columns),
            rows=tally.n,
        )
    if not projection.df_residual:
        yield Message(
            "The model has as many estimates as rows and passes through them all. With no residual "
            "degrees of freedom, standard errors, tests and intervals are undefined."
        )
    elif projection.total_norm == 0:
        yield Message("The response is constant, so R², t, F and the likelihood are undefined.")
    elif projection.is_perfect:
        yield Message(
            "The fit is perfect: the residuals are zero, or only the rounding of the data. "
            "So t, F, their p-values and the likelihood are undefined."
        )
    lengths = (projection.total_norm, projection.residual_norm)
    if any(math.isnan(projection.units.length(length, 2)) for length in lengths):
        yield Message(
            "Some sums of squares are beyond the range of floating-point numbers and are left "
            "out. The tests are unaffected; change the response's units to see them."
        )


def _coding(projection: Projection) -> Iterator[Message]:
    layout = projection.layout
    design = layout.design
    if projection.absorption:
        yield from _absorbed(projection)
    elif not design.intercept and projection.spans_constant:
        yield Message(
            "There is no intercept, but the terms add up to a constant, so R² and F are those of a "
            "model with one."
        )
    elif not design.intercept:
        yield Message("With no intercept, R² and F compare the model with zero, not with the mean.")
    if design.offset:
        yield Message("Sums of squares, R² and F are for the response less the offset.")
    yield from _variables(layout)


def _variables(layout: Layout) -> Iterator[Message]:
    design = layout.design
    yield from _factors(layout)
    for name in design.model_keys:
        if name in (*design.factor_keys, *design.masking) or name not in design.types:
            continue
        kind = design.types[name].kind
        labels = design.types[name].labels
        if kind in TIME_UNITS:
            yield TIME_UNITS[kind].filled(name=quoted(name))
        elif labels:
            yield Message(
                "{name} has value labels, and enters as its numeric codes, as in Stata and SPSS. "
                "For a factor with those labels, write C({bare}).",
                name=quoted(name),
                bare=spell_name(name),
            )
    numerics = (v for term in design.terms for v in term if isinstance(v, Numeric))
    if any(isinstance(node, Power) for v in numerics for node in v.nodes[1:]):
        yield Message("poly() gives raw powers, as R's does with raw = TRUE.")
    for call, learnt in design.learnt.items():
        if isinstance(learnt, Knots):
            text = "The knots of {call}, with its ends, are at {places}."
            yield Message(text, call=label(call), places=joined(map(brief, learnt.places), "; "))
    if design.timing and design.has_lags:
        yield Message(
            "A lag is a step of {step} in {order}. A row with none at that time has a gap.",
            step=design.timing.time_step.words,
            order=quoted(design.timing.order),
        )


def _absorbed(projection: Projection) -> Iterator[Message]:
    assert projection.absorption is not None
    dummies = projection.absorption.dummies
    factors = zip(projection.design.absorbed_labels, dummies.crossing.sizes, strict=True)
    yield Message(
        "Absorbed, with their numbers of levels: {factors}. They take {df:,} degrees of freedom, "
        "and F tests the terms beyond them.",
        factors=joined(
            Message("{name} ({size:,})", name=quoted(label), size=size) for label, size in factors
        ),
        df=dummies.rank,
    )
    if not dummies.rank_is_exact:
        yield Message("That count is an upper bound, so the errors may be slightly too large.")


def _factors(layout: Layout) -> Iterator[Message]:
    design = layout.design
    terms = (term for term in design.terms if term != design.constant_term)
    for factor in dict.fromkeys(v for term in terms for v in term if isinstance(v, Factor)):
        levels = layout.levels[factor.column]
        reference = level_label(design, factor, reference_level(design, factor, levels))
        if not any(f"{factor.label}[{reference}]" in label for label in layout.labels):
            yield Message(
                "The reference level of {name} is {level}.",
                name=quoted(factor.column),
                level=quoted(reference),
            )
    for name, levels in layout.levels.items():
        if design.types[name].kind == "text" and looks_numeric(levels):
            yield Message(
                "{name} is stored as text, so it is a factor, though its levels are numbers "
                "({levels}). For a slope, write num({bare}).",
                name=quoted(name),
                levels=listed(levels, 3),
                bare=spell_name(name),
            )


def _dependencies(
    aliases: list[Relation], near: list[Relation], projection: Projection
) -> Iterator[Note]:
    if zeros := [equation.left for equation, _ in aliases if not equation.terms]:
        names = listed(zeros, _MOST_ALIASES)
        if projection.absorption:
            yield Note(
                Message(
                    "Aliased, for being constant within the absorbed groups: {names}.", names=names
                )
            )
        else:
            yield Note(Message("Aliased, for being zero on every row: {names}.", names=names))
    aliases = [relation for relation in aliases if relation.equation.terms]
    for equation, _ in aliases[:_MOST_ALIASES]:
        name = quoted(equation.left)
        yield Note(Message("{name} is aliased, so it has no estimate:", name=name), equation)
    if more := len(aliases[_MOST_ALIASES:]):
        yield Note(
            Message("{more:,} more terms are aliased; {option.json} lists them all.", more=more)
        )
    for equation, unexplained in near:
        text = Message(
            "Near-dependency: earlier terms explain all but {share:.2g}% of the variation in "
            "{name}, so their separate effects are hard to tell apart:",
            share=100 * unexplained,
            name=quoted(equation.left),
        )
        yield Note(text, equation)
