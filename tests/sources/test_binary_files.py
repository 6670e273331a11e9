"""Workbooks, columnar files, and SAS, Stata and SPSS files."""

import datetime
import gzip
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from oracle import assert_same, refused
from styles import FORMULA, simulated_table
from writers import WRITERS

import esquadro as eq


@pytest.fixture
def workbook(tmp_path):
    def workbook(corner=(0, 0), **sheets):
        with xlsxwriter.Workbook(
            tmp_path / "book.xlsx", {"default_date_format": "dd/mm/yyyy"}
        ) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for index, row in enumerate(rows):
                    sheet.write_row(corner[0] + index, corner[1], row)
        return tmp_path / "book.xlsx"

    return workbook


def test_a_sheet_with_titles_totals_and_notes(workbook):
    table = simulated_table(1, 30)
    rows = [["Pesagens simuladas"], [], table.columns, *table.rows()[:9], [], *table.rows()[9:]]
    rows += [["Total", table["Peso vivo"].sum()], [], ["Fonte: simulação"]]
    path = workbook((2, 1), Capa=[["Capa"]], Vazia=[], Dados=rows, Outra=[["a", "b"], [1, 2]])
    assert eq.read(path).to_polars().rows() == table.rows()
    assert_same(eq.ols(FORMULA, path, sheet="dados"), eq.ols(FORMULA, table))
    assert eq.read(path, sheet=4).to_polars().rows() == [(1, 2)]
    with refused('"Capa", "Vazia"'):
        eq.read(path, sheet="Plan1")


def test_cells_keep_their_digits_and_text_follows_its_convention(workbook):
    cells = [1 / 4096, 1e-12, 1.234, "1.234", "2,5", "...", 123456789.125]
    path = workbook(Dados=[["x", "y"], *([cell, 1] for cell in cells)])
    assert eq.read(path).to_polars()["x"].to_list() == [
        1 / 4096,
        1e-12,
        1.234,
        1234,
        2.5,
        None,
        123456789.125,
    ]


def test_a_typo_in_a_sheet_names_its_row(workbook):
    path = workbook((2, 1), Dados=[["y", "x"], [1, 2], [2, "12,3a"], [3, 4], [4, 4]])
    with refused('"x"', '"12,3a"', "line 5", '"Dados"'):
        eq.ols("y ~ x", path)


def test_workbooks_past_the_limits(workbook, monkeypatch):
    with refused("stray cells"):
        eq.read(workbook((1_000_000, 16_000), Dados=[["y"], [1]]))
    monkeypatch.setattr("esquadro.limits.WORKBOOK_BYTES", 5000)
    with refused("unpacked"):
        eq.read(workbook(Dados=[["y"], *[[1]] * 999]))


def test_passwords(write, tmp_path):
    with refused("password"):
        eq.read(
            write(
                b"\xd0\xcf\x11\xe0" + bytes(999) + "EncryptedPackage".encode("utf-16-le"), "a.xlsx"
            )
        )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:encryption-data/>")
    with refused("password"):
        eq.read(tmp_path / "a.ods")


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_whole_compressed_and_cut_short(tmp_path, write, suffix):
    table = simulated_table(2, 500).rename({"Raça": "raca", "Peso vivo": "peso"})
    WRITERS[suffix](table, path := tmp_path / f"data.{suffix}")
    content = path.read_bytes()
    for data in (path, write(gzip.compress(content), "data.gz"), write(content, "misnamed.csv")):
        assert_same(eq.ols("peso ~ .", data), eq.ols("peso ~ .", table))
    for size in (0, 30, len(content) // 2 + 1):
        with refused("cut."):
            eq.ols("peso ~ .", write(content[:size], f"cut.{suffix}"))


def assert_content(path, expected_path):
    ours, theirs = eq.read(path).to_polars(), pl.read_csv(expected_path, infer_schema=False)
    assert [name.lower() for name in ours.columns] == [name.lower() for name in theirs.columns]
    for column, typed in zip(ours, theirs, strict=True):
        typed = typed.replace("#NULL!", None)
        if column.dtype == pl.Date and typed.str.contains("^[0-9]+$").all():
            column = (column - datetime.date(1960, 1, 1)).dt.total_days()
        if column.dtype.is_numeric():
            tolerance = 1e-7 if path.suffix == ".dta" else 1e-14
            np.testing.assert_allclose(column, typed.cast(float, strict=False), tolerance)
        else:
            parse = {pl.Date: typed.str.to_date, pl.Datetime: typed.str.to_datetime}
            parse[pl.Time] = lambda typed=typed: typed.str.to_time("%H:%M:%S%.f")
            assert column.to_list() == parse.get(column.dtype.base_type(), typed.clone)().to_list()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("sample/sample.[sxd]*", "sample/sample"),
        ("sas/grid_[36]*", "sas/grid"),
        ("stata/grid_115.dta", "sas/grid"),
        ("sas/grid_nonascii_*", "sas/grid_nonascii"),
        ("sas/dates.sas7bdat", "sas/dates"),
        ("sas/special_missing.sas7bdat", "sas/special_missing"),
        ("stata/special_missing.dta", "stata/special_missing"),
        ("spss/user_missing.sav", "spss/user_missing"),
    ],
)
def test_statistical_files(reference, pattern, expected):
    paths = list((reference / "files").glob(pattern))
    assert paths
    for path in paths:
        assert_content(path, reference / f"files/{expected}.expected.csv")


