"""Ascend C kernels that have no `main()`, launched on arrays."""

from __future__ import annotations

import ctypes
import numbers
import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _device, _launch, _native
from ._results import Run

_DEFAULT_CHIP = _native.AscendC.DEFAULT_CHIP
_TILING_BYTES = 1 << 16
"""A tensor up to this size may be tiling data, from which the sizes of buffers follow."""

AnyPath = str | os.PathLike[str]
_Given = int | float | bytes | tuple[str, str, bytes | None]


class AscendCKernel(_launch.Kernel):
    """A `__global__` function. It is compiled for each architecture that it is launched on."""

    def __init__(
        self,
        files: Iterable[AnyPath],
        *,
        name: str | None = None,
        include: Iterable[AnyPath] = (),
        define: Mapping[str, object] | None = None,
        std: str | None = None,
        auto_sync: bool = True,
    ) -> None:
        folders = [include] if isinstance(include, str | os.PathLike) else include
        macros = [macro if value is None else f"{macro}={value}" for macro, value in (define or {}).items()]
        paths, searched = ([Path(it).absolute() for it in group] for group in (files, folders))
        name, instance = (name.partition("<")[0].strip(), name) if name and "<" in name else (name, None)
        self._settings = (paths, searched, macros, std, instance)
        self._auto_sync = auto_sync
        self._built: dict[str, _native.AscendC] = {}
        self._symbol, self._name, parameters = self._for(_device.settings(_DEFAULT_CHIP)[0]).signature(name)
        self._is_pointer = dict(parameters)

    def _for(self, chip: _native.Chip) -> _native.AscendC:
        if chip.name not in self._built:
            self._built[chip.name] = _native.AscendC(*self._settings, chip)
        return self._built[chip.name]

    @property
    def name(self) -> str:
        return self._name

    @property
    def parameters(self) -> list[str]:
        """The names of its parameters, in the source's order."""
        return list(self._is_pointer)

    def __call__(self, /, *positional: object, **named: Any) -> Run:
        """Launch on the active device. `blocks`, `threads` and `tiling_key` are those of `launch`."""
        settings = {key: named.pop(key) for key in {"blocks", "threads", "tiling_key"} & named.keys()}
        return self.launch(self._by_name(positional, named), **settings)

    def launch(
        self,
        arguments: Mapping[str, object],
        blocks: int | None = None,
        *,
        threads: int | tuple[int, int, int] | None = None,
        tiling_key: int = 0,
    ) -> Run:
        """Launch on so many blocks, or on one. A kernel that is SIMT as a whole also needs its `threads`.

        A struct, whether passed by value or as tiling data in global memory, is `bytes`, a `ctypes.Structure` or a
        NumPy record. `None` is the null pointer.
        """
        if unknown := sorted(arguments.keys() - self._is_pointer.keys()):
            raise TypeError(f"`{self.name}` has no parameter `{unknown[0]}`; it takes {', '.join(self.parameters)}")
        if missing := [name for name in self.parameters if name not in arguments]:
            raise TypeError(f"`{self.name}` needs `{missing[0]}`")
        if blocks is not None and not 0 < blocks < 1 << 32:
            raise ValueError(f"`{self.name}` cannot be launched on {blocks} blocks")
        tensors: dict[str, object] = {}
        given = [
            _pointer(name, arguments[name], tensors) if is_pointer else _value(name, arguments[name])
            for name, is_pointer in self._is_pointer.items()
        ]
        chip, _ = _device.settings(_DEFAULT_CHIP)
        extents = (threads, 1, 1) if isinstance(threads, int) else threads
        with _launch.recording_refusals(self.name, _DEFAULT_CHIP):
            native = self._for(chip).lower(self._symbol, given, blocks or 1, extents, tiling_key, self._auto_sync, chip)
        return _launch.launch(_launch.Kernel(native, {}), tensors, _DEFAULT_CHIP)


def _struct(value: Any) -> bytes | None:
    if getattr(getattr(value, "dtype", None), "names", None):
        return bytes(value.tobytes())
    return bytes(value) if isinstance(value, bytes | bytearray | ctypes.Structure) else None


def _pointer(name: str, value: object, tensors: dict[str, object]) -> _Given:
    """Also files the array among `tensors`."""
    import numpy as np

    from . import _arrays, _unknown

    if value is None:
        return 0
    struct = _struct(value)
    tensors[name] = value if struct is None else np.frombuffer(bytearray(struct), np.uint8)
    array = _arrays.describe(name, tensors[name])
    is_readable = array.cells.nbytes <= _TILING_BYTES and not _unknown.contains(array)
    return name, array.dtype, array.cells.tobytes() if is_readable else None


def _value(name: str, value: Any) -> _Given:
    if (struct := _struct(value)) is not None:
        return struct
    if hasattr(value, "__index__"):
        return operator.index(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"`{name}` takes a number or a struct, but got {type(value).__name__}")
