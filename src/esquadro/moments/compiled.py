"""The Numba twins of `kernels.py`, for tall designs.

Columns arrive as addresses and strides, so one compiled version serves any number of them
and none is copied whole. The caller keeps the arrays alive.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic
from numpy.typing import NDArray

from esquadro.arrays import Floats, Integers
from esquadro.compiling import jit

BLOCK_ROWS = 512
# Rows a power of two apart would compete for the same cache sets.
_ROW_LENGTH = BLOCK_ROWS + 8
_TILE = 4
_WIDEST_FETCHING = 32
_ROWS_AHEAD = 24


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_typing_context: Any, _address: Any) -> Any:
    pointer = types.CPointer(types.float64)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_typing_context: Any, _address: Any) -> Any:
    """A hint to fetch a cache line. Unlike a read, it is harmless past the end of an array."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        flag = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        hint = get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading = flag(0)
        into_level_2 = flag(2)
        as_data = flag(1)
        address = builder.inttoptr(arguments[0], pointer)
        builder.call(hint, [address, for_reading, into_level_2, as_data])
        return context.get_dummy_value()

    return types.void(types.intp), generate


@jit()
def fetch_ahead(places: Integers, start: int, stop: int) -> None:
    for j in range(len(places)):
        for row in range(start, stop, 8):
            _prefetch(places[j, 0] + places[j, 1] * row)


@jit()
def fetch_row(table: NDArray[Any], codes: Integers, i: int) -> None:
    """The row that the codes will soon ask for, which a long table does not have in the cache."""
    step = table.strides[0]
    address = np.intp(table.ctypes.data) + step * codes[min(i + _ROWS_AHEAD, len(codes) - 1)]
    _prefetch(address)
    _prefetch(address + step - 8)


