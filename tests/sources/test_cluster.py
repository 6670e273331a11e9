"""A real cluster of processes on loopback gives the answers of one machine."""

import gc
import os
import socket

import polars as pl
import pytest
from oracle import SERIES, assert_alike, assert_same, refused

import esquadro as eq

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("default::RuntimeWarning")
DATA = SERIES.sort("f").with_columns(pl.col("f").replace({"a": "Angus", "b": "Brahman"}))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client
        gc.collect()  # Closes the clients that were opened by address.


@pytest.fixture(params=["csv", "parquet"])
def files(request, tmp_path, monkeypatch):
    monkeypatch.setattr("esquadro.sources.binary._FEWEST_PIECE_ROWS", 70)
    if request.param == "parquet":
        DATA.write_parquet(tmp_path / "all.parquet", row_group_size=50)
    else:
        for index, part in enumerate(DATA.iter_slices(130)):
            names = pl.col("f").str.to_uppercase() if index == 3 else pl.col("f")
            part.with_columns(names).write_csv(tmp_path / f"{index}.csv")
    return str(tmp_path / f"*.{request.param}")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 9) + I(2 * x) + f", {}),
        ("y ~ scale(x) + f", {"cov": "hac:3", "weights": "w"}),
        ("y ~ x + f | farm + year", {"cov": "cluster:farm"}),
    ],
)
def test_every_analysis(client, files, formula, options, monkeypatch):
    analyses = (lambda fit: fit, eq.check, eq.influence, lambda fit: eq.ridge(fit, "press"))
    expected = [analysis(eq.ols(formula, files, **options)).to_dict() for analysis in analyses]
    monkeypatch.setattr("esquadro.moments.passes.Pass.mapped", None)  # No row is read here.
    fit = eq.ols(formula, files, client=client, **options)
    for analysis, theirs in zip(analyses, expected, strict=True):
        assert_alike(analysis(fit).to_dict(), theirs, ("reading", "digits", "method"), 1e-6)


@pytest.mark.parametrize("folds", [None, "farm"])
def test_folds_are_summed_by_the_workers(client, files, folds, monkeypatch):
    monkeypatch.setattr("esquadro.validation.reading._FEW_ROWS", 0)
    expected = eq.lasso("y ~ x + z + f", files, folds=folds).to_dict()
    monkeypatch.setattr("esquadro.moments.passes.Pass.mapped", None)
    found = eq.lasso("y ~ x + z + f", files, folds=folds, client=client).to_dict()
    assert_alike(found, expected, ["notes"])


def test_the_command_and_a_dask_frame(client, files, cli):
    import dask.dataframe as dd

    arguments = ("fit", files, "y ~ x", "--by", "year", "--json")
    there = cli(*arguments, "--scheduler", client.scheduler.address).json
    assert_alike(there, cli(*arguments).json, ["digits"])
    frame = dd.from_pandas(DATA.to_pandas(), npartitions=5).astype({"f": "category"})
    for options in ({}, {"ar1": True}, {"cov": "hc3"}):
        assert_same(eq.ols("y ~ x * f", frame, **options), eq.ols("y ~ x * f", DATA, **options))


def test_a_mixed_model(client, files, monkeypatch):
    formula = "y ~ x + f + (x|farm) + (1|year)"
    expected = eq.mixed(formula, files).to_dict()
    monkeypatch.setattr("esquadro.moments.passes.Pass.mapped", None)
    found = eq.mixed(formula, files, client=client).to_dict()
    assert_alike(found, expected, ("reading", "digits"), 1e-5)


def test_errors_name_the_row_of_the_whole_table(client, files):
    row = DATA["t"].index_of(590) + 1
    with refused(f"on row {row}:"):
        eq.ols("y ~ I(1 / (t - 590))", files, client=client)


def test_a_worker_killed_midway(client, tmp_path):
    import dask.dataframe as dd

    def die_once(partition, partition_info=None):
        if partition_info["number"] == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return partition

    frame = dd.from_pandas(DATA.to_pandas(), npartitions=8)
    fit = eq.ols("y ~ x + f", frame.map_partitions(die_once, meta=frame._meta), client=client)
    assert (tmp_path / "died").exists()
    assert_same(fit, eq.ols("y ~ x + f", DATA))


def test_an_unreachable_scheduler(examples):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with refused("Cannot reach"):
            eq.ols(
                "Consumo ~ Renda",
                examples / "consumo.tsv",
                client=f"127.0.0.1:{deaf.getsockname()[1]}",
            )


LINES = ["y,x,g", *(f"{7 * i % 11 + i},{i % 13},{i % 4 + 1}" for i in range(400))]


def changed(place, *lines):
    return [*LINES[:place], *lines, *LINES[place:]]


@pytest.fixture
def cut(monkeypatch, write):
    monkeypatch.setattr("esquadro.sources.delimited.stream._FEWEST_SPAN_BYTES", 100)
    return lambda lines, end="\n", **options: write(end.join(lines) + end, **options)


@pytest.mark.parametrize(
    ("lines", "options", "parts"),
    [
        (LINES, {}, 4),
        (
            ["Simulated", "", *changed(200, "", "# a comment"), "", "Source: none"],
            {"end": "\r\n"},
            4,
        ),
        (["y,x,g", *(f"{line}ção" for line in LINES[1:])], {"encoding": "cp1252"}, 4),
        (LINES, {"encoding": "utf-16"}, 1),
        (LINES, {"end": "\r"}, 1),
        (["y,x,g", *(f'{line[:-1]}"a{chr(10) * 9}{line[-1]}"' for line in LINES[1:])], {}, 1),
        (["id,y,x,g", *(f"a,{line}" for line in LINES[1:]), "Total,81796,2385,1000"], {}, 1),
    ],
)
def test_one_text_file_is_shared_where_that_is_safe(client, cut, lines, options, parts):
    path = cut(lines, **options)
    fit = eq.ols("y ~ x + C(g)", path, client=client, cov="hc1")
    assert_same(fit, eq.ols("y ~ x + C(g)", path, cov="hc1"))
    assert fit.n == 400
    assert len(fit.source.parts(4)) == parts


@pytest.mark.parametrize("bad", ["1,2", "1,two,3", "1,2,01", '"1,5",2,3'])
def test_a_shared_file_has_the_errors_of_a_whole_one(client, cut, bad):
    path = cut([LINES[0], "1.5,2,3", *changed(390, bad)[1:]])
    messages = []
    for options in ({}, {"client": client}):
        with pytest.raises(eq.EsquadroError) as raised:
            eq.ols("y ~ x | g", path, **options)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_codes_that_change_their_padding_between_workers_are_asked_about(client, cut):
    lines = [f"{i % 7},{i % 13},{i % 4:0{1 + (i >= 200)}}".ljust(9) for i in range(400)]
    with refused("as numbers"):
        eq.ols("y ~ x | g", cut(["y,x,g", *lines]), client=client)
