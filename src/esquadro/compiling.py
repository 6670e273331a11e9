"""Compiling with Numba. Its cache on disk saves time, and must never stop the work."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from esquadro.errors import EsquadroError

try:
    from numba import njit
    from numba.core.caching import FunctionCache
except (ImportError, OSError) as error:
    raise EsquadroError(
        "This needs Numba, which cannot be loaded: {reason}. On Windows, install Microsoft's "
        "Visual C++ Redistributable. If Numba is not installed, install esquadro under Python "
        "3.13, which has it on every platform.",
        reason=str(error).partition("\n")[0][:200].rstrip("."),
    ) from error

Function = TypeVar("Function")


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def jit(*fastmath: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        dispatcher = njit(nogil=True, fastmath=set(fastmath))(function)
        with suppress(RuntimeError):  # No folder may be writable.
            dispatcher._cache = _ForgivingCache(function)
        return cast("Function", dispatcher)

    return decorate
