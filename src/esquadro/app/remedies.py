"""A remedy as a button, which changes the page's state as the remedy changes the request."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from esquadro.app.analyses import ANALYSES
from esquadro.app.bench import Bench
from esquadro.app.choices import OF_RESPONSES, SHAPES, ChosenModel, settings_of
from esquadro.app.fields import FIELDS
from esquadro.app.markup import button, tag
from esquadro.errors import EsquadroError, names_of
from esquadro.formula.binding import Factor, Variable
from esquadro.formula.design import Design, keys_of_term
from esquadro.formula.inputs import Input
from esquadro.formula.syntax import spell_name
from esquadro.message import Message
from esquadro.models.remedy import Remedy
from esquadro.models.request import Request

_STAYING = ("check", "collinearity", "influence", "report")
"""After a remedy, these show whether it worked."""
_LAST_TERMS = {shape: template.rpartition(" + ")[2] for shape, template in SHAPES.items()}


def applying(remedy: Remedy, bench: Bench) -> Markup:
    now = bench.state.analysis
    analysis = now if remedy.analysis == "fit" and now in _STAYING else remedy.analysis
    given = {name: value for name, value in remedy.options.items() if value is not None}
    model = (
        _of_formula(remedy.request, given, bench)
        if remedy.request.formula
        else _of_trial(given, bench.state.model)
    )
    change: dict[str, Any] = {"analysis": analysis, "model": model}
    if analysis == remedy.analysis and analysis != "fit":
        change["options"] = {
            name: given[name] for name in ANALYSES[analysis].fields if name in given
        }
    taking = button(Message("Apply"), "apply", class_="primary", data_value=json.dumps(change))
    return tag(
        "p", taking, tag("span", "; ".join(_differences(remedy, change, bench))), class_="remedy"
    )


def _of_trial(options: dict[str, Any], model: ChosenModel) -> dict[str, Any]:
    """What the roles can say leaves the options."""
    shapes = dict(model.shapes)
    for name in model.named("response"):
        for shape in ("", *OF_RESPONSES):
            if options.get("response") == SHAPES.get(shape, "{}").format(spell_name(name)):
                shapes[name] = shape
                del options["response"]
    return {"shapes": list(shapes.items()), "main_plot": names_of(options.get("main_plot"))}


def _of_formula(request: Request, options: Mapping[str, Any], bench: Bench) -> dict[str, Any]:
    """As roles, where they give the same model, so that the user can go on pointing."""
    settings = settings_of(request) | ({"order": options["order"]} if "order" in options else {})
    if request.formula in bench.formulas(bench.state.model):
        return {"settings": settings}
    with suppress(EsquadroError):
        own = request._replace(data=bench.shelf)
        design = own.design(source := own.opened())
        model = _as_roles(design, bench.state.model)
        # A response that is also among the terms has lost its role, which leaves no formula.
        formulas = bench.formulas(replace(model, roles=_with_one_response(model, design)))
        designs = (own._replace(formula=formula).design(source) for formula in formulas[:1])
        if _essence(design) in map(_essence, designs):
            pointed = {"roles": list(model.roles.items()), "shapes": list(model.shapes.items())}
            cleared = {"formula": "", "rest": False, "main_plot": []}
            return {"settings": settings, "interactions": model.interactions, **pointed, **cleared}
    return {"settings": settings, "formula": request.formula}


def _as_roles(design: Design, before: ChosenModel) -> ChosenModel:
    roles = dict.fromkeys(before.named("response"), "response")
    shapes = {name: shape for name, shape in before.shapes.items() if name in roles}

    def placed(variable: Variable, role: str) -> str:
        name = Input.of(next(iter(keys_of_term((variable,))), "")).column
        if isinstance(variable, Factor):
            role = own if (own := before.roles.get(name, "")) in ("block", "dose") else "factor"
        roles[name] = role
        for shape, template in _LAST_TERMS.items():
            if design.spelt((variable,)) == template.format(spell_name(name)):
                shapes[name] = shape
        return name

    shapes.pop(placed(design.response, "response"), None)
    placed(design.response, "response")
    terms = [[placed(variable, "predictor") for variable in term] for term in design.terms]
    roles |= dict.fromkeys(design.absorbed_keys, "absorbed") | dict.fromkeys(
        design.group_keys, "random"
    )
    return ChosenModel(roles, shapes, [names for names in terms if names[1:]], [], False, "", {})


def _with_one_response(model: ChosenModel, design: Design) -> dict[str, str]:
    return {
        name: role
        for name, role in model.roles.items()
        if role != "response" or name in design.target_keys
    }


def _essence(design: Design) -> tuple[object, ...]:
    terms = {frozenset(design.spelt((variable,)) for variable in term) for term in design.terms}
    random = {term.text for term in design.random}
    return design.response, design.offset, design.intercept, terms, set(design.absorbed), random


def _differences(remedy: Remedy, change: Mapping[str, Any], bench: Bench) -> Iterator[str]:
    state = bench.state
    if remedy.request.formula not in ("", *bench.formulas(state.model)):
        yield remedy.request.formula
    if change["analysis"] not in (state.analysis, "fit"):
        yield str(ANALYSES[change["analysis"]].title)
    before = {**state.model.settings, **state.options, "main_plot": state.model.main_plot}
    for name, value in {**change["model"].get("settings", {}), **remedy.options}.items():
        is_same = value in (None, before.get(name)) or (
            name == "response" and value in state.model.responses()
        )
        if name in FIELDS and not is_same:
            field = FIELDS[name]
            shown = (
                ", ".join(value)
                if isinstance(value, list | tuple)
                else field.choices.get(str(value), value)
            )
            yield str(field.label) if value is True else f"{field.label}: {shown}"
