"""What a sheet holds besides plain values, in each format."""

import datetime
import zipfile

import openpyxl
import pytest
import xlsxwriter
import xlwt
from oracle import refused, rows

import esquadro as eq

BLOCKS = [["bloco", "y"], ["I", 1], [None, 2], [None, 3], ["II", 5], [None, 7]]
OPEN_DOCUMENT = (
    '<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" '
    'xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
    'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>'
    '<table:table table:name="Dados">{}</table:table>'
    "</office:spreadsheet></office:body></office:document-content>"
)


def save_xlsx(path, table, merged, hidden):
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    for top, bottom, left, right in merged:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    for row in hidden:
        book.active.row_dimensions[row + 1].hidden = True
    book.save(path)


def save_xls(path, table, merged, hidden):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Dados", cell_overwrite_ok=True)
    for span in merged:
        sheet.merge(*span)
    for i, row in enumerate(table):
        for j, value in enumerate(row):
            if isinstance(value, datetime.timedelta):
                sheet.write(i, j, value / datetime.timedelta(1), xlwt.easyxf("", "[h]:mm:ss"))
            elif value is not None:
                sheet.write(i, j, value)
    for row in hidden:
        sheet.row(row).hidden = True
    book.save(path)


def save_ods(path, table, merged, hidden):
    spans = {
        (top, left): f' table:number-rows-spanned="{bottom - top + 1}"'
        f' table:number-columns-spanned="{right - left + 1}"'
        for top, bottom, left, right in merged
    }

    def cell(value, span):
        if isinstance(value, datetime.timedelta):
            hours = value // datetime.timedelta(hours=1)
            span += f' office:value-type="time" office:time-value="PT{hours:02}H00M00S"'
        elif isinstance(value, str) and value.startswith("="):
            return f'<table:table-cell table:formula="of:{value}"/>'
        elif isinstance(value, str):
            span += ' office:value-type="string"'
        elif value is not None:
            span += f' office:value-type="float" office:value="{value}"'
        text = "" if value is None else f"<text:p>{value}</text:p>"
        return f"<table:table-cell{span}>{text}</table:table-cell>"

    lines = (
        "<table:table-row{}>{}</table:table-row>".format(
            ' table:visibility="filter"' if i in hidden else "",
            "".join(cell(value, spans.get((i, j), "")) for j, value in enumerate(row or [None])),
        )
        for i, row in enumerate(table)
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", OPEN_DOCUMENT.format("".join(lines)))


SAVERS = {"xlsx": save_xlsx, "xls": save_xls, "ods": save_ods}


@pytest.fixture(params=SAVERS)
def sheet(request, tmp_path):
    def sheet(table, merged=(), hidden=()):
        SAVERS[request.param](path := tmp_path / f"book.{request.param}", table, merged, hidden)
        return path

    return sheet


def test_merged_cells_fill_their_range(sheet):
    expected = [("I", 1), ("I", 2), ("I", 3), ("II", 5), ("II", 7)]
    assert rows(sheet(BLOCKS, [(1, 3, 0, 0), (4, 5, 0, 0)])) == expected
    away = [
        [],
        ["", "Ensaio simulado"],
        *([None, *row] for row in BLOCKS),
        ["", "Fonte: simulação"],
    ]
    away = [[cell or None for cell in row] for row in away]
    assert rows(sheet(away, [(1, 1, 1, 2), (3, 5, 1, 1), (6, 7, 1, 1), (8, 8, 1, 2)])) == expected


def test_merged_headers_and_totals(sheet):
    table = [
        ["UF", "Cidade", 2019, None, 2020, None],
        [None, None, "Milho", "Soja", "Milho", "Soja"],
        ["SP", "a", 1, 2, 3, 4],
        [None, "b", 5, 6, 7, 9],
        ["Total", None, 6, 8, 10, 13],
    ]
    merged = [(0, 1, 0, 0), (0, 1, 1, 1), (0, 0, 2, 3), (0, 0, 4, 5), (2, 3, 0, 0), (4, 4, 0, 1)]
    found = eq.read(sheet(table, merged)).to_polars()
    assert found.columns == ["UF", "Cidade", "2019 Milho", "2019 Soja", "2020 Milho", "2020 Soja"]
    assert found.rows() == [("SP", "a", 1, 2, 3, 4), ("SP", "b", 5, 6, 7, 9)]


def test_hidden_rows_are_fitted_and_said_to_be(sheet):
    fit = eq.ols("y ~ 1", sheet(BLOCKS, hidden=[2, 3]))
    assert (fit.n, "hidden or filtered rows included (2)" in str(fit)) == (5, True)
    assert "hidden" not in str(eq.ols("y ~ 1", sheet(BLOCKS)))


def test_durations(sheet):
    spans = [datetime.timedelta(hours=hours) for hours in (6, 24, 26, 1500)]
    assert rows(sheet([["t", "y"], *([span, 1] for span in spans)])) == [(s, 1) for s in spans]


def test_text_cells_read_as_they_would_from_a_csv(sheet, write):
    cells = ["1.10", "1.1", "007", "1E3"]
    path = sheet([["k", "y"], *([cell, 1] for cell in cells)])
    assert rows(path) == rows(write("k\ty\n" + "".join(f"{cell}\t1\n" for cell in cells)))
    assert [row[0] for row in rows(path, text="k")] == cells


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_formulas_with_no_value(tmp_path, suffix):
    table = [["x", "y", "z"], [1, 2, "=A2"], [2, 3, "=A3"], [4, 9, "=A4"], ["Total", "=B2+B3+B4"]]
    SAVERS[suffix](path := tmp_path / f"book.{suffix}", table, (), ())
    assert eq.ols("y ~ x", path).n == 3
    with refused('"z"', "line 2", "no stored value"):
        eq.ols("z ~ x", path)


@pytest.mark.parametrize(("values", "is_read"), [([0, 0, 0], False), ([0, 4, 6], True)])
def test_formulas_that_hold_a_zero_until_excel_opens_them(tmp_path, values, is_read):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        for row, value in enumerate(values, start=1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=2*A{row + 1}", value=value)
    if is_read:
        assert [row[1] for row in rows(path)] == values
    else:
        with refused("no stored value"):
            eq.read(path)


def test_hours_past_a_day_under_a_clock_format(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["t", 0.25, 1, 1.5], book.add_format({"num_format": "h:mm"}))
    assert [span.total_seconds() / 3600 for (span,) in rows(path)] == [6, 24, 36]


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#BUSY!", "#FIELD!", "#DIV/0!"])
def test_errors_are_gaps_and_are_named(tmp_path, error):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, 2], [2, error], [3, 5]):
        book.active.append(row)
    book.active["B3"].data_type = "e"
    book.save(path := tmp_path / "book.xlsx")
    assert rows(path)[1] == (2, None)
    assert f'"{error}" as a gap' in str(eq.read(path))
