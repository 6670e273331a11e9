"""Which hundred years the years of two digits stand for."""

from collections.abc import Collection
from itertools import pairwise

USUAL_FIRST_YEAR = 1950
_RECENT = range(1970, 2028)
# Years this far apart are not of one run.
_PLAIN_BREAK = 25


def in_century(two_digits: int, first_year: int) -> int:
    return first_year + (two_digits - first_year) % 100


def are_recent(two_digits: Collection[int]) -> bool:
    """Whether they lie so well within the usual hundred that their run will hardly leave it."""
    return all(in_century(year, USUAL_FIRST_YEAR) in _RECENT for year in two_digits)


def runs(two_digits: Collection[int]) -> list[tuple[int, int]]:
    """The first and last year of each way to keep them in one piece. Mostly there is one."""
    years = sorted(in_century(year, USUAL_FIRST_YEAR) for year in two_digits)
    usual = years[0], years[-1]
    breaks = sorted((later - earlier, earlier, later) for earlier, later in pairwise(years))
    usual_break = 100 - (years[-1] - years[0])
    if not breaks or usual_break >= _PLAIN_BREAK or usual_break > 2 * breaks[-1][0]:
        return [usual]
    widest, earlier, later = breaks[-1]
    shifted = later - 100, earlier
    is_plain = widest > 2 * usual_break and all(widest > 2 * other for other, *_ in breaks[:-1])
    return [shifted] if is_plain else [usual, shifted]


def centred(run: tuple[int, int]) -> int:
    """The first year of the hundred about the run, in which other files may go on with it."""
    first, last = run
    return first - (99 - (last - first)) // 2
