"""Fits of SAS's printed examples, and figures held to their printed digits."""

import json
from decimal import Decimal

import esquadro as eq


def assert_prints_as(value, printed):
    if printed.startswith("<"):
        assert 0 < value < float(printed[1:])
    else:
        half_unit = Decimal(5).scaleb(Decimal(printed).as_tuple().exponent - 1)
        assert abs(Decimal(value) - Decimal(printed)) <= half_unit * Decimal("1.000001")


def sas_fit(reference, name, key, level=0.95):
    listing = json.loads((reference / f"sas/{name}.json").read_text())
    derived = {
        "YearSq": "I(Year^2)",
        "Dif": "I(RunPulse - RestPulse)",
        "x1x2": "x1:x2",
        "x1x1": "I(x1^2)",
    }
    right = " + ".join(derived.get(x, x) for x in listing[key]["x"])
    return eq.ols(f"{listing['y']} ~ {right}", reference / f"sas/{name}.csv", level=level), listing[
        key
    ]
