"""Numbers, dates, levels and gaps are read one way only on proof."""

import datetime

import polars as pl
import pytest
from oracle import answers, asked, refused, rows
from writers import WRITERS

import esquadro as eq


def column(write, cells, others="", **options):
    text = "v;y\n" + "".join(f"{cell};{i * i % 7}\n" for i, cell in enumerate(cells)) + others
    return eq.read(write(text), **options).to_polars()["v"].to_list()


class TestDecimalMark:
    def table(self, write, name, cells, values="1.210 1.480 2.090 2.410", separator=";"):
        lines = zip([name, *cells.split()], ["y", *values.split()], strict=True)
        return write("\n".join(map(separator.join, lines)))

    @pytest.mark.parametrize("separator", ";\t")
    @pytest.mark.parametrize(
        ("name", "cells"),
        [
            ("k", "2.1 1.1 1.2 2.2"),
            ("CNAE", "47.11 10.91 85.13 47.11"),
            ("k", "2021.09 2021.10 2021.11 2021.12"),
            ("k", "1.5 1.5.1 1.7 2.3"),
        ],
    )
    def test_codes_are_no_evidence(self, write, name, cells, separator):
        assert (
            asked(eq.ols, "y ~ 1", self.table(write, name, cells, separator=separator)).column
            == "y"
        )

    def test_nor_is_what_could_be_codes_against_other_signs(self, write):
        cells = "47.11 10.91 85.13 47.11"
        assert asked(eq.ols, "y ~ 1", self.table(write, "k", cells)).column == "y"
        path = self.table(write, "k", cells, "310 1.480 2.090 2.410", "\t")
        assert asked(eq.ols, "y ~ 1", path).column == "y"

    @pytest.mark.parametrize(
        ("cells", "separator", "first"),
        [
            ("0.5 1.5 2.1 3.3", ";", 1.21),
            ("-23.55 -22.9 5.1 3.3", ";", 1.21),
            ("12.5 13.7 14.2 9.9", "\t", 1.21),
            ("12,5 13,7 14,2 9,9", ";", 1210),
        ],
    )
    def test_measurements_are(self, write, cells, separator, first):
        assert rows(self.table(write, "k", cells, separator=separator))[0][1] == first


class TestSuffixes:
    @pytest.mark.parametrize(
        ("cells", "values"),
        [
            ("1,20M|950,00K|2B|7", [1.2e6, 950e3, 2e9, 7]),
            ("1,5 mil|2,25 mi|3 bi", [1500, 2.25e6, 3e9]),
            ("1,5 kg|2 kg|3kg|4 kg|5,5 kg|6 kg", [1.5, 2, 3, 4, 5.5, 6]),
            ("|".join(f"{n} t/ha" for n in range(2000)), list(range(2000))),
        ],
        ids=range(4),
    )
    def test_are_a_question_and_then_numbers(self, write, cells, values):
        question = asked(column, write, cells.split("|"))
        assert column(write, cells.split("|"), **question.choices[0].options) == values

    @pytest.mark.parametrize(
        "cells", ["10mg 20mg 2.5mg " * 4, "1A 1B 2A 2B 3A 3C 4D", "5K 10K " * 3]
    )
    def test_doses_and_classes_are_levels(self, write, cells):
        assert column(write, cells.split()) == cells.split()

    def test_units_must_agree(self, write):
        with refused('"950 g"', '"kg"'):
            column(write, ["1,5 kg", "950 g"], number="v")

    def test_a_footnote_mark_needs_its_note(self, write):
        cells = ["10", "12 (1)", "13*", "(2) 14", "15"]
        assert column(write, cells, "Notas:\n1 - Estimado\n* Revisto\n(2) Outro") == [
            10,
            12,
            13,
            14,
            15,
        ]
        with refused('"13*"'):
            column(write, cells, "(1) Estimado\n(2) Outro")
        assert column(write, cells, number="v") == [10, 12, 13, 14, 15]


