"""How the prediction errors of different groupings go together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from esquadro.arrays import Floats
from esquadro.multilevel.equations import Equations, Factorised
from esquadro.multilevel.groupings import Products
from esquadro.multilevel.random_effects import RandomPart


@dataclass(frozen=True, eq=False)
class Joint:
    """Z'Z and each Λ are smaller than the covariance of all the effects, and give it."""

    products: Products
    roots: Sequence[Floats]

    def cross_variances(self, parts: Sequence[RandomPart]) -> Floats:
        """For each row, over σ²: what the sum of its groupings' own variances lacks."""
        columns = [one.columns * (one.places >= 0)[:, None] for one in parts]
        return self._factorised.cross_variances(
            [np.maximum(one.places, 0) for one in parts], columns
        )

    @cached_property
    def _factorised(self) -> Factorised:
        return Factorised(Equations(self.products), self.roots)
