"""Opening a saved model of any kind."""

from os import PathLike
from typing import Any

from esquadro.errors import path_of
from esquadro.regression.fit import Fit
from esquadro.regression.prediction import Model
from esquadro.regression.storage import read_model


def load(path: str | PathLike[str]) -> Any:
    """The `Fit`, `Ridge` or `Pcr` that `save` wrote. It answers all that needs no rows."""

    def build(fit: Fit, shrinkage: dict[str, Any] | None) -> Model:
        if shrinkage is None:
            return fit
        from esquadro.shrinkage.api import restored

        return restored(fit, shrinkage)

    return read_model(path_of(path), build)
