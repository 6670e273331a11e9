"""A simulated table, saved in the ways that people save tables."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import zipfile
from dataclasses import dataclass

import numpy as np
import polars as pl
from hypothesis import strategies as st

NAMES = ["Raça", "Peso vivo", "Renda", "Taxa", "Data", "Saldo"]
FORMULA = "`Peso vivo` ~ Raça + Renda + Taxa + Data + Saldo"
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%Y/%m/%d", "%d/%m/%y"]
GAPS = ["", "NA", ".", "...", "#N/D", "#N/A", "#DIV/0!", "nan"]
TITLES = [["Pesagens do rebanho, por raça"], ["Fazenda:", "simulada"], ["Período: 2020 a 2024"], []]
NOTES = [["Fonte: dados simulados"], [], ["Notas:"], ["1 - Pesos em kg; renda, em reais."]]


def simulated_table(seed, rows):
    random = np.random.default_rng(seed)
    days = [20, *random.integers(0, 1500, rows - 1).tolist()]
    columns = [
        np.resize(["Nelore", "Guzerá", "Red Angus", "Tabapuã, mocho"], rows),
        [412.5, *(random.integers(10_000, 70_000, rows - 1) / 100)],
        random.integers(50_000, 300_000_000, rows) / 100,
        random.integers(1, 999, rows) / 1000,
        [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in days],
        random.integers(-2000, 2000, rows) / 1,
    ]
    table = pl.DataFrame(dict(zip(NAMES, columns, strict=True)))
    return table.with_columns(
        table[n].scatter(int(random.integers(1, rows)), None) for n in NAMES[::2]
    )


@dataclass
class Style:
    separator: str
    decimal: str
    grouping: str
    encoding: str
    newline: str
    gap: str
    dates: str
    compression: str
    titles: int
    notes: int
    quirks: set

    def number(self, value, name):
        if name == "Taxa" and "percent" in self.quirks:
            text = f"{value * 100:.1f}%"
        elif name == "Taxa" and "scientific" in self.quirks:
            text = f"{value:.2E}"
        else:
            text = f"{value:,.{ {'Taxa': 3, 'Saldo': 0}.get(name, 2) }f}"
        group = {"mark": "." if self.decimal == "," else ",", "space": "\xa0", "none": ""}[
            self.grouping
        ]
        text = text.translate({ord(","): group, ord("."): self.decimal})
        if "minus" in self.quirks and self.encoding != "cp1252":
            text = text.replace("-", "−")
        return f"R$ {text}" if name == "Renda" and "currency" in self.quirks else text

    def cell(self, value, name):
        if value is None:
            return self.gap or "NA" * (self.separator == " ")
        if isinstance(value, datetime.date):
            return value.strftime(self.dates)
        text = value if isinstance(value, str) else self.number(value, name)
        return f" {text} " if "padded cells" in self.quirks else text

    def records(self, table):
        header = [f" {name.upper()} " if "shouting" in self.quirks else name for name in NAMES]
        rows = [list(map(self.cell, row, NAMES)) for row in table.rows()]
        if "total" in self.quirks:
            sums = (
                table[name].sum() if table[name].dtype.is_float() else None for name in NAMES[1:]
            )
            rows.append(["Total", *map(self.cell, sums, NAMES[1:])])
        if "empty rows" in self.quirks:
            for position in (len(rows), len(rows) // 2, 0):
                rows[position:position] = [[], [""] * len(NAMES)]
        records = [*TITLES[: self.titles], header, *rows, *NOTES[: self.notes]]
        if self.separator == " ":
            return [record * any(record) for record in records]
        if "as from a sheet" in self.quirks:
            records = [record + [""] * (len(NAMES) - len(record)) for record in records]
        if "at B3" in self.quirks:
            records = [[], [], *(["", *record] for record in records)]
        return [[*record, ""] for record in records] if "trailing" in self.quirks else records

    def save(self, table):
        text = io.StringIO(newline="")
        if "sep line" in self.quirks and self.separator in ",;|":
            text.write(f"sep={self.separator}{self.newline}")
        quoting = csv.QUOTE_ALL if "quoted" in self.quirks else csv.QUOTE_MINIMAL
        writer = csv.writer(
            text, delimiter=self.separator, lineterminator=self.newline, quoting=quoting
        )
        writer.writerows(self.records(table))
        content = text.getvalue().removesuffix(self.newline * ("no last newline" in self.quirks))
        compress = {"none": bytes, "gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
        return compress.get(self.compression, zipped)(content.encode(self.encoding))


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("dados.csv", content)
    return buffer.getvalue()


QUIRKS = [
    *(
        "percent",
        "scientific",
        "minus",
        "currency",
        "padded cells",
        "shouting",
        "total",
        "empty rows",
    ),
    *("as from a sheet", "at B3", "trailing", "sep line", "quoted", "no last newline"),
]
STYLES = st.builds(
    Style,
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    grouping=st.sampled_from(["none", "mark", "space"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    gap=st.sampled_from(GAPS),
    dates=st.sampled_from(DATE_FORMATS),
    compression=st.sampled_from(["none", "none", "gz", "bz2", "xz", "zip"]),
    titles=st.integers(0, len(TITLES)),
    notes=st.integers(0, len(NOTES)),
    quirks=st.sets(st.sampled_from(QUIRKS), max_size=6),
)
