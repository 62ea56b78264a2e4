"""The instructions behind `nki.language`'s mathematics. Each function here writes a tile that it is given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import isa, operators
from ..dtypes import ITEMSIZE, PSUM, is_integer
from ..errors import NkiValidationError
from ..isa.elementwise import reduced_shape
from ..isa.emit import emit, tile
from ..rules import assume, warn_not_compiled
from ..shapes import Shape
from ..tensor import NkiTensor
from .memory import broadcast_to, cast, in_sbuf, ndarray, transposed_in_psum

_COARSE_TURN = 6.28125
"""Two pi to eight bits, so that its multiples are exact in fp32."""
_ROUNDINGS = ("floor", "ceil", "trunc")
UNARY = operators.ACTIVATIONS - {"prelu"} | {*_ROUNDINGS, "negative", "cos", "tan", "invert", "logical_not"}
BINARY = operators.BINARY | {"divide", "mod", "fmod"}
REDUCTIONS = frozenset(["sum", "max", "min", "prod", "mean", "var", "all"])


def _padded(shape: Shape, rank: int) -> Shape:
    """Free axes line up from the right, and the partition axis stays first."""
    return shape[:1] + (1,) * (rank - len(shape)) + shape[1:]


def common_shape(shapes: Sequence[Shape]) -> Shape:
    if not shapes:
        raise TypeError("at least one operand must be a tile")
    rank = max(map(len, shapes))
    return tuple(map(max, zip(*(_padded(shape, rank) for shape in shapes), strict=True)))


def common_dtype(tiles: Sequence[NkiTensor]) -> str:
    """The widest float type, or else the widest integer type."""
    return max((x.dtype for x in tiles), key=lambda dtype: (not is_integer(dtype), ITEMSIZE[dtype]))


def _stretched(x: NkiTensor, shape: Shape) -> NkiTensor:
    if x.shape[0] == shape[0] and x.size == math.prod(shape):
        return x
    return broadcast_to(x.reshape(_padded(x.shape, len(shape))), shape)


def _is_scalar_for(x: Any, dst: NkiTensor) -> bool:
    return not isinstance(x, NkiTensor) or (x.size == x.shape[0] and dst.size > dst.shape[0])


def binary(dst: NkiTensor, name: str, x: Any, y: Any, as_tensors: bool = False) -> None:
    """`x name y`, where either may be a number or broadcast. A column becomes a scalar operand, unless `as_tensors`."""
    if name in ("mod", "fmod") or (name == "divide" and isinstance(x, NkiTensor) and is_integer(x.dtype)):
        _divide_with_remainder(dst, name, x, y)
        return
    if name == "divide":
        name, y = "multiply", _reciprocal(y)
    reverse = not isinstance(x, NkiTensor) or (_is_scalar_for(x, dst) and not _is_scalar_for(y, dst))
    data, other = (y, x) if reverse else (x, y)
    data = _stretched(tile(data), dst.shape)
    exact = isinstance(other, NkiTensor) and (as_tensors or name == "power" or is_integer(other.dtype))
    if _is_scalar_for(other, dst) and not exact:
        isa.tensor_scalar(dst, in_sbuf(data) if name == "power" else data, name, as_vector(other, dst), reverse)
        return
    other = _stretched(other, dst.shape)
    if name == "power":
        data, other = in_sbuf(data), in_sbuf(other)
    elif data.buffer is PSUM:
        other = in_sbuf(other)
    isa.tensor_tensor(dst, *((other, data) if reverse else (data, other)), name)


def _divide_with_remainder(dst: NkiTensor, name: str, x: Any, y: Any) -> None:
    """A reciprocal can leave a whole quotient just short, so this works from the nearest integer."""

    def step(op: str, left: Any, right: Any, dtype: str = "float32") -> Any:
        binary(result := _temporary(dst, dtype), op, left, right)
        return result

    inverse = _reciprocal(y)
    nearest = cast(step("multiply", x, inverse, "int32"), "float32")
    rest = step("subtract", x, step("multiply", nearest, y))
    if name == "divide":
        binary(dst, "add", nearest, step("multiply", rest, inverse))
        return
    # `mod` has the sign of `y`, and `fmod` that of `x`.
    if name == "fmod":
        isa.activation(flip := _temporary(dst), "sign", step("multiply", x, y))
        y = step("multiply", flip, y)
    binary(dst, "add", rest, step("multiply", step("less", step("multiply", rest, y), 0), y))


def as_vector(x: Any, dst: NkiTensor) -> Any:
    """A number, or the fp32 tile with one element for each partition of `dst` that `x` stands for."""
    if not isinstance(x, NkiTensor):
        return x
    return _stretched(x if x.dtype == "float32" else cast(x, "float32"), (dst.shape[0], *x.shape[1:]))


def _reciprocal(x: Any) -> Any:
    if not isinstance(x, NkiTensor):
        return 1 / float(x) if x else math.copysign(math.inf, x)
    result = ndarray(x.shape, "float32")
    isa.reciprocal(result, x)
    return result


def _temporary(like: NkiTensor, dtype: str = "float32") -> NkiTensor:
    return ndarray(like.shape, dtype)


def unary(dst: NkiTensor, name: str, x: NkiTensor) -> None:
    if name == "copy":
        isa.tensor_copy(dst, x)
    elif name == "reciprocal":
        isa.reciprocal(dst, x)
    elif name in operators.ACTIVATIONS:
        isa.activation(dst, name, x)
    elif name == "cos":
        isa.activation(magnitude := _temporary(x), "abs", x)
        isa.activation(dst, "sin", magnitude, bias=bias_tile(math.pi / 2, x), scale=-1.0)
    elif name == "tan":
        unary(sine := _temporary(x), "sin", x)
        unary(cosine := _temporary(x), "cos", x)
        binary(dst, "divide", sine, cosine)
    elif name in _ROUNDINGS:
        _round(dst, name, x)
    else:
        op, operand = {"negative": ("multiply", -1), "invert": ("invert", None), "logical_not": ("equal", 0)}[name]
        isa.tensor_scalar(dst, x, op, operand)


def _periodic(dst: NkiTensor, name: str, x: NkiTensor) -> None:
    """Scalar's `sin` holds from -pi to pi only, so whole turns are taken off first, in a coarse and a fine part."""
    isa.tensor_scalar(turns := _temporary(x, "int32"), x, "multiply", 1 / math.tau, engine=isa.engine.vector)
    isa.scalar_tensor_tensor(angle := _temporary(x), turns, "multiply", -_COARSE_TURN, "add", x)
    isa.scalar_tensor_tensor(angle, turns, "multiply", _COARSE_TURN - math.tau, "add", angle)
    isa.tensor_scalar(angle, angle, "minimum", math.pi, op1="maximum", operand1=-math.pi)
    unary(dst, name, angle)


