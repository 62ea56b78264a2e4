"""Memory that nothing has filled. That state lasts from launch to launch, until a kernel or the host writes the bytes.

A mask has a bit for each byte, lowest first, which is set if the byte is undefined. None has no bit set.

Undefined bytes hold `FD 7F`, over and over. The host's writes are noticed by the bytes that they change, and a change
defines its whole aligned word, or its element in a 16-bit float. A launch without values or checks defines all of
each tensor that it may write.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _allocations, _native

if TYPE_CHECKING:
    from ._arrays import HostArray


def extent(owner: Any) -> tuple[int, int]:
    """The address and the length of an array that owns its memory, or of a torch storage."""
    if isinstance(owner, np.ndarray):
        return _native.locate(owner)[1][0], owner.nbytes
    return owner.data_ptr(), owner.nbytes()


def begin(owner: object, holds_halves: bool, kept: int = 0) -> None:
    """Fill an allocation with garbage, after its first `kept` bytes. No one stores that pattern in a 16-bit float, so
    each of those is judged alone; other elements are judged by aligned words of four bytes."""
    allocation = _allocations.of(owner)
    allocation.extent = extent(owner)
    allocation.garbage = _native.Garbage(*allocation.extent, 2 if holds_halves else 4, kept)


def _garbage(owner: object) -> _native.Garbage | None:
    allocation = _allocations.of(owner)
    if allocation.garbage and allocation.extent != extent(owner):
        allocation.garbage = None  # It has been resized, and has moved.
    return allocation.garbage


def is_followed(owner: object) -> bool:
    """Whether an allocation may have undefined bytes."""
    return _garbage(owner) is not None


def is_fresh(owner: object) -> bool:
    """Whether any write to an allocation's undefined bytes is noticed, as they still hold the pattern."""
    garbage = _garbage(owner)
    return not garbage or garbage.is_fresh


@contextlib.contextmanager
def resizing(owner: object, holds_halves: bool = False) -> Iterator[None]:
    """An allocation that moves meanwhile keeps its undefined bytes, and those that it gains are undefined too."""
    before = extent(owner)
    mask = read(owner, *before)
    yield
    address, length = extent(owner)
    if (address, length) != before:
        begin(owner, holds_halves, before[1])
        write(owner, address, min(length, before[1]), mask)


@contextlib.contextmanager
def unchanged(array: HostArray) -> Iterator[None]:
    """The bytes within an array's bounds keep their state, whatever is written to them meanwhile."""
    start, end = array.bounds
    mask = read(array.owner, start, end - start)
    yield
    if mask is not None:
        write(array.owner, start, end - start, mask)


def read(owner: object, address: int, length: int) -> bytes | None:
    """The mask of some bytes of an allocation."""
    garbage = _garbage(owner)
    return garbage.read(address - extent(owner)[0], length) if garbage and length else None


def write(owner: object, address: int, length: int, mask: bytes | None) -> None:
    """Take the mask that a launch has left. Memory that started defined is not followed."""
    if garbage := _garbage(owner):
        garbage.write(address - extent(owner)[0], length, mask or b"")


def _flags(mask: bytes | None, length: int) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(mask or bytes(1), np.uint8), count=length, bitorder="little")


def _mask(flags: NDArray[np.uint8]) -> bytes | None:
    return np.packbits(flags, bitorder="little").tobytes() if flags.any() else None


def _spread(array: HostArray) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A flag for each byte within an array's bounds, and a view of those flags that belong to its elements."""
    (start, end), cells = array.bounds, array.cells
    flags = _flags(read(array.owner, start, end - start), end - start)
    shape, strides = (*cells.shape, cells.itemsize), (*cells.strides, 1)
    return flags, np.ndarray(shape, np.uint8, flags, array.address - start, strides)


def read_elements(array: HostArray) -> NDArray[np.bool_] | None:
    """Which elements have an undefined byte, if any has."""
    start, end = array.bounds
    if (mask := read(array.owner, start, end - start)) is None:
        return None
    found: NDArray[np.bool_] = np.asarray(_as_elements(array, _flags(mask, end - start)) != 0)
    return found if found.any() else None


def write_elements(array: HostArray, undefined: NDArray[np.bool_] | None) -> None:
    """Say which elements are undefined, whatever they hold. `undefined` is broadcast, and None means none."""
    if not _garbage(array.owner):
        if undefined is None:
            return
        begin(array.owner, array.dtype in ("f16", "bf16"), extent(array.owner)[1])
    start, end = array.bounds
    flags = _flags(read(array.owner, start, end - start), end - start)
    own = _as_elements(array, flags)
    own[...] = 0 if undefined is None else undefined * own.dtype.type(np.iinfo(own.dtype).max)
    write(array.owner, start, end - start, _mask(flags))


def _as_elements(array: HostArray, flags: NDArray[np.uint8]) -> NDArray[Any]:
    """The flags of the bytes within an array's bounds, with one number for each of its elements."""
    cells = array.cells
    return np.ndarray(cells.shape, cells.dtype, flags, array.address - array.bounds[0], cells.strides)


def read_copy(places: list[tuple[HostArray, int]], length: int) -> bytes | None:
    """The mask of a dense copy of `length` bytes, which holds each array at an offset."""
    if not any(_garbage(array.owner) for array, _ in places):
        return None
    flags = np.zeros(length, np.uint8)
    for array, offset in places:
        own = _spread(array)[1].ravel()
        own = np.maximum.reduceat(own, np.arange(0, own.size, 2)) if array.unpacked and own.size else own
        flags[offset : offset + own.size] = own
    return _mask(flags)


def write_copy(places: list[tuple[HostArray, int]], length: int, mask: bytes | None) -> None:
    for array, offset in places:
        if _garbage(array.owner):
            (flags, own), dense = _spread(array), _flags(mask, length)[offset:]
            own[...] = (dense.repeat(2) if array.unpacked else dense)[: own.size].reshape(own.shape)
            write(array.owner, array.bounds[0], flags.size, _mask(flags))