@pytest.mark.parametrize("name", ["sample.dta", "sample.sav"])
def test_value_labels(reference, name):
    path = reference / "files/sample" / name
    assert eq.ols("mynum ~ C(myord, ref='high')", path).terms[1:] == [
        f"C(myord, ref='high')[{level}]" for level in ("low", "medium")
    ]
    assert eq.ols("mynum ~ 1", path, where="mylabl == 'Male'").n == 3
    assert "the ö umlaut" in " ".join(str(eq.read(reference / "files/spss/umlauts.sav")).split())


def test_outside_sheets(reference):
    folder = reference / "files/sheets"
    for name in ("datasets.xls", "datasets.xlsx"):
        # R's lm(mpg ~ wt, mtcars).
        assert eq.ols("mpg ~ wt", folder / name).estimates == pytest.approx(
            [37.28512617, -5.344471573]
        )
        assert eq.read(folder / name, sheet="quakes").rows == 1000
    assert eq.read(folder / "geometry.xlsx").to_polars().row(2, named=True) == {
        "B3": "B6",
        "C3": "C6",
        "D3": "D6",
    }
    assert eq.read(folder / "number_rows_repeated.ods").to_polars().rows() == [("C", "D")] * 4
    assert eq.read(folder / "type-me.xlsx").rows == 10
    dates = eq.read(folder / "date.ods", header=0, text="column1").to_polars()
    assert dates["column1"].to_list()[:3] == ["2021-01-01", "2021-01-01 10:10:10", "10:10:10"]
    with refused("#DIV/0!"):
        eq.read(folder / "errors.xlsx")


def test_brazilian_files(reference):
    folder = reference / "files/brazil"
    beer = pl.read_csv(
        folder / "consumo_cerveja.cleaned.csv", try_parse_dates=True, infer_schema_length=None
    )
    fit = eq.ols("`Consumo de cerveja (litros)` ~ .", folder / "consumo_cerveja.csv")
    assert_same(fit, eq.ols("Consumo_cerveja_litros ~ .", beer))
    weather = pl.read_csv(
        folder / "inmet_a701_2026.csv",
        separator=";",
        skip_lines=8,
        encoding="cp1252",
        decimal_comma=True,
        infer_schema_length=None,
    )
    formula = "`{}` ~ `{}` + `{}` + `Hora UTC`".format(*(weather.columns[j] for j in (7, 6, 18)))
    assert_same(eq.ols(formula, folder / "inmet_a701_2026.csv"), eq.ols(formula, weather))
    states = eq.read(folder / "sidra_5938_pib_uf.csv").to_polars()
    assert (states.shape, states.row(0)) == ((27, 3), (11, "Rondônia", 58170095.73))
    health = eq.read(folder / "datasus_valor_medio_aih.csv").to_polars()
    assert (health.shape, health[1, 1], health[1, 21]) == ((27, 161), 432.40, None)
    assert eq.read(folder / "bcb_sgs.csv").to_polars().row(1) == (datetime.date(1999, 5, 1), 77.29)
    with refused("thousands", "decimal='comma'"):
        eq.read(folder / "maquinas_agricolas.csv")
    machines = eq.read(folder / "maquinas_agricolas.csv", decimal=",").to_polars()
    assert machines["ColhedorasCana"][0] == 0  # A dash, which the column of totals counts as 0.
    assert machines.drop("Ano", "Total").sum_horizontal().to_list() == machines["Total"].to_list()
