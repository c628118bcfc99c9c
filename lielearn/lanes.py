"""A vector of single-precision numbers that kernels treat as one number.

Over a few hundred values, the loops that LLVM vectorises by itself spend half their time starting
and ending. A loop over `Lanes` has no such cost, and compiles faster. LLVM maps the vector to
whatever registers the processor has. All but `aligned` exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lielearn.arrays import Array
from lielearn.compilation import jitable

GRAIN = 32  # every WIDTH divides it
# Two registers: enough to hide their latency, and few enough that a loop's sums stay in them.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 32 if "+avx512f" in _FEATURES else 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_LIBERTIES = ["contract", "reassoc", "arcp", "nsz"]


@jitable
def aligned(rows: int, columns: int) -> Array:
    """Single-precision zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(rows * columns + WIDTH, np.float32)
    start = int(-np.int64(room.ctypes.data) % (4 * WIDTH) // 4)
    return room[start : start - WIDTH].reshape(rows, columns)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


Lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _as_lanes(_: Any, array: Any) -> Any:
    """View contiguous float32 (..., n · WIDTH) as (..., n) vectors."""
    if (array.dtype, array.layout) != (types.float32, "C"):
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old = context.make_array(array)(context, builder, arguments[0])
        new = context.make_array(signature.return_type)(context, builder)
        shape, strides = (cgutils.unpack_tuple(builder, each) for each in (old.shape, old.strides))
        size = shape[0].type(4 * WIDTH)
        shape[-1], strides[-1] = builder.udiv(shape[-1], size.type(WIDTH)), size
        data = builder.bitcast(old.data, _VECTOR.as_pointer())
        context.populate_array(
            new, data=data, shape=shape, strides=strides, itemsize=size, meminfo=old.meminfo
        )
        context.nrt.incref(builder, array, arguments[0])
        return new._getvalue()

    return types.Array(Lanes, array.ndim, "C", aligned=False)(array), build


as_lanes = intrinsic(_as_lanes)


@jitable
def vectors(rows: int, columns: int) -> Array:
    """Zeros, as `rows` of vectors that hold `columns` numbers."""
    zeros: Array = as_lanes(aligned(rows, columns))
    return zeros


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    """The arguments as vectors: a number fills every lane."""
    for kind, value in zip(signature.args, arguments, strict=True):
        if kind != Lanes:
            single = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), single, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
        yield value


def _unary(result: Any, emit: Callable[[Any, Any], Any]) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature, arguments))

    return intrinsic(lambda _, value: (result(value), build))


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, fastmath=_LIBERTIES)


def _rough_log(builder: Any, value: Any) -> Any:
    """The bits of a positive number, read as an integer, rise with its logarithm to within 0.04."""
    bits = builder.sitofp(builder.bitcast(value, ir.VectorType(ir.IntType(32), WIDTH)), _VECTOR)
    return builder.fadd(builder.fmul(bits, _VECTOR(math.log(2) / 2**23)), _VECTOR(-87.98997))


rough_log = _unary(Lanes, _rough_log)
fill = _unary(Lanes, lambda _, value: value)
root = _unary(Lanes, lambda builder, value: _call(builder, "sqrt", value))
total = _unary(
    types.float32,
    lambda builder, value: _call(builder, "vector.reduce.fadd", ir.FloatType()(0), value),
)


def _define(function: Any, instruction: str) -> None:
    """Let `function` take two vectors, or a vector and a number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = _operands(context, builder, signature, arguments)
        if instruction in "<>":
            return builder.select(builder.fcmp_ordered(instruction, left, right), left, right)
        return getattr(builder, instruction)(left, right, flags=_LIBERTIES)

    type_callable(function)(lambda _: lambda a, b: Lanes if Lanes in (a, b) else None)
    for kinds in [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
        lower_builtin(function, *kinds)(build)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
_define(max, ">")
_define(min, "<")
