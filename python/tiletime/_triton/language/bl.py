"""`triton.extension.buffer.language`: tensors as buffers in a chosen on-chip memory."""

from __future__ import annotations

import ast
import enum
import itertools
import math
from collections.abc import Sequence
from typing import Any

import triton.language as tl

from .building import builtin, mark, number_word, plain, visible

__all__ = ["address_space", "alloc", "buffer", "buffer_type", "subview", "to_buffer", "to_tensor"]

_BLOCK_BYTES = 32


@visible
class address_space(enum.Enum):
    """An on-chip memory."""

    UB = enum.auto()
    L1 = enum.auto()
    L0A = enum.auto()
    L0B = enum.auto()
    L0C = enum.auto()

    def __repr__(self) -> str:
        """This goes into the symbol of a function that takes one."""
        return self.name


class buffer_type(tl.dtype):  # type: ignore[misc]  # Triton has no type information.
    """The type of one buffer and no other, so that which buffer a name holds is always known when compiling."""

    def __init__(self, key: int, element: Any, shape: list[int], space: address_space | None, strides: list[int]):
        self.key, self.element_ty, self.shape, self.space, self.strides = key, element, shape, space, strides
        self.name = f"buffer{key}"

    def to_ir(self, builder: Any) -> Any:
        return builder.get_int32_ty()

    def __str__(self) -> str:
        return f"<{self.name}: {'x'.join(map(str, [*self.shape, self.element_ty]))}>"


@visible
class buffer(tl.core._value):  # type: ignore[misc]  # Triton has no type information.
    """A range of on-chip memory. Its type says all, and its handle is a number that nothing reads."""

    def __init__(self, handle: Any, kind: buffer_type) -> None:
        self.handle, self.type = handle, kind
        self.dtype, self.space, self.strides = kind.element_ty, kind.space, kind.strides
        self.shape = [tl.constexpr(extent) for extent in kind.shape]

    def __str__(self) -> str:
        return str(self.type)

    @builtin
    def subview(self, offsets: Any, sizes: Any, strides: Any, _builder: Any = None, _generator: Any = None) -> buffer:
        return subview(self, offsets, sizes, strides, _builder=_builder, _generator=_generator)

    @builtin
    def to_tensor(self, writable: Any = True, target_shape: Any = None, _builder: Any = None) -> Any:
        return to_tensor(self, writable, target_shape, _builder=_builder)


def type_of_buffer(what: str, value: Any) -> buffer_type:
    """That of the argument `what`. Triton hands on the result of a call as a tensor, whatever its type."""
    kind = getattr(value, "type", None)
    if not isinstance(kind, buffer_type):
        raise TypeError(f"{what} must be a buffer, not {plain(value)}")
    return kind


def _space(given: Any) -> address_space | None:
    space = plain(given)
    if space is None or isinstance(space, address_space):
        return space
    raise ValueError(f"the space must be al.ascend_address_space.UB, L1, L0A, L0B or L0C, not {space!r}")


def _extents(what: str, given: Any) -> list[int]:
    extents = plain(given)
    if not isinstance(extents, list) or not extents or not all(isinstance(extent, int) for extent in extents):
        raise TypeError(f"{what} must be a list of integers that are known when compiling")
    if min(extents) < 1:
        raise ValueError(f"{what} must be positive, not {extents}")
    return extents


def _listed(numbers: Sequence[object]) -> str:
    return ",".join(map(str, numbers))


def _new(generator: Any, element: Any, shape: list[int], space: address_space | None, strides: list[int]) -> buffer:
    key = next(vars(generator.module).setdefault("buffer_keys", itertools.count()))
    return buffer(generator.builder.get_int32(0), buffer_type(key, element, shape, space, strides))


def _variable(generator: Any) -> str:
    """The name that the call being compiled is assigned to."""
    call = generator.cur_node
    for node in ast.walk(generator.jit_fn.parse()):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.Call() as value):
                if (value.lineno, value.col_offset) == (call.lineno, call.col_offset):
                    return name
    return f"line{generator.begin_line + call.lineno}_buffer"


