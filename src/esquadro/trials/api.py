"""The function that analyses a trial. It has no statistics of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, Unpack

import polars as pl

from esquadro.diagnostics.check import check
from esquadro.diagnostics.findings import Finding
from esquadro.diagnostics.result import NAMES, Check
from esquadro.document import Note
from esquadro.document.several import Responses
from esquadro.effects.conditions import level_named, values_at
from esquadro.effects.curve import curve
from esquadro.effects.means import means
from esquadro.errors import EsquadroError, names_of
from esquadro.formula.design import keys_of_term
from esquadro.formula.syntax import right_side
from esquadro.hypotheses.anova import by_term
from esquadro.inference.distributions import DEFAULT_LEVEL
from esquadro.linear.around import fixed_part
from esquadro.linear.estimators import LEAST_SQUARES, RandomEffects
from esquadro.linear.fit import Fit
from esquadro.linear.notes import row_notes
from esquadro.linear.responses import fit_each, for_each, held_designs
from esquadro.message import Message, joined, listed, quoted
from esquadro.models.remedy import Advice, Remedy, further
from esquadro.models.request import Request
from esquadro.multilevel.api import fit_mixed
from esquadro.multilevel.result import Mixed
from esquadro.multilevel.strata import Stratum, strata_of, unpooled
from esquadro.reporting.effects import Effect, slicing
from esquadro.reporting.provenance import checksums
from esquadro.sources import ReadOptions
from esquadro.trials.field import Field
from esquadro.trials.result import Trial
from esquadro.trials.roles import TrialRoles
from esquadro.trials.table import TrialTable

Names = str | Sequence[str] | None


def trial(
    data: Any,
    response: str | Sequence[str],
    *,
    treatment: Names = None,
    dose: Names = None,
    block: Names = None,
    main_plot: Names = None,
    replicate: Names = None,
    covariate: Names = None,
    compare: str | None = None,
    control: object = None,
    degree: int | None = None,
    where: str | None = None,
    level: float = DEFAULT_LEVEL,
    **reading: Unpack[ReadOptions],
) -> Responses[Trial]:
    """Analyse a designed trial: its table, checks, means and curves, for each response.

    Args:
        data: As for `ols`. A lost plot is a row with no response, or no row.
        response: One column or several. A transformation, such as ``"log(count)"``, will do.
        treatment: The factors. Numeric codes are levels.
        dose: The factors that are amounts, and get curves.
        block: The blocks; or the rows and the columns of a Latin square.
        main_plot: Those of the factors that were put on the main plots of a split plot.
        replicate: What tells main plots of one treatment apart, where there are no blocks.
        covariate: Measures to adjust for.
        compare: As for `means`, and so is `control`, which may name its factor: ``"variety=3"``.
        degree: As for `curve`.
        where: As for `ols`, and so are `level` and `reading`.
    """
    given = TrialRoles(*map(names_of, (treatment, dose, block, main_plot, replicate, covariate)))
    estimator = RandomEffects() if given.main_plot else LEAST_SQUARES
    request = Request("y ~ 1", data, estimator, where, level=level, reading=reading)
    named = (*given.factors, *given.block, *given.replicate)
    source = request.opened([part for name in named for part in (name, *name.split(":"))])
    roles = given.found_in(source)
    request = request._replace(formula=f"y ~ {roles.terms(source)}")
    requests = for_each(request, names_of(response), source)
    fields = []
    for design in held_designs(requests, source):
        if shared := set(design.target_keys) & {*design.predictor_keys, *design.group_keys}:
            raise EsquadroError(
                "The response {name} has another role too. Keep one.", name=listed(shared)
            )
        fields.append(Field(roles, design, source))
        fields[-1].require_sound()
    models: Sequence[Fit | Mixed] = (
        [fit_mixed(own, source) for own in requests]
        if roles.main_plot
        else fit_each(requests, source)
    )
    choices = _Choices(compare, control, degree)
    sums = checksums(fixed_part(models[0], Message("This")))
    each = (_analysis(*pair, roles, choices, sums) for pair in zip(models, fields, strict=True))
    return Responses({own.fit.design.response.label: own for own in each})


class _Choices(NamedTuple):
    compare: str | None
    control: object
    degree: int | None


def _analysis(
    model: Fit | Mixed, field: Field, roles: TrialRoles, choices: _Choices, sums: list[Message]
) -> Trial:
    design = model.design
    linear = fixed_part(model, Message("This"))
    notes = [*row_notes(design, linear.projection.tally), *field.cautions()]
    errors = (
        strata_of(model) if isinstance(model, Mixed) else [Stratum(model.df_residual, model.rss)]
    )
    if not all(error.df for error in errors):
        raise EsquadroError(
            "There is too little replication: the blocks and treatments leave no degrees of "
            "freedom for an error. Check the roles, or fit a formula with fewer interactions."
        )
    linear.require_error_variance()
    checked = check(model)
    if isinstance(model, Mixed) and field.is_balanced and errors[0].ss:
        model = unpooled(model, *errors)
        if errors[0].ms < errors[1].ms:
            text = (
                "Error (a) is the smaller, and is kept apart as the textbook does. A fit of the "
                "formula alone would pool the two."
            )
            notes.append(Message(text))
    table = _table(model, roles, errors, field.is_balanced)
    options: dict[str, Any] = {"response": design.spelt((design.response,))}
    options |= {key: value for key, value in roles._asdict().items() if value} | choices._asdict()
    again = further(model.request._replace(formula=""), "trial", **options)
    factors = {*roles.factors, *roles.covariate}
    pairs = zip(table.terms["term"], design.terms, strict=True)
    return Trial(
        fit=model,
        description=field.description(),
        analysis=table,
        blocks=roles.block,
        treatment_terms=[name for name, term in pairs if factors >= set(keys_of_term(term))],
        check=checked,
        advice=list(_advice(checked, again, roles)),
        effects=list(_effects(model, table.terms, roles, choices)),
        notes=notes,
        again=again,
        checksums=sums,
    )


def _table(
    model: Fit | Mixed, roles: TrialRoles, errors: Sequence[Stratum], is_balanced: bool
) -> TrialTable:
    design = model.design
    keys = list(map(keys_of_term, design.terms))
    terms = by_term(model, 2, by_degree=False).terms
    terms = terms.with_columns(term=pl.Series(list(map(":".join, keys))))
    if "df_denominator" not in terms.columns:
        terms = terms.with_columns(df_denominator=errors[-1].df)
    for (name, *others), df in zip(keys, terms["df"], strict=True):
        needed = (
            len(model.layout.levels[name]) - 1 if name in roles.factors else name in roles.covariate
        )
        if not others and df < needed:
            raise _confounded(name)
    plain = (
        model.problem.plain
        if isinstance(model, Mixed) and model.problem
        else fixed_part(model, Message("This")).projection
    )
    plots = {key for term in design.random for key in term.group}
    total = Stratum(model.n - 1, plain.units.length(plain.total_norm, 2))
    is_main = [plots >= set(own) for own in keys]
    return TrialTable(terms, is_main, errors, total, float(plain.means()[-1]), is_balanced)


def _confounded(name: str) -> EsquadroError:
    return EsquadroError(
        "The layout cannot tell {name} from the blocks or the other columns: some of its levels "
        "never meet the others in a block, or a covariate follows it exactly. Check the roles.",
        name=quoted(name),
    )


def _effects(
    model: Fit | Mixed, tests: pl.DataFrame, roles: TrialRoles, choices: _Choices
) -> Iterator[Effect]:
    levels = model.layout.levels
    doses = [name for name in roles.dose if len(levels[name]) > 2]
    if choices.degree is not None and not doses:
        raise EsquadroError("{option.degree} is for a {option.dose} of three amounts or more.")
    controls = _controls(
        model, [name for name in roles.factors if name not in doses], choices.control
    )
    for name in roles.factors:
        within = slicing(model, tests, name)
        if name in doses:
            yield curve(model, name, within=within, degree=choices.degree)
            continue
        method = choices.compare
        if controls and name not in controls and str(method).lower() == "dunnett":
            method = None
        yield means(model, name, within=within, compare=method, control=controls.get(name))


def _controls(model: Fit | Mixed, factors: Sequence[str], control: object) -> dict[str, str]:
    """The one factor that has it, with its level."""
    if control is None:
        return {}
    if not factors:
        raise EsquadroError(
            "A dose gets a curve, which has no control. To compare each amount with one, give it "
            "as {option.treatment}."
        )
    layout = model.layout
    found = {name: own for name in factors if (own := level_named(layout, name, control))}
    if not found and "=" in str(control):
        ((name, (level, *_)),) = values_at(layout, str(control)).items()
        found = {name: str(level)} if name in factors else {}
    if len(found) != 1:
        raise EsquadroError(
            "The control must be a level of exactly one of the treatments, {names}, and {level} is "
            'not. It may name its factor: "variety=3".',
            names=listed(factors),
            level=quoted(control),
        )
    return found


def _advice(checked: Check, again: Remedy, roles: TrialRoles) -> Iterator[Note]:
    """Another scale for the response is the same trial again. Other remedies take a formula."""
    own = checked.fit.request
    design = checked.fit.design
    for key in checked.causes:
        finding = checked.findings[key]
        if name := _on_main_plots(finding, roles):
            text = (
                "The effect of {name} differs between blocks by more than the error allows. Was it "
                "put on main plots? Then these tests are wrong, and the trial is a split plot:"
            )
            split = replace(again, options={**again.options, "main_plot": [name]})
            yield Advice(Message(text, name=quoted(name)), split).note
            continue
        said = [Message("An assumption fails: {name}.", name=NAMES[key]), *finding.said]
        yield Note(joined(said, " "))
        for advice in finding.remedies[:1]:
            remedy = advice.remedy
            if remedy and remedy.analysis == "fit" and remedy.request.keywords() == own.keywords():
                formula = remedy.request.formula
                spelt_out = design.rewritten([design.spelt(term) for term in design.terms])
                if right_side(formula) in map(right_side, (own.formula, spelt_out)):
                    response = formula.removesuffix("~" + right_side(formula)).strip()
                    remedy = replace(again, options={**again.options, "response": response})
            yield advice._replace(remedy=remedy).note


def _on_main_plots(finding: Finding, roles: TrialRoles) -> str | None:
    """The factor of a factorial whose interaction with the blocks is the surest departure."""
    if roles.main_plot or not roles.factors[1:]:
        return None
    surest = min(finding.tests, key=lambda test: (bool(test.reason), test.p_value), default=None)
    crossed = set(re.sub(r"C\((.*?)\)", r"\1", surest.term or "").split(":")) if surest else set()
    pairs = product(roles.factors, roles.block)
    return next((name for name, block in pairs if crossed == {name, block}), None)
