"""What is on paper: names, numbers, and tables that fit a phone, a page and LaTeX."""

import json
import re
import shutil
import subprocess

import docx
import numpy as np
import polars as pl
import pytest
from browser import in_browser, needs_browser
from hypothesis import given, strategies as st
from oracle import SERIES, refused

import esquadro as eq
from esquadro.document.shortening import distinct

TRIAL = eq.simulate_trial().with_columns(varied=pl.col("cultivar").rank("dense"))
FIT = eq.ols("prod ~ C(bloco) + C(varied) * (dose + I(dose^2))", TRIAL)
LABELS = {"DOSE": "Dose (kg/ha)", "varied": "Variedade"}


@pytest.fixture
def exported(tmp_path):
    def text(result, name="r.md", **options):
        result.export(tmp_path / name, **options)
        return (tmp_path / name).read_text("utf-8")

    return text


def test_names_and_numbers(exported):
    text = exported(FIT, labels=LABELS, lang="pt").partition("\n")[2]
    for name in ("Dose (kg/ha)", "Dose²", "Variedade 2", "Variedade 3 × Dose²", "bloco 4"):
        assert f"| {name} |" in text
    assert re.search(r"\d,\d × 10⁻[⁰-⁹¹²³]+ ", text) and not re.search(r"\de-\d|I\(|C\(", text)
    assert "I(dose^2)" in str(FIT) and "I(dose^2)" in exported(FIT, "r.csv")
    with refused("to label"):
        exported(FIT, labels={"doze": "Dose"})


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("poly(log(dose + 1), 2)", ["log(Dose + 1)", "log(Dose + 1)²"]),
        ("ns(dose, 2)", ["spline(Dose) 1", "spline(Dose) 2"]),
        ("I(dose**3 * bloco)", ["Dose³ × bloco"]),
        ("`a (1)`:dose + `a (2)`:dose", ["a (1) × Dose", "a (2) × Dose"]),
    ],
)
def test_how_terms_are_named(exported, terms, names):
    data = TRIAL.with_columns(**{"a (1)": pl.col("bloco"), "a (2)": pl.col("varied")})
    text = exported(eq.ols(f"prod ~ {terms}", data), labels=LABELS)
    assert [name for name in names if f"| {name} |" not in text] == []


def test_a_level_is_not_taken_for_the_column_of_its_name(exported):
    data = TRIAL.with_columns(pl.col("cultivar").replace("A", "dose"))
    result = eq.means(eq.ols("prod ~ cultivar + dose", data), "cultivar", control="dose")
    text = exported(result, labels=LABELS)
    assert "| dose |" in text and "control, dose," in text and "Dose (kg/ha) = 100" in text


