"""An error beside what caused it, and a reader's question as choices with a preview."""

import json
from typing import Any

from markupsafe import Markup

from esquadro.app.analyses import ANALYSES
from esquadro.app.bench import Bench
from esquadro.app.fields import MODEL, READING, MisplacedError
from esquadro.app.markup import button, tag, together
from esquadro.app.rows import rows_from
from esquadro.app.spelling import OnThePage
from esquadro.document.html import block_html
from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources import open_source

_NAMED_IN_ERRORS = ("where", "order", "freq", "weights", "panel")
_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 8


def answer_to(error: EsquadroError, bench: Bench | None, page: OnThePage) -> dict[str, Any]:
    place = "options"
    while isinstance(error, MisplacedError):
        place, error = error.place, error.error
    if (
        isinstance(error, UnclearError)
        and bench
        and place != "new"
        and bench.state.options.get("new") is None
    ):
        return {"html": _asking(error.question, bench)}
    page.mentioned.clear()
    text = str(error)
    if place == "hint":
        return {"html": tag("p", text, class_="hint")}
    if bench and place in ("options", "formula", "file"):
        state = bench.state
        given = {**state.reading, **state.model.settings, **state.options}
        near = {"options": ANALYSES[state.analysis].fields, "formula": MODEL, "file": READING}[
            place
        ]
        place = next((name for name in page.mentioned if name in near and given.get(name)), place)
    if bench and place == "formula":
        settings = bench.state.model.settings
        named = (
            name
            for name in _NAMED_IN_ERRORS
            if settings.get(name) and quoted(settings[name]) in text
        )
        place = next(named, place)
    return {"error": text, "place": place}


def _asking(question: Question, bench: Bench) -> Markup:
    choices = (_offering(choice, question, bench) for choice in question.choices)
    return together(
        [
            tag("h2", Message("A question about the file")),
            tag("p", question.unclear, role="alert"),
            *choices,
        ]
    )


def _offering(choice: Choice, question: Question, bench: Bench) -> Markup:
    meaning = str(choice.meaning)
    taking = button(
        meaning[:1].upper() + meaning[1:],
        "answer",
        class_="primary",
        data_value=json.dumps(dict(choice.options)),
    )
    try:
        # A source of its own, so that the columns already parsed are kept.
        source = open_source(
            bench.shelf.another(), {**bench.state.read_options(), **choice.options}
        )
        names = list(source.names[:_PREVIEW_COLUMNS])
        if question.column in source.names and question.column not in names:
            names[-1] = str(question.column)
        first = (question.line or 1) - _PREVIEW_ROWS + 1
        preview = Markup(block_html(rows_from(source, first, _PREVIEW_ROWS, names)))
    except EsquadroError:
        preview = tag("p", Message("Another question follows this one."), class_="aside")
    return tag("div", taking, preview, class_="choice")
