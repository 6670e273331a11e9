"""Text files as people save them, and as they break."""

import contextlib
import datetime
import gzip
import io
import sys

import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from oracle import assert_same, refused, rows
from styles import FORMULA, STYLES, simulated_table

import esquadro as eq
from esquadro.sources.delimited.records import Records


@settings(max_examples=120)
@given(st.integers(0, 1000), st.sampled_from([14, 40]), STYLES)
def test_any_table_in_any_style_reads_and_fits_the_same(write, seed, height, style):
    table = simulated_table(seed, height)
    path = write(style.save(table))
    assert rows(path) == table.rows()
    assert_same(eq.ols(FORMULA, path), eq.ols(FORMULA, table))


@settings(max_examples=20)
@given(st.integers(0, 1000), STYLES)
def test_and_so_it_does_when_streamed(small_blocks, write, seed, style):
    table = simulated_table(seed, 130)
    assert rows(write(style.save(table))) == table.rows()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y,x\n1.234,1\n2.345,2\n", [(1.234, 1), (2.345, 2)]),
        ("y;x\n1,234;1\n2,345;2\n", [(1.234, 1), (2.345, 2)]),
        ('y,x\n1.234,"1,5"\n2.345,2\n', [(1234, 1.5), (2345, 2)]),
        ("y;x\n1.234;1.5\n2.345;2\n", [(1.234, 1.5), (2.345, 2)]),
        ("y;x\n1.234;1\n2.345.678;2\n", [(1234, 1), (2345678, 2)]),
        ("y;x\n-23.55;1,5\n-22.9;2\n", [(-23.55, 1.5), (-22.9, 2)]),
        ("y;x\n1,5E-03;,5\n-R$ 1.234,50;R$ -2\n", [(0.0015, 0.5), (-1234.5, -2)]),
        ("y\n1,5\n2,25\n", [(1.5,), (2.25,)]),
        (
            "y,x\n1700000000000000001,1\n1700000000000000003,2\n",
            [(1700000000000000001, 1), (1700000000000000003, 2)],
        ),
        (
            "  y   Taxa de Juros  g\n 1.5          11.5%  Red Angus\n10.5             9%  Gir\n",
            [(1.5, 0.115, "Red Angus"), (10.5, 0.09, "Gir")],
        ),
        ('"y" "g"\n"1" 1.5 "a b"\n"2" 2.5 "c"\n', [(1, 1.5, "a b"), (2, 2.5, "c")]),
        (",y\n0,1.5\n1,2.5\n", [(0, 1.5), (1, 2.5)]),
        ('y, g\n1, "a, b"\n2, 5" pipe\n', [(1, "a, b"), (2, '5" pipe')]),
        ('y,g\n1,"two\nlines"\n2,"say ""x"""\n', [(1, "two\nlines"), (2, 'say "x"')]),
        ("peso;altura\n(kg);(cm)\n1,5;2\n3;4\n", [(1.5, 2), (3, 4)]),
        ("UF;2019;2020\nSP;1;2\nRJ;3;5\n", [("SP", 1, 2), ("RJ", 3, 5)]),
        ("a,y\n+,1\n-,2\n", [("+", 1), ("-", 2)]),
        ("g,y\nTotal,1\nParcial,2\nTotal,3\n", [("Total", 1), ("Parcial", 2), ("Total", 3)]),
        ("g,y\nAlta,9\nBaixa,2\nMédia,3\n", [("Alta", 9), ("Baixa", 2), ("Média", 3)]),
        ("g,y\na,9\nb,2\nMédia,5.5\nTOTAL GERAL,11\n", [("a", 9), ("b", 2)]),
        ("y,x\n1,5\n2,1\n4,1\n7,7\n", [(1, 5), (2, 1), (4, 1), (7, 7)]),
        ("ano,y\n2020,5\n2021,1\nTotal,6\n", [(2020, 5), (2021, 1)]),
        ("g,y\nx^2,1\nb,2\n\x1a", [("x^2", 1), ("b", 2)]),
    ],
)
def test_layouts_and_conventions(write, text, expected):
    assert rows(write(text)) == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("25/12/2024", "2024-12-25"),
        ("12/25/24", "2024-12-25"),
        ("1.2.2024", "2024-02-01"),
        ("01DEC2024", "2024-12-01"),
        ("5 de março de 2024", "2024-03-05"),
        ("5/fev/99", "1999-02-05"),
        ("August 5, 2024", "2024-08-05"),
        ("2024-12-25 00:00:00", "2024-12-25"),
        ("2024-12-25T10:00:00.25-03:00", "2024-12-25 13:00:00.250000"),
        ("12/25/2024 12:30 AM", "2024-12-25 00:30:00"),
        ("01DEC2024:23:05:00", "2024-12-01 23:05:00"),
        ("7:05 pm", "19:05:00"),
    ],
)
def test_date_spellings(write, typed, expected):
    assert str(rows(write(f"t;y\n{typed};1\n{typed};2\n"))[0][0]) == expected