def test_the_files_own_labels_survive_saving(exported, tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    path = tmp_path / "t.dta"
    pyreadstat.write_dta(
        TRIAL.select("prod", "dose").to_pandas(), path, column_labels=["Yield", "Nitrogen (kg)"]
    )
    fit = eq.ols("prod ~ poly(dose, 2)", path)
    for model in (fit, eq.loads(fit.saved())):
        assert "| Nitrogen² |" in exported(model)


def test_stars_are_an_option(exported, cli, tmp_path):
    anova = eq.anova(FIT)
    assert "\\*" not in exported(anova).partition("\n")[2]
    rows = [
        line for line in exported(anova, stars=[0.1, 1e-6]).splitlines() if line.startswith("| ")
    ]
    expected = [int(p < 0.1) + int(p < 1e-6) for p in anova.terms["p_value"]]
    assert [row.count("\\*") for row in rows[1:-1]] == expected
    TRIAL.write_csv(data := tmp_path / "t.csv")
    assert "*** p < 0.001" in cli("anova", data, FIT.formula, "--stars").out
    assert (
        "** p < 0.05" in cli("anova", data, FIT.formula, "--stars", "--star-levels", "0,1 0,05").out
    )


def test_decimals_line_up_in_word(tmp_path):
    FIT.export(tmp_path / "r.docx")
    cells = [
        row.cells[1].paragraphs[0] for row in docx.Document(tmp_path / "r.docx").tables[0].rows[1:]
    ]
    plain = [cell for cell in cells if "×" not in cell.text]
    after = [
        5 * len(c.text.partition(".")[2]) + (c.paragraph_format.right_indent or 0) / 12700
        for c in plain
    ]
    assert len({len(cell.text.partition(".")[2]) for cell in plain}) > 1 and np.ptp(after) < 0.1


def test_a_report_leaves_out_what_does_not_apply(exported):
    report = eq.report(FIT)
    text = exported(report)
    assert "need not be a cause" not in text and "compared with bloco" not in text
    assert not re.search(r"^\| (bloco|varied) \| 2\.", text, re.MULTILINE)
    assert (
        "Curves of prod on dose, by varied" in text
        and "Adjusted means of prod, by varied" not in text
    )
    assert "Adjusted means of prod, by cultivar" in exported(
        eq.report(eq.ols("prod ~ cultivar", TRIAL))
    )
    assert "need not be a cause" in exported(eq.report(eq.ols("y ~ x", SERIES)))


def test_a_report_does_not_adjust_a_power_for_higher_ones():
    data = TRIAL[7:]
    rss = [
        eq.ols(f"prod ~ cultivar {more}", data).rss for more in ("", "+ dose", "+ poly(dose, 2)")
    ]
    fit = eq.ols("prod ~ I(dose^2) + cultivar + dose", data)
    sums = dict(eq.report(fit).anova.terms.select("term", "ss").rows())
    np.testing.assert_allclose([sums["dose"], sums["I(dose^2)"]], -np.diff(rss))


def test_a_report_by_groups(cli, tmp_path):
    data = TRIAL.with_columns(pl.col("cultivar").replace("B", "d'Or"))
    data.write_csv(path := tmp_path / "t.csv")
    arguments = (path, "prod ~ poly(dose, 2)", "--by", "cultivar", "--where", "bloco < 4")
    found = cli("report", *arguments, "-o", tmp_path / "r.md", "--json").json
    text = (tmp_path / "r.md").read_text("utf-8")
    assert text.count("### Assumptions") == 3 and "## cultivar = d'Or" in text
    for own in found["reports"]:
        rows = data.filter(pl.col("bloco") < 4, cultivar=own["group"])
        estimates = [row["estimate"] for row in own["fit"]["coefficients"]]
        np.testing.assert_allclose(estimates, np.polyfit(rows["dose"], rows["prod"], 2)[::-1])


@pytest.fixture
def saved(tmp_path):
    models = [
        eq.ols("y ~ x + d + f", SERIES),
        eq.ols("y ~ x + d | f", SERIES, cov="cluster:farm"),
        eq.iv("y ~ x + d", SERIES, endog="d", instruments="u + v", cov="hc1"),
    ]
    paths = [tmp_path / f"{number}.json" for number in range(3)]
    for model, path in zip(models, paths, strict=True):
        model.save(path)
    return models, paths


def test_a_journals_table(saved, cli, tmp_path):
    (plain, absorbed, iv), paths = saved
    options = ["--stars", "--digits", 2, "--keep", "d", "--keep", "x", "--rename", "d=Treated"]
    assert cli("compare", *paths, *options, "-o", tmp_path / "t.md").code == 0
    lines = (tmp_path / "t.md").read_text("utf-8").replace("\\", "").splitlines()
    cells = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")
    ]
    rows = {name: rest for name, *rest in cells}
    assert [name for name, *_ in cells[1:6]] == ["Response", "Treated", "", "x", ""]
    for model, cell in zip(saved[0], rows["Treated"], strict=True):
        own = model["d"]
        assert cell == f"{own.estimate:.2f}" + "*" * sum(
            own.p_value < p for p in (0.05, 0.01, 0.001)
        )
    assert rows["Fixed effects: f"] == ["yes", "yes", "no"]  # As dummies, and absorbed.
    assert rows["Standard errors"] == ["Classical", "Clustered", "HC1"]
    assert rows["Clusters"] == ["", str(SERIES["farm"].n_unique()), ""]
    assert rows["Within R²"] == ["", f"{absorbed.within_r2:.2f}", ""]
    stage = eq.test(eq.ols("d ~ x + u + v", SERIES, cov="hc1"), "u, v")
    assert rows["First-stage F: d"] == ["", "", f"{stage.f:.2f}"]
    assert eq.compare(plain, iv, drop="f").table["term"].unique().len() == 3
    with refused("Two coefficients"):
        eq.compare(plain, rename={"x": "d"})


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_latex_keeps_every_letter(tmp_path, engine):
    names = {"x": "β ≥ CO₂ Δμ", "z": "ação ŷ‰ m⁻² λ≤ε", "u": "中"}
    fit = eq.ols("y ~ .", SERIES.select("y", *names).rename(names))
    fit.export(tmp_path / "whole.tex")
    eq.compare(fit, stars=True).export(tmp_path / "part.tex", fragment=True)
    part = (tmp_path / "part.tex").read_text("utf-8")
    assert r"$\beta$ $\geq$ CO\textsubscript{2}" in part and "documentclass" not in part
    if not (shutil.which(engine) and shutil.which("pdftotext")):
        pytest.skip("needs LaTeX and Poppler")
    paper = r"\documentclass{article}\usepackage{lmodern,booktabs}"
    paper += r"\begin{document}\input{part}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    for stem in ("whole", "paper"):
        run = subprocess.run(
            [engine, "-halt-on-error", stem], cwd=tmp_path, capture_output=True, check=True
        )
        assert b"Missing character" not in (tmp_path / f"{stem}.log").read_bytes() + run.stdout
        text = subprocess.check_output(["pdftotext", f"{stem}.pdf", "-"], cwd=tmp_path).decode()
        assert all(part in text for part in ("β", "≥", "CO2", "≤", "U+4E2D"))