def _description(generator: Any, made: buffer) -> list[object]:
    element, size = made.dtype.to_ir(generator.builder), -(-made.dtype.primitive_bitwidth // 8)
    return [_variable(generator), _listed(made.type.shape), element, size, made.space.name if made.space else "-"]


@builtin
def alloc(
    etype: Any,
    shape: Any,
    _address_space: Any = None,
    is_mem_unique: Any = False,
    address_space: Any = None,
    _builder: Any = None,
    _generator: Any = None,
) -> buffer:
    """A buffer with undefined contents. `is_mem_unique` keeps the compiler from reusing its bytes."""
    element = plain(etype)
    if not isinstance(element, tl.dtype) or not (element.is_floating() or element.is_int()) or element.is_bool():
        raise TypeError(f"a buffer cannot hold elements of type {element}")
    made = _new(_generator, element, _extents("the shape", shape), _space(_address_space) or _space(address_space), [])
    mark(_builder, "alloc", made.type.key, int(bool(plain(is_mem_unique))), *_description(_generator, made))
    return made


@builtin
def to_buffer(
    tensor: Any, space: Any = None, bind_buffer: Any = None, _builder: Any = None, _generator: Any = None
) -> buffer:
    """A tensor as a buffer in `space`. With `bind_buffer`, the tensor is put there and that buffer is returned."""
    if not isinstance(tensor, tl.tensor) or not tensor.type.is_block() or tensor.dtype.is_ptr():
        raise TypeError("only a tensor of numbers can become a buffer, not a scalar or pointers")
    shape, space = plain(tensor.shape), _space(space)
    if plain(bind_buffer) is None:
        made = _new(_generator, tensor.dtype, shape, space, [])
        mark(_builder, "to_buffer", made.type.key, *_description(_generator, made), on=tensor)
        return made
    bound = type_of_buffer("bind_buffer", bind_buffer)
    if (bound.shape, bound.element_ty) != (shape, tensor.dtype):
        raise TypeError(f"a tensor of type {tensor.type} cannot be bound to {bound}")
    mark(_builder, "bind", bound.key, on=tensor)
    return buffer(bind_buffer.handle, bound)


@builtin
def to_tensor(memref: Any, writable: Any = True, target_shape: Any = None, _builder: Any = None) -> Any:
    """What a buffer holds, as a tensor, and optionally in another shape."""
    held = type_of_buffer("memref", memref)
    shape = _extents("target_shape", target_shape) if plain(target_shape) else held.shape
    if plain(target_shape) and (shape == held.shape or math.prod(shape) != math.prod(held.shape)):
        raise ValueError(f"target_shape must differ from {held.shape}, and have as many elements")
    # Only L1 has a layout to convert, and the back end crashes on the op elsewhere.
    if shape != held.shape and held.space is not address_space.L1:
        return tl.semantic.reshape(to_tensor(memref, writable, _builder=_builder), shape, False, _builder)
    kind, filler = tl.block_type(held.element_ty, shape), _builder.create_splat(_builder.get_int32(0), shape)
    text = f"to_tensor {held.key} {int(bool(plain(writable)))} {_listed(shape)}"
    return tl.tensor(
        _builder.create_inline_asm(text, "", [filler], [kind.to_ir(_builder)], False, 1).get_result(0), kind
    )


@builtin
def subview(src: Any, offsets: Any, sizes: Any, strides: Any, _builder: Any = None, _generator: Any = None) -> buffer:
    """A part of a buffer. Its strides must be 1, and each of its rows must start at a multiple of 32 bytes."""
    whole, starts, shape = type_of_buffer("src", src), plain(offsets), _extents("sizes", sizes)
    steps, rank = _extents("strides", strides), len(whole.shape)
    if not isinstance(starts, list) or {len(starts), len(shape), len(steps)} != {rank}:
        raise ValueError(f"offsets, sizes and strides must each have {rank} entries, as the buffer has")
    if set(steps) != {1}:
        raise ValueError(f"the strides of a subview must be 1, not {steps}")
    known = [start if isinstance(start, int) else 0 for start in starts]
    if any(start < 0 or start + size > extent for start, size, extent in zip(known, shape, whole.shape, strict=True)):
        raise ValueError(f"a subview of {shape} at {known} leaves a buffer of {whole.shape}")
    pitches = whole.strides or [math.prod(whole.shape[axis + 1 :]) for axis in range(rank)]
    first = sum(start * pitch for start, pitch in zip(known, pitches, strict=True))
    distances = [pitch for pitch, size in zip(pitches[:-1], shape, strict=False) if size > 1]
    if any(elements * whole.element_ty.primitive_bitwidth % (8 * _BLOCK_BYTES) for elements in [first, *distances]):
        raise ValueError(f"each row of a subview must be {_BLOCK_BYTES}-byte aligned, and those at {known} are not")
    part = _new(_generator, whole.element_ty, shape, whole.space, pitches)
    words = [number_word(_builder, "an offset", start) for start in starts]
    mark(_builder, "subview", part.type.key, whole.key, _listed(words), _listed(shape))
    return part
