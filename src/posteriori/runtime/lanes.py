"""A register's worth of float64 values, which a kernel computes on at once.

The inner loops of scoring run over classes, and are too short for LLVM to vectorise by itself.
These few operations say it outright, and LLVM maps them to whatever the processor has.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from posteriori.runtime.jit import inlined

Lanes = Any
# These are the features that Numba compiles for, and by which it tells its cached kernels apart.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS_MASKS = "+avx512f" in _FEATURES  # without them, writing part of a register is slow
WIDTH = 8 if _HAS_MASKS else 4
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(_INT64, WIDTH)
_POSITIONS = ir.Constant(_BITS, list(range(WIDTH)))


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The address of ``matrix[row, column]``, how much of the row remains from there, and its stride."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = [context.cast(builder, arguments[i], signature.args[i], types.int64) for i in (1, 2)]
    address = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, index)
    remaining = builder.sub(builder.extract_value(matrix.shape, 1), index[1])
    return address, remaining, builder.extract_value(matrix.strides, 1)


def _inside(builder: Any, remaining: Any) -> Any:
    return builder.icmp_signed("<", _POSITIONS, _repeat(builder, remaining))


def _gather_by_hand(builder: Any, address: Any, remaining: Any, stride: Any, stored: Any) -> Any:
    """Without a branch: a lane past the end of the row reads the row's last value, and is then cleared."""
    values = zeros = ir.Constant(stored, None)
    last, start = builder.sub(remaining, _INT64(1)), builder.ptrtoint(address, _INT64)
    for lane in range(WIDTH):
        step = builder.select(builder.icmp_signed("<", last, _INT64(lane)), last, _INT64(lane))
        own = builder.inttoptr(builder.add(start, builder.mul(step, stride)), address.type)
        values = builder.insert_element(values, builder.load(own, align=1), _INT32(lane))
    return builder.select(_inside(builder, remaining), values, zeros)


def _store_by_hand(builder: Any, values: Any, address: Any, remaining: Any) -> None:
    with builder.if_else(builder.icmp_signed(">=", remaining, _INT64(WIDTH)), likely=True) as (whole, part):
        with whole:
            builder.store(values, builder.bitcast(address, _VECTOR.as_pointer()), align=8)
        with part:
            for lane in range(WIDTH - 1):
                with builder.if_then(builder.icmp_signed(">", remaining, _INT64(lane))):
                    value = builder.extract_element(values, _INT32(lane))
                    builder.store(value, builder.gep(address, [_INT64(lane)]))


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = signature.args[0]
    address, remaining, stride = _locate(context, builder, signature, arguments)
    inside = _inside(builder, remaining)
    stored = ir.VectorType(context.get_data_type(matrix.dtype), WIDTH)
    is_float = isinstance(matrix.dtype, types.Float)
    suffix = f"v{WIDTH}{'f' if is_float else 'i'}{matrix.dtype.bitwidth}"
    rest = _INT32(1), inside, ir.Constant(stored, None)
    if matrix.layout == "C":
        values = _call(builder, f"llvm.masked.load.{suffix}.p0", stored, address, *rest)
    elif not _HAS_MASKS:
        values = _gather_by_hand(builder, address, remaining, stride, stored)
    else:
        steps = builder.mul(_POSITIONS, _repeat(builder, stride))
        addresses = builder.add(_repeat(builder, builder.ptrtoint(address, _INT64)), steps)
        address = builder.inttoptr(addresses, ir.VectorType(address.type, WIDTH))
        values = _call(builder, f"llvm.masked.gather.{suffix}.v{WIDTH}p0", stored, address, *rest)
    widen = builder.fpext if is_float else builder.sitofp if matrix.dtype.signed else builder.uitofp
    return widen(values, _VECTOR)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """``matrix[row, column : column + WIDTH]`` of a matrix of numbers, with zeros past the end of the row."""
    return _lanes(matrix, row, column), _load


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    """Write to ``matrix[row, column : column + WIDTH]``, stopping at the end of the row."""
    if matrix.layout != "C" or matrix.dtype != types.float64:
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, remaining, _ = _locate(context, builder, signature, arguments)
        if _HAS_MASKS:
            name = f"llvm.masked.store.v{WIDTH}f64.p0"
            _call(builder, name, ir.VoidType(), arguments[3], address, _INT32(1), _inside(builder, remaining))
        else:
            _store_by_hand(builder, arguments[3], address, remaining)

    return types.none(matrix, row, column, values), build


def _register_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(builder.bitcast(matrix.data, _VECTOR.as_pointer()), [row])


@intrinsic
def load_row(_: Any, registers: Any, row: Any) -> Any:
    """A whole row of a matrix from ``aligned_zeros``. It is quicker than ``load``, since it needs no mask."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_register_at(context, builder, signature, arguments), align=8)

    return _lanes(registers, row), build


@intrinsic
def store_row(_: Any, registers: Any, row: Any, values: Any) -> Any:
    """The opposite of ``load_row``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _register_at(context, builder, signature, arguments), align=8)

    return types.none(registers, row, values), build


