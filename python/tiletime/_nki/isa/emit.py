"""What all instructions share: how they are recorded, and the handle that they return."""

from __future__ import annotations

import enum
import numbers
from typing import Any

from .. import operators
from ..dtypes import SBUF
from ..errors import NkiValidationError
from ..objects import NKIObject
from ..rules import warn_not_compiled
from ..tensor import Indirection, NkiTensor
from ..trace import Trace, current
from . import constants, indirect
from .registers import offset_register

Vector = float | NkiTensor
"""A number, or a tile with one element in each partition."""
_UNKNOWN = constants.engine.unknown


class NkiInstruction(NKIObject):
    """An instruction that was recorded."""

    __slots__ = ("_position", "_records", "_scope")

    def __init__(self, trace: Trace, position: int) -> None:
        self._records, self._scope, self._position = trace.records, trace.scopes[-1], position

    def depends_on(self, *producers: NkiInstruction) -> NkiInstruction:
        """Make this instruction wait until each of `producers` is complete."""
        trace = current()
        for producer in producers:
            if not isinstance(producer, NkiInstruction) or producer._records is not self._records:
                raise NkiValidationError(f"`depends_on` takes instructions of the same kernel, not {producer!r}")
            if producer._scope is not self._scope and not producer._scope.is_open:
                raise NkiValidationError("a dependency cannot lead out of a run-time loop")
            trace.cores[-1].waits.append((self._position, producer._position))
        return self


def emit(op: str, name: str | None, keep_axes: bool = False, /, **fields: Any) -> NkiInstruction:
    """Record one of the simulator's instructions. Its tensors must have passed `tile` or `vector`."""
    trace = current()
    for value in fields.values():
        if type(value) is NkiTensor and value.indirection:
            position = _record_indirect(trace, op, fields, keep_axes)
            break
    else:
        position = trace.record(op, fields, keep_axes)
    if name:
        trace.named.setdefault(name, []).append(position)
    return NkiInstruction(trace, position)


def _record_indirect(trace: Trace, op: str, fields: dict[str, Any], keep_axes: bool) -> int:
    """Run-time offsets go through registers, and operands made by `indirect` through a tile of their own."""
    scatters = []
    for field, view in fields.items():
        if type(view) is NkiTensor and view.indirection and view.indirection.columns:
            indirect.check(op, field, fields)
    for field, view in list(fields.items()):
        if type(view) is not NkiTensor or not view.indirection:
            continue
        if view.indirection.rows:
            raise NkiValidationError("only a DMA can take a view with `vector_offset`")
        fields[f"{field}_offset"] = offset_register(view)
        if view.indirection.columns:
            fields[field] = trace.allocate(view.shape, view.dtype, SBUF if field != "dst" else view.buffer)
            if field.startswith("dst"):
                scatters.append((view, fields[field]))
            else:
                copy_indirectly(fields[field], view, group=32 if op.startswith("nc_matmul") else None)
    position = trace.record(op, fields, keep_axes)
    for view, values in scatters:
        copy_indirectly(view, values)
    return position


def copy_indirectly(dst: NkiTensor, src: NkiTensor, name: str | None = None, **fields: Any) -> NkiInstruction:
    """Copy to or from a view made by `indirect`."""
    if dst.indirection and dst.indirection.columns:
        base, indices = dst.indirection.base, dst.indirection.columns
        return emit("tensor_copy_indirect", name, dst=base, src=src, indices=indices, scatter=True, **fields)
    found = src.indirection or Indirection()
    return emit("tensor_copy_indirect", name, dst=dst, src=found.base, indices=found.columns, **fields)


def tile(value: Any) -> NkiTensor:
    if type(value) is not NkiTensor:
        hint = "; use its `.data`" if hasattr(value, "tile_shape") else ""
        raise TypeError(f"expected a tensor of the kernel, but got {type(value).__name__}{hint}")
    return value


def optional_tile(value: Any) -> NkiTensor | None:
    return None if value is None else tile(value)


def real(value: Any) -> str:
    """A number as text, in which -0.0, infinities and NaN all survive."""
    if not isinstance(value, (float, int, numbers.Real)) and getattr(value, "shape", None) != ():
        raise TypeError(f"expected a number, but got {type(value).__name__}")
    return repr(float(value))


def vector(value: Any) -> NkiTensor | str | None:
    """An operand that is a number, a tile, or left out."""
    return value if value is None or type(value) is NkiTensor else real(value)


def mode(value: Any, kind: type[enum.Enum] = constants.engine) -> str | None:
    """The name of an engine or mode, which may be given by number; `None` leaves the choice to the compiler."""
    if value is _UNKNOWN:
        return None
    name = getattr(value, "_name_", value)
    if name is not None and not isinstance(name, str):
        if type(value) is not int or value not in [member.value for member in kind]:
            raise TypeError(f"expected a value of `nisa.{kind.__name__}`, but got {value!r}")
        name = kind(value).name
        warn_not_compiled("a number in place of a named mode", f"write `nisa.{kind.__name__}.{name}`")
    return None if name == "unknown" else name


def reduction(command: constants.reduce_cmd, op: Any, result: NkiTensor | None, init: Any = None) -> dict[str, Any]:
    """The fields by which an instruction uses its engine's accumulator."""
    if command is constants.reduce_cmd.idle and result is None:
        return {}
    return {
        "reduce": mode(command, constants.reduce_cmd),
        "reduce_op": None if op is None else operators.alu(op),
        "dst_reduce": optional_tile(result),
        "reduce_init": vector(init),
    }
