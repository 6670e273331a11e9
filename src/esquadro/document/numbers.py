"""Figures, with how much of each is worth showing."""

import math
from dataclasses import dataclass

from esquadro.translation import punctuated

_SMALLEST_SHOWN_P = 1e-300
_ABSENT = "."


@dataclass(frozen=True)
class Number:
    """A value with the significant digits, or else the decimals, worth showing."""

    value: float
    digits: int = 6
    decimals: int | None = None
    trim: bool = False
    """Whether it is a value as typed, which needs no trailing zeros."""
    bracketed: bool = False

    def __format__(self, _specification: str) -> str:
        text = punctuated(self._in_english()) if math.isfinite(self.value) else _ABSENT
        return f"({text})" if self.bracketed else text

    def _in_english(self) -> str:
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

    def __format__(self, _specification: str) -> str:
        if math.isnan(self.value):
            return _ABSENT
        if self.value < _SMALLEST_SHOWN_P:
            return f"<{_SMALLEST_SHOWN_P:.0e}"
        return punctuated(f"{self.value:.4f}" if self.value >= 1e-4 else f"{self.value:.1e}")


def brief(value: float, digits: int = 4) -> Number:
    """For a figure within a sentence."""
    return Number(value, digits)
