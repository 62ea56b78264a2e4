"""Launches kernels that are handed addresses, as in a table of `data_ptr()`s.

The simulator's pointers name a tensor of the launch. So each allocation that an argument holds an address in becomes a
further tensor, and the kernel gets a copy of the argument with the simulator's pointers in place of those addresses.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _device, _launch
from ._tuning import NotTunableError


def _live_storages() -> list[Any]:
    """Nothing records which tensor an address was taken from, so all that Python holds are searched."""
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    with torch._C.DisableTorchFunction():
        tensors = [found for found in gc.get_objects() if type(found) in (torch.Tensor, torch.nn.Parameter)]
        storages = [tensor.untyped_storage() for tensor in tensors if torch._C._has_storage(tensor)]
        return [storage for storage in storages if storage.device.type in ("cpu", "npu")]


def _arrays_in(holder: object) -> Iterator[NDArray[Any]]:
    """The arrays among an object's attributes, as Python keeps no list of all of them."""
    for value in getattr(holder, "__dict__", {}).values():
        if isinstance(value, np.ndarray):
            yield np.asarray(_arrays.describe("a pointer", value).owner)


def memory_at(name: str, address: int, dtype: str, holder: object) -> Any:
    """The elements from `address` to the end of its allocation, for the pointer `name` that `holder` gave."""
    if address == 0:
        return np.empty(0, _arrays.numpy_type(dtype))
    for array in _arrays_in(holder):
        if array.flags.c_contiguous and 0 <= (offset := address - array.ctypes.data) < array.nbytes:
            rest, element = array.reshape(-1).view(np.uint8)[offset:], _arrays.numpy_type(dtype)
            return rest[: rest.size - rest.size % element.itemsize].view(element)
    for storage in _live_storages():
        if 0 <= (offset := address - storage.data_ptr()) < storage.nbytes():
            torch = sys.modules["torch"]
            width = getattr(torch, dtype).itemsize
            if offset % width:
                raise ValueError(f"`{name}` points {offset} bytes into a tensor, which is no whole number of {dtype}")
            empty = torch.empty(0, dtype=getattr(torch, dtype), device=storage.device)
            return empty.set_(storage, offset // width, [(storage.nbytes() - offset) // width])
    raise ValueError(f"`{name}` points to the address {address:#x}, where no live tensor lies")


def _words(name: str, value: Any) -> NDArray[np.uint64] | None:
    """The memory of an argument that is wide enough for addresses."""
    if isinstance(value, int):
        return np.array(value % 2**64, np.uint64)
    array = None if isinstance(value, float) else _arrays.describe(name, value)
    return array.cells if array and array.dtype in ("i64", "u64") else None


@dataclass(frozen=True)
class _Target:
    """An allocation, named after the first element that points into it."""

    name: str
    storage: Any

    def as_tensor(self) -> Any:
        torch = sys.modules["torch"]
        return torch.empty(0, dtype=torch.uint8, device=self.storage.device).set_(self.storage)

    def holds(self, words: NDArray[np.uint64], start: int) -> NDArray[np.bool_]:
        end: int = start + self.storage.nbytes()
        return (words >= start) & (words < end)


class _Addresses:
    """The addresses in the arguments of one launch."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = arguments
        self._tables: dict[str, NDArray[np.uint64]] = {}
        self._copies: dict[str, NDArray[np.uint64]] = {}
        self._pointers: list[int] = []
        storages = sorted(_live_storages(), key=lambda storage: (storage.data_ptr(), storage.nbytes()))
        starts = np.array([0, *(storage.data_ptr() for storage in storages)], np.uint64)
        ends = starts + np.array([0, *(storage.nbytes() for storage in storages)], np.uint64)
        targets: dict[int, _Target] = {}
        for name, value in arguments.items():
            if (words := _words(name, value)) is None:
                continue
            flat = words.ravel()
            below = np.searchsorted(starts, flat, side="right") - 1
            for at in np.flatnonzero(flat < ends[below]):
                index = [int(part) for part in np.unravel_index(at, words.shape)]
                targets.setdefault(int(below[at]), _Target(f"*{name}{index or ''}", storages[below[at] - 1]))
                self._tables[name] = words
        self._targets = list(targets.values())

    @property
    def names(self) -> list[str]:
        """Those of the further tensors."""
        return [target.name for target in self._targets]

    def translate(self, pointers: list[int]) -> dict[str, Any]:
        """All the arguments for a kernel whose further tensors begin at these pointers."""
        self._pointers = pointers
        arguments = {**self._arguments, **{target.name: target.as_tensor() for target in self._targets}}
        for name, words in self._tables.items():
            copy = self._rebase(words, to_host=False)
            if isinstance(arguments[name], int):
                arguments[name] = int(copy)
            else:
                self._copies[name] = _with_strides_of(words, copy)
                is_signed = _arrays.describe(name, arguments[name]).dtype == "i64"
                arguments[name] = self._copies[name].view(np.int64 if is_signed else np.uint64)
        return arguments

    def write_back(self) -> None:
        """Keep what the kernel stored in its copies."""
        for name, copy in self._copies.items():
            now = self._rebase(copy, to_host=True)
            if not np.array_equal(now, self._tables[name]):
                self._tables[name][...] = now

    def _rebase(self, words: NDArray[np.uint64], to_host: bool) -> NDArray[np.uint64]:
        rebased = words.copy()
        for target, pointer in zip(self._targets, self._pointers, strict=True):
            old, new = (pointer, target.storage.data_ptr()) if to_host else (target.storage.data_ptr(), pointer)
            inside = target.holds(words, old)
            rebased[inside] = words[inside] - np.uint64(old) + np.uint64(new)
        return rebased


def _with_strides_of(model: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """The kernel has been told the strides of the original."""
    reach = sum((extent - 1) * stride for extent, stride in zip(model.shape, model.strides, strict=True))
    copy: NDArray[Any] = np.ndarray(model.shape, model.dtype, bytearray(reach + model.itemsize), strides=model.strides)
    copy[...] = values
    return copy


def launch(load: Callable[..., _launch.Kernel], arguments: Mapping[str, Any], default_chip: str) -> None:
    """`load` takes the names of the further tensors, and gives the kernel that has them."""
    if _device.in_trial():
        raise NotTunableError("it reaches tensors through their addresses, so it cannot run on copies")
    addresses = _Addresses(arguments)
    kernel = load(*addresses.names)
    translated = addresses.translate([kernel._native.pointer_to(name) for name in addresses.names])
    try:
        _launch.launch(kernel, translated, default_chip)
    finally:
        addresses.write_back()
