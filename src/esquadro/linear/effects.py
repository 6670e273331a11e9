"""The effects of the absorbed levels."""

import numpy as np
import polars as pl

from esquadro.errors import AbsentError
from esquadro.moments.keys import sorting, spelt_keys
from esquadro.solving.projection import Projection


def effect_table(projection: Projection) -> pl.DataFrame:
    absorption = projection.absorption
    if absorption is None:
        raise AbsentError('The model absorbs no factor. Name one after "|": y ~ x | group.')
    of_columns = absorption.of_columns(projection.layout.positions)
    to_residual = np.append(-projection.units.coefficients(projection.coefficients), 1.0)
    effects = of_columns.high @ to_residual + of_columns.low @ to_residual
    dummies = absorption.dummies
    sizes = zip(dummies.starts, dummies.crossing.sizes, strict=True)
    first, *others = parts = [slice(start, start + size) for start, size in sizes]
    for part in others:
        mean = np.average(effects[part], weights=dummies.level_weights[part])
        effects[part] -= mean
        effects[first] += mean
    factors = zip(projection.design.absorbed_labels, dummies.crossing.keys, parts, strict=True)
    return pl.concat(
        pl.DataFrame(
            {
                "factor": label,
                "level": spelt_keys(keys),
                "weight": dummies.level_weights[part],
                "effect": effects[part],
            }
        )[sorting(keys)]
        for label, keys, part in factors
    )
