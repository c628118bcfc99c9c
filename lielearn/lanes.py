"""Vectors of single-precision numbers, real or complex, that kernels treat as one number.

Over a few hundred values, the loops that LLVM vectorises by itself spend half their time starting
and ending. A loop over `Lanes` has no such cost, and compiles faster. LLVM maps the vector to
whatever registers the processor has. All but `aligned` and `padded` exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.imputils import lower_getattr
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lielearn.arrays import Array
from lielearn.compilation import jitable

GRAIN = 32  # every WIDTH divides it
# Two registers: enough to hide their latency, and few enough that a loop's sums stay in them.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 32 if "+avx512f" in _FEATURES else 16
_INDEX, _VECTOR = ir.IntType(32), ir.VectorType(ir.FloatType(), WIDTH)
_LIBERTIES = ["contract", "reassoc", "arcp", "nsz"]


def padded(count: int) -> int:
    """A count, rounded up to whole vectors."""
    return -(-count // GRAIN) * GRAIN


def aligned(*shape: int, dtype: type[np.inexact] = np.float32) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype).reshape(shape)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


class _ComplexLanes(types.Type):  # type: ignore[misc]
    pass


Lanes, ComplexLanes = _Lanes("Lanes"), _ComplexLanes("ComplexLanes")
_KINDS = {types.float32: Lanes, types.complex64: ComplexLanes}


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


@register_model(_ComplexLanes)
class _ComplexModel(models.PrimitiveModel):  # type: ignore[misc]
    """Registers hold the real parts apart from the imaginary, and memory holds NumPy's pairs."""

    def __init__(self, manager: Any, kind: _ComplexLanes) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, 2))

    def get_data_type(self) -> Any:
        return ir.VectorType(ir.FloatType(), 2 * WIDTH)

    def from_data(self, builder: Any, data: Any) -> Any:
        parts = [_pick(builder, data, data, range(part, 2 * WIDTH, 2)) for part in (0, 1)]
        return cgutils.pack_array(builder, parts)

    def as_data(self, builder: Any, value: Any) -> Any:
        pairs = (i // 2 + i % 2 * WIDTH for i in range(2 * WIDTH))
        real, imag = cgutils.unpack_tuple(builder, value)
        return _pick(builder, real, imag, pairs)


def _pick(builder: Any, first: Any, second: Any, places: Iterable[int]) -> Any:
    mask = [_INDEX(place) for place in places]
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(mask))(mask))


