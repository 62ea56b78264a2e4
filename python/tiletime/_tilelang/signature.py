"""Checks a call's arguments as TileLang's host code would, finds the dynamic sizes, and makes the outputs."""

from __future__ import annotations

import contextlib
import functools
import numbers
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _arrays, _card
from .host import Host, UnboundError, convert, dense_strides, empty
from .sites import Json

_FOUR_BIT = ("float4_e2m1fn", "int4")
_ALSO_ACCEPTED = {
    "bool": ("int8", "uint8"),
    "float8_e4m3": ("float8_e4m3fn",),
    "float4_e2m1fn": ("int8", "uint8", "float4_e2m1fn_x2"),
    "float4_e2m1fnx2": ("float4_e2m1fn_x2",),
    "int4": ("int8", "uint8"),
}


@dataclass(frozen=True)
class _Equation:
    """A declared extent or stride, and what the array has."""

    what: str
    declared: Json
    actual: int


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.generic)


@functools.cache
def _dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def _strides(array: Any) -> list[int]:
    """In the array's own elements, as the kernel will find them: ml_dtypes' 4-bit arrays are packed into a copy."""
    memory = _arrays.describe("", array)
    if memory.unpacked or not memory.cells.dtype.isnative:
        return dense_strides(array.shape)
    return [stride // memory.cells.itemsize for stride in memory.cells.strides]


def _first_array(arguments: Sequence[Any]) -> Any:
    """The array that outputs take after. Without one they are torch's, as on a card, if torch is there."""
    torch = sys.modules.get("torch")
    return next(filter(_is_array, arguments), torch and torch.empty(0, device=_card.device_for_outputs()))


class Signature:
    """The parameters of one PrimFunc, some of which are outputs."""

    def __init__(self, name: str, params: list[Json], outputs: list[int]) -> None:
        self._name = name
        self._inputs = [param for at, param in enumerate(params) if at not in outputs]
        self._outputs = [params[at] for at in outputs]
        if scalars := [param["name"] for param in self._outputs if "shape" not in param]:
            raise ValueError(f"out_idx of kernel {name} names `{scalars[0]}`, which is not a tensor")

    def bind(self, host: Host, arguments: Sequence[Any]) -> list[Any]:
        """Give every parameter and dynamic size its value in `host`, and return the new outputs."""
        if len(arguments) != len(self._inputs):
            raise ValueError(f"Kernel expected {len(self._inputs)} inputs, but {len(arguments)} are provided.")
        equations: list[_Equation] = []
        for param, value in zip(self._inputs, arguments, strict=True):
            if "shape" not in param and param["type"] != "handle":
                host.values[param["var"]] = self._scalar(param, value)
                continue
            if value is not None and not _is_array(value):
                raise TypeError(f"{self._about(param)} expected a tensor, but got {type(value).__name__}")
            if value is not None and "shape" in param:
                equations += self._equations(param, value)
            host.values[param["var"]] = value
        self._solve(host, equations)
        like = _first_array(arguments)
        return [self._allocate(host, param, like) for param in self._outputs]

    def _about(self, param: Json) -> str:
        return f"kernel {self._name} input {param['name']}"

    def _scalar(self, param: Json, value: Any) -> Any:
        wanted = numbers.Real if "float" in param["type"] else numbers.Integral
        number = value.item() if isinstance(value, np.generic) else value
        if not isinstance(number, wanted):
            raise TypeError(f"{self._about(param)} expected a scalar of type {param['type']}, but got {value!r}")
        return convert(number, param["type"])

    def _equations(self, param: Json, array: Any) -> list[_Equation]:
        about, declared, given = self._about(param), param["type"], _dtype_name(array.dtype)
        shape = list(array.shape)
        if len(shape) != len(param["shape"]):
            raise RuntimeError(f"{about} ndim expected {len(param['shape'])}, but got {len(shape)}")
        if given != declared and given not in _ALSO_ACCEPTED.get(declared, ()):
            raise RuntimeError(f"{about} dtype mismatch, expected {declared}, but got {given}")
        strides = _strides(array)
        if declared in _FOUR_BIT and given != declared and shape:
            shape[-1] *= 2
            strides = [*(2 * stride for stride in strides[:-1]), strides[-1]]
        equations = [_Equation(f"{about} shape[{axis}]", param["shape"][axis], n) for axis, n in enumerate(shape)]
        wanted = param["strides"] or [["int64", {"int": stride}] for stride in dense_strides(shape)]
        for axis, stride in enumerate(strides):
            # Along an axis of one element any stride is right, but a variable still needs its value.
            if shape[axis] > 1 and 0 not in shape:
                if stride < 0:
                    raise RuntimeError(f"{about} strides[{axis}] is negative")
                equations.append(_Equation(f"{about} strides[{axis}]", wanted[axis], stride))
            elif "var" in wanted[axis][1]:
                equations.append(_Equation("", wanted[axis], stride))
        return equations

    @staticmethod
    def _solve(host: Host, equations: list[_Equation]) -> None:
        """Each size is a variable, or linear in one variable once the others are known."""
        for _ in equations:
            known = len(host.values)
            for equation in sorted(equations, key=lambda equation: not equation.what):
                try:
                    host.evaluate(equation.declared)
                except UnboundError as error:
                    with contextlib.suppress(UnboundError, ZeroDivisionError):
                        host.values[error.var] = host.solve(equation.declared, error.var, equation.actual)
            if len(host.values) == known:
                break
        for equation in filter(lambda equation: equation.what, equations):
            if (expected := host.evaluate(equation.declared)) != equation.actual:
                raise RuntimeError(f"{equation.what} expected {expected}, but got {equation.actual}")

    def _allocate(self, host: Host, param: Json, like: Any) -> Any:
        shape = tuple(host.evaluate(extent) for extent in param["shape"])
        for stride, dense in zip(param["strides"], dense_strides(shape), strict=False):
            if "var" in stride[1]:
                host.values.setdefault(stride[1]["var"], dense)
            if host.evaluate(stride) != dense and 0 not in shape:
                raise RuntimeError(f"kernel {self._name} output {param['name']} is not dense, so it must be passed in")
        host.values[param["var"]] = empty(shape, param["type"], like)
        return host.values[param["var"]]
