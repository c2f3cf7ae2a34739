"""SIMD for Numba kernels: a number type that holds several real or complex values, its lanes.

LLVM vectorises only an innermost loop, so sums over an outer one go through memory. Lanes stay in
registers, and LLVM maps any width onto the processor's own. In a kernel, `as_lanes` of an array
from `packing` is indexed and computed with like an array of scalars. A scalar operand counts in
every lane, in the lanes' precision.

Numba's cache does not notice edits to this file: delete the `*.nbi` files after one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config
from numba.extending import models, overload, register_model

# The features that Numba compiles for and files its cache under, so cached kernels have our widths.
_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
# The bytes of one value, such that four wide or eight narrow sums leave room for their operands.
WIDE, NARROW = (256, 128) if "+avx512f" in _FEATURES else (64, 64)
CACHE_LINE = 64
FAST = ("fast",)
INDEX = ir.IntType(32)

intrinsic: Any = extending.intrinsic  # callers omit the first argument, which its annotations miss


class Lanes(types.Type):
    """Numba's type for `width` values of the type `scalar`."""

    def __init__(self, scalar: Any, width: int) -> None:
        self.scalar, self.width = scalar, width
        self.part = getattr(scalar, "underlying_float", scalar)
        self.parts = 1 + isinstance(scalar, types.Complex)
        super().__init__(f"Lanes({scalar}, {width})")

    def with_parts(self, parts: int) -> "Lanes":
        complex_scalar = getattr(types, f"complex{2 * self.part.bitwidth}")
        return Lanes(self.part if parts == 1 else complex_scalar, self.width)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        vector = ir.VectorType(manager.lookup(kind.part).get_value_type(), kind.width)
        super().__init__(manager, kind, ir.ArrayType(vector, kind.parts))