def _precise_rsqrt(dst: NkiTensor, name: str, x: NkiTensor) -> None:
    if x.buffer is PSUM:
        warn_not_compiled("`nl.rsqrt` of a tile in PSUM", "use `nisa.activation`, or copy the tile to SBUF")
    isa.tensor_scalar(dst, in_sbuf(x), name)


def _flip(dst: NkiTensor, name: str, x: NkiTensor) -> None:
    """AWS computes `logical_not` as an exclusive or with 1, which is right only for 0 and 1."""
    if not is_integer(x.dtype):
        assume("`logical_not` of floats, which AWS defines only for 0 and 1, compares them with 0")
        unary(dst, name, x)
    elif dst.dtype == x.dtype:
        emit("tensor_scalar", None, dst=tile(dst), data=tile(x), op0=name)
    else:
        _flip(flipped := _temporary(x, x.dtype), name, x)
        isa.tensor_copy(dst, flipped)


CURRENT_UNARY = {"sin": _periodic, "cos": _periodic, "tan": _periodic, "rsqrt": _precise_rsqrt, "logical_not": _flip}
"""The functions that the current API computes in another way than the older one."""


def bias_tile(value: Any, like: NkiTensor) -> Any:
    """The first generation takes a bias only from a tile."""
    if isinstance(value, NkiTensor) or not value or isa.get_nc_version() > isa.nc_version.gen2:
        return value
    isa.memset(bias := ndarray((like.shape[0], 1), "float32"), value)
    return bias


