"""The command as a process, on a machine that may let it down."""

import os

import polars as pl
import pytest
from designs import ODD_COLUMNS
from processes import run

import esquadro as eq


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk(examples):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = run(
            "-m", "esquadro", "fit", examples / "consumo.tsv", "Consumo ~ Renda", stdout=full
        )
    assert (done.returncode, done.stderr) == (
        2,
        b"Error: Cannot write the output: the disk is full.\n",
    )


def test_standard_input_is_not_overwritten(tmp_path):
    ODD_COLUMNS.write_csv(path := tmp_path / "d.csv")
    with path.open("rb") as stream:
        assert (
            run("-m", "esquadro", "influence", "-", "y ~ x", "-o", path, stdin=stream).returncode
            == 2
        )
    assert pl.read_csv(path).equals(ODD_COLUMNS)


def test_redirected_rows_are_utf8(write, tmp_path):
    eq.ols("y ~ x", ODD_COLUMNS).save(model := tmp_path / "m.json")
    arguments = ("-m", "esquadro", "predict", model, write("id,x\nŁ θ,1\n"), "--id", "id")
    assert "Ł θ" in run(*arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout.decode()
