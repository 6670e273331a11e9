"""Every type and format of column, against pandas' readers and the calendar."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from oracle import refused

import esquadro as eq

WORDS = ["Região 1", "Região 2", "abcdefgã", "Pára", "Pêra", "plain"]
SAS_ZERO, SPSS_ZERO = datetime.datetime(1960, 1, 1), datetime.datetime(1582, 10, 14)
DAYS = [-20_000, 0, 59, 21_915, 30_000]
SECONDS = [-86_400.5, 0, 3600.125, 93_600, 1.9e9]


@pytest.fixture
def formatted(tmp_path):
    def formatted(suffix, display, numbers):
        write = getattr(pyreadstat, "write_" + suffix.replace("xpt", "xport"))
        frame = pd.DataFrame({"v": [*map(float, numbers), np.nan], "y": 1.0})
        write(frame, path := tmp_path / f"data.{suffix}", variable_format={"v": display})
        *values, gap = eq.read(path).to_polars()["v"]
        assert gap is None
        return path, values

    return formatted


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_types(tmp_path, any_batches, version):
    numbers = np.arange(-30, 30)
    frame = pd.DataFrame({name: numbers.astype(name) for name in ("int8", "int16", "int32")})
    frame = frame.assign(single=np.float32(numbers / 7), twice=numbers / 7, word=WORDS * 10)
    frame = frame.assign(strl=frame["word"] * 20, coded=pd.Categorical(frame["word"]))
    long = {"convert_strl": ["strl"]} if version > 114 else {}
    frame.to_stata(path := tmp_path / "data.dta", version=version, write_index=False, **long)
    reading, theirs = eq.read(path), pd.read_stata(path, convert_categoricals=False)
    theirs["strl"] = frame["strl"]  # pandas misreads its own in format 117.
    assert reading.to_polars().to_dict(as_series=False) == theirs.to_dict("list")
    assert sorted(reading.columns[-1].value_labels.values()) == sorted(WORDS)


@pytest.mark.parametrize("display", ["%td", "%d", "%tdDD/NN/CCYY", "%tw", "%tm", "%tq", "%th"])
def test_stata_dates(formatted, display):
    path, ours = formatted("dta", display, [-53, -1, 0, 51, 52, 125, 300])
    assert ours == pd.read_stata(path)["v"].dropna().dt.date.to_list()


@pytest.mark.parametrize("display", ["%tc", "%tcDDmonCCYY_HH:MM", "%tcCCYY-NN-DD_HH:MM:SS.sss"])
def test_stata_moments(formatted, display):
    path, ours = formatted("dta", display, [1000 * second for second in SECONDS])
    assert ours == pd.read_stata(path)["v"].dropna().to_list()


def test_stata_years_and_left_aligned_dates(formatted):
    assert formatted("dta", "%ty", [1999, 2020])[1] == [1999, 2020]
    assert formatted("dta", "%-td", [366])[1] == [datetime.date(1961, 1, 1)]


@pytest.mark.parametrize(
    ("suffix", "displays", "zero", "a_day"),
    [
        ("sav", "DATE11 ADATE10 EDATE10 JDATE7 SDATE10 QYR8 MOYR8 WKYR10", SPSS_ZERO, 86_400),
        ("xpt", "DATE9. DDMMYY10. MMDDYYS10. YEAR4. MONYY7. YYQ6. E8601DA10.", SAS_ZERO, 1),
        ("xpt", "WEEKDATE29. NLDATE20. EURDFDD10. JULIAN7. YYMMN6.", SAS_ZERO, 1),
    ],
)
def test_dates(formatted, suffix, displays, zero, a_day):
    days = [day + (SAS_ZERO - zero).days for day in DAYS]
    for display in displays.split():
        _, ours = formatted(suffix, display, [day * a_day for day in days])
        assert ours == [(zero + datetime.timedelta(day)).date() for day in days], display


@pytest.mark.parametrize(
    ("suffix", "displays", "zero"),
    [
        ("sav", "DATETIME23.3 YMDHMS19", SPSS_ZERO),
        ("xpt", "DATETIME20. E8601DT19. DTDATE9. DATEAMPM22. NLDATM30. E8601DN10.", SAS_ZERO),
    ],
)
def test_moments(formatted, suffix, displays, zero):
    seconds = [second + (SAS_ZERO - zero).total_seconds() for second in SECONDS]
    for display in displays.split():
        _, ours = formatted(suffix, display, seconds)
        assert ours == [zero + datetime.timedelta(seconds=second) for second in seconds], display


@pytest.mark.parametrize(
    ("suffix", "displays", "a_second"),
    [
        ("sav", "TIME11.2 MTIME8 DTIME12", 1),
        ("xpt", "TIME8. HHMM5. MMSS8. TOD8. HOUR4. TIMEAMPM11. E8601TM8.", 1),
        ("dta", "%tcHH:MM:SS %tchh:MM_AM", 1000),
    ],
)
def test_times(formatted, suffix, displays, a_second):
    for display in displays.split():
        _, ours = formatted(suffix, display, [second * a_second for second in SECONDS])
        assert [span.total_seconds() for span in ours] == SECONDS, display
        assert formatted(suffix, display, [3661 * a_second])[1] == [datetime.time(1, 1, 1)]


@pytest.mark.parametrize(
    ("suffix", "displays"),
    [
        ("sav", "F8.2 DOLLAR8 PCT8 N8 WKDAY9 MONTH9"),
        ("xpt", "BEST12. DOLLAR8. PERCENT8.2 COMMAX10.2 Z3."),
        ("dta", "%9.2f %10.0g %tg %9.0gc"),
    ],
)
def test_plain_numbers(formatted, suffix, displays):
    for display in displays.split():
        assert formatted(suffix, display, [1, 2.5, -7])[1] == [1, 2.5, -7], display


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_accents_in_a_transport_file(tmp_path, any_batches, encoding):
    words, name = ["plain"] * 30 + [*WORDS, "Água – 5€"], "preço"
    stand_ins = {
        word: f"Q{i:02}".ljust(len(word.encode(encoding)), "q")
        for i, word in enumerate([*dict.fromkeys(words), name])
    }
    frame = pd.DataFrame({stand_ins[name]: [stand_ins[word] for word in words], "y": 1.0})
    pyreadstat.write_xport(frame, path := tmp_path / "data.xpt", file_format_version=5)
    content = path.read_bytes()
    for word, stand_in in stand_ins.items():
        content = content.replace(stand_in.encode(), word.encode(encoding))
    path.write_bytes(content)
    assert eq.read(path).to_polars()[name].to_list() == words


def test_accents_in_an_old_spss_file(tmp_path):
    frame = pd.DataFrame({"s": ["RegiQo 1", "RegiQo 2", "abcdefgQ"], "y": 1.0})
    pyreadstat.write_sav(frame, path := tmp_path / "data.sav")
    content = path.read_bytes().replace(b"iQo", b"i\xe3o").replace(b"gQ", b"g\xe3")
    content = content.replace((65001).to_bytes(4, "little"), (1252).to_bytes(4, "little"))
    path.write_bytes(content.replace(b"\5\0\0\0UTF-8", b"\x0c\0\0\0windows-1252"))
    assert eq.read(path).to_polars()["s"].to_list() == WORDS[:3]


def test_windows_of_the_second_reader_line_up(tmp_path, monkeypatch):
    monkeypatch.setattr("esquadro.sources.base.MOST_BATCH_ROWS", 23)
    monkeypatch.setattr("esquadro.sources.statistical.exact._WINDOW_CELLS", 50)
    monkeypatch.setattr("esquadro.sources.statistical.exact._FEWEST_WINDOW_ROWS", 50)
    frame = pd.DataFrame({"t": np.arange(500) * 3600.0, "y": np.arange(500.0)})
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_format={"t": "TIME8"})
    table = eq.read(path).to_polars()
    assert table["t"].dt.total_hours().to_list() == table["y"].to_list()


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms")])
def test_years_past_9999(tmp_path, dtype):
    last = (datetime.date.max - datetime.date(1970, 1, 1)).days
    table = pl.DataFrame({"d": pl.Series([0, last, last + 1]).cast(pl.Date).cast(dtype), "y": 1})
    table.write_parquet(path := tmp_path / "far.parquet")
    with refused('"d"', "row 3", "9999"):
        eq.read(path)
    assert eq.ols("y ~ 1", path).n == 3
