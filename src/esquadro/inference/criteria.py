"""The normal likelihood, with AIC and BIC as R gives them."""

import math
from typing import Any, NamedTuple

import numpy as np


class Criteria(NamedTuple):
    """Numbers, or arrays of them."""

    log_likelihood: Any
    aic: Any
    bic: Any


def criteria(log_rss: Any, n: Any, log_weights: Any, parameters: int) -> Criteria:
    """`log_weights` is the log determinant of the weights. σ² is added to the `parameters`."""
    log: Any = np.log if isinstance(n, np.ndarray) else math.log
    deviance = n * (log(2 * math.pi / n) + 1 + log_rss) - log_weights
    return Criteria(-deviance / 2, *penalised(-deviance / 2, n, parameters + 1))


def penalised(log_likelihood: Any, n: Any, parameters: int) -> tuple[Any, Any]:
    """AIC and BIC."""
    log: Any = np.log if isinstance(n, np.ndarray) else math.log
    return 2 * parameters - 2 * log_likelihood, log(n) * parameters - 2 * log_likelihood
