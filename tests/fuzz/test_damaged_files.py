"""A damaged model, text file or workbook is read or refused, and never ends in a traceback."""

import contextlib
import io
import json
import re
import zipfile
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings, strategies as st
from oracle import SERIES, TESTS, refused

import esquadro as eq

MODELS = sorted((TESTS / "saved_models").glob("*/*.json"))
CASES = sorted((TESTS / "sources/cases").iterdir())
_JUNK = [None, "x", "", "y ~ z", -1, 0, 1, 2, 0.5, 10**6, 10**30, 1e308, [], {}, [[1]], True]
USES = (
    lambda model: (str(model), model.to_dict(), model.pages()),
    lambda model: model.predict(SERIES[:20]),
    lambda model: model.predict(SERIES[:20], "prediction"),
    lambda model: eq.loads(model.saved()),
    lambda model: str(eq.compare(model, model)),
    lambda model: str(eq.test(model, "x")),
    lambda model: str(eq.slopes(model, "x")),
    lambda model: str(eq.means(model, "f")),
    lambda model: str(eq.anova(model)),
    lambda model: str(eq.ridge(model)),
    lambda model: str(eq.merge(model, model)),
)


def places(holder):
    """Of each value in it, but only the ends of a list."""
    for key in list(holder) if isinstance(holder, dict) else sorted({0, len(holder) - 1}):
        yield holder, key
        if isinstance(holder[key], dict | list) and holder[key]:
            yield from places(holder[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=100)
@given(st.sampled_from(MODELS), st.randoms(use_true_random=True))
def test_a_damaged_model_that_opens_can_be_used(path, random):
    saved = json.loads(path.read_text("utf-8"))
    every = list(places(saved))
    holder, key = random.choice(every)
    match random.randrange(4):
        case 0:
            del holder[key]
        case 1 if isinstance(holder, list):
            holder.append(holder[key])
        case 1:
            other, its = random.choice(every)
            holder[key] = json.loads(json.dumps(other[its]))
        case _:
            holder[key] = random.choice(_JUNK)
    with contextlib.suppress(eq.EsquadroError):
        model = eq.loads(json.dumps(saved))
        for use in USES:
            with contextlib.suppress(eq.EsquadroError):
                use(model)


def test_the_fixed_part_of_a_mixed_model_can_be_compared():
    """That is what is left without its variances, and what its analyses pickle."""
    saved = json.loads((TESTS / "saved_models/kinds/v2-mixed.json").read_text("utf-8"))
    del saved["mixed"]
    fixed = eq.loads(json.dumps(saved))
    assert "Intercept" in str(eq.compare(fixed, eq.ols("y ~ x", SERIES)))


@pytest.mark.parametrize(
    ("kind", "path", "junk"),
    [
        ("v1-weighted", ("solution", "residual_norms", -1), 1e308),
        ("v1-gmm", ("instrument_tests", 0, "df"), 10**30),
        ("v1-gmm", ("instrument_tests", 0, "term"), []),
        ("v1-ar1", ("errors", "df"), 10**30),
        ("v1-absorbed", ("absorption", "levels", 0, 0, 1), 0.5),
        ("v1-absorbed", ("columns", -1, "levels"), [1]),
    ],
)
def test_damage_that_would_show_later_is_refused_at_once(kind, path, junk):
    saved = json.loads((TESTS / f"saved_models/kinds/{kind}.json").read_text("utf-8"))
    reduce(getitem, path[:-1], saved)[path[-1]] = junk
    with refused("damaged"):
        eq.loads(json.dumps(saved))


def test_a_total_is_found_beside_squares_out_of_range(write):
    text = "name,x,y\na,1e200,1\nb,2,5\nc,-3e200,2\nd,4,9\nTotal,,17\n"
    assert eq.read(write(text)).to_polars()["y"].to_list() == [1, 5, 2, 9]


def damaged(content, random, pieces):
    for _ in range(random.randint(1, 4)):
        start = random.randrange(len(content) + 1)
        end = start + random.choice([0, 0, 1, 1, 3, 20])
        elsewhere = content[random.randrange(len(content) + 1) :][:30]
        content = content[:start] + random.choice([b"", elsewhere, *pieces]) + content[end:]
    return content


def read_and_fitted(path):
    with contextlib.suppress(eq.EsquadroError):
        try:
            reading = eq.read(path)
        except eq.UnclearError as error:
            reading = eq.read(path, **error.question.choices[-1].options)
        table = reading.to_polars()
        assert str(reading) and json.dumps(reading.to_dict(), allow_nan=False)
        assert eq.ols(f"`{table.columns[-1]}` ~ 1", path).n <= table.height


_OF_TEXT = [
    *(bytes([byte]) for byte in b"\n\r\t ,;.\"'#-*%()/:0\0\xff"),
    *(
        word.encode()
        for word in ("Total", "\nTotal;", "1e999", "9" * 25, "2021-13", "NA", "−", "¹")
    ),
]


@settings(max_examples=60)
@given(
    st.sampled_from([path for path in CASES if path.suffix in (".csv", ".txt")]),
    st.randoms(use_true_random=True),
)
def test_a_damaged_text_file(write, path, random):
    read_and_fitted(write(damaged(path.read_bytes(), random, _OF_TEXT)))


_OF_SHEETS = [b"0", b"9", b"-", b"Z", b"e9", b"99999", b"<", b'"', b"Total"]


@settings(max_examples=60)
@given(
    st.sampled_from([path for path in CASES if path.suffix == ".xlsx"]),
    st.randoms(use_true_random=True),
)
def test_a_damaged_workbook(write, path, random):
    """Most harm is done to values and addresses, since the rest only breaks the XML."""
    part = random.choice(["sheet1.xml"] * 5 + ["styles.xml", "workbook.xml", "sharedStrings.xml"])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(part):
                values = list(re.finditer(rb'(?<==")[^"]{1,12}(?=")|(?<=>)[^<]+', content))
                start, end = random.choice(values).span()
                own = damaged(content[start:end], random, _OF_SHEETS)
                content = content[:start] + own + content[end:]
            new.writestr(name, content)
    read_and_fitted(write(stream.getvalue(), "data.xlsx"))