def _as_lanes(_: Any, array: Any) -> Any:
    """View contiguous float32 or complex64 (..., n · WIDTH) as (..., n) vectors."""
    if array.dtype not in _KINDS or array.layout != "C":
        return None
    kind = _KINDS[array.dtype]

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old = context.make_array(array)(context, builder, arguments[0])
        new = context.make_array(signature.return_type)(context, builder)
        shape, strides = (cgutils.unpack_tuple(builder, each) for each in (old.shape, old.strides))
        size = shape[0].type(array.dtype.bitwidth // 8 * WIDTH)
        shape[-1], strides[-1] = builder.udiv(shape[-1], size.type(WIDTH)), size
        data = builder.bitcast(old.data, context.get_data_type(kind).as_pointer())
        context.populate_array(
            new, data=data, shape=shape, strides=strides, itemsize=size, meminfo=old.meminfo
        )
        context.nrt.incref(builder, array, arguments[0])
        return new._getvalue()

    return types.Array(kind, array.ndim, "C", aligned=False)(array), build


as_lanes = intrinsic(_as_lanes)


@intrinsic  # type: ignore[untyped-decorator]
def widest(typing: Any, array: Any) -> Any:
    """An array `as_lanes` if its type allows, and otherwise as it is."""

    def same(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return _as_lanes(typing, array) or (array(array), same)


@jitable
def scratch(rows: int, columns: int) -> Array:
    """Single-precision room that starts on a cache line, and is not cleared."""
    room = np.empty(rows * columns + 16, np.float32)
    start = int(-np.int64(room.ctypes.data) % 64 // 4)
    return room[start : start - 16].reshape(rows, columns)


@jitable
def vectors(rows: int, columns: int) -> Array:
    """The same room, as `rows` of vectors that hold `columns` numbers."""
    room: Array = as_lanes(scratch(rows, columns))
    return room


def _parts(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """A value's real part as a vector, then any imaginary part. A number fills every lane."""
    if kind == Lanes:
        return [value]
    if kind == ComplexLanes:
        return list(cgutils.unpack_tuple(builder, value))
    if isinstance(kind, types.Complex):
        parts = (builder.extract_value(value, part) for part in (0, 1))
        return [_parts(context, builder, kind.underlying_float, part)[0] for part in parts]
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), single, _INDEX(0))
    return [_pick(builder, first, first, [0] * WIDTH)]


def _lowered(emit: Callable[..., list[Any]]) -> Callable[..., Any]:
    """Numba's form of a function from each argument's parts to the result's."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(signature.args, arguments, strict=True)
        parts = emit(builder, *(_parts(context, builder, *operand) for operand in operands))
        return parts[0] if len(parts) == 1 else cgutils.pack_array(builder, parts)

    return build


def _kind(*operands: Any) -> Any:
    both = any(kind == ComplexLanes or isinstance(kind, types.Complex) for kind in operands)
    return ComplexLanes if both else Lanes


def _unary(emit: Callable[..., list[Any]], result: Any = None) -> Any:
    return intrinsic(lambda _, value: ((result or _kind(value))(value), _lowered(emit)))


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, fastmath=_LIBERTIES)


def _add(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    sums = [builder.fadd(a, b, flags=_LIBERTIES) for a, b in zip(left, right, strict=False)]
    return sums + left[len(sums) :] + right[len(sums) :]


def _negate(builder: Any, parts: list[Any]) -> list[Any]:
    return [builder.fneg(part, flags=_LIBERTIES) for part in parts]


def _multiply(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    terms = [builder.fmul(a, b, flags=_LIBERTIES) for a in left for b in right]
    if len(terms) < 4:
        return terms
    return _add(builder, terms[:2], [*_negate(builder, terms[3:]), terms[2]])


def _divide(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    (divisor,) = right  # only a real one
    return [builder.fdiv(part, divisor, flags=_LIBERTIES) for part in left]


def _square(builder: Any, parts: list[Any]) -> list[Any]:
    real, imag = (_multiply(builder, [part], [part]) for part in parts)
    return _add(builder, real, imag)


def _choose(order: str) -> Callable[..., list[Any]]:
    return lambda builder, a, b: [builder.select(builder.fcmp_ordered(order, *a, *b), *a, *b)]


def _above(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    return [builder.uitofp(builder.fcmp_ordered(">", *left, *right), _VECTOR)]


def _rough_log(builder: Any, parts: list[Any]) -> list[Any]:
    """The bits of a positive number, read as an integer, rise with its logarithm to within 0.04."""
    bits = builder.sitofp(builder.bitcast(*parts, ir.VectorType(_INDEX, WIDTH)), _VECTOR)
    return [builder.fadd(builder.fmul(bits, _VECTOR(math.log(2) / 2**23)), _VECTOR(-87.98997))]


def _rough_fourth_root(builder: Any, parts: list[Any]) -> list[Any]:
    """Likewise, a quarter of the bits give the fourth root to within 5%."""
    whole = ir.VectorType(_INDEX, WIDTH)
    bits = builder.lshr(builder.bitcast(*parts, whole), whole(2))
    return [builder.bitcast(builder.add(bits, whole(0x2F9B3000)), _VECTOR)]


fill = _unary(lambda _, parts: parts)
conjugate = _unary(lambda builder, parts: parts[:1] + _negate(builder, parts[1:]))
square = _unary(_square, Lanes)  # |z|²
root = _unary(lambda builder, parts: [_call(builder, "sqrt", *parts)])
rough_log = _unary(_rough_log)
rough_fourth_root = _unary(_rough_fourth_root)
total = _unary(
    lambda builder, parts: [_call(builder, "vector.reduce.fadd", ir.FloatType()(0), *parts)],
    types.float32,
)


def _totals(_: Any, values: Any) -> Any:
    """The `total` of each of a tuple of vectors, which share the shuffles."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def halve(first: Any, second: Any, run: int) -> Any:
            size = 2 * first.type.count
            halves = ([i for i in range(size) if i // run % 2 == half] for half in (0, 1))
            return builder.fadd(*(_pick(builder, first, second, half) for half in halves))

        rows = [
            builder.fadd(
                *(_pick(builder, row, row, range(i, i + WIDTH // 2)) for i in (0, WIDTH // 2))
            )
            for row in cgutils.unpack_tuple(builder, arguments[0])
        ]
        run = WIDTH // 2
        while run := run // 2:
            pairs = zip(rows[::2], [*rows[1::2], rows[-1]], strict=False)
            rows = [halve(first, second, run) for first, second in pairs]
        sums = [builder.extract_element(rows[0], _INDEX(i)) for i in range(len(values))]
        return cgutils.pack_array(builder, sums)

    return types.UniTuple(types.float32, len(values))(values), build


totals = intrinsic(_totals)


def _pair_sums(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    even, odd = (_pick(builder, left[0], right[0], range(i, 2 * WIDTH, 2)) for i in (0, 1))
    return _add(builder, [even], [odd])


# Each two neighbours added, of one vector and then another.
pair_sums = intrinsic(lambda _, left, right: (Lanes(left, right), _lowered(_pair_sums)))


def _define(emit: Callable[..., list[Any]], *functions: Any, result: Any = None) -> None:
    """Let `functions` take two vectors, or a vector and a number."""

    def kind(a: Any, b: Any) -> Any:
        return (result or _kind(a, b)) if {a, b} & {Lanes, ComplexLanes} else None

    for function in functions:
        type_callable(function)(lambda _: kind)
        for vector in (Lanes, ComplexLanes):
            for other in (Lanes, ComplexLanes, types.Number):
                lower_builtin(function, vector, other)(_lowered(emit))
            lower_builtin(function, types.Number, vector)(_lowered(emit))


_define(_add, operator.add, operator.iadd)
_define(lambda builder, a, b: _add(builder, a, _negate(builder, b)), operator.sub, operator.isub)
_define(_multiply, operator.mul, operator.imul)
_define(_divide, operator.truediv, operator.itruediv)
_define(_above, operator.gt)  # 1 where it holds, and otherwise 0
_define(_choose(">"), max)
_define(_choose("<"), min)
_define(lambda _, real, imag: real + imag, complex, result=ComplexLanes)


@infer_getattr
class _Parts(AttributeTemplate):  # type: ignore[misc]
    key = ComplexLanes

    def generic_resolve(self, _: Any, name: str) -> Any:
        return Lanes if name in ("real", "imag") else None


lower_getattr(ComplexLanes, "real")(lambda _, builder, __, z: builder.extract_value(z, 0))
lower_getattr(ComplexLanes, "imag")(lambda _, builder, __, z: builder.extract_value(z, 1))
