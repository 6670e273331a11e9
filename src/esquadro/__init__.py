"""Linear regression, from the file as it is to numbers that you can publish."""

from esquadro.errors import EsquadroError
from esquadro.inspection import Reading, read
from esquadro.regression.api import load, ols, ols_arrays
from esquadro.regression.fit import Fit

__version__ = "0.1.0"
__all__ = ["EsquadroError", "Fit", "Reading", "load", "ols", "ols_arrays", "read"]