@pytest.mark.parametrize(
    ("text", "cause", "options", "first"),
    [
        ("y;x\n1.234;1\n2.345;2\n", "decimal=", {"decimal": ","}, 1234),
        ("y\tx\n1,234\t1\n2,345\t2\n", "decimal=", {"decimal": "point"}, 1234),
        ("y,x\n1.079,1\n813,2\n", "thousands", {"decimal": "."}, 1.079),
        ("y;x;z\n1.234;1,5;1.5\n2.345;2;3\n", "decimal=", {"decimal": "."}, None),
        (
            "y;x\n01/02/2024;1\n03/02/2024;2\n",
            "dates=",
            {"dates": "mdy"},
            datetime.date(2024, 1, 2),
        ),
        ("1.5,2\n3,4\n", "no header", {"header": 0}, 1.5),
        ("y,x\n1,1\nND,2\n3,3\n", "missing=", {"missing": ["nd"]}, 1),
        ("y,x\n01,1\n2b,2\n3,3\n", "text=", {"text": "Y"}, "01"),
    ],
)
def test_what_cannot_be_settled_names_its_option(write, text, cause, options, first):
    with refused(cause):
        eq.read(write(text))
    if first is not None:
        assert rows(write(text), **options)[0][0] == first


def test_overrides(write):
    assert rows(write("g,y\na,1\nTotal,1\n"), footer=0) == [("a", 1), ("Total", 1)]
    assert rows(write("g,y\na,1\nb,2\n\nc,3\n"), footer=2) == [("a", 1)]
    assert rows(write("p,q\n1,2\ng,y\na,1\n"), header=3) == [("a", 1)]
    assert rows(write("g:y\nNA:-999\nb:2.5\n"), sep=":", missing="-999") == [
        ("NA", None),
        ("b", 2.5),
    ]
    assert rows(write("g,y\nł,1\n", encoding="cp1250"), encoding="cp1250") == [("ł", 1)]
    with refused("no option", "separator"):
        eq.read(write("g,y\na,1\n"), separator=",")
    with refused("encoding", "klingon"):
        eq.read(write("g,y\na,1\n"), encoding="klingon")


def test_words_among_numbers_are_levels_inside_c(write):
    path = write("dose,y\n10,1\n20,2\n10,4\ncontrol,2\n20,7\n")
    assert eq.ols("y ~ C(dose)", path).terms == ["Intercept", "C(dose)[20]", "C(dose)[control]"]


