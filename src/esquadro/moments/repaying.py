"""When to load the compiled kernels: once they would have saved as long as they take to load.

A script that fits once never waits for them, and a long session loses at most that wait again.
"""

import sys
from functools import cache
from importlib import import_module

from esquadro.errors import EsquadroError

_LOADING_SECONDS = 0.4
# Smaller jobs never switch, so their last digits do not depend on what came before.
_LEAST_SECONDS = 1e-4
_forgone = 0.0


def is_worth_compiling(seconds_saved: float) -> bool:
    """For a job that is about to be done, one way or the other."""
    global _forgone
    if seconds_saved < _LEAST_SECONDS:
        return False
    _forgone += seconds_saved
    is_repaid = _forgone >= _LOADING_SECONDS or "esquadro.compiling" in sys.modules
    return is_repaid and _has_numba()


@cache
def _has_numba() -> bool:
    try:
        import_module("esquadro.compiling")
    except EsquadroError:
        return False
    return True
