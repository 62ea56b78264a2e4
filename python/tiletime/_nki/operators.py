"""The operators that instructions take. Most can also be called on tiles."""

from __future__ import annotations

from typing import Any

from .errors import NkiValidationError

COMPARISONS = frozenset(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
PREDICATES = COMPARISONS | {"logical_and", "logical_or", "logical_xor", "logical_not"}
BITWISE = frozenset(["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"])
BINARY = (
    (PREDICATES - {"logical_not"})
    | BITWISE
    | {"add", "subtract", "multiply", "maximum", "minimum", "power", "abs_max", "abs_min"}
)
UNARY = frozenset(["abs", "square", "relu", "rsqrt", "reciprocal", "invert"])
ALU = BINARY | UNARY | {"bypass", "average"}
ACTIVATIONS = (
    frozenset(["copy", "square", "sqrt", "rsqrt", "reciprocal", "sign", "abs", "exp", "log", "log1p", "sin", "arctan"])
    | {"relu", "prelu", "sigmoid", "tanh", "softplus", "mish", "silu", "silu_dx", "erf", "erf_dx"}
    | {"gelu", "gelu_dx", "gelu_apprx_tanh", "gelu_apprx_sigmoid", "gelu_apprx_sigmoid_dx"}
)

_SYNONYMS = {
    "max": "maximum",
    "amax": "maximum",
    "min": "minimum",
    "amin": "minimum",
    "sum": "add",
    "prod": "multiply",
    "mean": "average",
    "all": "logical_and",
    "absolute": "abs",
    "identity": "copy",
    "bitwise_not": "invert",
}
"""Reductions and NumPy's functions may stand for operators."""


def name_of(op: Any) -> str:
    name = str(getattr(op, "__name__", op))
    return _SYNONYMS.get(name, name)


def alu(op: Any) -> str:
    """The name of an operator that the engines' ALUs have."""
    name = name_of(op)
    if name not in ALU:
        raise NkiValidationError(f"`{name}` is not an operator of the Vector, Scalar or GpSimd engine")
    return name


def activation(op: Any) -> str:
    """The name of a function that the Scalar engine has."""
    name = name_of(op)
    if name not in ACTIVATIONS:
        raise NkiValidationError(f"`{name}` is not an activation function")
    return name