class TestDashes:
    @pytest.mark.parametrize(
        ("ending", "value"),
        [
            ("Total;12;7", 0),
            ("Média;3;1,75", 0),
            ("Média;4;1,75", None),
            ("Total;12;7\nMédia;4;1,75", None),
            ('"Legenda"\n"-";"Zero absoluto, não resultante de cálculo"', 0),
            ("Nota: (-) dado numérico igual a zero", 0),
            ("Note: - means 0; ... means not available", 0),
            ("Nota: - dado não disponível", None),
        ],
    )
    def test_with_proof(self, write, ending, value):
        path = write(f"g;v;y\na;3;0\nb;-;1\nc;4;4\nd;5;2\n{ending}")
        assert [row[1] for row in rows(path)] == [3, value, 4, 5]

    def test_with_a_column_of_totals(self, write):
        text = "ano;a;b;Total\n2001;3;-;3\n2002;1;5;6\n2003;-;2;{}"
        assert rows(write(text.format(2)))[0] == (2001, 3, 0, 3)
        assert asked(eq.read, write(text.format(9))).column == "a"

    @pytest.mark.parametrize(
        "ending", ["", "Notas:\n- 0 a 4 anos apenas", "Fonte: Diário - Zero Hora"]
    )
    def test_without(self, write, ending):
        path = write(f"v;y\n3;0\n-;1\n4;4\n{ending}")
        assert [[row[0] for row in table] for table in answers(path)] == [[3, 0, 4], [3, None, 4]]
        assert rows(path, missing="-")[1] == (None, 1)

    def test_sidra_withholds_with_an_x(self, write):
        legend = '"X";"Valor inibido para não identificar o informante."'
        assert column(write, ["1", "X", "3", "4"], f"Legenda\n{legend}") == [1, None, 3, 4]
        with refused('"X"'):
            column(write, ["1", "X", "3", "4"])


class TestDates:
    @pytest.mark.parametrize(
        "cells",
        [
            "2021.09|2021.10|2021.11|2021.12",
            "2021.09|2021.1|2021.11|2021.12",
            "2021-09|2021-10|2021-11|2021-12",
            "2021M09|2021M10|2021M11|2021M12",
            "2021/Set|2021/Out|2021/Nov|2021/Dez",
        ],
    )
    def test_months(self, write, cells):
        assert column(write, cells.split("|")) == [datetime.date(2021, m, 1) for m in range(9, 13)]

    def test_quarters(self, write):
        cells = ["2021 T1", "2021Q2", "3º trimestre 2021"]
        assert column(write, cells) == [datetime.date(2021, m, 1) for m in (1, 4, 7)]

    def test_what_only_looks_like_months(self, write):
        assert column(write, ["2021.1", "2021.2", "2022.1"]) == [2021.1, 2021.2, 2022.1]
        assert column(write, ["2009/10", "2010/11"]) == ["2009/10", "2010/11"]
        assert column(write, ["2019-11", "2019-12", "2019-13"])[0] == "2019-11"
        weights = ["2000.05", "2000.01", "2000.11", "2000.03"]
        months, numbers = (choice.options for choice in asked(column, write, weights).choices)
        assert column(write, weights, **months)[0] == datetime.date(2000, 5, 1)
        assert column(write, weights, **numbers)[0] == 2000.05

    def test_a_model_reads_new_rows_as_it_read_its_own(self, write, tmp_path):
        fit = eq.ols("y ~ d", write("d;y\n2021.08;0\n2021.09;31\n2021.10;61\n2021.11;92"))
        assert fit.predict(write("d\n2021.10", "n.csv"))["predicted"][0] == pytest.approx(61)
        lines = "".join(f"15/01/{year % 100};{year}\n" for year in range(1930, 1980))
        eq.ols("y ~ d", write(f"d;y\n{lines}")).save(tmp_path / "m.json")
        predicted = eq.load(tmp_path / "m.json").predict(write("d\n15/01/35", "n.csv"))
        assert predicted["predicted"][0] == pytest.approx(1935, abs=0.01)

    @pytest.mark.parametrize(
        "years",
        [
            range(1955, 1980),
            range(1930, 1975, 5),
            range(1995, 2006),
            range(1940, 2021),
            [1962, 2020],
        ],
    )
    @pytest.mark.usefixtures("small_blocks")
    def test_a_run_of_years_stays_whole(self, write, years):
        cells = [f"{day}/03/{year % 100:02}" for year in years for day in range(13, 29)]
        assert sorted({day.year for day in column(write, cells)}) == list(years)

    def test_years_with_no_break(self, write):
        cells = [f"15/03/{year:02}" for year in range(0, 100, 2)]
        assert len(asked(column, write, cells).choices) == 2
        assert min(column(write, cells, first_year=1920)).year == 1920

    @pytest.mark.usefixtures("small_blocks")
    def test_spans_past_a_day(self, write):
        cells = ["06:00:00"] * 400 + ["26:30:00", "-1:00:00"]
        assert [span.total_seconds() / 3600 for span in column(write, cells)[-3:]] == [6, 26.5, -1]