@jit()
def _new_buffer(width: int) -> Floats:
    """Zeroed rows in whole tiles, aligned to a cache line, the first of them all ones."""
    height = -(-width // _TILE) * _TILE
    memory = np.zeros(height * _ROW_LENGTH + 8)
    skip = (-np.intp(memory.ctypes.data) % 64) // 8
    buffer = memory[skip : skip + height * _ROW_LENGTH].reshape(height, _ROW_LENGTH)
    for i in range(_ROW_LENGTH):
        buffer[0, i] = 1.0
    return buffer


@jit()
def fill(buffer: Floats, places: Integers, shift: Floats, start: int, count: int) -> None:
    """Copy rows of the columns, less their shifts, under the buffer's row of ones."""
    for j in range(len(places)):
        address = places[j, 0]
        stride = places[j, 1]
        target = buffer[j + 1]
        origin = shift[j + 1]
        if stride == 8:
            column = carray(_pointer(address + 8 * start), count)
            for i in range(count):
                target[i] = column[i] - origin
        else:
            for i in range(count):
                target[i] = _pointer(address + stride * (start + i))[0] - origin


@jit()
def column_at(place: Integers, start: int, count: int, spare: Floats) -> Floats:
    """Some rows of a column: a view if they are contiguous, and otherwise a copy in `spare`."""
    if place[1] == 8:
        return carray(_pointer(place[0] + 8 * start), count)  # type: ignore[no-any-return]
    for i in range(count):
        spare[i] = _pointer(place[0] + place[1] * (start + i))[0]
    return spare[:count]


@jit()
def _weight(buffer: Floats, width: int, scale: Floats) -> None:
    """An empty scale does nothing."""
    for j in range(1, width):
        column = buffer[j]
        for i in range(len(scale)):
            column[i] *= scale[i]
    for i in range(len(scale)):
        buffer[0, i] = scale[i]


@jit("reassoc", "contract")
def _tile(buffer: Floats, top: int, left: int, count: int, out: Floats) -> None:
    """Sixteen sums of products, written out so that they stay in vector registers."""
    a0 = buffer[top]
    a1 = buffer[top + 1]
    a2 = buffer[top + 2]
    a3 = buffer[top + 3]
    b0 = buffer[left]
    b1 = buffer[left + 1]
    b2 = buffer[left + 2]
    b3 = buffer[left + 3]
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
    s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
    for i in range(count):
        x0 = a0[i]
        x1 = a1[i]
        x2 = a2[i]
        x3 = a3[i]
        y0 = b0[i]
        y1 = b1[i]
        y2 = b2[i]
        y3 = b3[i]
        s00 = s00 + x0 * y0
        s01 = s01 + x0 * y1
        s02 = s02 + x0 * y2
        s03 = s03 + x0 * y3
        s10 = s10 + x1 * y0
        s11 = s11 + x1 * y1
        s12 = s12 + x1 * y2
        s13 = s13 + x1 * y3
        s20 = s20 + x2 * y0
        s21 = s21 + x2 * y1
        s22 = s22 + x2 * y2
        s23 = s23 + x2 * y3
        s30 = s30 + x3 * y0
        s31 = s31 + x3 * y1
        s32 = s32 + x3 * y2
        s33 = s33 + x3 * y3
    r0 = out[top]
    r1 = out[top + 1]
    r2 = out[top + 2]
    r3 = out[top + 3]
    r0[left] = s00
    r0[left + 1] = s01
    r0[left + 2] = s02
    r0[left + 3] = s03
    r1[left] = s10
    r1[left + 1] = s11
    r1[left + 2] = s12
    r1[left + 3] = s13
    r2[left] = s20
    r2[left + 1] = s21
    r2[left + 2] = s22
    r2[left + 3] = s23
    r3[left] = s30
    r3[left + 1] = s31
    r3[left + 2] = s32
    r3[left + 3] = s33


@jit("reassoc", "contract")
def _dot(left: Floats, right: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * right[i]
    return total


@jit()  # No fastmath: it would optimise the compensation away.
def _add_compensated(total: Floats, lost: Floats, addend: Floats) -> None:
    for i in range(len(total)):
        corrected = addend[i] - lost[i]
        updated = total[i] + corrected
        lost[i] = (updated - total[i]) - corrected
        total[i] = updated


@jit()
def cross_products(places: Integers, shift: Floats, rows: int, scale: Floats) -> Floats:
    width = len(shift)
    buffer = _new_buffer(width)
    height = len(buffer)
    total = np.zeros(height**2)
    lost = np.zeros(height**2)
    flat = np.zeros(height**2)
    block = flat.reshape(height, height)
    # A narrow design waits on memory, so each tile also fetches its share of the next block.
    tiles = (height // _TILE) * (height // _TILE + 1) // 2
    share = -(-BLOCK_ROWS // (8 * tiles)) * 8 if height <= _WIDEST_FETCHING else 0
    for start in range(0, rows, BLOCK_ROWS):
        count = min(BLOCK_ROWS, rows - start)
        fill(buffer, places, shift, start, count)
        _weight(buffer, width, scale[start : start + count])
        ahead = start + BLOCK_ROWS
        for top in range(0, height, _TILE):
            for left in range(top, height, _TILE):
                if share:
                    fetch_ahead(places, ahead, min(ahead + share, start + 2 * BLOCK_ROWS))
                    ahead += share
                _tile(buffer, top, left, count, block)
        _add_compensated(total, lost, flat)
    products = np.zeros((width, width))
    for j in range(width):
        for k in range(j, width):
            products[j, k] = products[k, j] = total[j * height + k]
    return products


@jit()
def residual_products(
    places: Integers, shift: Floats, weights: Floats, residual: Floats, scale: Floats
) -> Floats:
    width = len(shift)
    rows = len(residual)
    buffer = _new_buffer(width)
    total = np.zeros(width + 1)
    lost = np.zeros(width + 1)
    block = np.zeros(width + 1)
    for start in range(0, rows, BLOCK_ROWS):
        count = min(BLOCK_ROWS, rows - start)
        fill(buffer, places, shift, start, count)
        _weight(buffer, width, scale[start : start + count])
        part = residual[start : start + count]
        for j in range(width):
            column = buffer[j]
            weight = weights[j]
            for i in range(count):
                part[i] += weight * column[i]
        for j in range(width):
            block[j] = _dot(buffer[j], part, count)
        block[width] = _dot(part, part, count)
        _add_compensated(total, lost, block)
    return total


@jit()  # No fastmath, for the compensation's sake.
def group_sums(
    places: Integers, shift: Floats, codes: Integers, weights: Floats, totals: Floats
) -> None:
    """Each row of `totals` takes a group's sums, and then what rounding took from them."""
    width = len(shift)
    buffer = _new_buffer(width)
    row = np.empty(width)
    for start in range(0, len(codes), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(codes) - start)
        fill(buffer, places, shift, start, count)
        _weight(buffer, width, weights[start : start + count])
        for i in range(count):
            fetch_row(totals, codes, start + i)
            group = codes[start + i]
            for j in range(width):
                row[j] = buffer[j, i] - totals[group, width + j]
            for j in range(width):
                updated = totals[group, j] + row[j]
                totals[group, width + j] = (updated - totals[group, j]) - row[j]
                totals[group, j] = updated


@jit("contract")
def group_products(places: Integers, shifts: Floats, codes: Integers, weights: Floats) -> Floats:
    size, width = shifts.shape
    buffer = _new_buffer(width)
    row = np.empty(width)
    none = np.zeros(width)
    packed = np.zeros((size, width * (width + 1) // 2))
    for start in range(0, len(codes), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(codes) - start)
        fill(buffer, places, none, start, count)
        for i in range(count):
            group = codes[start + i]
            weight = weights[start + i] if len(weights) else 1.0
            place = 0
            for j in range(width):
                row[j] = buffer[j, i] - shifts[group, j]
                weighted = weight * row[j]
                for k in range(j + 1):
                    packed[group, np.uint64(place + k)] += weighted * row[np.uint64(k)]
                place += j + 1
    products = np.empty((width, width, size))
    for j in range(width):
        for k in range(j + 1):
            for group in range(size):
                products[j, k, group] = products[k, j, group] = packed[group, j * (j + 1) // 2 + k]
    return products


@jit()
def cut(rest: Floats, radix: float) -> tuple[Floats, Integers, Integers]:
    values = np.empty((5 * len(rest), rest.shape[1]))
    labels = np.empty((5 * len(rest), 2), np.int64)
    count = 0
    for row in range(len(rest)):
        column = rest[row]
        depth = 0
        remains = True
        while remains:
            if count == len(values):
                values = _doubled(values)
                labels = _doubled(labels)
            piece = values[count]
            used = False
            remains = False
            for i in range(len(column)):
                whole = np.rint(column[i])
                piece[i] = whole
                column[i] = (column[i] - whole) * radix
                used |= whole != 0.0
                remains |= column[i] != 0.0
            labels[count, 0] = row
            labels[count, 1] = depth
            count = count + used
            depth = depth + 1
    return values[:count], labels[:count, 0], labels[:count, 1]


@jit()
def _doubled(table: NDArray[Any]) -> NDArray[Any]:
    longer = np.empty((2 * len(table), table.shape[1]), table.dtype)
    for i in range(len(table)):
        for j in range(table.shape[1]):
            longer[i, j] = table[i, j]
    return longer