@pytest.mark.usefixtures("small_blocks")
class TestLateInALongFile:
    def body(self, line, count=600):
        return "".join(line.format(i=i, k=i % 7 + 1) for i in range(count))

    @pytest.mark.parametrize("typo", ["12,3a", "12.5", "1.2.3", "1,2,3", "0x10", "12 3"])
    def test_a_typo(self, write, typo):
        body = self.body("{i};{k},5;z\n")
        path = write(f"Título\ny;x;unused\n\n{body}1;{typo};z\n{body}")
        with refused('"x"', f'"{typo}"', "line 604", "row 601"):
            eq.ols("y ~ x", path)
        assert eq.ols("y ~ 1", path).n == 1201

    @pytest.mark.parametrize("separator", [",", ";", "\t"])
    def test_the_only_evidence_of_the_decimal_mark(self, write, separator):
        text = "y|x\n" + self.body("{k}.234|{i}\n") + '5.000|"1,5"\n' + self.body("{k}.234|{i}\n")
        assert rows(write(text.replace("|", separator)))[0] == (1234, 0)

    def test_thousands_after_plain_decimal_commas(self, write):
        body = self.body("{k},5;{k};a.b\n")
        assert rows(write(f"y;x;g\n{body}1.234;2.345;c\n{body}"))[600] == (1234, 2345, "c")

    def test_the_only_evidence_of_the_date_order(self, write):
        text = "t,y\n" + self.body("0{k}/02/2024,{i}\n") + "02/13/2024,1\n"
        assert rows(write(text))[0][0] == datetime.date(2024, 1, 2)

    def test_the_first_accent_level_and_value(self, write):
        body = self.body("{i},a{k},\n")
        path = write(f"y,g,late\n{body}{body}3,São João,text\n{body}", encoding="cp1252")
        assert rows(path)[1200] == (3, "São João", "text")
        assert_same(eq.ols("y ~ g", path), eq.ols("y ~ g", eq.read(path)))

    def test_numbers_after_a_run_of_words_are_no_factor(self, write, monkeypatch):
        monkeypatch.setattr("esquadro.sources.cells.text_column._MOST_NUMERIC_LEVELS", 10)
        path = write("y,x\n" + self.body("{i},ND\n") + self.body("{k},{i}.5\n"))
        with refused("missing=['ND']"):
            eq.ols("y ~ x", path)

    @pytest.mark.parametrize("lines", ["1,2\n", "1,2,3,4\n", "1,2\n1,2,3,4\n", "1,2,5,\n"])
    def test_a_ragged_line(self, write, lines):
        body = self.body("{i},{k},1\n")
        with refused("line 602", "ragged"):
            eq.ols("y ~ x", write(f"y,x,z\n{body}{lines}{body}"))

    def test_a_total_before_many_empty_rows(self, write):
        path = write("g,y\n" + self.body("a,{k}\n") + "Total,2395\n" + ",\n" * 5000)
        assert eq.read(path).rows == 600


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n ,,\n", "empty"),
        (b"y,x\n", "no rows"),
        (b"y,x,z\n1,2,3\n4,5,6\n7,8", "truncated"),
        (b"y,x,z\n1,2,3\n4,5,6\n7", "truncated"),
        (b"g,x,y\na,2,3\nb,5,6\nc,8", "truncated"),
        (b'y,g\n1,"a"\n2,"b', "never closed"),
        (b"y,x\n1,5,2,5\n3,5,4,5\n", "2 names"),
        (b"y,x,y\n1,2,3\n", "Duplicate"),
        (b"y,x\n1,2a\n2,3\n3,4\n4,4\n", "line 2"),
        (b"y,x\n1,2\n2,3\n3,4\n4,four\n", "line 5"),
        (b"y,t\n1,20/02/2024\n2,31/02/2024\n", "31/02/2024"),
        (bytes(range(256)) * 9, "binary"),
        (b"<html><table></table></html>", "web page"),
        (gzip.compress(b"y,x\n" + b"1,2\n" * 999)[:-20], "truncated"),
        (b"y,x\n1," + b"2" * (33 << 20), "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files(write, content, message):
    with refused(message):
        eq.read(write(content))


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from([*'yx1205,,;\t "\n\n\n\r.-%é/:', "Total", "NA", "\ufeff"]), max_size=40
    )
)
def test_any_text_is_read_or_refused(write, pieces):
    with contextlib.suppress(eq.EsquadroError):
        reading = eq.read(write("".join(pieces)))
        assert reading.to_polars().height == reading.to_dict()["rows"]


