"""Runs a compiled PrimFunc's host function: its checks, workspaces, loops and launches."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _arrays
from .._errors import UnsupportedError
from .sites import Json


def _divide(a: Any, b: Any) -> Any:
    """C's division."""
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "eq", "ne", "lt", "le", "gt", "ge")},
    "div": _divide,
    "mod": lambda a, b: a - _divide(a, b) * b,
    "floormod": operator.mod,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "tirx.bitwise_and": operator.and_,
    "tirx.bitwise_or": operator.or_,
    "tirx.bitwise_xor": operator.xor,
    "tirx.bitwise_not": operator.invert,
    "tirx.shift_left": operator.lshift,
    "tirx.shift_right": operator.rshift,
    "tirx.likely": bool,
    "tirx.floor": math.floor,
    "tirx.ceil": math.ceil,
    "tirx.log2": math.log2,
    "tirx.sqrt": math.sqrt,
    "tirx.fabs": abs,
    "tirx.isnullptr": lambda pointer: pointer is None,
}


def convert(value: Any, type_name: str) -> Any:
    """A number as a C variable of a TIR type would hold it."""
    if type_name == "bool":
        return bool(value)
    if "float" in type_name:
        return float(value)
    bits = int(type_name.removeprefix("u").removeprefix("int"))
    least = 0 if type_name.startswith("u") else -(1 << bits - 1)
    return (int(value) - least) % (1 << bits) + least


def dense_strides(shape: Sequence[int]) -> list[int]:
    """The strides, in elements, of a row-major array without gaps."""
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def empty(shape: Sequence[int], type_name: str, like: object) -> Any:
    """A new array of a TIR type, of the same kind as `like`."""
    if type_name == "float4_e2m1fnx2":
        return _arrays.empty(shape, "u8", like)
    type_name = {"float8_e4m3": "float8_e4m3fn", "handle": "int64"}.get(type_name, type_name)
    if type_name not in _arrays.OUR_NAMES:
        raise UnsupportedError(f"a tensor of type `{type_name}`")
    return _arrays.empty(shape, _arrays.OUR_NAMES[type_name], like)


class UnboundError(RuntimeError):
    """An expression reads a dynamic size that has no value."""

    def __init__(self, var: int, name: str) -> None:
        super().__init__(f"no argument determines the dynamic size `{name}`")
        self.var = var


class Host:
    """One call of the host function."""

    def __init__(self, function: Json) -> None:
        self.values: dict[int, Any] = {}
        self._function = function
        self._site: Json = None

    def evaluate(self, expr: Json) -> Any:
        """The value of an expression. A pointer's value is its array."""
        type_name, node = expr
        ((kind, fields),) = node.items()
        match kind, fields:
            case "int", _:
                return fields
            case "float", _:
                return struct.unpack("<d", fields.to_bytes(8, "little"))[0]
            case "var", _ if fields not in self.values:
                raise UnboundError(fields, self._function["vars"][fields]["name"])
            case "var", _:
                return self.values[fields]
            case "binary", [op, a, b]:
                return convert(_OPERATORS[op](self.evaluate(a), self.evaluate(b)), type_name)
            case "not", _:
                return not self.evaluate(fields)
            case "cast", _:
                return convert(self.evaluate(fields), type_name)
            case ("select", [condition, a, b]) | ("call", {"op": "tirx.if_then_else", "args": [condition, a, b]}):
                return self.evaluate(a if self.evaluate(condition) else b)
            case "let", [var, value, body]:
                self.values[var] = self.evaluate(value)
                return self.evaluate(body)
            case "load", _ if isinstance(self.values.get(fields["base"]), list):
                return self.values[fields["base"]][self.evaluate(fields["index"])]
            case "call", {"op": op, "args": args} if op in _OPERATORS:
                return convert(_OPERATORS[op](*map(self.evaluate, args)), type_name)
        raise self._refusal(fields["op"] if kind == "call" else kind)

    def solve(self, expr: Json, var: int, wanted: int) -> int:
        """The value of `var` that comes nearest to making `expr`, which is taken to be linear in it, `wanted`."""
        try:
            self.values[var] = 0
            base = self.evaluate(expr)
            self.values[var] = 1
            return int((wanted - base) // (self.evaluate(expr) - base))
        finally:
            del self.values[var]

    def run(self, block: list[Json], kernels: Mapping[str, Callable[[list[Any]], None]]) -> None:
        """Run statements. `kernels` launches each device function, by its symbol."""
        for self._site, node in block:
            ((kind, fields),) = node.items()
            match kind, fields:
                case "eval", [_, {"call": {"op": op, "args": args}}] if op in kernels:
                    kernels[op]([self.evaluate(arg) for arg in args])
                case "eval", _:
                    self.evaluate(fields)
                case "bind", [var, value]:
                    self.values[var] = self.evaluate(value)
                case "alloc", _:
                    self.values[fields["var"]] = self._allocate(fields)
                case "store", [place, value] if isinstance(self.values.get(place["base"]), list):
                    self.values[place["base"]][self.evaluate(place["index"])] = self.evaluate(value)
                case "assert", _:
                    if not self.evaluate(fields["condition"]):
                        raise RuntimeError(fields["message"])
                case "if", _:
                    self.run(fields["body" if self.evaluate(fields["condition"]) else "otherwise"], kernels)
                case "while", _:
                    while self.evaluate(fields["condition"]):
                        self.run(fields["body"], kernels)
                case "for", _:
                    start, step = self.evaluate(fields["start"]), self.evaluate(fields["step"]) if fields["step"] else 1
                    for counter in range(start, start + self.evaluate(fields["extent"]), step):
                        self.values[fields["var"]] = counter
                        self.run(fields["body"], kernels)
                case _:
                    raise self._refusal(fields if kind == "unknown" else kind)

    def _allocate(self, alloc: Json) -> Any:
        count = math.prod(self.evaluate(extent) for extent in alloc["shape"])
        if self._function["vars"][alloc["var"]]["scope"] == "global":
            return empty((count,), alloc["element"], None)
        return [self.evaluate(alloc["init"]) if alloc["init"] else 0] * count

    def _refusal(self, what: str) -> UnsupportedError:
        site = self._site and (self._function["files"][self._site[0]], self._site[1])
        return UnsupportedError(f"`{what}` outside `T.Kernel`", site)
