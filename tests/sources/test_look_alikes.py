"""Labels, levels and codes that look like something else give the clean table or a question."""

import csv
import datetime
import io

import numpy as np
import xlsxwriter
from hypothesis import given, settings, strategies as st
from oracle import rows

import esquadro as eq

SUMMARIES = "Total|Std 1|Std 2|cv. Tupi|SD|SE|N|Média|Mean Machine|Total mix|Max|Sum|Erro|CV|DP"
NOTES = "Source A|Nota 10|Obs 3|*Mimosa|Estrela do Sul|Fonte Nova|Brasil|Legenda viva"
GAPS = "Na|null|--|None|ND|++|Nan"
CASES = "R|r|CO|Co|AA|Aa|aa|rY|RY"
FIGURES = "1A|2B|10mg|5K|3M|May|1st|2021a|1-2|T1"
WORDS = sorted({*"|".join([SUMMARIES, NOTES, GAPS, CASES, FIGURES, "Angus|Gir"]).split("|")})
CODES = {
    "items": lambda i: f"{i // 3 + 1}.{i % 3 + 1}",
    "months": lambda i: f"{2019 + i // 12}.{i % 12 + 1:02}",
    "classes": lambda i: f"{10 + i * 37 % 89}.{11 + i * 13 % 80}",
    "versions": lambda i: f"1.{i % 12}.{i % 3}",
    "lists": lambda i: ",".join(map(str, range(1, 2 + i % 3))),
    "days": lambda i: f"{datetime.date(2020, 1, 1) + datetime.timedelta(i):%d.%m}",
}


@st.composite
def tables(draw, heights):
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    levels = draw(st.lists(st.sampled_from(WORDS), min_size=2, max_size=7, unique=True))
    height = draw(st.sampled_from(heights))
    labels = np.resize(levels, height).tolist()
    if draw(st.booleans()):  # Names, each on one row, with the look-alikes at an end.
        labels = [*(f"Boi {i}" for i in range(height)), *levels][-height:]
        labels = labels[:: draw(st.sampled_from([1, -1]))]
    x, y = random.integers(101, 9999, height), random.integers(300, 9000, height)
    return list(zip(labels, x.tolist(), y.tolist(), strict=True))


def read_with_answers(path, formula, expected, options, depth=0):
    """Whether some run of answers leads to the expected fit; no first reading may be another."""
    try:
        fit = eq.ols(formula, path, **options)
    except eq.UnclearError as error:
        later = (options | choice.options for choice in error.question.choices)
        return depth < 5 and any(
            read_with_answers(path, formula, expected, own, depth + 1) for own in later
        )
    except eq.EsquadroError:
        assert depth
        return False
    is_clean = (fit.n, fit.terms) == (expected.n, expected.terms) and np.allclose(
        fit.estimates, expected.estimates, equal_nan=True
    )
    assert is_clean or depth
    return is_clean


def check(write, table, separator, codes, total, title):
    group = "." if separator == ";" else ","
    typed = [[g, CODES[codes](i), x, y] for i, (g, x, y) in enumerate(table)]
    if total and all(g != "Total" for g, _, _ in table):
        typed.append(["Total", "", sum(row[1] for row in table), sum(row[2] for row in table)])
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [
            *[["Ensaio simulado"]] * title,
            ["g", "k", "x", "y"],
            *([g, k, x, f"{y:,}".replace(",", group)] for g, k, x, y in typed),
        ]
    )
    clean = dict(zip("gxy", zip(*table, strict=True), strict=True))
    formula = "y ~ x + g" if len({*clean["g"]}) < len(table) / 2 else "y ~ x"
    assert read_with_answers(write(text.getvalue()), formula, eq.ols(formula, clean), {})


STYLE = st.sampled_from(",;\t"), st.sampled_from(sorted(CODES)), st.booleans(), st.booleans()


@settings(max_examples=300)
@given(tables([8, 16, 40]), *STYLE)
def test_text_files(write, table, separator, codes, total, title):
    check(write, table, separator, codes, total, title)


@settings(max_examples=30)
@given(tables([300]), *STYLE)
def test_streamed_files(small_blocks, write, table, separator, codes, total, title):
    check(write, table, separator, codes, total, title)


@settings(max_examples=60)
@given(tables([8, 16]))
def test_sheets(tmp_path, table):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([("g", "x", "y"), *table]):
            sheet.write_row(index, 0, row)
    try:
        assert rows(path) == table
    except eq.UnclearError:
        assert rows(path, text="g", summaries="keep") == table
