"""A batch of rows as design columns. Factors stay as codes: no dummy is ever written out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from esquadro import limits
from esquadro.arrays import Integers
from esquadro.doubled import Doubled
from esquadro.errors import EsquadroError
from esquadro.formula.design import Design, Part
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, as_numbers, gaps
from esquadro.formula.selection import Tally, select
from esquadro.formula.syntax import Name
from esquadro.formula.terms import too_wide
from esquadro.formula.weights import weights_of
from esquadro.formula.width import check_levels
from esquadro.message import quoted
from esquadro.sources import Batch, Values, as_series

Cell = tuple[int, tuple[str, ...]]
"""A coded column: the position of its part in `Design.coded`, and a level of each factor."""

CHUNK_CELLS = 1 << 17
_FEWEST_CHUNK_ROWS = 256
_SAMPLED_ROWS = 2000
_COMPARED_LEVELS = 40


class Coded(NamedTuple):
    """Columns of which each row has one: `cells[codes[i]]`, holding `values[i]` or else 1."""

    codes: Integers
    cells: list[Cell]
    values: Doubled | None


class Block(NamedTuple):
    size: int
    dense: list[Doubled]
    coded: list[Coded]
    source: Rows | None
    scale: Doubled | None = None
    """The root of each row's weight, yet to be applied."""

    @property
    def rows(self) -> Rows:
        assert self.source is not None
        return self.source


class Levels(NamedTuple):
    codes: Integers
    names: list[str]


def unchecked_block(design: Design, batch: Batch) -> tuple[Block, Tally] | None:
    """The batch as it stands, if it may be; any NaN or infinity will show in the products."""
    if not design.is_plain:
        return None
    columns = [batch.columns[node.name] for node in design.dense if isinstance(node, Name)]
    if any(isinstance(values, pl.Series) and values.null_count() for values in columns):
        return None if design.masking or design.is_weighted else _without_nulls(design, batch)
    block = Block(batch.size, list(map(as_numbers, columns)), [], Rows(batch, None, {}))
    tally = Tally(batch.size, 0, 0, {})
    if any(gaps(batch.columns[key]) is not None for key in design.masking):
        return None
    if not design.is_weighted:
        return block, tally
    weights = weights_of(block.rows, design.weights, design.frequency)
    if weights.zeros() is not None:
        return None
    return block._replace(scale=weights.root(precise=False)), weights.counted(tally)


def _without_nulls(design: Design, batch: Batch) -> tuple[Block, Tally]:
    """Polars knows where its nulls are without reading the values, and drops them quickly."""
    names = [node.name for node in design.dense if isinstance(node, Name)]
    frame = pl.DataFrame({str(j): batch.columns[name] for j, name in enumerate(names)})
    nulls = zip(names, frame.null_count().row(0), strict=True)
    counts = {Input.of(name).label: count for name, count in nulls if count}
    kept = frame.drop_nulls()
    block = Block(kept.height, list(map(as_numbers, kept.get_columns())), [], None)
    return block, Tally(batch.size, 0, batch.size - kept.height, counts)


def usable_rows(design: Design, batch: Batch, fitting: bool = True) -> tuple[Rows, Tally]:
    """The rows that the model can use; for prediction, response and condition do not count."""
    keys = design.model_keys if fitting else design.predictor_keys
    batch = batch._replace(columns={key: _as_array(own) for key, own in batch.columns.items()})
    chosen, tally = select(batch, design.condition if fitting else None, keys)
    rows = Rows(batch, chosen, design.learnt)
    for key in keys:
        values = batch.columns[key]
        if values.dtype.is_float() if isinstance(values, pl.Series) else values.dtype.kind == "f":
            rows.refuse_infinite(key)
    if not (fitting and design.is_weighted):
        return rows, tally
    weights = weights_of(rows, design.weights, design.frequency)
    if (zeros := weights.zeros()) is not None:
        rows = Rows(
            batch, np.flatnonzero(~zeros) if chosen is None else chosen[~zeros], design.learnt
        )
        tally = tally._replace(weightless=int(zeros.sum()))
        weights = weights_of(rows, design.weights, design.frequency)
    return rows, weights.counted(tally)


def _as_array(values: Values) -> Values:
    """Floats with their gaps as NaN, once, where each later step would convert them anew."""
    if not (isinstance(values, pl.Series) and values.dtype == pl.Float64):
        return values
    return (values.fill_null(np.nan) if values.null_count() else values).to_numpy()


def checked_block(design: Design, batch: Batch, precise: bool) -> tuple[Block, Tally]:
    rows, tally = usable_rows(design, batch)
    scale = weights_of(rows, design.weights, design.frequency).root(precise)
    block = block_of(design, rows, precise)
    if block.coded:
        check_cells(design, (cell for coded in block.coded for cell in coded.cells), block.size)
    return block._replace(scale=scale), tally


def check_cells(design: Design, cells: Iterable[Cell], rows: int) -> None:
    """The products of a model just too wide would take a gigabyte before the layout refused it."""
    counts = {key: len(names) for key, names in levels_seen(design, cells).items()}
    # For an identifier, the layout has better advice.
    if rows not in counts.values():
        check_levels(design, counts)


def levels_seen(design: Design, cells: Iterable[Cell]) -> dict[str, set[str]]:
    seen: dict[str, set[str]] = {key: set() for key in design.factor_keys}
    for index, cell in cells:
        for key, level in zip(design.coded[index].factors, cell, strict=True):
            seen[key].add(level)
    return seen


def block_of(design: Design, rows: Rows, precise: bool) -> Block:
    dense = [rows.column(node, precise) for node in design.dense]
    return Block(rows.size, dense, coded_columns(design, rows, precise), rows)


