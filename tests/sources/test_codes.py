"""Columns that name groups."""

import pytest

import esquadro as eq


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
