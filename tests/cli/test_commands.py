"""The command line and what it prints."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import esquadro as eq

CONSUMPTION = ("-y", "Consumo", "-x", "Renda", "-x", "Taxa de Juros")


def test_json_follows_the_interface(cli, examples):
    result = cli("fit", examples / "consumo.tsv", *CONSUMPTION, "--json").json
    assert result == eq.ols("Consumo ~ Renda + `Taxa de Juros`", examples / "consumo.tsv").to_dict()
    assert {"n", "df_residual", "r2", "adj_r2", "sigma", "rss", "f", "f_p_value", "digits"} <= set(
        result
    )
    assert list(result["coefficients"][0]) == [
        "term",
        "estimate",
        "std_error",
        "t",
        "p_value",
        "ci_low",
        "ci_high",
        "df",
    ]


@pytest.mark.parametrize("level", ["0.9", "0,9", "90", "90%"])
def test_level_spellings(cli, examples, level):
    assert (
        cli("fit", examples / "consumo.tsv", "Consumo~Renda", "--level", level, "--json").json[
            "level"
        ]
        == 0.9
    )


@pytest.mark.parametrize(
    ("predictors", "terms"),
    [
        ([], ["a-b", "Vitamina C (mg)"]),
        (["A-B"], ["A-B"]),
        (["log(`a-b`)", "Vitamina C (mg)"], ["log(`a-b`)", "Vitamina C (mg)"]),
    ],
)
def test_x_takes_names_and_terms(cli, write, predictors, terms):
    path = write("y,a-b,Vitamina C (mg)\n1,2,3\n2,5,1\n4,4,4\n3,1,9\n", "PROGRA~1.csv")
    result = cli(
        "fit", path, "-y", "y", *(part for x in predictors for part in ("-x", x)), "--json"
    ).json
    assert [row["term"] for row in result["coefficients"][1:]] == terms


def test_tables_fit_80_columns(cli, write):
    random = np.random.default_rng(0)
    names = ["y", "TEMPERATURA DO AR - BULBO SECO, HORARIA (°C)", "tiny", "huge"]
    table = pl.DataFrame(random.normal(size=(50, 4)) * [1e5, 1, -1e-150, 1e150], names)
    path = write(table.write_csv())
    for run in (cli("fit", path, "-y", "y"), cli("inspect", path)):
        assert names[1] in run.out
        assert max(map(len, run.out.splitlines())) <= 80


def test_save_then_predict(cli, write, tmp_path):
    data = write("y,x,g\n1,1,01\n3,2,01\n4,3,b\n8,4,b\n9,6,c\n")
    model = tmp_path / "m.json"
    assert cli("fit", data, "y ~ x + C(g)", "--save", model).code == 0
    new = write("id;x;g\n007;2,5;01\n=1+1;;01\n", "new.csv")
    run = cli(
        "predict", model, new, "-o", tmp_path / "out.csv", "--id", "id", "--interval", "prediction"
    )
    written = pl.read_csv(tmp_path / "out.csv", schema_overrides={"id": pl.String})
    # Within groups the slope is 3, and the first group's means are (1.5, 2).
    assert written.select("row", "id", "predicted").rows() == [
        (1, "007", pytest.approx(5)),
        (2, "'=1+1", None),
    ]
    assert "gap" in run.err
    cli("predict", model, new, "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["predicted"].equals(written["predicted"])
    assert cli("predict", model, new, "--decimal-comma").out.startswith("row;predicted;outside\n1;")
    before = [path.read_bytes() for path in (data, new, model)]
    for arguments in (("fit", data, "y ~ x", "--save", data), ("predict", model, new, "-o", new)):
        assert "will not be overwritten" in cli(*arguments).err
    assert (
        cli("predict", model, write("x,g\n1,z\n", "bad.csv"), "-o", tmp_path / "out.csv").code == 2
    )
    assert pl.read_csv(tmp_path / "out.csv").height == 2
    assert [path.read_bytes() for path in (data, new, model)] == before


def test_inspect(cli, write, small_blocks):
    values = np.random.default_rng(0).normal(1e6, 2, 500).round(3)
    lines = "".join(f"{value};{'ab'[i % 2]}\n".replace(".", ",") for i, value in enumerate(values))
    result = cli("inspect", write(f"Título\nx;g\n{lines}NA;a\n"), "--json").json
    x, g = result["columns"]
    assert (x["count"], x["missing"], x["min"], x["max"]) == (500, 1, values.min(), values.max())
    assert (x["mean"], x["sd"]) == pytest.approx((values.mean(), values.std(ddof=1)), 1e-9)
    assert (g["type"], g["levels"]) == ("text", ["a", "b"])
    assert {"decimal commas", "the header on line 2", '"NA" as a gap'} <= set(result["decisions"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Say what to fit"),
        (("-x", "Renda"), "Say what to fit"),
        (("Consumo", "~", "Renda"), "double quotes"),
        (("Consumo ~ Renda", "-y", "Consumo"), "not both"),
        (("-y", "Consumo", "-x", "Taxa de Juro"), 'Did you mean "Taxa de Juros"'),
        (("-y", "Consumo", "--level", "2"), "between 0 and 1"),
        (("-y", "Consumo", "--level", "high"), "--level"),
        (("-y", "Consumo", "--sheet", "1"), "not a workbook"),
        (("-y", "Consumo", "--save", "no/such/m.json"), "does not exist"),
        (("-y", "Consumo", "--nonsense"), "No such option"),
    ],
)
def test_bad_input_exits_with_2(cli, examples, arguments, message):
    run = cli("fit", examples / "consumo.tsv", *arguments)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_users_text_stays_text(cli, write):
    path = write("y,<script>\x1b[2J{0}\n1,2\n2,3\n4,3\n")
    runs = (cli("fit", path, "-y", "y"), cli("inspect", path), cli("fit", path, "y ~ other"))
    for run in runs:
        assert "<script>\\x1b[2J{0}" in run.out + run.err
        assert "\x1b" not in run.out + run.err
    assert "<script>" not in eq.ols("y ~ .", path)._repr_html_()


def test_a_process_under_cp1252_that_loads_only_what_it_needs(write):
    path = write("θ,λ\n1,2\n2,3\n4,3\n", "ação de graças.csv")
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "esquadro", "fit", path, "-y", "θ"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        check=True,
    )
    assert "R²" in run.stdout.decode("cp1252")
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.decode().splitlines()}
    assert "polars" in imported
    assert not imported & {"numba", "pandas", "scipy.stats", "flint"}