@given(st.lists(st.lists(st.text('a,"\n ', max_size=30), min_size=1, max_size=6), min_size=1))
def test_bit_masks_find_the_fields(table):
    lines = [",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in table]
    records = Records("".join(lines).encode(), ",")
    assert (records.ends - records.starts).tolist() == list(map(len, lines))
    assert records.field_counts().tolist() == list(map(len, table))
    assert not records.has_stray_quotes()


class TestSeveralFiles:
    def test_a_glob_or_list_is_one_table(self, write, tmp_path):
        paths = [write("y,g\n1,a\n2,b\n", "part2.csv"), write("G;Y\nc;3,5\n", "part10.csv")]
        pl.DataFrame({"y": [4], "g": [None]}).write_parquet(tmp_path / "part11.parquet")
        assert rows(tmp_path / "part*") == [(1, "a"), (2, "b"), (3.5, "c"), (4, None)]
        assert eq.ols("y ~ 1", paths).residuals()["row"].to_list() == [1, 2, 3]

    @pytest.mark.parametrize(
        ("second", "message"), [("y,z\n1,2\n", '"x", "z"'), ("y,x\n1,a\n", "disagree")]
    )
    def test_columns_must_agree(self, write, second, message):
        with refused(message, "b.csv"):
            eq.ols("y ~ x", [write("y,x\n1,2\n3,5\n", "a.csv"), write(second, "b.csv")])

    def test_bad_paths(self, write, tmp_path):
        path = write("y\n1\n")
        for data, message in (
            (tmp_path, "folder"),
            (tmp_path / "*.tsv", "no file"),
            ([path, path], "twice"),
        ):
            with refused(message):
                eq.read(data)

    def test_a_changed_file_is_noticed(self, write):
        fit = eq.ols("y ~ 1", write("y\n1\n2\n"))
        write("y\n1\n2\n3\n")
        with refused("has changed"):
            fit.residuals()

    def test_standard_input_can_be_read_twice(self, monkeypatch):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"y;x\n2;1\n4;2\n6;3\n")))
        )
        assert eq.ols("y ~ x", "-").residuals()["fitted"].to_list() == [2, 4, 6]


def test_a_level_typed_in_another_case_is_the_same_level(write):
    typed = [
        "ANGUS",
        "Angus",
        "Red angus",
        "M",
        "Angus",
        "angus.",
        "Red Angus",
        "M",
        "Red Angus",
        "M",
    ]
    clean = [
        "Angus",
        "Angus",
        "Red Angus",
        "M",
        "Angus",
        "Angus",
        "Red Angus",
        "M",
        "Red Angus",
        "M",
    ]
    lines = [f"{y},{level}\n" for y, level in enumerate(typed)]
    path = write("y,f\n" + "".join(lines))
    fit = eq.ols("y ~ f", path)
    assert fit.terms == ["Intercept", "f[M]", "f[Red Angus]"]
    assert_same(fit, eq.ols("y ~ f", {"y": range(10), "f": clean}))
    assert "spellings like" in str(fit.reading[0])
    assert eq.ols("y ~ 1", path, where="f == 'Angus'").n == 4
    assert eq.ols("y ~ f", path, text="f").rank == 6
    parts = [write("y,f\n" + "".join(lines[k::2]), f"{k}.csv") for k in (0, 1)]
    assert eq.ols("y ~ f", parts).rank == 3
    new = write("f,id\nRED ANGUS,t1\nred angus,T1\n", "new.csv")
    assert fit.predict(new, keep=["id"]).drop("outside").rows() == [
        (1, "t1", pytest.approx(16 / 3)),
        (2, "T1", pytest.approx(16 / 3)),
    ]


@pytest.mark.parametrize(
    "levels", ["AA Aa aa", "AB Ab aB ab", "RRyy RRYY rryy", "N/N N/n n/n", "xK9q Xk9Q xk9q"]
)
def test_genotypes_and_codes_keep_their_case(write, levels):
    lines = [f"{y},{level}\n" for y, level in enumerate(levels.split() * 2)]
    assert eq.ols("y ~ f", write("y,f\n" + "".join(lines))).rank == len(levels.split())


FOUR = "id;x;y\na;1;2\nb;2;5\nc;3;5\nd;4;9\n"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (FOUR + "Total;10;21\nMédia;2,5;5,3", 4),
        (FOUR + "Total;10;21\nN;4;4", 4),
        (FOUR + "Média;2,5;5,25\nDP;1,29;2,87", 4),
        (FOUR + "Total Brasil;10;21", 4),
        (FOUR + "Total mixed ration;5;7", 5),
        (FOUR + "N;5;7", 5),
        (FOUR + "e;;", 5),
        ("uf;c;ano;y\nSP;Soja;2020;2\nMG;Soja;2020;5\nRJ;Soja;2020;5\nTotal;Soja;2020;12", 3),
        ("trat;x;y\nT0;0;0\nT1;50;1,2\nT2;100;2,5\nT3;150;3,7", 4),
        ("id;x;z\nA;1;10\nB;2;20\nC;3;30\nD;6;60", 4),
        ("id;x;y\n;idade em meses;peso vivo\n1;1;2\n2;2;5\n3;3;5", 3),
        ("x;y\n---;---\n1;2\n2;5\n3;5", 3),
        ("Fazenda;Santa Rita\nAno;2020\n\nx;y\n1;2\n2;5\n3;5\n5;6", 4),
        ("y\nNelore\nSanta Gertrudis\nSanta Gertrudis\nSanta Gertrudis", 4),
    ],
)
def test_which_rows_are_observations(write, text, count):
    reading = eq.read(write(text))
    assert (reading.rows, reading.columns[-1].name in "yz") == (count, True)


