"""Groups of rows by the values of some columns, in any number, with no Python object for each."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_

import numpy as np
import polars as pl
from numpy.typing import NDArray

from esquadro.arrays import Integers
from esquadro.formula.blocks import compact
from esquadro.formula.evaluate import Rows
from esquadro.sources import as_series

_SHORT_SPAN = 1 << 12
_FEW_LEVELS = 6000


def key_frame(rows: Rows, names: Sequence[str]) -> pl.DataFrame:
    """The columns as whole numbers, floats or text, named by their positions."""
    return pl.DataFrame([key_column(rows, name).alias(str(j)) for j, name in enumerate(names)])


def key_column(rows: Rows, name: str) -> pl.Series:
    values = as_series(rows.values(name))
    if values.dtype.is_float() or values.dtype.is_decimal():
        return values.cast(pl.Float64) + 0.0  # Makes -0.0 the same as 0.0.
    if values.dtype.is_integer() or values.dtype == pl.Boolean:
        return values if values.dtype == pl.UInt64 else values.cast(pl.Int64)
    if isinstance(values.dtype, pl.Datetime):
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return values.to_physical() if values.dtype == pl.Duration else values.cast(pl.String)


def numbered(keys: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
    """The distinct rows, and the place of each row among them."""
    if counted := _counted(keys):
        offsets, low, span = counted
        present, codes = compact(offsets, span)
        return pl.Series(keys.columns[0], present + low).cast(keys.dtypes[0]).to_frame(), codes
    firsts = _first_alike(keys)
    is_first = firsts == np.arange(keys.height)
    return keys.filter(is_first), (np.cumsum(is_first) - 1).take(firsts)


def united(*frames: pl.DataFrame) -> tuple[pl.DataFrame, list[Integers]]:
    """The distinct rows of all, and the places of each one's among them."""
    keys, places = numbered(pl.concat(frames, how="vertical_relaxed", rechunk=True))
    return keys, np.split(places, np.cumsum([one.height for one in frames[:-1]]))


class Register:
    """Distinct rows, among which batch after batch can be looked up at a cost of its own size."""

    def __init__(self, known: pl.DataFrame) -> None:
        self._known = known
        self._recast: dict[tuple[pl.DataType, ...], Register] = {}

    def places(self, keys: pl.DataFrame) -> Integers:
        """-1 for a row that is not among those known."""
        if keys.dtypes != self._known.dtypes:
            common = pl.concat([self._known[:0], keys[:0]], how="vertical_relaxed").schema
            if (types := tuple(common.dtypes())) not in self._recast:
                self._recast[types] = Register(self._known.cast(common))
            return self._recast[types].places(keys.cast(common))
        if self._table is None or (values := _whole_numbers(keys)) is None:
            return self._by_hash(keys)
        below, places = self._table
        return places.take(values - below, mode="clip")

    @cached_property
    def _table(self) -> tuple[int, Integers] | None:
        """A number below those known, and the place of each number from it on."""
        if not (counted := _counted(self._known)):
            return None
        offsets, low, span = counted
        places = np.full(span + 2, -1)
        places[offsets + 1] = np.arange(len(offsets))
        return low - 1, places

    @cached_property
    def _index(self) -> tuple[NDArray[np.uint64], Integers]:
        return _sorted_hashes(self._known, 0)

    def _by_hash(self, keys: pl.DataFrame) -> Integers:
        known, known_rows = self._index
        hashes, rows = _sorted_hashes(keys, 0)  # In sorted order the search stays in the cache.
        bits = np.uint64(max(keys.height, len(known)).bit_length())
        hashes >>= bits
        tried = np.searchsorted(known, hashes << bits)
        places = np.full(keys.height, -1)
        while len(rows) and len(known):
            hopeful = (known.take(tried, mode="clip") >> bits == hashes) & (tried < len(known))
            if not hopeful.all():
                hashes, rows, tried = hashes[hopeful], rows[hopeful], tried[hopeful]
            proposed = known_rows.take(tried)
            places[rows] = proposed
            wrong = _differing(self._known[proposed], keys[rows])
            hashes, rows, tried = hashes[wrong], rows[wrong], tried[wrong] + 1
            places[rows] = -1
        return places


def places_in(known: pl.DataFrame, keys: pl.DataFrame) -> Integers:
    """For one look-up."""
    return Register(known).places(keys)


def has_many_levels(keys: pl.DataFrame) -> bool:
    """So many in one batch that its sums by level are slow to merge."""
    return keys.height > _FEW_LEVELS and len(numbered(keys)[0]) > _FEW_LEVELS


def sorting(keys: pl.DataFrame) -> Integers:
    return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy().astype(np.int64)


def spelt_keys(keys: pl.DataFrame) -> pl.Series:
    """As the levels of a factor, or of an interaction, are named."""
    texts = (
        column.cast(pl.String).str.strip_suffix(".0" if column.dtype.is_float() else "")
        for column in keys
    )
    return pl.DataFrame(list(texts)).select(pl.concat_str(pl.all(), separator=":")).to_series()


def _whole_numbers(keys: pl.DataFrame) -> Integers | None:
    """These need no hashing. A text file gives them as floats."""
    if keys.width != 1 or not keys.height or (column := keys.to_series()).has_nulls():
        return None
    if column.dtype not in (pl.Int64, pl.Float64):
        return None
    values = column.to_numpy()
    if not -(2**53) < values.min() <= values.max() < 2**53:
        return None
    if values.dtype == np.int64:
        return values
    whole = values.astype(np.int64)
    return whole if np.array_equal(whole, values) else None


def _counted(keys: pl.DataFrame) -> tuple[Integers, int, int] | None:
    """Whole numbers close together: each less the lowest, the lowest, and their span."""
    if (values := _whole_numbers(keys)) is None:
        return None
    low = int(values.min())
    span = int(values.max()) - low + 1
    return (values - low, low, span) if span <= max(8 * len(values), _SHORT_SPAN) else None


def _sorted_hashes(keys: pl.DataFrame, seed: int) -> tuple[NDArray[np.uint64], Integers]:
    """And the row of each. With the row in its last bits, a plain sort does for an argsort."""
    bits = np.uint64(keys.height.bit_length())
    own = keys.to_series().hash(seed) if keys.width == 1 else keys.hash_rows(seed)
    packed = own.to_numpy() >> bits
    packed <<= bits
    packed |= np.arange(keys.height, dtype=np.uint64)
    packed.sort()
    rows = packed & np.uint64((1 << int(bits)) - 1)
    packed ^= rows
    return packed, rows.view(np.int64)


def _first_alike(keys: pl.DataFrame, seed: int = 0) -> Integers:
    """For each row, the first that equals it. Hashes only propose: the values decide."""
    hashes, rows = _sorted_hashes(keys, seed)
    is_start = np.ones(keys.height, bool)
    np.not_equal(hashes[1:], hashes[:-1], out=is_start[1:])
    firsts = np.empty(keys.height, np.int64)
    firsts[rows] = rows[is_start].take(np.cumsum(is_start) - 1)
    if len(clashing := _differing(keys[firsts], keys)):
        firsts[clashing] = clashing[_first_alike(keys[clashing], seed + 1)]
    return firsts


def _differing(one: pl.DataFrame, other: pl.DataFrame) -> Integers:
    pairs = zip(one.get_columns(), other.get_columns(), strict=True)
    differs = reduce(or_, (mine.ne_missing(theirs) for mine, theirs in pairs))
    return differs.arg_true().to_numpy().astype(np.int64)