@intrinsic(prefer_literal=True)
def as_lanes(_: Any, packed: Any, size: Any) -> Any:
    """The view of a packed array without its last axis.

    That must be as long as `size` says: `WIDE`, `NARROW`, or an array of lanes of that width.
    """
    if packed.layout != "C" or not isinstance(size, types.IntegerLiteral | types.Array):
        return None
    if isinstance(size, types.Array):
        kind = Lanes(packed.dtype, size.dtype.width)
    else:
        kind = Lanes(packed.dtype, 8 * size.literal_value // packed.dtype.bitwidth)
    result = types.Array(kind, packed.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source = context.make_array(packed)(context, builder, values[0])
        view = context.make_array(result)(context, builder)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=kind.width * kind.scalar.bitwidth // 8,
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, result, view._getvalue())
        return view._getvalue()

    return result(packed, size), generate


def _vectors(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> list[Any]:
    """The real and any imaginary part of lanes or of a scalar, as vectors like those of `kind`."""
    if isinstance(given, Lanes):
        return cgutils.unpack_tuple(builder, value)
    parts = _parts(given)
    value = context.cast(builder, value, given, kind.with_parts(parts).scalar)
    vector = context.get_value_type(kind).element(None)
    everywhere = ir.VectorType(INDEX, kind.width)(None)
    return [
        builder.shuffle_vector(builder.insert_element(vector, part, INDEX(0)), vector, everywhere)
        for part in (cgutils.unpack_tuple(builder, value, 2) if parts == 2 else [value])
    ]


def _parts(kind: Any) -> int:
    return kind.parts if isinstance(kind, Lanes) else 1 + isinstance(kind, types.Complex)


def _lanewise(emit: Callable[..., list[Any]], operands: tuple[Any, ...], parts: int = 0) -> Any:
    """The signature and code of an intrinsic; `emit` takes and returns lists of `_vectors`."""
    kind = next(operand for operand in operands if isinstance(operand, Lanes))
    result = kind.with_parts(parts or max(map(_parts, operands)))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pairs = zip(values, operands, strict=True)
        vectors = [_vectors(context, builder, value, given, kind) for value, given in pairs]
        return cgutils.pack_array(builder, emit(builder, *vectors))

    return result(*operands), generate


def _add(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    sums = [builder.fadd(a, b, flags=FAST) for a, b in zip(left, right, strict=False)]
    return sums + left[len(sums) :] + right[len(sums) :]


def _subtract(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    return _add(builder, left, [builder.fneg(part, flags=FAST) for part in right])


def _multiply(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    terms = [builder.fmul(a, b, flags=FAST) for a in left for b in right]
    if len(terms) < 4:
        return terms
    return _subtract(builder, terms[:1], terms[3:]) + _add(builder, terms[1:2], terms[2:3])


def _divide(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    (real,) = right
    return [builder.fdiv(part, real, flags=FAST) for part in left]


def _define_operator(name: str, emit: Callable[..., list[Any]]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanewise(emit, (left, right))

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)
        return None

    for function in (getattr(operator, name), getattr(operator, "i" + name)):
        overload(function, jit_options={"forceinline": True})(choose)


_define_operator("add", _add)
_define_operator("sub", _subtract)
_define_operator("mul", _multiply)
_define_operator("truediv", _divide)


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to bring the lanes `array[row, column]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        indices = [context.cast(builder, values[n], signature.args[n], types.intp) for n in (1, 2)]
        view = context.make_array(array)(context, builder, values[0])
        item = cgutils.get_item_pointer(context, builder, array, view, indices)
        start = builder.bitcast(item, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [start.type, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, array.dtype.width * array.dtype.scalar.bitwidth // 8, CACHE_LINE):
            line = builder.gep(start, [INDEX(offset)])
            builder.call(function, [line, INDEX(0), INDEX(3), INDEX(1)])  # data, to read and keep

    return types.void(array, row, column), generate


@intrinsic
def lane_count(_: Any, lanes: Any) -> Any:
    """The width, as a constant."""
    return types.uint64(lanes), lambda context, *_: context.get_constant(types.uint64, lanes.width)


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """Lanes of the type of `like`, with the real `value` in each."""

    def emit(_: Any, like: list[Any], value: list[Any]) -> list[Any]:
        return value + [part.type(None) for part in like[1:]]

    return _lanewise(emit, (like, value))


@intrinsic
def widened(_: Any, like: Any, lanes: Any) -> Any:
    """`lanes` in the precision of `like`, which is the same or higher."""

    def emit(builder: Any, like: list[Any], parts: list[Any]) -> list[Any]:
        return [builder.fpext(part, like[0].type) for part in parts]

    return _lanewise(emit, (like, lanes), lanes.parts)


@intrinsic
def real(_: Any, lanes: Any) -> Any:
    return _lanewise(lambda _, parts: parts[:1], (lanes,), 1)


@intrinsic
def conjugate(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, parts: list[Any]) -> list[Any]:
        return parts[:1] + [builder.fneg(part, flags=FAST) for part in parts[1:]]

    return _lanewise(emit, (lanes,))


@intrinsic
def power(_: Any, lanes: Any) -> Any:
    """`|lanes|²`."""

    def emit(builder: Any, parts: list[Any]) -> list[Any]:
        squares = [builder.fmul(part, part, flags=FAST) for part in parts]
        return _add(builder, squares[:1], squares[1:])

    return _lanewise(emit, (lanes,), 1)


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    """The square roots of real lanes."""
    return _lanewise(
        lambda builder, parts: [_call(builder, "sqrt", parts[0].type, *parts)], (lanes,)
    )


@intrinsic
def if_above(_: Any, value: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    """`then if value > bound else otherwise` in each lane, all real."""

    def emit(builder: Any, *operands: list[Any]) -> list[Any]:
        value, bound, then, otherwise = (parts[0] for parts in operands)
        return [
            builder.select(builder.fcmp_ordered(">", value, bound, flags=FAST), then, otherwise)
        ]

    return _lanewise(emit, (value, bound, then, otherwise))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """LLVM's own function `name`, for the vector that is the last of the `arguments`."""
    vector = arguments[-1].type
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, arguments, fastmath=FAST)


def _across(emit: Callable[..., Any], lanes: Lanes, *others: Any) -> Any:
    """The signature and code of an intrinsic that makes one scalar of each part's vector."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        parts = [emit(builder, vector, *values[1:]) for vector in vectors]
        return parts[0] if len(parts) == 1 else cgutils.make_anonymous_struct(builder, parts)

    return lanes.scalar(lanes, *others), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, vector: Any) -> Any:
        scalar = vector.type.element
        return _call(builder, "vector.reduce.fadd", scalar, scalar(0), vector)

    return _across(emit, lanes)


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """The maximum of real lanes."""

    def emit(builder: Any, vector: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", vector.type.element, vector)

    return _across(emit, lanes)


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    """The value in lane `index % width`, for a width that is a power of two."""

    def emit(builder: Any, vector: Any, index: Any) -> Any:
        return builder.extract_element(vector, builder.and_(index, index.type(lanes.width - 1)))

    return _across(emit, lanes, index)