@pytest.mark.parametrize("closing", ["Total Brasil;{x};{y}", "Total;{x};{y}\nMédia;8;6"])
def test_a_total_under_more_rows_than_are_summed(write, closing):
    body = "".join(f"a{i};{i % 17};{i % 13}\n" for i in range(30_000))
    totals = {"x": sum(i % 17 for i in range(30_000)), "y": sum(i % 13 for i in range(30_000))}
    assert eq.ols("y ~ x", write(f"id;x;y\n{body}{closing.format(**totals)}\n")).n == 30_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n1;2\n2;5\n3;5\n4;9\n10;21", "footer=1"),
        ("id;y\nBoi 1;2\nBoi 2;5\nBoi 3;5\nBoi 4;l2", '"l2" on line 5'),
        ("id;y\nBoi 1;l2\nBoi 2;5\nBoi 3;5\nBoi 4;9\nBoi 5;12", '"l2" on line 2'),
        ('f;x;y\nSanta Rita;1;2\n";2;5\n";3;5\nLagoa;4;9\nSerra;6;10', "line 3 has a lone quote"),
        ('x;y;f\n1;2;a\n2;5;"\n3;5;"\n4;9;b\n6;10;c', "line 3 has a lone quote"),
        ("x;y\n10%;2\n12%;5\n15;5\n20%;6", "% sign"),
    ],
)
def test_slips_that_would_pass_unseen(write, text, message):
    with refused(message):
        eq.read(write(text))


def test_conditions_mean_what_was_typed(write, cli):
    path = write(
        "g;d;y\nNelore;15/01/2020;1\nNELORE;1/2/2020;2\nNELORE;1/3/2020;3\nGir;2/3/2020;2\n"
    )
    counts = {"g != 'Nelore'": 1, "g in ('nelore', 'Gir')": 4, "d >= 2020-02-01": 3}
    assert {where: eq.ols("y ~ 1", path, where=where).n for where in counts} == counts
    assert (
        cli("fit", path, "y ~ 1", "--where", "y > 1", "--where", "y < 3", "--json").json["n"] == 2
    )
    for where in ("d >= 01/02/2020", "y == 1 | 2"):
        with refused(where):
            eq.ols("y ~ 1", path, where=where)
    single = pl.DataFrame({"y": [0.1, 0.2, 0.2, 0.3]}, {"y": pl.Float32})
    assert eq.ols("y ~ 1", single, where="y <= 0.2").n == 3


def test_a_numeric_gap_goes_by_its_value(write):
    assert rows(write("x;y\n1,5;2\n-999,0;-999\n"), missing="-999") == [(1.5, 2), (None, None)]
    assert eq.ols("y ~ 1", {"y": [1, 2, -999]}, missing="-999").n == 2


def test_an_earlier_file_settles_a_later_one(write):
    first, second = write("d\ty\n15/01/2020\t1,5\n", "a.csv"), write("d\ty\n01/02/2020\t1.500\n")
    assert eq.read([first, second]).to_polars().row(1) == (datetime.date(2020, 2, 1), 1500)


def test_dates_and_times_predict_each_other(write):
    fit = eq.ols("y ~ d", write("d;y\njan/20;0\n02/2020;31\nmarço de 2020;60\n"))
    assert fit.predict({"d": [datetime.datetime(2020, 1, 3, 12)]})["predicted"][0] == pytest.approx(
        2.5
    )


def test_too_many_columns(write, monkeypatch):
    monkeypatch.setattr("esquadro.limits.COLUMNS", 2)
    with refused("the limit is 2"):
        eq.read(write("a,b,c\n1,2,3\n"))