def _fetch(builder: Any, address: Any) -> None:
    address = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Ask for ``matrix[row, column]`` ahead of its use. It is harmless outside the matrix."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _fetch(builder, _locate(context, builder, signature, arguments)[0])

    return types.none(matrix, row, column), build


@intrinsic
def prefetch_item(_: Any, vector: Any, index: Any) -> Any:
    """As ``prefetch``, for ``vector[index]``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(vector)(context, builder, arguments[0])
        position = context.cast(builder, arguments[1], index, types.int64)
        _fetch(builder, cgutils.get_item_pointer(context, builder, vector, array, [position]))

    return types.none(vector, index), build


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, context.cast(builder, arguments[0], number, types.float64))

    return _lanes(number), build


@intrinsic
def where_known(_: Any, probe: Any, known: Any, blank: Any) -> Any:
    """Lane by lane, ``blank`` where ``probe`` is NaN and ``known`` elsewhere."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("ord", arguments[0], arguments[0]), *arguments[1:])

    return _lanes(probe, known, blank), build


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), right, left)


@intrinsic
def is_above(_: Any, values: Any, bound: Any) -> Any:
    """Lane by lane, 1 where ``values`` is above ``bound`` and 0 elsewhere."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered(">", *arguments), _VECTOR)

    return _lanes(values, bound), build


@intrinsic
def any_outside(_: Any, values: Any, low: Any, high: Any) -> Any:
    """Whether any lane of ``values`` is below ``low`` or above ``high``. NaN is neither."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        below = builder.fcmp_ordered("<", arguments[0], arguments[1])
        above = builder.fcmp_ordered(">", arguments[0], arguments[2])
        bits = builder.bitcast(builder.or_(below, above), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, ir.IntType(WIDTH)(0))

    return types.boolean(values, low, high), build


@intrinsic
def at_least(_: Any, values: Any, lowest: Any) -> Any:
    """Lane by lane, the larger of the two. NaN in ``values`` stays NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _larger(builder, *arguments)

    return _lanes(values, lowest), build


def _fold(builder: Any, values: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the lanes in halves, which takes fewer steps than a running total."""
    for step in (4, 2, 1) if WIDTH == 8 else (2, 1):
        partners = ir.Constant(ir.VectorType(_INT32, WIDTH), [lane ^ step for lane in range(WIDTH)])
        values = combine(values, builder.shuffle_vector(values, values, partners))
    return builder.extract_element(values, _INT32(0))


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fold(builder, arguments[0], builder.fadd)

    return types.float64(values), build


@intrinsic
def highest(_: Any, values: Any) -> Any:
    """The largest of the lanes. If one is NaN, the result may or may not be."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fold(builder, arguments[0], partial(_larger, builder))

    return types.float64(values), build


@intrinsic
def _power_of_two(_: Any, biased: Any) -> Any:
    """Move the lowest bits into the exponent field."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.shl(builder.bitcast(arguments[0], _BITS), _repeat(builder, _INT64(52)))
        return builder.bitcast(bits, _VECTOR)

    return _lanes(biased), build


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _lanes(left, right), build

    @overload(operation)
    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

_ROUNDER = 2.0**52 + 1023  # adding it leaves a whole number, with the exponent's bias, in the lowest bits
_LN2 = math.log(2)
_LN2_REST = 2.3190468138462996e-17  # what a float64 lacks of it
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@inlined
def exp(values: Lanes, lowest: float) -> Lanes:
    """``e ** values``, for values under 709. Results stop falling at ``e ** lowest``, which must be above -708.4."""
    values = at_least(values, spread(lowest))
    biased = values * spread(1 / _LN2) + spread(_ROUNDER)
    twos = biased - spread(_ROUNDER)
    rest = values - twos * spread(_LN2) - twos * spread(_LN2_REST)
    series = spread(0.0)
    for coefficient in _TAYLOR:
        series = series * rest + spread(coefficient)
    return series * _power_of_two(biased)


def padded_rows(matrix: np.ndarray, most_registers: int) -> np.ndarray:
    """A copy with each row on cache lines of its own, or the matrix itself if that would take too much room."""
    count, width = matrix.shape
    registers = -(-width // WIDTH)
    if count * registers > most_registers:
        return matrix
    padded = aligned_zeros(count * registers).reshape(count, registers * WIDTH)
    padded[:, :width] = matrix
    return padded


def aligned_zeros(rows: int) -> np.ndarray:
    """A ``(rows, WIDTH)`` matrix whose rows never straddle a cache line, which stores need to be fast."""
    memory = np.zeros((rows + 1) * WIDTH)
    start = -memory.ctypes.data // 8 % WIDTH
    return memory[start : start + rows * WIDTH].reshape(rows, WIDTH)