class TestLevels:
    @pytest.mark.parametrize("cells", ["R r", "CO Co", "T1 t1", "M m F", "RST rst"])
    def test_case_that_may_be_the_meaning(self, write, cells):
        apart, together = (c.options for c in asked(column, write, cells.split()).choices)
        assert column(write, cells.split(), **apart) == cells.split()
        assert len(set(column(write, cells.split(), **together))) == len(cells.split()) - 1

    @pytest.mark.parametrize("cells", ["Sim|SIM", "Rio de Janeiro|Rio De Janeiro", "Boi 7|BOI 7"])
    def test_case_that_is_not(self, write, cells):
        assert len(set(column(write, cells.split("|")))) == 1

    def test_a_condition_does_not_join_levels(self, write):
        path = write("g;y\n" + "RY;1\nRy;2\nrY;3\nry;4\n" * 2)
        assert eq.ols("y ~ 1", path, where="g == 'ry'").n == 2
        path = write("g;y\nR;1\nr;2\nR;3\nr;4")
        assert eq.ols("y ~ 1", path, where="g == 'r'", case="keep").estimates[0] == 3
        assert asked(eq.ols, "y ~ 1", path, where="g == 'r'").column == "g"

    @pytest.mark.parametrize("cells", ["wt het null " * 2, "K Na Ca", "+ -", "++ --", "+/- - +"])
    def test_levels_that_look_like_gaps(self, write, cells):
        assert column(write, cells.split()) == cells.split()

    @pytest.mark.parametrize("gap", ["NA", "N/A", "NULL", "nan", ".", "#N/D"])
    def test_gaps_among_levels(self, write, gap):
        assert column(write, ["a", gap, "b"]) == ["a", None, "b"]

    @pytest.mark.parametrize("gap", ["null", "--", "-", "na"])
    def test_what_may_be_either(self, write, gap):
        path = write("g;y\n" + "a;1\nb;2\n" * 3 + f"{gap};3")
        assert [table[-1][0] for table in answers(path)] == [None, gap]

    @pytest.mark.usefixtures("small_blocks")
    def test_the_numbers_show_how_gaps_are_spelt(self, write):
        lines = 'a,1,1\nnull,null,2\n"NA",NA,3\nNA,4,null\nb,5,NA\n' * 200
        assert rows(write(f"g,x,y\n{lines}"))[-5:] == [
            ("a", 1, 1),
            (None, None, 2),
            ("NA", None, 3),
            (None, 4, None),
            ("b", 5, None),
        ]

    def test_quotes_on_everything_prove_nothing(self, write):
        path = write('"g","y"\n"BR","1"\n"NA","2"\n"ZA","4"')
        assert [table[1][0] for table in answers(path)] == [None, "NA"]

    def test_advice_for_a_new_gap_keeps_the_usual_ones(self, write):
        path = write("g;y\na;1\nNA;ND\nb;NA\nc;2")
        assert answers(path)[0] == [("a", 1), (None, None), ("b", None), ("c", 2)]

    def test_text_is_as_typed(self, write):
        cells = ["NA", "null", "-", "007", "Angus", "ANGUS", "1.10", "#N/A", ""]
        assert column(write, cells, text="v") == [*cells[:-1], None]

    def test_and_a_model_knows_its_levels(self, write):
        path = write("g;y\nNA;1\nBR;2\nNA;3\nBR;6")
        fit = eq.ols("y ~ g", path, text="g")
        assert fit.predict(write("g\nNA\nNA", "n.csv"))["predicted"].to_list() == [2, 2]

    @pytest.mark.parametrize("suffix", ["parquet", "arrow", "arrows", "dta", "sav", "xpt", "xlsx"])
    def test_text_in_every_format(self, tmp_path, suffix):
        table = pl.DataFrame({"g": [1.0, 2.5, None, 10.0], "s": ["NA", "a", "A", "-"]})
        WRITERS[suffix](table, path := tmp_path / f"data.{suffix}")
        assert rows(path, text=["g", "s"]) == [("1", "NA"), ("2.5", "a"), (None, "A"), ("10", "-")]
        with refused('no column "z"'):
            eq.read(path, text="z")
