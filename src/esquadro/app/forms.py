"""The panels of controls, as HTML."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from esquadro.app.analyses import ANALYSES
from esquadro.app.bench import Bench
from esquadro.app.choices import CLUSTERED, OF_RESPONSES, ROLES
from esquadro.app.controls import (
    bound_to,
    condition_builder,
    details,
    flag,
    labelled,
    select,
    slider,
)
from esquadro.app.fields import FIELDS, MODEL, READING, FormField
from esquadro.app.markup import button, tag, together
from esquadro.app.spelling import KIND
from esquadro.errors import EsquadroError
from esquadro.message import Message, joined

_SHAPES = {"": "x", "log": "log x", "sqrt": "√x", "square": "x, x²", "cube": "x, x², x³"}
_KINDS = {"text": Message("Factor"), "number": Message("Number"), "date": Message("Date")}
_READ_AS = {"integer": "number", "datetime": "date", "time": "date"}
_USUAL_SETTINGS = ("where", "weights", "order", "cov")
_NONE = {"": "–"}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Forms:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._state = bench.state
        self._kinds: Mapping[str, str | None] = {}
        with suppress(EsquadroError):  # The result says what is wrong.
            self._kinds = bench.kinds

    @property
    def names(self) -> list[str]:
        """Of the columns listed."""
        return list(self._kinds)

    def model(self) -> Markup:
        model = self._state.model
        settings = [name for name in MODEL if name != "clusters"]
        usual = [
            *_USUAL_SETTINGS,
            *(["clusters"] if model.settings.get("cov") in CLUSTERED else ()),
        ]
        can_split = len(model.named("factor", "dose")) > 1 or bool(model.main_plot)
        rare = [name for name in settings if name not in usual]
        return together(
            [
                tag("h2", Message("Columns")),
                self._roles(),
                flag(
                    "rest",
                    ["model", "rest"],
                    Message("All the other columns are predictors"),
                    model.has_rest,
                ),
                *self._interactions(),
                *self._fields(["main_plot"] * can_split, ["model"], {"main_plot": model.main_plot}),
                tag("h2", Message("Rows and errors")),
                *self._fields(usual[:1], ["model", "settings"], model.settings),
                condition_builder(self._kinds),
                *self._fields(usual[1:], ["model", "settings"], model.settings),
                self._folded(
                    "estimation",
                    Message("More on the model"),
                    rare,
                    ["model", "settings"],
                    model.settings,
                ),
                self._labels(),
            ]
        )

    def formula(self) -> Markup:
        model = self._state.model
        if self._state.analysis == "trial" and not model.typed:
            return tag(
                "p",
                Message("A trial goes by the roles, and crosses all its factors and doses."),
                class_="aside",
            )
        formulas = self._bench.formulas(model) if self._kinds else [model.typed]
        control = tag(
            "input",
            id="formula",
            value=next(iter(formulas), ""),
            placeholder="y ~ a + b",
            spellcheck="false",
            **bound_to(["model", "formula"]),
        )
        back = button(Message("Back to the roles"), "untype", id="untype") if model.typed else None
        keep = button(Message("Keep this model"), "keep", id="keep")
        return together([tag("label", Message("Formula"), for_="formula"), control, back, keep])

    def options(self) -> Markup:
        state = self._state
        analysis = ANALYSES[state.analysis]
        path = ["options", state.analysis]
        options = dict(state.options)
        if "of" in analysis.fields and self._kinds and not options.get("of"):
            options["of"] = self._bench.likeliest(state.analysis)
        parts = list(self._fields(analysis.usual.split(), path, options))
        if state.analysis == "ridge":
            parts.append(slider(options.get("k")))
        if state.analysis == "compare":
            parts.append(self._kept())
        if state.analysis == "data":
            sheets = self._fields(
                ["sheet"] * bool(self._sheets() or state.reading.get("sheet")),
                ["reading"],
                state.reading,
            )
            rest = [name for name in READING if name != "sheet"]
            parts += [
                *sheets,
                self._types(),
                self._folded(
                    "reading", Message("How the file is read"), rest, ["reading"], state.reading
                ),
            ]
        if analysis.rare:
            parts.append(
                self._folded(
                    state.analysis, Message("More choices"), analysis.rare.split(), path, options
                )
            )
        return together(parts)

    def _roles(self) -> Markup:
        model = self._state.model
        choices = _NONE | {
            key: own for key, own in ROLES.items() if key != "unused" or model.has_rest
        }
        rows = []
        for place, name in enumerate(dict.fromkeys((*self._kinds, *model.roles))):
            role = model.roles.get(name, "")
            key = f"role-{place}"
            cells = [
                tag(
                    "label",
                    name,
                    for_=key,
                    title=name,
                    class_=None if name in self._kinds else "absent",
                ),
                select(
                    choices,
                    role,
                    id=key,
                    class_="given" if role else None,
                    **bound_to(["model", "roles"], name),
                ),
            ]
            if role in ("response", "predictor") and self._kinds.get(name) != "text":
                letter = "y" if role == "response" else "x"
                shapes = {
                    k: v.replace("x", letter)
                    for k, v in _SHAPES.items()
                    if role == "predictor" or k in ("", *OF_RESPONSES)
                }
                label = Message("Power or log of {name}", name=name)
                cells.append(
                    select(
                        shapes,
                        model.shapes.get(name, ""),
                        id=f"shape-{place}",
                        aria_label=label,
                        **bound_to(["model", "shapes"], name),
                    )
                )
            rows.append(tag("div", *cells, class_="column"))
        if model.typed:
            rows.insert(
                0,
                tag(
                    "p",
                    Message(
                        "The formula was set apart from these roles. Changing one goes back to "
                        "them."
                    ),
                    class_="aside",
                ),
            )
        return tag("div", *rows, class_="columns")

    def _interactions(self) -> Iterator[Markup]:
        model = self._state.model
        names = model.named("predictor", "factor", "dose", "block")
        for place, crossed in enumerate(model.interactions):
            text = " × ".join(crossed)
            label = Message("Remove {name}", name=text)
            yield button(
                f"{text}  ✕",
                "uncross",
                id=f"cross-{place}",
                class_="chip",
                aria_label=label,
                data_value=json.dumps(crossed),
            )
        if names[1:]:
            boxes = (
                tag("label", tag("input", type="checkbox", value=name), name) for name in names
            )
            adding = button(Message("Add their interaction"), "cross", id="cross")
            summary = tag("summary", Message("Interactions"))
            yield tag("details", summary, tag("div", *boxes, class_="boxes"), adding, id="crossing")

    def _types(self) -> Markup:
        rows = []
        for place, (name, kind) in enumerate(
            self._kinds.items() if self._kinds else self._state.kinds.items()
        ):
            read_as = _KINDS.get(_READ_AS.get(kind or "", kind or ""), "?")
            chosen = self._state.kinds.get(name, "")
            usual = Message("Automatic") if chosen else Message("{kind}, as read", kind=read_as)
            control = select(
                {"": usual, **_KINDS}, chosen, id=f"kind-{place}", **bound_to(["kinds"], name)
            )
            rows.append(labelled(f"kind-{place}", name, control))
        return details(
            "kinds", Message("{name} of each column", name=KIND), rows, bool(self._state.kinds)
        )

    def _labels(self) -> Markup:
        state = self._state
        names = (
            self._bench.design.types if self._kinds and self._bench.design else state.model.roles
        )
        rows = [
            labelled(
                f"label-{place}",
                name,
                tag(
                    "input",
                    id=f"label-{place}",
                    value=state.labels.get(name, ""),
                    **bound_to(["labels"], name),
                ),
            )
            for place, name in enumerate(name for name in names if name in self._kinds)
        ]
        stars = flag("stars", ["stars"], Message("Mark significance with stars"), state.has_stars)
        return details("labels", Message("Names in tables and figures"), [stars, *rows], False)

    def _kept(self) -> Markup:
        rows = [
            tag(
                "li",
                tag(
                    "code",
                    f"{name} {joined(self._bench.formulas(model) if self._kinds else [], '; ')}",
                ),
                button(Message("Open"), "restore", id=f"open-{place}", data_value=json.dumps(name)),
                button(
                    Message("Remove"), "forget", id=f"forget-{place}", data_value=json.dumps(name)
                ),
            )
            for place, (name, model) in enumerate(self._state.kept.items())
        ]
        return tag("ul", *rows, class_="kept")

    def _sheets(self) -> list[str]:
        from python_calamine import CalamineError, CalamineWorkbook

        if self._bench.shelf.path.suffix.lower() in _WORKBOOKS:
            with (
                suppress(CalamineError, OSError),
                CalamineWorkbook.from_path(self._bench.shelf.path) as book,
            ):
                return book.sheet_names
        return []

    def _folded(
        self,
        key: str,
        title: Message,
        names: Sequence[str],
        path: list[str],
        values: Mapping[str, Any],
    ) -> Markup:
        return details(
            key, title, self._fields(names, path, values), any(values.get(name) for name in names)
        )

    def _fields(
        self, names: Iterable[str], path: list[str], values: Mapping[str, Any]
    ) -> Iterator[Markup]:
        return (self._field(name, FIELDS[name], [*path, name], values.get(name)) for name in names)

    def _field(self, name: str, field: FormField, path: list[str], value: Any) -> Markup:
        key = f"field-{name}"
        shared = {"id": key, **bound_to(path)}
        match field.control:
            case "flag":
                return flag(key, path, field.label, bool(value))
            case "columns" | "inputs" | "treatments" | "terms":
                chosen = list(map(str, value)) if isinstance(value, list) else []
                boxes = (
                    tag(
                        "label",
                        tag(
                            "input",
                            type="checkbox",
                            id=f"{key}-{place}",
                            value=own,
                            checked=own in chosen,
                        ),
                        own,
                    )
                    for place, own in enumerate(dict.fromkeys((*self._offered(field), *chosen)))
                )
                return tag(
                    "fieldset",
                    tag("legend", field.label),
                    tag("div", *boxes, class_="boxes"),
                    class_="field",
                    **shared,
                )
            case "choice" | "column" | "input":
                choices = {
                    own: own
                    for own in (self._sheets() if name == "sheet" else self._offered(field))
                }
                control = select((field.choices or _NONE) | choices, str(value or ""), **shared)  # type: ignore[operator]
            case "lines":
                text = "\n".join(map(str, value)) if isinstance(value, list) else value
                control = tag(
                    "textarea",
                    text,
                    rows=2,
                    placeholder=field.example,
                    spellcheck="false",
                    **shared,
                )
            case "file":
                given = None
                with suppress(EsquadroError):
                    given = self._bench.cabinet.shelf(str(value)).name
                control = button(given or Message("Choose a file"), "other", id=key)
            case _:
                offered = {own: own for own in self._kinds} if name == "folds" else field.choices
                listed = tag(
                    "datalist",
                    *(tag("option", text, value=own) for own, text in offered.items()),
                    id=f"{key}-list",
                )
                box = tag(
                    "input",
                    value="" if value is None else value,
                    placeholder=field.example or (Message("Automatic") if offered else None),
                    list=f"{key}-list" if offered else None,
                    spellcheck="false",
                    **shared,
                )
                control = together([box, listed if offered else None])
        return labelled(key, field.label, control)

    def _offered(self, field: FormField) -> Sequence[str]:
        if field.control == "choice" or not self._kinds:
            return []
        if field.control == "treatments":
            return self._state.model.named("factor", "dose")
        if field.control in ("input", "inputs"):
            return self._bench.inputs
        return self._bench.terms if field.control == "terms" else list(self._kinds)
