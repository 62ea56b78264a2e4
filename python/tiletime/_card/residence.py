"""Which tensors are on the card. All are in the CPU's memory, so this only decides what scripts are told."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils import _device as default_device

_storages: weakref.WeakSet[Any] = weakref.WeakSet()
"""Kept by storage, so that views and parameters follow their tensor."""


class CardDevice(str):
    """The `torch.device` of the card. Torch cannot be taught a kind of device and then forget it, so this is the text
    "cpu" to torch's native code, and a device of type "npu" to Python."""

    type = "npu"
    """The name by which the script last asked for the card."""
    index = 0  # type: ignore[assignment]
    __class__ = torch.device

    def __new__(cls) -> CardDevice:
        return super().__new__(cls, "cpu")

    def __init__(self) -> None:
        self._blocks: list[Any] = []

    def __eq__(self, other: object) -> bool:
        return type(other) is CardDevice

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return f"{self.type}:0"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __repr__(self) -> str:
        return f"device(type='{self.type}', index=0)"

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return CardDevice, ()

    def __enter__(self) -> CardDevice:
        self._blocks.append(default_device.DeviceContext(self))
        self._blocks[-1].__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._blocks.pop().__exit__(*exception)


def is_made_on_card_by_default(func: object) -> bool:
    return type(default_device.CURRENT_DEVICE) is CardDevice and func in default_device._device_constructors()


def storages_in(values: Iterable[object]) -> Iterator[Any]:
    """Those of the tensors among the arguments or results of an operator."""
    for value in values:
        if isinstance(value, list | tuple):
            # A long list of numbers is not worth searching.
            if value and not isinstance(value[0], int | float):
                yield from storages_in(value)
        elif isinstance(value, torch.Tensor) and torch._C._has_storage(value):
            yield value.untyped_storage()


def holds_any(storages: Iterable[Any]) -> bool:
    return any(storage in _storages for storage in storages)


def holds(tensor: object) -> bool:
    return holds_any(storages_in([tensor]))


def admit(storages: Iterable[Any]) -> None:
    _storages.update(storages)


def clear() -> None:
    _storages.clear()
    CardDevice.type = "npu"