def row_chunks(rows: int, width: int) -> Iterator[slice]:
    """Few enough rows at a time that their columns, written out, stay in cache."""
    length = max(CHUNK_CELLS // width, _FEWEST_CHUNK_ROWS)
    return (slice(start, min(start + length, rows)) for start in range(0, rows, length))


def written_out(block: Block, part: slice, places: Mapping[int | Cell, int], width: int) -> Doubled:
    """Some rows of the columns that have a place, dummies included, each as a row."""
    size = part.stop - part.start
    # The extra last row takes what has no place: the reference levels.
    high = np.zeros((width + 1, size))
    low = None
    high[places.get(0, -1)] = 1.0
    entries: list[tuple[tuple[int | Integers, slice | Integers], Doubled | None]] = [
        ((places.get(j, -1), slice(None)), values) for j, values in enumerate(block.dense, 1)
    ]
    for codes, cells, values in block.coded:
        own = np.array([places.get(cell, -1) for cell in cells], np.int64)
        entries.append(((own[codes[part]], np.arange(size)), values))
    for where, values in entries:
        high[where] = values.high[part] if values else 1.0
        if values and values.low is not None:
            low = np.zeros_like(high) if low is None else low
            low[where] = values.low[part]
    return Doubled(high[:-1], None if low is None else low[:-1])


def coded_columns(design: Design, rows: Rows, precise: bool) -> list[Coded]:
    if not design.coded:
        return []
    levels = {key: levels_of(key, rows.values(key)) for key in design.factor_keys}
    coded = [
        coded_column(index, part, [levels[key] for key in part.factors], rows, precise)
        for index, part in enumerate(design.coded)
    ]
    check_width(design, sum(len(columns.cells) for columns in coded))
    return coded


def check_width(design: Design, cells: int) -> None:
    # Reference levels are accumulated too, so the cells may outnumber the final columns.
    if len(design.dense) + cells > 2 * design.most_columns:
        raise too_wide(design.most_columns)


def levels_of(name: str, values: Values) -> Levels:
    series = as_series(values)
    if series.dtype.is_float():
        series = series + 0.0  # Makes -0.0 the same level as 0.0.
    # A sample usually shows every level, and spares hashing the rows twice.
    if len(series) > 8 * _SAMPLED_ROWS:
        sample = series.gather_every(len(series) // _SAMPLED_ROWS | 1)
        if found := _among(name, series, sample.unique()):
            return found
    found = _among(name, series, series.unique())
    assert found is not None
    return found


def _among(name: str, series: pl.Series, distinct: pl.Series) -> Levels | None:
    """None if some value is not among these."""
    if len(distinct) > limits.LEVELS:
        raise too_many_levels(name, len(distinct))
    distinct = distinct.sort()
    if series.dtype == pl.String:
        codes = series.cast(pl.Enum(distinct), strict=False).to_physical()
    elif series.dtype in (pl.Float64, pl.Int64) and _are_few_numbers(distinct):
        return _by_comparing(series.to_numpy(), distinct)
    else:
        places = np.arange(len(distinct))
        codes = series.replace_strict(distinct, places, default=None, return_dtype=pl.Int64)
    if codes.null_count() > series.null_count():
        return None
    return Levels(codes.to_numpy().astype(np.int64), [level_name(v) for v in distinct.to_list()])


def _are_few_numbers(distinct: pl.Series) -> bool:
    return 0 < len(distinct) <= _COMPARED_LEVELS and gaps(distinct) is None


def _by_comparing(values: NDArray[Any], distinct: pl.Series) -> Levels | None:
    known = distinct.to_numpy()
    codes = np.zeros(len(values), np.uint8)
    for level in known[:-1]:
        codes += values > level
    places = codes.astype(np.int64)
    is_all = np.array_equal(known.take(places), values)
    return Levels(places, list(map(level_name, distinct))) if is_all else None


def level_name(value: Any) -> str:
    """The same name for a level whether it is stored as 2, 2.0 or "2"."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(int(value))
    if hasattr(value, "as_integer_ratio"):
        return repr(float(value)).removesuffix(".0")
    return str(value)


def too_many_levels(name: str, count: int) -> EsquadroError:
    return EsquadroError(
        "As a factor, column {name} has {count:,} levels or more, and the limit is {limit:,}. "
        "If it identifies the rows, leave it out (y ~ . - {bare}). If it holds numbers stored as "
        "text, write num({bare}). If it groups them, absorb it: y ~ x | {bare}.",
        name=quoted(name),
        count=count,
        limit=limits.LEVELS,
        bare=name,
    )


def coded_column(
    index: int, part: Part, factors: Sequence[Levels], rows: Rows, precise: bool
) -> Coded:
    codes = factors[0].codes
    cells: list[tuple[str, ...]] = [(name,) for name in factors[0].names]
    for factor in factors[1:]:
        count = len(factor.names)
        pairs, codes = compact(codes * count + factor.codes, len(cells) * count)
        if len(pairs) > 2 * limits.DESIGN_COLUMNS:
            raise too_wide()
        cells = [(*cells[pair // count], factor.names[pair % count]) for pair in pairs.tolist()]
    values = rows.column(part.product, precise) if part.product else None
    return Coded(codes, [(index, cell) for cell in cells], values)


def compact(codes: Integers, size: int) -> tuple[Integers, Integers]:
    """The codes that occur, and each row's position among them."""
    if size > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    is_present = np.zeros(size, bool)
    is_present[codes] = True
    present = np.flatnonzero(is_present)
    return present, codes if len(present) == size else (np.cumsum(is_present) - 1).take(codes)
