"""The page from end to end, in Chromium."""

import json
import time

import polars as pl
import pytest
from browser import CHROMIUM, needs_browser
from docx import Document
from oracle import SERIES
from xlsxwriter import Workbook

import esquadro as eq

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = needs_browser


@pytest.fixture(scope="module")
def chromium():
    with playwright.sync_playwright() as driver:
        expect.set_options(timeout=30_000)
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(chromium, visitor):
    """It opens a tab, and in the end holds that none had an error or called elsewhere."""
    contexts, faults = [], []

    def opened(locale="en-US"):
        permissions = ["clipboard-read", "clipboard-write"]
        size = {"width": 1280, "height": 640}
        contexts.append(chromium.new_context(locale=locale, viewport=size, permissions=permissions))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        page.on("request", lambda own: visitor.parts.netloc in own.url or faults.append(own.url))
        page.goto(visitor.address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


def choose(page, path, button="Open data"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).first.click()
    chooser.value.set_files(path)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def give(page, **roles):
    for name, role in roles.items():
        page.locator(".columns").get_by_label(name, exact=True).select_option(role)
        expect(page.locator(f'[data-pair="{name}"].given')).to_be_visible()


def saved(page, name):
    with page.expect_download() as download:
        click(page, name)
    return download.value.path()


def test_from_a_file_to_a_document(opened, tmp_path):
    eq.simulate_trial().write_csv(path := tmp_path / "e.csv", separator=";", decimal_comma=True)
    page = opened("pt-BR")
    choose(page, path, "Abrir dados")
    result = page.locator("#result")
    expect(result).to_contain_text("vírgula")
    give(page, prod="response", bloco="block", cultivar="factor", dose="dose")
    expect(page.locator("#formula")).to_have_value("prod ~ C(bloco) + cultivar + C(dose)")
    page.locator("#go-trial").click()
    trial = eq.trial(path, "prod", treatment="cultivar", dose="dose", block="bloco")["prod"]
    expect(result).to_contain_text(f"{trial.cv_percent:.2f}%".replace(".", ","))
    assert len(Document(saved(page, "Word")).tables) == result.locator("table").count()
    click(page, "Copiar")
    expect(page.locator("#notice")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith("Fonte de variação\tGL")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    unnamed = "[...document.querySelectorAll('input, select, textarea')].filter(own => !own.hidden"
    assert page.evaluate(unnamed + " && !own.labels.length && !own.ariaLabel).length") == 0


def test_a_remedy_is_applied_and_undone_and_nothing_is_lost(opened, tmp_path):
    data = SERIES.select("x", y=(pl.col("x") + pl.col("u") / 3).exp())
    data.write_csv(path := tmp_path / "d.csv")
    page, other = opened(), opened()
    choose(page, path)
    give(page, y="response", x="predictor")
    click(other, "Consumption and income, 10 rows")
    click(page, "Keep this model")
    click(page, "Assumptions")
    click(page, "Apply")
    formula = page.locator("#formula")
    expect(formula).to_have_value("log(y) ~ x")
    page.reload()
    expect(formula).to_have_value("log(y) ~ x")
    page.go_back()
    expect(formula).to_have_value("y ~ x")
    page.go_forward()
    expect(formula).to_have_value("log(y) ~ x")
    click(page, "Keep this model")
    click(page, "Models side by side")
    expect(page.locator("#result tbody tr").first).to_have_text("Responseylog(y)")
    expect(other.locator("#result")).to_contain_text("0.613593")

    analysis = saved(page, "Save the analysis")
    assert "file" not in json.loads(analysis.read_text())["choices"]
    data[:100].write_csv(fewer := tmp_path / "fewer.csv")
    later = opened()
    choose(later, analysis, "Open an analysis")
    expect(later.locator("#notice")).to_contain_text("Now choose its data")
    choose(later, fewer)
    expect(later.locator("#result")).to_contain_text("Observations100100")


def test_a_revised_workbook_keeps_its_sheet_and_a_slow_click_counts(opened, tmp_path):
    with Workbook(path := tmp_path / "w.xlsx") as book:
        for year, slope in (("2023", 2), ("2024", 7)):
            table = pl.DataFrame({"x": [0.5, 1, 2, 3]}).with_columns(y=pl.col("x") * slope)
            table.write_excel(book, year)
    page = opened()
    choose(page, path)
    page.get_by_label("Sheet").select_option("2024")
    expect(page.locator("#result")).to_contain_text("21")
    page.locator("#formula").fill("y ~ x")
    page.locator("#keep").click(delay=400)
    expect(page.locator("#notice")).to_contain_text("Kept")
    before = page.evaluate("history.state.state.file")
    choose(page, path)
    page.wait_for_function("before => history.state.state.file !== before", arg=before)
    page.get_by_text("Make a condition").click()
    page.locator("#condition-sign").select_option(">")
    page.locator("#condition-value").fill("0,5")
    click(page, "Add to the filter")
    click(page, "Coefficients")
    expect(page.locator("#result")).to_contain_text("7 x")
    expect(page.locator("#result")).to_contain_text("Rows used3")


def test_an_analysis_of_version_1_opens(opened, examples, request):
    page = opened()
    choose(page, examples / "consumo.tsv")
    expect(page.locator("#result table").first).to_be_visible()
    choose(page, request.path.with_name("v1.esquadro.json"), "Open an analysis")
    fit = eq.ols("Consumo ~ log(Renda)", examples / "consumo.tsv", where="i > 1")
    expect(page.locator("#result")).to_contain_text(f"{eq.ridge(fit, 0.5).estimates[1]:.4f}")


def test_a_question_has_choices_with_previews(opened, write):
    page = opened()
    choose(page, write("y,x\n1,5\n2,-\n4,7\n5,9\n"))
    choices = page.locator(".choice")
    expect(choices).to_have_count(2)
    expect(choices.nth(1)).to_contain_text("(gap)")
    click(page, "It means 0")
    expect(page.locator("#result")).to_contain_text("5.25")


def test_names_stay_text_and_errors_stay_by_their_controls(opened, write):
    name = "<img src=x onerror=alert(1)>"
    page = opened()
    choose(page, write(f"y,{name}\n1,<b>a</b>\n2,<b>a</b>\n4,c\n6,c\n"))
    give(page, y="response", **{name: "factor"})
    click(page, "Adjusted means")
    expect(page.locator("#result table").first).to_contain_text("<b>a</b>")
    assert page.locator("b, img[src=x]").count() == 0
    where = page.get_by_label("Only the rows where")
    where.fill("z > 1")
    where.press("Enter")
    expect(where).to_have_accessible_description(
        f'There is no column "z". The columns are "y", "{name}".'
    )
    expect(where).to_be_focused()


def test_the_slider_and_pointing_at_a_residual(opened, examples):
    page = opened()
    click(page, "Consumption and income, 10 rows")
    click(page, "Ridge")
    page.locator("#slider").fill("-1")
    expect(page.locator("#result")).to_contain_text("k = 0.1")
    click(page, "Undo")
    expect(page.locator("#field-k")).to_have_value("")
    click(page, "Assumptions")
    image = page.locator("img[data-rows]").first
    image.scroll_into_view_if_needed()
    page.wait_for_function("() => document.querySelector('img[data-rows]').naturalWidth")
    rows = page.request.get(page.url + image.get_attribute("data-rows")).json()["rows"]
    x, y, _ = min(rows, key=lambda point: point[1])
    box = image.bounding_box()
    image.hover(position={"x": x * box["width"], "y": y * box["height"]})
    fit = eq.ols("Consumo ~ Renda + `Taxa de Juros`", examples / "consumo.tsv")
    highest = fit.residuals().sort("residual")[-1]
    expect(page.locator("#pointed td").nth(2)).to_have_text(f"{highest['observed'][0]:.0f}")


def test_long_work_shows_progress_and_a_stopped_server_says_so(opened, monkeypatch):
    from esquadro.progress import progress

    steps = []

    def slow(*_, **__):
        with progress(eq.EsquadroError("Reading the rows").message) as bar:
            for step in range(600):
                time.sleep(0.05)
                bar.reach(step / 600)
                steps.append(step)

    page = opened()
    click(page, "Consumption and income, 10 rows")
    monkeypatch.setattr(eq, "check", slow)
    click(page, "Assumptions")
    expect(page.locator("#working")).to_contain_text("Reading the rows")
    click(page, "Cancel")
    expect(page.locator("#result")).to_contain_text("Cancelled")
    page.wait_for_timeout(1000)
    done = len(steps)
    page.wait_for_timeout(300)
    assert len(steps) == done
    page.route("**/*", lambda route: route.abort())
    click(page, "Coefficients")
    expect(page.locator("#notice")).to_contain_text("has stopped")
