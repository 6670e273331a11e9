"""Made-up files in the likeness of real ones. The right values are from R or NumPy."""

import datetime
from pathlib import Path

import pytest
from oracle import asked, refused

import esquadro as eq

CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    ("name", "formula", "options", "n", "last_estimates"),
    [
        ("standards.csv", "y ~ x", {}, 11, [2.16307]),
        ("cultivars.csv", "y ~ x", {}, 18, [1.99590]),
        ("subtotals.csv", "y ~ x", {}, 6, [2.05714]),
        ("first_row_gaps.csv", "y ~ x", {"missing": ["ND", "BDL"]}, 7, [1.86258]),
        ("shift_spaces.txt", "VENDAS ~ ANO", {}, 12, [1109.545]),
        ("header_tab_and_spaces.txt", "vendas ~ ano", {}, 6, [-6331, 3.2]),
        ("sidra_three_headers.csv", "`2020` ~ `2019`", {}, 6, [1.021470]),
        ("ipea_daily.csv", "Indice ~ Data", {}, 12, [1.453237]),
        ("quote_then_space.txt", "y ~ trat", {}, 4, [13, -4.5]),
        ("dash_zero.csv", "`2020` ~ `2019`", {}, 7, [0.825368]),
        ("merged.xlsx", "y ~ dose + bloco", {}, 12, [8.1125, 0.04975, 2.03333]),
        ("duration.xlsx", "y ~ t", {}, 8, [5.555556e-05]),
        ("long_time.sav", "y ~ t", {}, 6, [5.912043e-05]),
        ("stata_periods.dta", "y ~ yr", {}, 6, [-4097.105, 2.034286]),
    ],
)
def test_fits(name, formula, options, n, last_estimates):
    fit = eq.ols(formula, CASES / name, **options)
    assert fit.n == n
    assert fit.estimates[-len(last_estimates) :] == pytest.approx(last_estimates, rel=3e-6)


@pytest.mark.parametrize(
    ("name", "formula", "choice", "last_estimates"),
    [
        ("total_is_a_name.csv", "y ~ x", 1, [2.13535]),
        ("first_row_gaps.csv", "y ~ x", 0, [1.86258]),
        ("shift_tabs.txt", "peso ~ idade", 0, [99.0396, 14.5495]),
        ("thousands_beside_codes.csv", "Producao ~ Area", 1, [30.0179]),
        ("volume_suffix.csv", "Fecho ~ `Vol.`", 0, [-3.30151e-07]),
    ],
)
def test_questions(name, formula, choice, last_estimates):
    answer = asked(eq.ols, formula, CASES / name).choices[choice].options
    fit = eq.ols(formula, CASES / name, **answer)
    assert fit.estimates[-len(last_estimates) :] == pytest.approx(last_estimates, rel=4e-6)


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("footer_word.xlsx", {}, (6, 4)),
        ("sidra_blank_name.csv", {}, (7, 2)),
        ("comment_header.txt", {"header": 0}, (6, 7)),
        ("new_error_cell.xlsx", {}, (8, 2)),
    ],
)
def test_shapes(name, options, shape):
    reading = eq.read(CASES / name, **options)
    assert reading.to_polars().shape == shape
    assert f"Rows: {shape[0]}." in str(reading)


@pytest.mark.parametrize(
    ("name", "column", "options", "levels"),
    [
        ("alleles.csv", "g", {"case": "keep"}, {"R", "r"}),
        ("gametes.csv", "g", {}, {"RY", "Ry", "rY", "ry"}),
        ("ions.csv", "ion", {}, {"Ca", "K", "Mg", "Na"}),
        ("signs.csv", "g", {}, {"++", "+-", "-+", "--"}),
        ("quoted_NA.csv", "iso", {}, {"BR", "NA", "ZA"}),
        ("text_cells.xlsx", "plot", {"text": "plot"}, {"1.1", "1.10", "1.2", "1.20"}),
        ("text_cells.xlsx", "plot", {}, {1.1, 1.2}),
        ("accents_117.dta", "r", {}, {"Norte", "Sul", "Região 1", "Região 2"}),
        ("accents.xpt", "s", {}, {"Pára", "Pêra"}),
        ("footnote_mark.csv", "Pop", {}, {1250300, 3400120, 880450, 2100900}),
    ],
)
def test_values(name, column, options, levels):
    assert set(eq.read(CASES / name, **options).to_polars()[column]) == levels


def test_dates():
    assert eq.ols("Indice ~ Data", CASES / "ipea_month.csv").r2 == pytest.approx(0.99985, abs=5e-6)
    years = eq.read(CASES / "two_digit_years.csv").to_polars()["d"].dt.year()
    assert years.to_list() == list(range(1955, 1980))
    periods = eq.read(CASES / "stata_periods.dta").to_polars()
    assert periods.row(1)[1:] == (datetime.date(2020, 2, 1), datetime.date(2020, 4, 1), 2016)


def test_rows_with_no_response_are_predicted():
    fit = eq.ols("y ~ breed", CASES / "predict_old.csv")
    assert fit.predict(CASES / "predict_new.csv")["predicted"].to_list() == pytest.approx(
        [4.5, 5.5] * 6
    )


def test_what_is_refused():
    with refused("9999", "row 6"):
        eq.read(CASES / "far_year.sav")
    with refused("no stored value", "line 2", '"y"'):
        eq.ols("y ~ x", CASES / "uncalculated.xlsx")
    assert eq.ols("x ~ 1", CASES / "uncalculated.xlsx").n == 8
    assert asked(eq.ols, "y ~ g", CASES / "alleles.csv").column == "g"
    assert asked(eq.read, CASES / "comment_header.txt").choices[0].options == {"header": 0}