def _round(dst: NkiTensor, name: str, x: NkiTensor) -> None:
    """Round to the nearest integer by a cast, and step back where that went the wrong way."""
    result, magnitude, overshot = _temporary(x), _temporary(x), _temporary(x)
    isa.activation(magnitude, "abs", x)
    source = magnitude if name == "trunc" else x
    isa.tensor_copy(result, cast(source, "int32"))
    isa.tensor_tensor(overshot, result, source, "less" if name == "ceil" else "greater")
    isa.tensor_tensor(result, result, overshot, "add" if name == "ceil" else "subtract")
    if name == "trunc":
        isa.activation(sign := _temporary(x), "sign", x)
        isa.tensor_tensor(result, result, sign, "multiply")
    isa.tensor_scalar(small := _temporary(x, "uint8"), magnitude, "less", 2.0**23)
    isa.tensor_copy_predicated(result, cast(x, "float32"), small, reverse_pred=True)
    isa.tensor_copy(dst, result)


def _reduced(name: str, x: NkiTensor, axis: Any) -> NkiTensor:
    reduce(result := ndarray(reduced_shape(x.shape, axis, keepdims=True), "float32"), name, x, axis)
    return result


def reduce(dst: NkiTensor, name: str, x: NkiTensor, axis: Any) -> None:
    if name == "mean":
        isa.tensor_scalar(dst, _reduced("sum", x, axis), "multiply", dst.size / x.size)
    elif name == "var":
        binary(deviation := _temporary(x), "subtract", x, _reduced("mean", x, axis))
        isa.activation(deviation, "square", deviation)
        reduce(dst, "mean", deviation, axis)
    else:
        isa.tensor_reduce(dst, name, x, axis)


def softmax(dst: NkiTensor, x: NkiTensor, axis: Any) -> None:
    binary(powers := _temporary(x), "subtract", x, _reduced("max", x, axis))
    isa.activation(powers, "exp", powers)
    binary(dst, "divide", powers, _reduced("sum", powers, axis))


def rms_norm(dst: NkiTensor, x: NkiTensor, w: NkiTensor, axis: Any, n: int, epsilon: float) -> None:
    isa.activation(scaled := _temporary(x), "square", x)
    factor = _reduced("sum", scaled, axis)
    isa.activation(factor, "rsqrt", factor, bias=bias_tile(epsilon, x), scale=1 / n)
    binary(scaled, "multiply", x, factor)
    binary(dst, "multiply", scaled, w)


def where(dst: NkiTensor, condition: NkiTensor, x: Any, y: Any) -> None:
    condition = _stretched(tile(condition), dst.shape)
    if condition.dtype not in ("bool", "uint8", "uint16", "uint32"):
        isa.tensor_scalar(predicate := _temporary(condition, "uint8"), condition, "not_equal", 0)
        condition = predicate
    if isinstance(x, NkiTensor):
        x = _stretched(x if x.dtype == dst.dtype and x.storage is not dst.storage else cast(x, dst.dtype), dst.shape)
    if condition.storage is dst.storage:
        condition = cast(condition, condition.dtype)
    dst[...] = _stretched(y, dst.shape) if isinstance(y, NkiTensor) else y
    isa.tensor_copy_predicated(dst, x, condition)


def transpose(dst: NkiTensor, x: NkiTensor) -> None:
    isa.tensor_copy(dst, transposed_in_psum(tile(x)))


def stationary_of(x: NkiTensor, transpose_x: bool) -> NkiTensor:
    """The left operand of a product, with its contraction along the partitions."""
    if tile(x).ndim != 2:
        raise NkiValidationError(f"`matmul` takes matrices, not the shape {x.shape}")
    return in_sbuf(x) if transpose_x else cast(transposed_in_psum(x), x.dtype)
