"""Reports, exports and the steps."""

import hashlib
import re
import shlex
import shutil
import subprocess
from html import unescape

import docx
import numpy as np
import openpyxl
import polars as pl
import pytest
from browser import in_browser, needs_browser
from oracle import SERIES, refused
from sas import assert_prints_as

import esquadro as eq
from esquadro.reporting.meanings import meanings

CONSUMPTION = ("-y", "Consumo", "-x", "Renda", "-x", "Taxa de Juros")
HOSTILE = ["<script>alert(1)</script>", "=1+1", "&_%$#{}\\input", "\x1b[2J|*a*[b](c)", "<r>x</r>"]


def said(formula, data=SERIES):
    fit = eq.ols(formula, data)
    return fit, {text.partition(": ")[0]: text for text in map(str, meanings(fit))}


def number(text, pattern):
    return pytest.approx(float(re.search(pattern, text)[1]), rel=6e-4)


def gap(fit, one, other):
    """What the fit predicts for a row with the values `other`, beyond one with `one`."""
    first, second = (
        fit.predict(SERIES[:1].with_columns(**{k: pl.lit(v) for k, v in own.items()}))["predicted"][
            0
        ]
        for own in (one, other)
    )
    return second - first


def test_plain_words_are_what_the_fit_predicts(examples):
    words = said("Consumo ~ Renda + `Taxa de Juros`", examples / "consumo.tsv")[1]
    assert "one percentage point more Taxa de Juros average 10.34 less" in words["Taxa de Juros"]
    fit, words = said("log10(y) ~ log(x) + f")
    assert 100 * (10 ** gap(fit, {"x": 2}, {"x": 2.02}) - 1) == number(
        words["log(x)"], "have (.*?)% more y"
    )
    assert 100 * (10 ** gap(fit, {"f": "a"}, {"f": "b"}) - 1) == number(
        words["f[b]"], "have (.*?)% more y"
    )
    fit, words = said("y ~ x * f")
    assert 'when f = "a"' in words["x"] and "when x = 0" in words["f[b]"]
    slopes = [gap(fit, {"f": f, "x": 1}, {"f": f, "x": 2}) for f in "ac"]
    assert slopes[1] - slopes[0] == number(words["x:f[c]"], r", is (\S+)")
    fit, words = said("y ~ w + I(w^2)")
    (text,), mean = (t for key, t in words.items() if key != "Intercept"), SERIES["w"].mean()
    assert gap(fit, {"w": mean - 0.5}, {"w": mean + 0.5}) == number(text, r"It is (\S+) at")


def test_the_steps_give_every_figure_of_the_example(cli, examples):
    expected = {
        4: "52.69296051 0.49544399 7764.4 15671.6",
        6: "148.522019379 0.613593381287 -1034.40784033 5.641206524 7.306917260 -3.873954423 "
        "2.3646 9.794601946 671.539590968 5958.1 0.887289640830 0.855086681068 "
        "7.225436859 7.3505421e-5 743.191975295",
    }
    for count, printed in expected.items():
        shown = cli("fit", examples / "consumo.tsv", *CONSUMPTION[:count], "--steps").out
        found = np.array(re.findall(r"-?\d+\.\d+(?:e-\d+)?", shown.partition("Step by")[2]), float)
        for text in printed.split():
            assert_prints_as(found[np.abs(found - float(text)).argmin()], text)


