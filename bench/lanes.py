"""Vectors of numbers as single values inside numba kernels.

A compiler vectorises a plain loop, but keeps no sums in registers across it and gives no bit mask
of a comparison. These operations are LLVM's portable ones, which it maps to whatever vector
instructions the processor has. Arithmetic works lane by lane, and whole numbers wrap around.
`<=` gives an integer with a bit for each lane. No position is checked against its array.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic
"""Untyped, since a call leaves out the first parameter."""
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> np.ndarray:
    """An empty array that starts at a cache line, so that no vector lies across two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class Lanes(types.Type):
    """Up to 64 floats or unsigned integers."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: Lanes) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """One of LLVM's functions, which are named after their first argument's type."""
    kind = values[0].type
    is_vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element}" if is_vector else str(kind)
    declared = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """`count` cells of a C-contiguous array, from a position in its flat order."""
    if not isinstance(count, types.IntegerLiteral) or array.layout != "C":
        return None
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes), align=1)

    return lanes(array, types.intp, count), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    if array.dtype != lanes.dtype or array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, array, values[0], values[1], lanes), align=1
        )

    return types.void(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, value: Any, count: Any) -> Any:
    """One value in each of `count` lanes."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(value, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_value_type(lanes)(ir.Undefined)
        first = builder.insert_element(empty, values[0], _I32(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(_I32, lanes.count)(None))

    return lanes(value, count), emit


@intrinsic
def resized(_: Any, lanes: Any, dtype: Any) -> Any:
    """In a wider or narrower type of the same kind. Whole numbers keep their low bits."""
    result = Lanes(dtype.dtype, lanes.count)
    wider, narrower = ("fpext", "fptrunc") if lanes.is_float else ("zext", "trunc")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        resize = wider if result.dtype.bitwidth > lanes.dtype.bitwidth else narrower
        return getattr(builder, resize)(values[0], context.get_value_type(result))

    return result(lanes, dtype), emit


@intrinsic
def unzipped(_: Any, lanes: Any) -> Any:
    """The even lanes, and the odd ones."""
    halves = types.UniTuple(Lanes(lanes.dtype, lanes.count // 2), 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = ir.VectorType(_I32, lanes.count // 2)
        picks = [places(list(range(first, lanes.count, 2))) for first in (0, 1)]
        parts = [builder.shuffle_vector(values[0], values[0], pick) for pick in picks]
        return context.make_tuple(builder, halves, parts)

    return halves(lanes), emit


def _on_two(emit: Callable[..., Any], result: Any = None) -> Any:
    """An operation on two vectors of one type, from `emit(builder, is_float, first, second)`."""

    def typed(_: Any, first: Any, second: Any) -> Any:
        if not isinstance(first, Lanes) or first != second:
            return None
        signature = (result or first)(first, second)
        return signature, lambda context, builder, _, values: emit(builder, first.is_float, *values)

    return intrinsic(typed)


def _compared(builder: Any, is_float: bool, sign: str, first: Any, second: Any) -> Any:
    return (builder.fcmp_ordered if is_float else builder.icmp_unsigned)(sign, first, second)


def _choice(sign: str) -> Any:
    return _on_two(
        lambda builder, is_float, first, second: builder.select(
            _compared(builder, is_float, sign, first, second), first, second
        )
    )


def _arithmetic(name: str) -> Any:
    return _on_two(
        lambda builder, is_float, *values: getattr(builder, "f" * is_float + name)(*values)
    )


def _mask(sign: str) -> Any:
    def emit(builder: Any, is_float: bool, first: Any, second: Any) -> Any:
        truths = _compared(builder, is_float, sign, first, second)
        return builder.zext(builder.bitcast(truths, ir.IntType(first.type.count)), _I64)

    return _on_two(emit, types.int64)


def _gap(builder: Any, is_float: bool, first: Any, second: Any) -> Any:
    if is_float:
        return _call(builder, "fabs", first.type, builder.fsub(first, second))
    return _call(builder, "abs", first.type, builder.sub(first, second), cgutils.false_bit)


def _high_product(builder: Any, is_float: bool, first: Any, second: Any) -> Any:
    bits, count = first.type.element.width, first.type.count
    wide = ir.VectorType(ir.IntType(2 * bits), count)
    product = builder.mul(builder.zext(first, wide), builder.zext(second, wide))
    return builder.trunc(builder.lshr(product, wide([bits] * count)), first.type)


minimum, maximum = _choice("<"), _choice(">")
gap = _on_two(_gap)
"""The absolute difference; for whole numbers, the shorter way round their type's range."""
high_product = _on_two(_high_product)
"""The upper half of the bits of a product."""
saturated_sum = _on_two(lambda builder, _, *both: _call(builder, "uadd.sat", both[0].type, *both))


@intrinsic
def where_at_most(_: Any, first: Any, second: Any, kept: Any) -> Any:
    """`kept` in the lanes where the first is no larger than the second, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        truths = _compared(builder, first.is_float, "<=", *values[:2])
        return builder.select(truths, values[2], values[2].type(None))

    return kept(first, second, kept), emit


def _define(symbol: Any, operation: Any) -> None:
    @overload(symbol)
    def typed(first, second):  # type: ignore[no-untyped-def]
        if isinstance(first, Lanes):
            return lambda first, second: operation(first, second)


_define(operator.add, _arithmetic("add"))
_define(operator.sub, _arithmetic("sub"))
_define(operator.mul, _arithmetic("mul"))
_define(operator.truediv, _arithmetic("div"))
_define(operator.le, _mask("<="))


@intrinsic
def least(_: Any, lanes: Any) -> Any:
    """The smallest of the lanes' whole numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.umin", values[0].type.element, values[0])

    return lanes.dtype(lanes), emit


@intrinsic
def lanes_in(_: Any, mask: Any) -> Any:
    """The bits that are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def first_lane(_: Any, mask: Any) -> Any:
    """The lowest bit that is set. `mask &= mask - 1` then clears it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "cttz", _I64, values[0], cgutils.false_bit)

    return types.int64(types.int64), emit