@given(
    st.lists(st.text("ab ", min_size=1, max_size=4), min_size=2, max_size=6, unique=True),
    st.integers(0, 60),
)
def test_long_names_stay_apart_in_figures(middles, before):
    names = [f"{'x' * before}{middle}{'y' * (60 - before)}" for middle in middles]
    assert len(set(distinct(names))) == len(names)


def test_and_are_still_short():
    names = [
        f"Percentual de heterozigose {kind} direta do bezerro ao nascer" for kind in ("NxA", "NxB")
    ]
    assert [("NxA" in own, len(own) < 32) for own in distinct(names)] == [
        (True, True),
        (False, True),
    ]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "r.html"
    data = eq.simulate_herd(300)
    eq.report(eq.ols("PESNAS ~ . - gc", data), path, steps=True, k=0.01)
    return path


PHONE = """
const frames = [...page.querySelectorAll(":is(body, .screen) > .table")];
const wide = frames.filter(f => f.firstChild.scrollWidth > f.firstChild.clientWidth + 1);
const left = node => Math.round(node.getBoundingClientRect().left);
const moved = wide.map(f => {
  const before = left(f.querySelector("td"));
  f.firstChild.scrollLeft = 9999;
  return left(f.querySelector("td")) - before;
});
const after = (node, which) => view.getComputedStyle(node, which).content;
const slider = page.querySelector("input"), shown = () => page.querySelector("output").textContent;
slider.value = 0;  // As Back restores it, with no event.
view.dispatchEvent(new Event("pageshow"));
await pause();
const marks = [...frames[3].querySelectorAll("tbody tr")].map(row => {
  const text = row.cells[2].firstChild, range = page.createRange();
  range.setStart(text, text.data.indexOf("."));
  range.setEnd(text, text.data.indexOf(".") + 1);
  return range.getBoundingClientRect().left;
});
return {
  width: page.documentElement.scrollWidth, wide: wide.length, moved, k: shown(), marks,
  hints: frames.filter(f => after(f, "::before").includes("Scroll")).length,
  sign: after(frames[0].querySelector("th"), "::after"),
  links: [...page.querySelectorAll("nav a")]
    .map(a => page.querySelector(a.hash).textContent === a.textContent),
};
"""


@needs_browser
def test_on_a_phone(page):
    found = in_browser(page, PHONE, width=390)
    assert found["width"] <= 390 and found["hints"] == found["wide"] > 3 and not any(found["moved"])
    assert found["k"] == "0" and "↕" in found["sign"] and np.ptp(found["marks"]) < 1
    assert len(found["links"]) > 5 and all(found["links"])


@needs_browser
def test_in_print(page):
    text = (
        page.read_text("utf-8")
        .replace("@media print", "@media all")
        .replace("@media (max-width: 32rem)", "@media not all")
    )
    (printed := page.with_name("printed.html")).write_text(text, "utf-8")
    script = """
    const tables = [...page.querySelectorAll("table")].filter(table => table.offsetWidth);
    const cells = list => list.flatMap(t => [...t.querySelectorAll("td")]).map(c => c.textContent);
    const shown = new Set(cells(tables));
    const lost = cells([...page.querySelectorAll(".screen table")]).filter(c => !shown.has(c));
    return {widest: Math.max(...tables.map(table => table.offsetWidth)), lost};
    """
    found = in_browser(printed, script, width=718)  # A4 inside the browser's margins.
    assert found["widest"] <= 718 and found["lost"] == [] and json.dumps("screen") in text