def test_the_methods_make_the_report_again(cli, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = (
        "--k",
        "0,1",
        "--test",
        "Renda = 0,5",
        "--level",
        "90",
        "--where",
        "i > 1",
        "--id",
        "i",
    )
    assert (
        cli(
            "report", examples / "consumo.tsv", *CONSUMPTION, *options, "-o", "r.md", "--lang", "pt"
        ).code
        == 0
    )
    first = (tmp_path / "r.md").read_text("utf-8")
    (tmp_path / "r.md").unlink()
    assert hashlib.sha256((examples / "consumo.tsv").read_bytes()).hexdigest() in first
    assert cli(*shlex.split(re.search("esquadro (report .*)", first)[1])).code == 0
    assert (tmp_path / "r.md").read_text("utf-8") == first
    assert "Regressão de cumeeira" in first
    assert all((tmp_path / name).exists() for name in re.findall(r"\]\((.*png)\)", first))


def test_the_rows_are_read_at_most_four_times(tmp_path, monkeypatch):
    from esquadro.sources.files import Files

    eq.simulate_herd(3000).with_columns(twice=pl.col("A") * 2).write_csv(path := tmp_path / "h.csv")
    passes, batches = [], Files.batches
    monkeypatch.setattr(Files, "batches", lambda *own: passes.append(1) or batches(*own))
    eq.report(eq.ols("PESNAS ~ . - gc", path), tmp_path / "r.html")
    assert len(passes) == 4  # One is for the folds on which the remedies are compared.


@pytest.fixture(scope="module")
def hostile():
    """A report whose names and levels would all do harm if they were not kept as text."""
    columns = dict(zip(HOSTILE, (SERIES[name] for name in "xzuvd"), strict=True))
    levels = SERIES["f"].replace(list("abc"), HOSTILE[:3])
    data = pl.DataFrame({"y": SERIES["y"], **columns, "f": levels})[:40]
    return eq.report(eq.ols("y ~ .", data), k=0.1, id="f")


def test_html_keeps_text_as_text(hostile, tmp_path):
    hostile.export(path := tmp_path / "r.html")
    page = path.read_text("utf-8")
    assert page.count("<script") == 1 and "\x1b" not in page and "://" not in page
    assert HOSTILE[0] in unescape(page)
    assert "<script" not in hostile.fit._repr_html_()


def test_word_has_real_tables_and_numbered_captions(hostile, tmp_path):
    hostile.export(path := tmp_path / "r.docx", lang="pt")
    file = docx.Document(path)
    captions = [
        "".join(p._p.xpath(".//w:t/text()")) for p in file.paragraphs if p.style.name == "Caption"
    ]
    assert captions[0].startswith("Tabela 1 – ") and len(captions) == len(file.tables) + len(
        file.inline_shapes
    )
    table = next(t for t in file.tables if t.cell(0, 1).text == "Estimativa")
    assert [cell.text for cell in table.columns[0].cells[2:5]] == HOSTILE[:3]
    assert float(table.cell(2, 1).text.replace(",", ".")) == pytest.approx(
        hostile.fit.estimates[1], 1e-5
    )
    assert {edge.tag.rpartition("}")[2] for edge in table._tbl.xpath(".//w:tcBorders/*")} == {
        "top",
        "bottom",
    }


def test_excel_has_numbers_and_no_formulas(hostile, tmp_path):
    hostile.export(path := tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(path)
    assert {cell.data_type for sheet in book for row in sheet.rows for cell in row} == {"n", "s"}
    rows = list(next(s for s in book if "Estimates of" in s.title).values)[2:]
    assert (rows[2][0], rows[5][0].strip()) == ("=1+1", "<r>x</r>")
    np.testing.assert_allclose([row[1] for row in rows], hostile.fit.estimates, 1e-15)


def test_markdown_and_latex_keep_text_as_text(hostile, tmp_path):
    hostile.export(tmp_path / "a b%.md")
    text = re.sub("(?s)```.*?```", "", (tmp_path / "a b%.md").read_text("utf-8"))
    assert "<script" not in text and "[b](c)" not in text and r"\|\*a\*" in text
    hostile.export(tmp_path / "a b%.tex")
    text = (tmp_path / "a b%.tex").read_text("utf-8")
    assert r"\&\_\%\$\#\{\}\textbackslash{}input" in text and r"\input" not in text
    if shutil.which("pdflatex"):
        (tmp_path / "r.tex").write_text(text, "utf-8")
        subprocess.run(
            ["pdflatex", "-halt-on-error", "r.tex"], cwd=tmp_path, check=True, capture_output=True
        )


PROBE = """
const shown = table => [...table.tBodies[0].rows].map(row => row.cells[1].textContent);
const tables = [...page.querySelectorAll("table")];
const table = tables.find(one => /of the coef/.test(one.caption?.innerText));
const slider = page.querySelector("input");
table.tHead.rows[0].cells[1].click();
const before = shown(page.querySelector(".slider table"));
slider.value = 0;
slider.dispatchEvent(new Event("input"));
return {
  sorted: shown(table), before, after: shown(page.querySelector(".slider table")),
  width: page.documentElement.scrollWidth,
  images: [...page.images].map(image => image.naturalWidth),
};
"""


@needs_browser
def test_the_page_in_a_browser(hostile, tmp_path):
    hostile.export(tmp_path / "r.html")
    found = in_browser(tmp_path / "r.html", PROBE, width=360)
    expected = {"sorted": np.sort(hostile.fit.estimates), "after": hostile.fit.estimates}
    for key, values in (expected | {"before": hostile.biased.estimates}).items():
        np.testing.assert_allclose(np.array(found[key], float), values, 1e-4)
    assert found["width"] <= 360 and min(found["images"]) > 0


@pytest.mark.parametrize(
    "command",
    [
        "fit",
        "fit --by g",
        "check",
        "anova",
        "anova --against y~x",
        "influence",
        "collinearity",
        "ridge",
        "select",
    ],
)
def test_every_result_exports(cli, tmp_path, command, monkeypatch):
    monkeypatch.setattr("esquadro.document.paper.png_of", lambda *_: b"")
    SERIES[:50].write_csv(data := tmp_path / "d.csv")
    name, *options = command.split()
    for output in ("r.html", "r.tex", "r.csv"):
        run = cli(name, data, "y ~ x + z", *options, "-o", tmp_path / output, "--decimal-comma")
        assert run.code == 0, run.err
    assert (
        pl.read_csv(tmp_path / "r.csv", separator=";", decimal_comma=True).dtypes.count(pl.Float64)
        > 1
    )
    assert "<table>" in (tmp_path / "r.html").read_text("utf-8")
    assert "will not be overwritten" in cli(name, data, "y ~ x + z", *options, "-o", data).err


def test_models_side_by_side():
    small, large = eq.ols("y ~ x", SERIES), eq.ols("y ~ x + z", SERIES[1:])
    result = eq.compare({"small": small, "ridge": eq.ridge(large, 0.1)})
    assert result.table.filter(model="small")["estimate"].to_list() == small.estimates.tolist()
    assert "do not compare" in str(result) and "<table>" in result._repr_html_()


def test_a_failed_write_leaves_the_old_files(tmp_path):
    (path := tmp_path / "r.md").write_text("old")
    (tmp_path / "r-md-figure-2.png").mkdir()
    with refused("folder"):
        eq.report(eq.ols("y ~ x", SERIES), path)
    assert path.read_text() == "old"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["r-md-figure-2.png", "r.md"]


def test_asking_for_a_trace_adds_no_ridge_chapter(cli, examples, tmp_path):
    model = (examples / "consumo.tsv", "Consumo ~ Renda + i", "-o", tmp_path / "r.md")
    assert cli("report", *model, "--plot", tmp_path / "t.svg", "--json").json["ridge"] is None
    assert (tmp_path / "t.svg").stat().st_size
