"""Every analysis on odd fits, and a machine that lets us down."""

import contextlib
import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from oracle import SERIES, refused

import esquadro as eq

DATA = SERIES[:48].with_columns(
    zero=0.0, line=2 * pl.col("x") + 1, n=pl.col("t") % 3 + 1, huge=pl.col("y") * 1e200
)
FITS = {
    "absorbed alone": ("y ~ 1 | f", {}),
    "absorbed, all aliased": ("y ~ I(f == 'a') | f + g", {"weights": "w", "cov": "hc3"}),
    "nothing estimated": ("y ~ 0 + zero", {}),
    "mean": ("y ~ 1", {"freq": "n"}),
    "perfect": ("line ~ x + z", {"cov": "hc1"}),
    "saturated": ("y ~ x + z + u + v", {"where": "t < 4"}),
    "no intercept": ("y ~ 0 + x + offset(z)", {"ar1": True}),
    "huge": ("huge ~ x * f", {"fgls": True}),
    "clustered by its own factor": ("y ~ f", {"cov": "cluster:f"}),
}
ANALYSES = [
    lambda fit: fit,
    lambda fit: eq.check(fit, break_at=24),
    lambda fit: eq.influence(fit, dfbetas=True),
    lambda fit: eq.anova(fit, type=3),
    lambda fit: eq.test(fit, fit.terms[-1] if fit.terms else "x"),
    lambda fit: eq.ridge(fit),
    lambda fit: eq.select(fit, "stepwise"),
    lambda fit: eq.compare(fit, fit),
    lambda fit: fit.update(DATA),
    *(eq.collinearity, eq.pcr, eq.select, eq.steps, eq.report),
]


@pytest.mark.parametrize("name", FITS)
def test_every_analysis_answers_or_refuses(name, tmp_path):
    formula, options = FITS[name]
    fit, answered = eq.ols(formula, DATA, **options), 0
    fit.save(tmp_path / "m.json")
    for model in (fit, eq.load(tmp_path / "m.json")):
        predicted = model.predict(DATA)[fit.fitted()["row"] - 1]
        np.testing.assert_allclose(predicted["predicted"], fit.fitted()["fitted"], 1e-9, 1e-9)
        assert "estimable" not in predicted or predicted["estimable"].all()
        for analysis in ANALYSES:
            with contextlib.suppress(eq.EsquadroError):
                result = analysis(model)
                answered += bool(
                    json.dumps(result.to_dict(), allow_nan=False) and str(result) and result.pages()
                )
    assert answered >= 6
    assert eq.ols_by(formula, DATA, by="g", **options).summary.height <= 2


def test_rounding_is_not_evidence():
    assert eq.ols("y ~ f", DATA, cov="cluster:f").coefficients["p_value"].null_count() == 3
    tests = eq.check(eq.ols("y ~ t", DATA, freq="n")).tests
    assert "do not differ" in tests.filter(test="lack_of_fit")["reason"][0]
    assert eq.select(eq.ols("line ~ z + x + u", DATA)).terms == ["x"]


def test_nested_fits_need_the_same_rows_and_weights():
    for one, other in ((DATA[:24], {}), (DATA[24:], {"weights": "w"})):
        with refused("same rows"):
            eq.anova(eq.ols("y ~ x", one, **other), eq.ols("y ~ x | f", DATA[24:]))
    fits = [eq.ols(formula, DATA, weights="w") for formula in ("y ~ n", "y ~ C(n)")]
    assert eq.anova(*fits).f.statistic == pytest.approx((fits[0].rss / fits[1].rss - 1) * 45)


def test_the_scale_of_a_given_covariance_changes_no_interval():
    fits = (eq.gls("y ~ x", DATA, scale * (np.eye(48) + 0.2)) for scale in (1, 100))
    np.testing.assert_allclose(*(fit.predict(DATA, "prediction") for fit in fits))
    with refused("variances differ"):
        eq.gls("y ~ x", DATA, np.diag(DATA["w"])).predict(DATA, "prediction")


@pytest.mark.parametrize("codes", ["007 7", "1.1 1.10", "1E2 10E1"])
@pytest.mark.parametrize(
    "use", [["y ~ x | g"], ["y ~ C(g)"], ["y ~ x", "--by", "g"], ["y ~ x", "--cov", "cluster:g"]]
)
def test_two_codes_are_never_one_group(cli, write, small_blocks, codes, use):
    first, last = codes.split()
    path = write(
        "y,x,g\n"
        + "".join(f"{i % 7},{i % 5},{last if i > 380 else [first, 3][i % 2]}\n" for i in range(400))
    )
    assert "--text" in cli("fit", path, *use).err
    assert cli("fit", path, *use, "--text", "g").code == 0


def test_spellings_are_one_level_however_many_there_are(write):
    rows = (f"{i % 7},{i % 11},{['Sire', 'SIRE'][i % 2]} {i // 2}\n" for i in range(12_000))
    assert eq.ols("y ~ x | g", write("y,x,g\n" + "".join(rows))).effects.height == 6000


def test_long_codes_stay_apart(write):
    path = write("y,x,g\n" + "".join(f"{i % 7},{i % 5},{10**20 + i % 3}\n" for i in range(30)))
    assert eq.ols("y ~ x | g", path).effects.height == 3


@given(st.lists(st.sampled_from([*"0123456789.,;=- e", " to ", " by ", "x", "1e999"]), max_size=10))
def test_any_grid_or_covariance_is_taken_or_refused(pieces):
    fit = eq.ols("y ~ x + z", DATA)
    with contextlib.suppress(eq.EsquadroError):
        assert eq.ridge_trace(fit, "".join(pieces)).k.min() >= 0
    with contextlib.suppress(eq.EsquadroError):
        assert eq.ols("y ~ x", DATA, cov="hac:" + "".join(pieces)).errors.name.startswith("hac")


def test_arguments_of_the_wrong_type():
    fit = eq.ols("y ~ x + z", DATA)
    for call in (
        lambda: eq.load(None),
        lambda: fit.export(5),
        lambda: eq.influence(fit, id=5),
        lambda: eq.select(fit, keep=5),
        lambda: eq.iv("y ~ x", DATA, endog=np.ones(48), instruments="z"),
        lambda: eq.ols("y ~ x", DATA, fgls=np.ones(48)),
        lambda: eq.merge(fit, fit),
    ):
        with refused():
            call()


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, *map(str, arguments)], check=False, **options)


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
    DATA.write_csv(path := tmp_path / "d.csv")
    with path.open("rb") as stream:
        assert (
            run("-m", "esquadro", "influence", "-", "y ~ x", "-o", path, stdin=stream).returncode
            == 2
        )
    assert pl.read_csv(path).equals(DATA)


def test_redirected_rows_are_utf8(write, tmp_path):
    eq.ols("y ~ x", DATA).save(model := tmp_path / "m.json")
    arguments = ("-m", "esquadro", "predict", model, write("id,x\nŁ θ,1\n"), "--id", "id")
    assert "Ł θ" in run(*arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout.decode()


def test_a_damaged_or_unwritable_kernel_cache(write, tmp_path):
    script = write(
        "from esquadro.compiling import jit\nprint(jit()(lambda x: x + 1)(1))", "kernel.py"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(script, env=environment).stdout.strip() == b"2"
    (index,) = (tmp_path / "cache").rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:30])
    assert run(script, env=environment).stdout.strip() == b"2"
    # Code with no file has nowhere to be cached, as in a read-only install.
    assert run("-c", script.read_text()).stdout.strip() == b"2"
