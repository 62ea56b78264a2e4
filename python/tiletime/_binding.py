"""Lends a launch the memory of its arguments, and brings its writes back.

What the kernel gets depends on the argument:

- Contiguous: The array's own memory. Arguments that overlap share it, so aliasing and its races are real.
- Strided, for a tensor without a shape: The array's own memory from its first element on. The kernel applies the
  strides. Negative or big-endian ones raise `ValueError`.
- Any other layout, or big-endian: A dense copy, which is written back if the kernel writes it. Views that overlap,
  such as `a[:4, :64]` and `a[1:, :64]`, share one copy.
- Views that overlap as no dense layout can, or that repeat elements: A copy each. If the kernel writes one, it stays
  unchanged and the launch raises `ValueError`.
- Read-only: As for a writable array of its layout. If the kernel writes it, the array stays unchanged and the launch
  raises `ValueError`.
- `ml_dtypes.float4_e2m1fn` or `int4`: A packed copy, since these take a byte for each element.
- `torch.float4_e2m1fn_x2`, or `uint8` for a 4-bit type: Its own memory: two elements in each byte, the even one low.
- `uint8` for an 8-bit float: Its own memory, as raw codes. This is how to pass `hif8`.
"""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _allocations, _arrays, _copies, _native, _undefined, _unknown
from ._arrays import HostArray

MARGIN = 4 << 20
"""How far outside a view its allocation can be read. Each launch pays for the undefined bytes within it."""


@dataclass(slots=True)
class Storage:
    """One range of host memory. No two of a launch overlap, and each keeps its memory alive."""

    address: int
    length: int
    writable: bool = False
    unknown: bool = False
    arrays: dict[str, HostArray] = field(default_factory=dict)
    copy: _copies.Copy | None = None
    """The dense stand-in for arrays that the kernel cannot use as they are."""
    undefined: bytes | None = None
    """The mask of its undefined bytes."""

    @property
    def origin(self) -> tuple[int, int]:
        """The number of its allocation, and its offset there. A copy stands where its first array does."""
        first = next(iter(self.arrays.values()))
        start = first.bounds[0] if self.copy else self.address
        return _allocations.of(first.owner).number, max(start - _undefined.extent(first.owner)[0], 0)

    def allocated(self) -> tuple[int, int]:
        """The bounds of its allocation, which are empty if an array that is not dense hides them."""
        owner = next(iter(self.arrays.values())).owner
        if isinstance(owner, np.ndarray) and not owner.flags.forc:
            return 0, 0
        start, length = _undefined.extent(owner)
        return start, start + length

    def read_undefined(self) -> None:
        if self.copy:
            self.undefined = _undefined.read_copy(self._places(self.copy), self.length)
        elif (owner := self._owner()) is not None:
            self.undefined = _undefined.read(owner, self.address, self.length)

    def write_undefined(self, mask: bytes | None) -> None:
        if self.copy:
            _undefined.write_copy(self._places(self.copy), self.length, mask)
        else:
            _undefined.write(self._owner(), self.address, self.length, mask)

    def _places(self, copy: _copies.Copy) -> list[tuple[HostArray, int]]:
        return [(self.arrays[name], offset) for name, (offset, _) in copy.places.items()]

    def _owner(self) -> object:
        """Arrays of two libraries may share memory, and then only the one that allocated it knows of garbage."""
        for array in self.arrays.values():
            if _allocations.of(array.owner).garbage:
                return array.owner
        return None


