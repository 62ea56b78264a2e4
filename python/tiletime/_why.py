"""`Run.why`: keeps a launch's inputs as they were, so that it can be run again and traced."""

from __future__ import annotations

import collections
import ctypes
import json
import operator
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from ._binding import Binding

LAUNCH_BYTES = 2 << 20
"""Inputs up to this size are kept unasked, as copying them takes a small part of their launch's time."""
TOTAL_BYTES = 32 << 20
"""Past this, those of the oldest launches are dropped."""
LAUNCHES = 64
"""The same for their number, as each also keeps its kernel alive."""

_kept: collections.deque[Inputs] = collections.deque()
_lock = threading.Lock()
_size = operator.attrgetter("size")


@dataclass(frozen=True)
class Why:
    """Where one element of an output came from. Printing it gives the text of `--why`."""

    summary: str
    steps: list[dict[str, Any]]
    """From the store back to the loads, as in a results file. There are none if nothing wrote the element."""
    nearest: dict[str, Any] | None
    """If nothing wrote it, the store that came nearest."""
    notes: list[str]
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text


@dataclass
class _Copy:
    """The fields of a storage that the native module reads, for a copy of its bytes."""

    contents: bytes
    address: int
    length: int
    undefined: bytes | None
    writable: bool = False
    unknown: bool = False
    origin: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class _Launch:
    kernel: _native.Kernel
    chip: _native.Chip
    storages: list[_Copy]
    views: list[Any]
    scalars: list[tuple[str, float]]
    blocks: int | None


class Inputs:
    """A copy of a launch's arguments from before it ran."""

    def __init__(self, kernel: _native.Kernel, chip: _native.Chip, binding: Binding, blocks: int | None) -> None:
        copies = []
        for storage in binding.storages:
            contents = bytes((ctypes.c_char * storage.length).from_address(storage.address))
            address = ctypes.cast(contents, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
            copies.append(_Copy(contents, address, storage.length, storage.undefined))
        self.size = sum(copy.length for copy in copies)
        self.launch: _Launch | None = _Launch(kernel, chip, copies, binding.views, binding.scalars, blocks)


def keep(
    kernel: _native.Kernel, chip: _native.Chip, binding: Binding, blocks: int | None, asked: bool | None
) -> Inputs | None:
    """Copy the inputs of a launch that is about to run, if the device has `asked` for that or they are small."""
    if asked is not None:
        return Inputs(kernel, chip, binding, blocks) if asked else None
    if sum(storage.length for storage in binding.storages) > LAUNCH_BYTES:
        return None
    inputs = Inputs(kernel, chip, binding, blocks)
    with _lock:
        _kept.append(inputs)
        while len(_kept) > LAUNCHES or sum(map(_size, _kept)) > TOTAL_BYTES:
            _kept.popleft().launch = None
    return inputs


def explain(inputs: Inputs | None, element: str, sources: dict[str, str]) -> Why:
    launch = inputs and inputs.launch
    if not launch:
        raise ValueError(
            "this run's inputs were not kept; launch it with values, inside `tiletime.device(keep_inputs=True)`"
        )
    results, text = launch.kernel.why(
        launch.chip, launch.storages, launch.views, launch.scalars, launch.blocks, element, sources
    )
    entry = json.loads(results)
    return Why(entry["why_summary"], entry["why"], entry.get("why_nearest"), entry["why_notes"], text.rstrip("\n"))
