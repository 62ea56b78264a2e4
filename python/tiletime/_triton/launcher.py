"""Sends the launches of a compiled kernel to the simulator."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from triton import knobs

from .. import _addresses, _launch, _native
from . import arguments
from .back_end import Binary
from .target import current_chip, default_chip

_KEPT_LOADS = 4


class Function:
    """The handle of a loaded kernel."""

    def __init__(self, name: str, binary: bytes) -> None:
        self._file, self.binary = f"<{name}>", Binary.from_bytes(binary)
        self.load = functools.lru_cache(_KEPT_LOADS)(self._load)

    def _load(self, chip: _native.Chip, names: Sequence[str], *further_tensors: str) -> _launch.Kernel:
        native = self.binary.load(chip, self._file, names, further_tensors)
        return _launch.Kernel(native, {self._file: self.binary.hivm})


class Launcher:
    """What Triton calls to launch one compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._source, self._name = source, metadata.name

    def __call__(
        self, x: int, y: int, z: int, _stream: object, function: Function, _packed: object, *rest: Any
    ) -> None:
        if knobs.ascend.compile_only:
            return
        metadata, enter, leave, *values = rest
        named = arguments.by_name(self._source, values)
        load = functools.partial(function.load, current_chip(), tuple(named))
        named |= zip(_launch.GRID, (x, y, z), strict=True)
        if enter:
            enter(metadata)
        with _launch.recording_refusals(self._name, default_chip()):
            if function.binary.makes_pointers:
                _addresses.launch(load, named, default_chip())
            else:
                _launch.launch(load(), named, default_chip())
        if leave:
            leave(metadata)
