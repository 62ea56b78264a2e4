"""Dense copies, for arrays whose layout a kernel cannot use. Arrays that share elements get one copy between them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import HostArray

_MOST_WORK = 100_000
"""Deciding whether two strided arrays share an element is NP-complete. Past this effort they are taken to."""


@dataclass(frozen=True)
class Copy:
    """Dense memory that holds some arrays."""

    memory: NDArray[np.uint8]
    places: dict[str, tuple[int, int]]
    """The offset and length of each."""
    entangled: str | None = None
    """Why a write to it could not be put back, if it could not."""


def _share(a: HostArray, b: HostArray) -> bool:
    try:
        return bool(np.shares_memory(a.cells, b.cells, max_work=_MOST_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def groups(arrays: Mapping[str, HostArray], unusable: list[str]) -> Iterator[list[str]]:
    """Each array of `unusable` with all that share elements with it, each after one that it shares some with."""
    left = dict(arrays)
    for first in unusable:
        if left.pop(first, None) is not None:
            group = [first]
            for name in group:
                group += [other for other in list(left) if _share(arrays[name], arrays[other]) and left.pop(other)]
            yield group


def _addresses(array: HostArray) -> NDArray[np.int64]:
    """Those of its elements, in the order of a dense copy."""
    steps = (stride * np.arange(extent) for extent, stride in zip(array.cells.shape, array.cells.strides, strict=True))
    return np.ravel(sum(np.ix_(*steps), np.array(array.address)))


def _repeats_elements(array: HostArray) -> bool:
    reach = array.cells.itemsize
    for stride, extent in sorted(zip(map(abs, array.cells.strides), array.cells.shape, strict=True)):
        if extent > 1 and stride < reach:
            return np.unique(_addresses(array)).size < array.cells.size
        reach += stride * (extent - 1)
    return False


def _positions(arrays: list[HostArray]) -> list[int] | None:
    """Where each array begins, in elements, in one dense copy in which shared elements coincide, if there is one."""
    if len({(it.address, it.cells.shape, it.cells.strides, it.cells.dtype, it.unpacked) for it in arrays}) == 1:
        return [0] * len(arrays)
    if len({array.cells.dtype for array in arrays}) > 1 or any(array.unpacked for array in arrays):
        return None
    table, starts = _addresses(arrays[0]), [0]
    for addresses in map(_addresses, arrays[1:]):
        _, in_table, in_array = np.intersect1d(table, addresses, return_indices=True)
        if not in_table.size:
            return None
        start = int(in_table[0] - in_array[0])
        before = max(-start, 0)
        table = np.concatenate([addresses[:before], table, addresses[table.size - start :]])
        starts = [at + before for at in [*starts, start]]
        if not np.array_equal(table[starts[-1] :][: addresses.size], addresses):
            return None
    return starts if np.unique(table).size == table.size else None


def copies(arrays: Mapping[str, HostArray]) -> Iterator[Copy]:
    """One copy for a group of arrays that share elements; or, if none can hold them all, one for each."""
    dense = {name: array.gather().reshape(-1).view(np.uint8) for name, array in arrays.items()}
    (first, array), *others = arrays.items()
    if (starts := _positions(list(arrays.values()))) is None:
        for name, memory in dense.items():
            other = others[0][0] if name == first else first
            yield Copy(memory, {name: (0, memory.size)}, f"it overlaps `{other}` in a way that no dense layout can")
        return
    places = {
        name: (start * array.cells.itemsize, dense[name].size) for name, start in zip(arrays, starts, strict=True)
    }
    memory = dense[first]
    if others:
        memory = np.empty(max(map(sum, places.values())), np.uint8)
        for name, (offset, length) in places.items():
            memory[offset : offset + length] = dense[name]
    repeats = array.cells.flags.writeable and _repeats_elements(array)
    yield Copy(memory, places, "several of its elements are the same memory" if repeats else None)


def write_back(copy: Copy, arrays: Mapping[str, HostArray]) -> None:
    for name, (offset, length) in copy.places.items():
        if arrays[name].cells.flags.writeable:
            dense: NDArray[Any] = copy.memory[offset : offset + length]
            arrays[name].scatter(dense)