@dataclass(slots=True)
class View:
    """Where a tensor argument lies."""

    name: str
    storage: int
    offset: int
    length: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements; empty if it is dense."""


class Binding:
    """The arguments of one launch, in the form that the native module takes."""

    def __init__(self, kernel: _native.Kernel, arguments: Mapping[str, object], values: bool = True) -> None:
        self._values = values
        self._follows_unknown = not values or _unknown.has_been_about()
        self.storages: list[Storage] = []
        self.views: list[View] = []
        self.scalars: list[tuple[str, float]] = []
        has_shape, scalars = dict(kernel.tensors), kernel.scalars
        arrays = {}
        for name, value in arguments.items():
            if name in has_shape:
                arrays[name] = _arrays.describe(name, value)
            elif name in scalars:
                self.scalars.append((name, _number(name, value)))
            else:
                known = ", ".join([*has_shape, *scalars]) or "none"
                raise TypeError(f"`{kernel.name}` has no parameter `{name}`; it takes {known}")
        unusable = [name for name, array in arrays.items() if not _usable(name, array, has_shape[name])]
        groups = [{name: arrays[name] for name in group} for group in _copies.groups(arrays, unusable)]
        copied = {name for group in groups for name in group}
        direct = [item for item in arrays.items() if item[0] not in copied]
        for name, array in sorted(direct, key=lambda item: item[1].bounds):
            self._lend(name, array)
        self._add_margins()
        for group in groups:
            self._stand_in(group, has_shape)
        self._order_storages(list(has_shape))
        for storage in self.storages:
            storage.read_undefined()
        self._is_tainted = any(storage.unknown for storage in self.storages)
        unmarked = [storage for storage in self.storages if not storage.unknown] if self._follows_unknown else []
        self._suspects = [storage for storage in unmarked if _unknown.may_be_copied(storage.arrays.values())]
        for storage in self._suspects:
            storage.unknown = True

    def _order_storages(self, parameters: list[str]) -> None:
        """By their first parameters, so that no result depends on where the host put an array."""
        views = sorted(self.views, key=lambda view: parameters.index(view.name))
        places = {old: new for new, old in enumerate(dict.fromkeys(view.storage for view in views))}
        self.storages = [self.storages[old] for old in places]
        self.views = views
        for view in views:
            view.storage = places[view.storage]

    def _lend(self, name: str, array: HostArray) -> None:
        """Arrays come in the order of their addresses, so only the last storage can overlap this one."""
        start, end = array.bounds
        if not self.storages or start >= self.storages[-1].address + self.storages[-1].length:
            self.storages.append(Storage(start, 0))
        storage = self.storages[-1]
        storage.length = max(storage.length, end - storage.address)
        self._add(name, array, len(self.storages) - 1, start - storage.address, end - start)

    def _add_margins(self) -> None:
        """Extend each storage over the nearby bytes of its allocation that no other has, for reads that stray there."""
        heads, floor = [], 0
        for storage, later in itertools.zip_longest(self.storages, self.storages[1:]):
            start, end = storage.address, storage.address + storage.length
            low, high = storage.allocated()
            if storage.length and low <= start and end <= high:
                start = max(low, floor, start - MARGIN)
                end = min(high, later.address if later else high, end + MARGIN)
            heads.append(storage.address - start)
            storage.address, storage.length, floor = start, end - start, end
        for view in self.views:
            view.offset += heads[view.storage]

    def _stand_in(self, group: dict[str, HostArray], has_shape: Mapping[str, bool]) -> None:
        """Arrays that share elements share one copy, where a dense layout allows it."""
        for name, array in group.items():
            if not has_shape[name] and not array.cells.flags.c_contiguous and not array.unpacked:
                raise ValueError(f"`{name}` is strided, so it must be in native byte order and overlap no copied array")
        for copy in _copies.copies(group):
            self.storages.append(Storage(copy.memory.ctypes.data, copy.memory.size, copy=copy))
            for name, (offset, length) in copy.places.items():
                self._add(name, group[name], len(self.storages) - 1, offset, length)

    def _add(self, name: str, array: HostArray, at: int, offset: int, length: int) -> None:
        storage = self.storages[at]
        storage.arrays[name] = array
        storage.writable |= array.cells.flags.writeable
        storage.unknown |= self._follows_unknown and _unknown.contains(array)
        cells = array.cells
        is_dense = storage.copy or cells.flags.c_contiguous
        strides = () if is_dense else tuple(max(stride, 0) // cells.itemsize for stride in cells.strides)
        self.views.append(View(name, at, offset, length, array.dtype, array.shape, strides))

    def finish(self, fates: Sequence[tuple[bool, bool, bytes | None]]) -> None:
        """Take, for each storage, whether the launch wrote it, whether it is now unknown, and its undefined bytes."""
        refusals = []
        for storage, (written, unknown, undefined) in zip(self.storages, fates, strict=True):
            obstacle = "the array is read-only" if not storage.writable else storage.copy and storage.copy.entangled
            if written and obstacle:
                refusals.append(f"the kernel writes `{next(iter(storage.arrays))}`, but {obstacle}")
            elif written and storage.copy:
                _copies.write_back(storage.copy, storage.arrays)
            if storage.undefined and (written or undefined is None) and not obstacle:
                storage.write_undefined(undefined)
            if self._follows_unknown:
                self._note_what_is_known(storage, written, unknown)
        if refusals:
            raise ValueError(f"{refusals[0]}; it was left unchanged")

    def _note_what_is_known(self, storage: Storage, written: bool, unknown: bool) -> None:
        # An array that only looks like a copy of unknown data may not decide an address or branch. That is all.
        is_suspect = any(storage is suspect for suspect in self._suspects)
        if is_suspect and self._values and not written:
            return
        unknown &= self._is_tainted or not self._values
        for array in storage.arrays.values():
            if unknown:
                _unknown.remember(array)
                continue
            if storage.unknown:
                _unknown.forget(array)
            _unknown.note_contents(array, always=not self._values)


def _usable(name: str, array: HostArray, has_shape: bool) -> bool:
    """A tensor with a shape is dense. One without is a bare pointer, whose strides are the kernel's business."""
    cells = array.cells
    if not has_shape and array.bounds[0] < array.address:
        raise ValueError(f"`{name}` has a negative stride, which no tensor on a card has; pass a copy")
    return not array.unpacked and cells.dtype.isnative and (bool(cells.flags.c_contiguous) or not has_shape)


def _number(name: str, value: Any) -> float:
    if type(value) is int:
        return value
    number = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(number, numbers.Integral | np.bool_):
        return int(number)
    if isinstance(number, numbers.Real):
        return float(number)
    raise TypeError(f"`{name}` takes a number, but got {type(value).__name__}")
