"""Integers that exist only at run time: registers, and scalars with arithmetic."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable
from typing import Any

from ..dtypes import ITEMSIZE, PSUM, is_integer
from ..errors import NkiValidationError
from ..rules import assume, warn_not_compiled
from ..sites import while_statement
from ..tensor import NkiTensor, RunTimeValue, Scope
from ..trace import current, refusal

Term = int | tuple[int]


def _arithmetic(op: str, reflected: bool = False) -> Callable[[VirtualRegister, Any], NkiScalar]:
    def apply(self: VirtualRegister, other: Any) -> NkiScalar:
        return compute(op, other, self) if reflected else compute(op, self, other)

    return apply


class VirtualRegister(RunTimeValue):
    """A register of the sequencers."""

    __slots__ = ("frozen", "number", "scope")
    __array_ufunc__ = None

    def __init__(self, frozen: bool = False) -> None:
        trace = current()
        self.number, self.scope, self.frozen = trace.registers, trace.scopes[-1], frozen
        trace.registers += 1

    def __bool__(self) -> bool:
        """`while register:` asks twice. The first answer opens a run-time loop, and the second closes it."""
        statement = while_statement()
        if statement is None:
            raise refusal("a register in Python control flow other than a plain `while register:`")
        if current().scopes[-1].statement == statement:
            close_loop(next=term(self))
            return False
        open_loop("while", statement, start=term(self))
        return True

    def __index__(self) -> int:
        raise TypeError("a register has no value while the kernel is traced")

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", True)
    __floordiv__, __rfloordiv__ = _arithmetic("floordiv"), _arithmetic("floordiv", True)
    __mod__, __rmod__ = _arithmetic("floormod"), _arithmetic("floormod", True)
    __and__, __rand__ = _arithmetic("and"), _arithmetic("and", True)
    __or__, __ror__ = _arithmetic("or"), _arithmetic("or", True)
    __xor__, __rxor__ = _arithmetic("xor"), _arithmetic("xor", True)
    __lshift__, __rlshift__ = _arithmetic("shl"), _arithmetic("shl", True)
    __rshift__, __rrshift__ = _arithmetic("shr"), _arithmetic("shr", True)
    __lt__, __le__, __gt__, __ge__ = map(_arithmetic, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _arithmetic("eq"), _arithmetic("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> NkiScalar:
        return compute("sub", 0, self)


class NkiScalar(VirtualRegister):
    """A run-time integer that never changes."""

    __slots__ = ()


def term(value: Any) -> Term:
    """How a record gives an integer: as itself, or as a tuple that holds a register's number."""
    if isinstance(value, NkiTensor):
        value = scalar_load(value)
    if isinstance(value, VirtualRegister):
        if not value.scope.is_open:
            raise NkiValidationError("a register is used after the loop or kernel that made it")
        return (value.number,)
    number = operator.index(value)
    if not -(2**31) <= number < 2**32:
        raise NkiValidationError(f"{number} does not fit the 32 bits of a register")
    return number


def _record(op: str, left: Term, right: Term, **fields: bool) -> NkiScalar:
    result = NkiScalar(frozen=True)
    current().record("compute", {"result": result.number, "op": op, "left": left, "right": right, **fields})
    return result


def compute(op: str, left: Any, right: Any) -> NkiScalar:
    """A kernel's own arithmetic, which wraps at 32 bits."""
    return _record(op, term(left), term(right), wraps=True)


def open_loop(op: str, statement: Hashable = None, **fields: Any) -> VirtualRegister:
    """Begin a run-time loop, and return its counter."""
    trace = current()
    if trace.in_sequence:
        raise NkiValidationError("a run-time loop cannot be inside `no_reorder`")
    if trace.place.grid == (2,) and not all(isinstance(bound, int) for bound in fields.values()):
        assume("both cores take the same number of turns in this loop, as AWS's compiler requires")
    trace.scopes.append(Scope(statement))
    counter = VirtualRegister(frozen=True)
    trace.record(op, {"counter": counter.number, **fields})
    return counter


def close_loop(**fields: Any) -> None:
    trace = current()
    trace.record("end", fields)
    trace.scopes.pop().is_open = False


def offset_register(view: NkiTensor) -> tuple[int] | None:
    """The register that holds the bytes by which a view moves at run time, if it does."""
    offsets = view.indirection.offsets if view.indirection else ()
    moves = [(_record("mul", term(index), stride).number,) for index, stride, _ in offsets]
    return functools.reduce(lambda a, b: (_record("add", a, b).number,), moves) if moves else None


def _writable(register: VirtualRegister) -> int:
    if not isinstance(register, VirtualRegister) or register.frozen:
        raise NkiValidationError("the destination must be a register from `register_alloc`")
    term(register)
    scopes = current().scopes
    if len(scopes) > 2 and register.scope is not scopes[-1]:
        warn_not_compiled("a register that is carried through nested run-time loops", "unroll the outer loop")
    return register.number


def _element(view: NkiTensor) -> NkiTensor:
    if not isinstance(view, NkiTensor) or view.size != 1 or not is_integer(view.dtype) or view.buffer is PSUM:
        raise NkiValidationError(f"a register moves to or from one integer in SBUF or HBM, not {view}")
    if ITEMSIZE[view.dtype] > 4:
        raise NkiValidationError(f"a register holds 32 bits, not an element of {view.dtype}")
    return view


def register_alloc(x: int | None = None) -> VirtualRegister:
    """A new register, optionally with a value."""
    register = VirtualRegister()
    if x is not None:
        register_move(register, x)
    return register


def register_move(dst: VirtualRegister, src: Any = None, *, imm: int | None = None) -> None:
    """Set a register to a number or to another register's value."""
    if imm is not None:
        warn_not_compiled("`imm`", "call it `src`")
    value = term(imm if src is None else src)
    current().record("compute", {"result": _writable(dst), "op": "add", "left": value, "right": 0})


def register_load(dst: VirtualRegister, src: NkiTensor) -> None:
    """Read one integer into a register."""
    current().record("load", {"result": _writable(dst), "src": _element(src), "src_offset": offset_register(src)})


def register_store(dst: NkiTensor, src: Any) -> None:
    """Write a register to one element."""
    current().record("store", {"dst": _element(dst), "dst_offset": offset_register(dst), "value": term(src)})


def scalar_load(src: NkiTensor) -> NkiScalar:
    """Read one integer."""
    scalar = NkiScalar()
    register_load(scalar, src)
    scalar.frozen = True
    return scalar


def scalar_store(dst: NkiTensor, value: Any) -> None:
    """Write one integer."""
    register_store(dst, value)
