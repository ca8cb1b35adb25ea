"""A network's arithmetic on vectors of `LANES` floats, in numba code.

They are the rows of C-contiguous float32 arrays of shape (n, `LANES`). A number may stand for a
vector on either side of +, -, * and /.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, registry
from numba.extending import overload, register_jitable

from bench import lanes
from bench.lanes import intrinsic, maximum

_FEATURES = set(registry.cpu_target.target_context.codegen().magic_tuple()[2].split(","))
LANES = 32 if "+avx512f" in _FEATURES else 8
"""As many as let eight vectors and their operands stay in registers."""
MULTIPLIES_PAIRS = {"+avx512bf16", "+sse4a"} <= _FEATURES
"""Whether `multiply_add` takes pairs of bfloat16. SSE4a marks AMD, where that was measured."""

jitable = register_jitable(fastmath={"contract"})
"""For functions that only compiled code calls. A product and a sum may become one instruction."""

_VECTOR = lanes.Lanes(types.float32, LANES)
_INTEGER = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INTEGER, LANES)
_PAIR_PRODUCT = "llvm.x86.avx512bf16.dpbf16ps.512"


@jitable
def filled(number: float) -> Any:
    return lanes.spread(np.float32(number), LANES)


@jitable
def load(array: np.ndarray, row: int) -> Any:
    return lanes.load(array, row * LANES, LANES)


@jitable
def store(array: np.ndarray, row: int, vector: Any) -> None:
    lanes.store(array, row * LANES, vector)


def _take_numbers(symbol: Any) -> None:
    @overload(symbol)
    def typed(first, second):  # type: ignore[no-untyped-def]
        if first == _VECTOR and isinstance(second, types.Number):
            return lambda first, second: symbol(first, filled(second))
        if second == _VECTOR and isinstance(first, types.Number):
            return lambda first, second: symbol(filled(first), second)


for _symbol in (operator.add, operator.sub, operator.mul, operator.truediv):
    _take_numbers(_symbol)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)


def _pick(builder: Any, first: Any, second: Any, places: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INTEGER, len(places))(list(places)))


def _of_each_lane(name: str) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.{name}.v{LANES}f32", *values)

    return intrinsic(lambda _, vector: (_VECTOR(_VECTOR), emit))


sqrt, _rint = _of_each_lane("sqrt"), _of_each_lane("rint")


@intrinsic
def _two_to(_typing: Any, exponent: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        biased = builder.add(builder.fptosi(values[0], _INTEGERS), _INTEGERS(127))
        return builder.bitcast(builder.shl(biased, _INTEGERS(23)), _FLOATS)

    return _VECTOR(_VECTOR), emit


@jitable
def exp(x: Any) -> Any:
    """For x ≤ 0, to a relative 4e-6. It stays above 1e-18, so products are never denormal."""
    x = maximum(filled(-40.0), x)
    twos = _rint(x * (1 / math.log(2)))
    x = x - twos * math.log(2)
    series = 1.0 + x * (1.0 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    return series * _two_to(twos)


@intrinsic
def _pair(_typing: Any, first: Any, second: Any) -> Any:
    """Both, rounded to bfloat16, in the bits of one vector."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        low, high = (builder.add(builder.bitcast(v, _INTEGERS), _INTEGERS(2**15)) for v in values)
        low, high = builder.lshr(low, _INTEGERS(16)), builder.and_(high, _INTEGERS(-(2**16)))
        return builder.bitcast(builder.or_(low, high), _FLOATS)

    return _VECTOR(_VECTOR, _VECTOR), emit


@jitable
def operand(array: np.ndarray, row: int, weights: np.ndarray) -> Any:
    """What a row of `weights` multiplies: that row of `array`, or for pairs its two rows."""
    if isinstance(weights[0, 0], np.float32):
        return load(array, row)
    return _pair(load(array, 2 * row), load(array, 2 * row + 1))


@intrinsic
def multiply_add(_typing: Any, total: Any, given: Any, weight: Any) -> Any:
    """`total + given * weight`, where `given` is an `operand` and `weight` a float32 or a pair."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sums, factors, number = values
        first = builder.insert_element(ir.VectorType(number.type, 1)(None), number, _INTEGER(0))
        weights = _pick(builder, first, first, [0] * LANES)
        if weight == types.float32:
            return _call(builder, f"llvm.fmuladd.v{LANES}f32", factors, weights, sums)
        vectors = (sums, builder.bitcast(factors, _INTEGERS), weights)
        low, high = (
            _call(builder, _PAIR_PRODUCT, *(_pick(builder, each, each, half) for each in vectors))
            for half in (range(16), range(16, 32))
        )
        return _pick(builder, low, high, range(32))

    return _VECTOR(_VECTOR, _VECTOR, weight), emit


@njit(cache=True)
def paired(weights: np.ndarray) -> np.ndarray:
    """Each two rows of a float32 matrix as one row of pairs of bfloat16."""
    bits, pairs = (
        weights.view(np.uint32),
        np.empty((len(weights) // 2, weights.shape[1]), np.uint32),
    )
    for row in range(len(pairs)):
        for at in range(pairs.shape[1]):
            low, high = bits[2 * row, at] + 2**15, bits[2 * row + 1, at] + 2**15
            pairs[row, at] = low >> 16 | high >> 16 << 16
    return pairs
