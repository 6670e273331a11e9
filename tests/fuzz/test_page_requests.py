"""Any choices that the page could send get a result or a message, and their downloads too."""

import html
import re

import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

import esquadro as eq
from esquadro.app.analyses import ANALYSES
from esquadro.app.choices import ROLES, SHAPES
from esquadro.app.fields import FIELDS, MODEL, READING
from esquadro.app.routes import Routes
from esquadro.app.workspace import Cabinet
from esquadro.cli.spelling import CommandLine

DATA = eq.simulate_trial().with_columns(
    pl.int_range(1, 61).alias("t"),
    (pl.int_range(60) * 37 % 11 + 1).alias("two words"),
    pl.lit(1).alias("one"),
    day=pl.date(2020, 1, 13) + pl.duration(days=pl.int_range(60)),
)
USUAL_ROLES = {"prod": "response", "bloco": "block", "cultivar": "factor", "dose": "predictor"}
FORMULAS = (
    "prod ~ ns(dose, 2) + (1|bloco)",
    "diff(prod) ~ lag(dose) + cultivar",
    "log(prod) ~ . | bloco",
    "prod ~ 0 + (dose||cultivar)",
    "prod ~ 1",
)
NUMBERS = ("0", "1", "2", "3", "0,5", "0.9", "-1", "1e9", "1e308", "95%", "--2")
TEXTS = (*NUMBERS, *DATA.columns, *FORMULAS, "A", "A vs B", "dose=50", "t > 9", "dose = 0", "`")


class Page:
    def __init__(self, folder):
        DATA.write_csv(path := folder / "trial.csv")
        cabinet = Cabinet(folder)
        self.file = cabinet.add(path)
        routes = Routes(cabinet, CommandLine(), self.file, lambda: None)
        routes.port = 8000
        self._address = f"http://127.0.0.1:8000/{routes.token}/"
        self._client = routes.app.test_client()

    def ask(self, path, state=None):
        method = self._client.post if state else self._client.get
        answer = method(self._address + path, json=state)
        assert answer.status_code == 200, answer.text
        return answer


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return Page(tmp_path_factory.mktemp("page"))


def value_for(name, random, page):
    field = FIELDS[name]
    if field.choices and random.random() < 0.8:
        return random.choice(list(field.choices))
    match field.control:
        case "flag":
            return True
        case "file":
            return page.file
        case "number" | "whole":
            return random.choice(NUMBERS)
        case "column" | "input":
            return random.choice(DATA.columns)
        case "columns" | "inputs" | "terms" | "treatments":
            return random.sample(DATA.columns, random.randint(1, 2))
    return random.choice(TEXTS)


def state_for(analysis, random, page):
    def some(names, *counts):
        chosen = random.sample(list(names), min(random.choice(counts), len(names)))
        return {name: value_for(name, random, page) for name in chosen}

    def columns(*counts):
        return random.sample(DATA.columns, random.choice(counts))

    def model():
        roles = USUAL_ROLES | {name: random.choice(list(ROLES)) for name in columns(0, 1, 1, 2)}
        return {
            "roles": list(roles.items()),
            "shapes": [(name, random.choice(list(SHAPES))) for name in columns(0, 0, 1)],
            "interactions": [own for own in [columns(0, 0, 1, 2)] if own],
            "main_plot": columns(0, 0, 3),
            "rest": random.random() < 0.1,
            "formula": random.choice(FORMULAS) if random.random() < 0.15 else "",
            "settings": some(MODEL, 0, 0, 0, 0, 1, 2),
        }

    return {
        "file": page.file,
        "analysis": analysis,
        "model": model(),
        "kept": {"a": model(), "b": model()} if analysis == "compare" else {},
        "reading": some(READING, *[0] * 9, 1),
        "kinds": [
            (name, random.choice(["text", "number", "date"])) for name in columns(0, 0, 0, 1)
        ],
        "labels": [(name, random.choice(TEXTS)) for name in columns(0, 0, 1)],
        "options": {analysis: some(ANALYSES[analysis].fields, 0, 1, 1, 2)},
    }


@settings(max_examples=40)
@given(st.sampled_from(sorted(ANALYSES)), st.randoms(use_true_random=True))
def test_any_choices_get_a_result_or_a_message(page, analysis, random):
    state = state_for(analysis, random, page)
    assert page.ask("forms", state).json.keys() & {"parts", "error"}
    found = page.ask("result/any", state).json
    assert found.keys() & {"html", "error"}
    if downloads := re.findall(r'"(download/[^"]+)"', found.get("html", "")):
        assert page.ask(html.unescape(random.choice(downloads))).data


def test_the_example_of_a_contrast_is_one(page):
    options = {"means": {"contrast": FIELDS["contrast"].example}}
    model = {"roles": list(USUAL_ROLES.items())}
    state = {"file": page.file, "analysis": "means", "model": model, "options": options}
    assert "error" not in page.ask("result/any", state).json


def test_a_row_far_past_the_last_shows_none(page):
    state = {"file": page.file, "options": {"data": {"first_row": "1e308"}}}
    assert "html" in page.ask("result/any", state).json


@pytest.mark.parametrize(
    ("analysis", "options", "said"),
    [
        ("groups", {"by": ["bloco"]}, "do not go together"),
        ("anova", {"against": "prod ~ dose"}, "takes a least-squares fit"),
    ],
)
def test_a_resistant_fit_is_refused_where_another_would_be_fitted(page, analysis, options, said):
    model = {"roles": list(USUAL_ROLES.items()), "settings": {"resistant": True}}
    state = {"file": page.file, "analysis": analysis, "model": model}
    assert said in page.ask("result/any", state | {"options": {analysis: options}}).json["error"]


def test_a_remedy_may_have_the_response_among_its_terms(page):
    model = {"roles": [("dose", "response"), ("cultivar", "factor"), ("bloco", "block")]}
    state = {"file": page.file, "analysis": "check", "model": model}
    found = page.ask("result/any", state | {"options": {"check": {"break_at": "dose = 0"}}}).json
    assert 'data-action="apply"' in found["html"]
