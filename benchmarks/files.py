"""Fitting from large simulated files, as whole processes: python benchmarks/files.py [CASE...]"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import report, run_python, spell

ROWS, WIDTH = 5_000_000, 14
FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(WIDTH))
STREAM = """
import sys, polars as pl
{opening}
print(sum(len(batch) for batch in query.select(sys.argv[2].split()).collect_batches()))
"""
OPENINGS = {
    ".csv": "query = pl.scan_csv(sys.argv[1])",
    ".parquet": "query = pl.scan_parquet(sys.argv[1])",
    ".sas7bdat": "import polars_readstat as r; query = r.scan_readstat(sys.argv[1])",
}


def simulate(rows=ROWS):
    random = np.random.default_rng(0)
    X = (random.normal(size=(WIDTH, rows)) * 10 + 50).round(2)
    y = (random.normal(size=WIDTH) @ X + 20 * random.normal(size=rows)).round(2)
    return pl.DataFrame({"y": y, **{f"x{j}": column for j, column in enumerate(X)}})


def least_squares(frame):
    X = np.column_stack([np.ones(frame.height), frame.select(pl.col("^x.*$")).to_numpy() - 50])
    return np.linalg.solve(X.T @ X, X.T @ frame["y"].to_numpy())[1:]


def fit(title, path, slopes, repeats=5):
    seconds, peak, output = run_python(
        "-m", "esquadro", "fit", path, FORMULA, "--json", repeats=repeats
    )
    result = json.loads(output)
    ours = [row["estimate"] for row in result["coefficients"][1:]]
    np.testing.assert_allclose(ours, slopes, rtol=1e-7)
    size = path.stat().st_size / 1e6
    print(f"{title}, {result['n']:,} rows, {size:,.0f} MB: {spell(seconds)}, {peak} MB of memory")
    return seconds


def against_reader(title, path, slopes, repeats=5):
    ours = fit(title, path, slopes, repeats)
    script = STREAM.format(opening=OPENINGS[path.suffix])
    names = FORMULA.replace("~", "").replace("+", "")
    report(
        "its reader alone",
        run_python("-c", script, path, names, repeats=repeats)[0],
        ours,
        None,
        1.4,
    )
    return ours


def csv(folder, frame, slopes):
    frame.write_csv(path := folder / "plain.csv")
    plain = against_reader("CSV", path, slopes)
    for title, columns in (
        ("an accent in the header", {}),
        ("accents on every row", {"raça": pl.lit("Guzerá")}),
    ):
        table = frame.with_columns(nº=1, **columns)
        path.write_bytes(table.write_csv(separator=";", decimal_comma=True).encode("cp1252"))
        ours = fit(f"Semicolons, decimal commas, cp1252 with {title}", path, slopes)
        report("the plain CSV", plain, ours, at_most=2)


def long_csv(folder, frame, slopes):
    with (path := folder / "long.csv").open("wb") as stream:
        for copy in range(10):
            frame.write_csv(stream, include_header=not copy)
    against_reader("CSV", path, slopes, repeats=2)


def parquet(folder, frame, slopes):
    frame.with_columns(unused=pl.col("y") * 2).write_parquet(path := folder / "data.parquet")
    against_reader("Parquet", path, slopes)


def sas(folder, frame, slopes):
    if not shutil.which("readstat"):
        print("SAS: skipped, for want of ReadStat's converter to write the file.")
        return
    from polars_readstat import write_readstat

    write_readstat(frame.with_columns(unused=pl.col("y") * 2), stata := folder / "data.dta")
    subprocess.run(
        ["readstat", stata, path := folder / "data.sas7bdat"], check=True, capture_output=True
    )
    against_reader("SAS", path, slopes)


CASES = {"csv": csv, "long": long_csv, "parquet": parquet, "sas": sas}

if __name__ == "__main__":
    data = simulate()
    expected = least_squares(data)
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            CASES[case](Path(scratch), data, expected)
