"""A vector of `LANES` floats as a value in numba code, which LLVM keeps in SIMD registers.

Vectors take +, -, * and / with each other and with numbers. They are loaded from and stored in the
rows of C-contiguous float32 arrays of shape (n, `LANES`), without a check of bounds.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, registry
from numba.extending import intrinsic, models, overload, register_jitable, register_model

_FEATURES = set(registry.cpu_target.target_context.codegen().magic_tuple()[2].split(","))
LANES = 32 if "+avx512f" in _FEATURES else 8
"""As many as let eight vectors and their operands stay in registers."""
MULTIPLIES_PAIRS = {"+avx512bf16", "+sse4a"} <= _FEATURES
"""Whether `multiply_add` takes pairs of bfloat16. SSE4a marks AMD, where that was measured."""

_INTEGER = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INTEGER, LANES)
_SQRT, _RINT = (f"llvm.{name}.v{LANES}f32" for name in ("sqrt", "rint"))
_PAIR_PRODUCT = "llvm.x86.avx512bf16.dpbf16ps.512"
_intrinsic: Any = intrinsic  # Its own hints count the typing context among the arguments.
_ROWS = types.Array(types.float32, 2, "C")


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"Vector{LANES}")


_VECTOR = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _lanewise(emit: Callable[..., Any]) -> Any:
    """A function of two vectors or numbers, from `emit(builder, first, second)`."""

    def as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
        if kind == _VECTOR:
            return value
        return _in_every_lane(builder, context.cast(builder, value, kind, types.float32))

    @_intrinsic
    def function(_typing: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(as_vector(context, builder, *pair) for pair in pairs))

        return _VECTOR(first, second), generate

    return function


def _overload_operator(operation: Any, instruction: str) -> None:
    # "contract" lets a product and a sum become one fused instruction.
    function = _lanewise(
        lambda builder, a, b: getattr(builder, instruction)(a, b, "", ["contract"])
    )

    @overload(operation)
    def choose(first, second):  # type: ignore[no-untyped-def]  # numba compares the signatures
        if _VECTOR in (first, second):
            return lambda first, second: function(first, second)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload_operator(getattr(operator, _name), _instruction)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)


def _pick(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INTEGER, len(lanes))(list(lanes)))


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, 1)(None), number, _INTEGER(0))
    return _pick(builder, first, first, [0] * LANES)


def _scaled(builder: Any, vector: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTEGERS), _INTEGERS(127))
    return builder.fmul(vector, builder.bitcast(builder.shl(biased, _INTEGERS(23)), _FLOATS))


maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
"""Gives the second where either is NaN."""
over_root = _lanewise(lambda builder, a, b: builder.fdiv(a, _call(builder, _SQRT, b)))
_rounded_sum = _lanewise(lambda builder, a, b: _call(builder, _RINT, builder.fadd(a, b)))
_ldexp = _lanewise(_scaled)


@register_jitable
def filled(number: float) -> Any:
    return maximum(number, number)


@register_jitable
def exp(x: Any) -> Any:
    """For x ≤ 0, to a relative 4e-6. It stays above 1e-18, so products are never denormal."""
    x = maximum(-40.0, x)
    twos = _rounded_sum(x * (1 / math.log(2)), 0.0)
    x = x - twos * math.log(2)
    return _ldexp(1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120))))), twos)


def _pointer(context: Any, builder: Any, array: Any, row: Any) -> Any:
    data = context.make_array(_ROWS)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [row])


@_intrinsic
def load(_typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, *values), align=4)

    return _VECTOR(_ROWS, types.intp), generate


@_intrinsic
def store(_typing: Any, array: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, *values[:2]), align=4)

    return types.none(_ROWS, types.intp, _VECTOR), generate


@_intrinsic
def operand(_typing: Any, array: Any, row: Any, weights: Any) -> Any:
    """What a row of `weights` multiplies: that row of `array`, or for pairs its two rows."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        if weights.dtype == types.float32:
            return builder.load(_pointer(context, builder, *values[:2]), align=4)
        first = _pointer(context, builder, values[0], builder.add(values[1], values[1]))
        low, high = (
            builder.add(builder.bitcast(builder.load(at, align=4), _INTEGERS), _INTEGERS(2**15))
            for at in (first, builder.gep(first, [_INTEGER(1)]))
        )
        low, high = builder.lshr(low, _INTEGERS(16)), builder.and_(high, _INTEGERS(-(2**16)))
        return builder.bitcast(builder.or_(low, high), _FLOATS)

    return _VECTOR(_ROWS, types.intp, weights), generate


@_intrinsic
def multiply_add(_typing: Any, total: Any, given: Any, weight: Any) -> Any:
    """`total + given * weight`, where `given` is an `operand` and `weight` a float32 or a pair."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sums, factors, weights = values[0], values[1], _in_every_lane(builder, values[2])
        if weight == types.float32:
            return _call(builder, f"llvm.fmuladd.v{LANES}f32", factors, weights, sums)
        vectors = (sums, builder.bitcast(factors, _INTEGERS), weights)
        low, high = (
            _call(builder, _PAIR_PRODUCT, *(_pick(builder, each, each, half) for each in vectors))
            for half in (range(16), range(16, 32))
        )
        return _pick(builder, low, high, range(32))

    return _VECTOR(_VECTOR, _VECTOR, weight), generate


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
