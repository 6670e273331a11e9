"""Linear regression, from the file as it is to numbers that you can publish."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esquadro.errors import EsquadroError
    from esquadro.inspection import Reading, read
    from esquadro.regression.api import load, ols, ols_arrays
    from esquadro.regression.fit import Fit

__version__ = "0.1.0"
__all__ = ["EsquadroError", "Fit", "Reading", "load", "ols", "ols_arrays", "read"]

_MODULES = ("errors", "regression.api", "inspection")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `--help` and a mistyped option need not wait for Polars."""
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"esquadro.{module}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module 'esquadro' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
