"""Tables as journals, agencies and spreadsheets lay them out."""

import pytest
from oracle import asked, refused

import esquadro as eq


@pytest.fixture
def table(write):
    return lambda text: write(text.replace(" / ", "\n") + "\n")


def column(path, name, **options):
    return eq.read(path, **options).to_polars()[name].to_list()


def rows_by_choice(path):
    choices = asked(eq.read, path).choices
    return [eq.read(path, **choice.options).rows for choice in choices]


class TestCommentedHeader:
    ROWS = "1958 3 315.70 314.43 / 1958 4 317.45 315.16 / 1958 5 317.51 314.71"

    @pytest.mark.parametrize("comment", ["# date average trend", "# Dados do ensaio"])
    def test_the_mark_names_no_column(self, table, comment):
        assert "no header" in str(asked(eq.read, table(f"{comment} / {self.ROWS}")).unclear)

    def test_but_one_that_counts_the_rows(self, table):
        assert column(table("# x y / 1 5 7 / 2 6 9 / 3 8 8"), "x") == [5, 6, 8]

    def test_names_over_units_are_not_passed_over(self, table):
        path = table(f"#YY MM CO2 TREND / #yr mo ppm ppmv / {self.ROWS}")
        assert "line 1" in str(asked(eq.read, path).unclear)
        path = table(f"#YY MM CO2 TREND / #(yr) (mo) (ppm) (ppm) / {self.ROWS}")
        assert column(path, "MM") == [3, 4, 5]


TRIAL = "trat;x;y / A;1;2,1 / B;2;3,9 / C;3;6,2 / D;4;8,1 / E;5;9,7 / Média;3;6,0"
STATES = "RO;10;20;2000 / AC;20;50;2500 / PR;30;60;2000 / SC;40;90;2250"
REGIONS = "Norte;3;7 / RO;1;2 / AC;2;5 / Sul;7;15 / PR;3;6 / SC;4;9"
BY_SEX = " / ".join(
    f"{sex};{year};{share * (year - 2010) ** 2}"
    for sex, share in (("Homens", 2), ("Mulheres", 3), ("Total", 5))
    for year in range(2015, 2021)
)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (TRIAL + " / CV (%);12,3;8,4 / DMS;0,5;1,1", [5, 7]),
        (TRIAL + " / F;12,3;8,4", [5, 6]),
        ("uf;x;y;rend / Brasil;100;220;2200 / " + STATES, [4, 5]),
        (f"uf;x;y;rend / {STATES} / Total do Estado;100;225;2200", [4, 5]),
        ("g,x,y / A,1,2 / B,2,4 / C,4,6.2 / D,5,7 / ,3,4.8", [4, 5]),
        (
            "r,x,y / N,1,2 / N,2,5 / Total da zona N,3,7 / S,3,6 / S,4,9 / Total da zona S,7,15",
            [4, 6],
        ),
        ("sexo;ano;y / " + BY_SEX, [12, 18]),
        ("g,y / A,2 / A,5 / Total A,7 / B,6 / B,9 / Total B,16 / C,9 / C,13 / Total C,22", [6, 7]),
    ],
)
def test_rows_in_doubt_leave_or_stay_as_told(table, text, counts):
    assert rows_by_choice(table(text)) == counts


@pytest.mark.parametrize("text", [f"Brasil;10;22 / {REGIONS}", f"{REGIONS} / Total;10;22"])
@pytest.mark.parametrize("summaries", [None, "drop"])
def test_a_total_shows_up_subtotals_that_have_no_such_name(table, text, summaries):
    question = asked(eq.read, table("uf;x;y / " + text), summaries=summaries)
    assert "subtotals" in str(question.unclear)


def test_excels_subtotals_of_maxima_leave(table):
    text = "r,x,y / A,1,5 / A,2,3 / A Máx,2,5 / B,3,9 / B,4,6 / B Máx,4,9 / Máx Geral,4,9"
    assert column(table(text), "y") == [5, 3, 9, 6]


def test_a_country_among_countries_is_no_total(table):
    assert eq.read(table("uf;x;y;z / Brasil;90;200;7 / " + STATES)).rows == 5


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["900 mil", "1,2 milhões", "1 bilhão"], [9e5, 1.2e6, 1e9]),
        (["273 kg ha-1", "12,5 kg ha-1"], [273, 12.5]),
        (["273 ± 2", "12,5 ± 0,4"], [273, 12.5]),
        (["30,5 a", "31,5 ab", "33 b"], [30.5, 31.5, 33]),
        (["R$ 1.200,00", "R$ -"], [1200, 0]),
    ],
)
def test_numbers_as_printed(table, cells, values):
    path = table(" / ".join(["p;y", *(f"{cell};1" for cell in cells)]))
    assert column(path, "p", number="p") == values


def test_a_multiplier_beside_an_unknown_suffix_is_refused(table):
    with refused("in full"):
        eq.read(table("p,y / 900k,1 / 1.2m,3"), number="p")


def test_coordinates_do_not_settle_the_thousands_of_a_semicolon_file(table):
    path = table("lat;prod / -23.55;1.250 / -22.91;980 / -21.17;2.300")
    assert asked(eq.read, path).column == "prod"


def test_a_repeated_header_is_named(table):
    with refused("repeat the header"):
        eq.read(table("x,y / 1,2 / 2,3 / 4,4 / x,y / 5,7"))


def test_predict_keeps_a_lone_gap_and_a_scenario_of_means(table):
    fit = eq.ols("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 1, 5, 5]})
    gaps = fit.predict(table('x / 1.0 / "" / 3.0'))["predicted"]
    assert gaps.to_list() == [pytest.approx(2.2), None, pytest.approx(5.4)]
    means = fit.predict(table("g,x / Min,1 / Max,5 / Média,3"))["predicted"]
    assert means.to_list() == pytest.approx([2.2, 8.6, 5.4])
