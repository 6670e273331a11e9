"""Figures, with how much of each is worth showing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from esquadro.translation import punctuated
from esquadro.typography import with_power_of_ten

_SMALLEST_SHOWN_P = 1e-300
_ABSENT = "."
_MOST_SHARED_DECIMALS = 8


@dataclass(frozen=True)
class Number:
    """A value with the significant digits, or else the decimals, worth showing."""

    value: float
    digits: int = 6
    decimals: int | None = None
    trim: bool = False
    """Whether it is a value as typed, which needs no trailing zeros."""
    bracketed: bool = False
    stars: str = ""
    """Or other marks after it, such as the letters of a mean."""

    def __format__(self, _specification: str) -> str:
        text = with_power_of_ten(punctuated(self.plain())) if math.isfinite(self.value) else _ABSENT
        return (f"({text})" if self.bracketed else text) + self.stars

    def plain(self) -> str:
        """As a program would read it."""
        value = self.value
        if self.decimals is not None and abs(value) < 1e9:
            return f"{value:z.{self.decimals}f}"
        if self.trim and abs(value) < 1e12:
            return f"{value:z.{12 if float(value).is_integer() else self.digits}g}"
        if value == 0:
            return "0"
        exponent = int(f"{value:.{self.digits - 1}e}".partition("e")[2])
        if -5 < exponent < 9:
            return f"{value:.{max(self.digits - 1 - exponent, 0)}f}"
        return f"{value:.{min(self.digits - 1, 4)}e}"


@dataclass(frozen=True)
class PValue:
    value: float
    stars: str = ""

    def __format__(self, _specification: str) -> str:
        if math.isnan(self.value):
            return _ABSENT
        bound = "<" if self.value < _SMALLEST_SHOWN_P else ""
        return bound + with_power_of_ten(punctuated(self.plain())) + self.stars

    def plain(self) -> str:
        if self.value < _SMALLEST_SHOWN_P:
            return f"{_SMALLEST_SHOWN_P:.0e}"
        return f"{self.value:.4f}" if self.value >= 1e-4 else f"{self.value:.1e}"


def shared_decimals(values: Iterable[float], digits: int) -> int | None:
    """Those that give the smallest of the values so many digits. None if they would be too many."""
    sizes = [abs(value) for value in values if math.isfinite(value) and value]
    rounding = 1e-9 * max(sizes, default=0.0)
    smallest = min((size for size in sizes if size > rounding), default=1.0)
    decimals = max(digits - 1 - math.floor(math.log10(smallest)), 0)
    return decimals if decimals <= _MOST_SHARED_DECIMALS else None


def brief(value: float, digits: int = 4) -> Number:
    """For a figure within a sentence."""
    return Number(value, digits)
