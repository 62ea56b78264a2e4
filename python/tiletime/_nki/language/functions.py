"""`nki.language`'s mathematics: each function makes a tile and computes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import isa, operators
from ..dtypes import PSUM
from ..isa.elementwise import reduced_shape
from ..isa.emit import tile
from ..rules import warn_not_compiled
from ..tensor import NkiTensor
from . import compute
from .memory import cast, in_sbuf, ndarray

Function = Callable[..., Any]

_NOT_COMPILED = {
    "divide": "multiply by `nl.reciprocal`",
    "mod": "subtract the divisor times the rounded quotient",
    "fmod": "subtract the divisor times the rounded quotient",
}
"""The functions that AWS's release notes list as known issues, with what to write instead."""


def _like(x: NkiTensor, dtype: Any, shape: tuple[int, ...] | None = None) -> NkiTensor:
    return ndarray(shape or tile(x).shape, x.dtype if dtype is None else dtype)


def _broadcast_result(operands: tuple[Any, ...], dtype: Any, *others: NkiTensor) -> NkiTensor:
    tiles = [operand for operand in operands if isinstance(operand, NkiTensor)]
    shape = compute.common_shape([x.shape for x in (*tiles, *others)])
    return ndarray(shape, dtype if dtype is not None else compute.common_dtype(tiles) if tiles else "float32")


def _unary(name: str) -> Function:
    def apply(x: NkiTensor, dtype: Any = None) -> NkiTensor:
        compute.CURRENT_UNARY.get(name, compute.unary)(result := _like(x, dtype), name, x)
        return result

    return apply


def _binary(name: str) -> Function:
    def apply(x: Any, y: Any, dtype: Any = None) -> NkiTensor:
        if name in _NOT_COMPILED:
            warn_not_compiled(f"`nl.{name}`", _NOT_COMPILED[name])
        elif name == "power" and not isinstance(y, NkiTensor):
            warn_not_compiled("`nl.power` with a number as its exponent", "fill a tile with the exponent")
        elif isinstance(x, NkiTensor) and isinstance(y, NkiTensor) and (x.size, x.shape[0]) != (y.size, y.shape[0]):
            warn_not_compiled(f"`nl.{name}` of tiles of different shapes", "use `nisa.tensor_scalar`, or broadcast")
        compute.binary(result := _broadcast_result((x, y), dtype), name, x, y)
        return result

    return apply


def _reduction(name: str) -> Function:
    def apply(x: NkiTensor, axis: Any, dtype: Any = None, keepdims: bool = False) -> NkiTensor:
        result = _like(x, dtype, reduced_shape(tile(x).shape, axis, keepdims or name == "var"))
        compute.reduce(result, name, x, axis)
        return result

    return apply


def _operator_only(name: str) -> Function:
    def apply(*operands: Any, **options: Any) -> None:
        raise TypeError(f"`nl.{name}` is an operator for instructions to take, and cannot be called")

    return apply


def by_name(
    unary: Callable[[str], Function], binary: Callable[[str], Function], reduction: Callable[[str], Function]
) -> dict[str, Function]:
    """Every operator and reduction. Instructions know an operator by its `__name__`."""
    makers = (
        (operators.ALU | operators.ACTIVATIONS, _operator_only),
        (compute.UNARY, unary),
        (compute.BINARY, binary),
        (compute.REDUCTIONS, reduction),
    )
    functions = {name: make(name) for names, make in makers for name in sorted(names)}
    for name, function in functions.items():
        function.__name__ = function.__qualname__ = name
    return functions


OPERATORS = by_name(_unary, _binary, _reduction)


def softmax(x: NkiTensor, axis: Any = -1, dtype: Any = None) -> NkiTensor:
    """The softmax along the last free axes."""
    compute.softmax(result := _like(x, dtype), x, axis)
    return result


def rms_norm(
    x: NkiTensor, w: NkiTensor, axis: Any, n: int, epsilon: float = 1e-6, dtype: Any = None, compute_dtype: Any = None
) -> NkiTensor:
    """`x / sqrt(sum(x * x) / n + epsilon) * w`, computed in fp32."""
    compute.rms_norm(result := _like(x, dtype), x, w, axis, n, epsilon)
    return result


def where(condition: NkiTensor, x: Any, y: Any, dtype: Any = None) -> NkiTensor:
    """`x` where the condition is not zero, and `y` elsewhere."""
    compute.where(result := _broadcast_result((x, y), dtype, tile(condition)), condition, x, y)
    return result


def dropout(x: NkiTensor, rate: Any, dtype: Any = None) -> NkiTensor:
    """`x` with elements set to zero at random."""
    isa.dropout(result := _like(x, None), x, rate)
    return result if dtype is None else cast(result, dtype)


def gather_flattened(data: NkiTensor, indices: NkiTensor, axis: int = 0, dtype: Any = None) -> NkiTensor:
    """The elements of each partition that its indices name."""
    isa.nc_n_gather(result := _like(data, None, tile(indices).shape), data, indices)
    return result if dtype is None else OPERATORS["copy"](result, dtype)


def transpose(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """The transpose of a matrix."""
    compute.transpose(result := _like(x, dtype, tile(x).shape[::-1]), x)
    return result


def matmul(x: NkiTensor, y: NkiTensor, transpose_x: bool = False) -> NkiTensor:
    """`x @ y`, or `x.T @ y`, as fp32 in PSUM."""
    if not transpose_x:
        warn_not_compiled("`nl.matmul` without `transpose_x=True`", "transpose `x` first")
    stationary = compute.stationary_of(x, transpose_x)
    result = ndarray((stationary.shape[1], *tile(y).shape[1:]), "float32", PSUM)
    isa.nc_matmul(result, stationary, in_sbuf(y))
    return result
