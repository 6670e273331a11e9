"""The page itself, before any file is chosen."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from markupsafe import Markup

from esquadro.app.analyses import QUESTIONS
from esquadro.app.markup import button, tag, together
from esquadro.message import Message
from esquadro.translation import current
from esquadro.trials import examples


class Example(NamedTuple):
    title: Message
    name: str
    content: Callable[[], bytes]
    analysis: str
    model: dict[str, Any]


_BREEDING = ("A", "B", "C", "NXA", "NXB", "NXC", "AXB", "AXC", "BXC", "AM", "BM", "CM", "HM")
EXAMPLES = {
    "trial": Example(
        Message("A field trial, simulated"),
        "trial_simulated.csv",
        examples.trial,
        "trial",
        {
            "roles": [
                ["prod", "response"],
                ["bloco", "block"],
                ["cultivar", "factor"],
                ["dose", "dose"],
            ],
            "interactions": [["cultivar", "dose"]],
        },
    ),
    "herd": Example(
        Message("A herd of 192,145 calves, simulated"),
        "herd_simulated.csv",
        examples.herd,
        "fit",
        {
            "roles": [
                ["PESNAS", "response"],
                *([name, "predictor"] for name in _BREEDING),
                ["cimp", "factor"],
                ["gc", "absorbed"],
            ]
        },
    ),
    "consumption": Example(
        Message("Consumption and income, 10 rows"),
        "consumo.tsv",
        examples.consumption,
        "fit",
        {
            "roles": [
                ["Consumo", "response"],
                ["Renda", "predictor"],
                ["Taxa de Juros", "predictor"],
            ]
        },
    ),
}
_WORDS = {
    "stopped": Message(
        "esquadro has stopped. Your choices are still here: save them, start esquadro again, and "
        "open them there."
    ),
    "closed": Message("esquadro has stopped. You may close this tab."),
    "sending": Message("Copying the file"),
    "working": Message("Working"),
    "cancelled": Message("Cancelled. Change a choice, or reload, to run it again."),
    "copied": Message("Copied. Paste it into Word or Excel."),
    "kept": Message("Kept. See “Models side by side”."),
    "updated": Message("The results are up to date."),
    "reopened": Message("The analysis is open. Now choose its data."),
    "unreadable": Message("This is not an analysis that this version of esquadro saved."),
    "untyped": Message("The formula follows the roles again. Undo brings back the other."),
    "two": Message("Mark two columns or more."),
    "saved": Message("analysis"),
}


def frame(first_file: str | None) -> Markup:
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", "esquadro"),
        tag("link", rel="icon", href="static/icon.svg"),
        *(tag("link", rel="stylesheet", href=f"static/{name}") for name in ("page.css", "app.css")),
        *(
            tag("script", src=f"static/{name}", defer=True)
            for name in ("page.js", "tables.js", "app.js")
        ),
    ]
    words = json.dumps({key: str(text) for key, text in _WORDS.items()})
    body = tag(
        "body", _bar(), _welcome(), _desk(), *_extras(), data_words=words, data_file=first_file
    )
    return Markup("<!DOCTYPE html>") + tag("html", tag("head", *head), body, lang=current())


def _bar() -> Markup:
    return tag(
        "header",
        tag("a", Message("Skip to the results"), href="#result", class_="skip", data_action="skip"),
        tag("h1", "esquadro"),
        tag("span", id="name"),
        button(Message("Open data"), "choose"),
        button(Message("Open an analysis"), "reopen"),
        button(Message("Save the analysis"), "save", class_="with-file"),
        button(Message("Undo"), "undo", id="undo", class_="with-file"),
        button(Message("Start again"), "restart", class_="with-file"),
        button(Message("Quit"), "quit"),
    )


def _welcome() -> Markup:
    tried = (
        button(own.title, "example", data_value=json.dumps(key)) for key, own in EXAMPLES.items()
    )
    return tag(
        "main",
        tag("h2", Message("From your file to numbers that you can publish")),
        tag(
            "div",
            tag("p", Message("Drop a file here, just as it is")),
            button(Message("Choose a file"), "choose", class_="primary"),
            tag(
                "p",
                Message("Excel, CSV, Parquet, SAS, Stata or SPSS. It never leaves this computer."),
                class_="aside",
            ),
            class_="drop",
        ),
        tag("h3", Message("Or try an example")),
        tag("div", *tried, class_="examples"),
        id="welcome",
        hidden=True,
    )


def _desk() -> Markup:
    groups = (
        together(
            [
                tag("h2", question),
                *(
                    button(own.title, "go", id=f"go-{key}", data_value=json.dumps(key))
                    for key, own in each.items()
                ),
            ]
        )
        for question, each in QUESTIONS
    )
    return tag(
        "div",
        tag("aside", id="model", aria_label=Message("The model")),
        tag("nav", *groups, aria_label=Message("Analyses")),
        tag(
            "main",
            tag("div", id="equation"),
            tag("div", id="options"),
            tag("div", id="result", tabindex=-1),
        ),
        id="desk",
        hidden=True,
    )


def _extras() -> list[Markup]:
    working = tag(
        "div",
        tag("label", id="doing", for_="share"),
        tag("progress", id="share"),
        button(Message("Cancel"), "cancel"),
        id="working",
        hidden=True,
    )
    return [
        working,
        tag("div", id="notice", role="alert", hidden=True),
        tag("div", id="status", role="status", class_="unseen"),
        tag("div", id="pointed", hidden=True),
        tag("input", type="file", id="picker", hidden=True),
    ]
