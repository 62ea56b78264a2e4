"""The chip that kernels are compiled for."""

from __future__ import annotations

import os

from .. import _device, _native
from .._errors import UnsupportedError

_ASCEND_960 = ("ascend960", "ascend910_96")


def default_chip() -> str:
    """The chip of launches for which the user chose none."""
    return os.environ.get("TRITON_ASCEND_ARCH") or "ascend910b1"


def current_chip() -> _native.Chip:
    return _device.settings(default_chip())[0]


def arch_of(chip: _native.Chip) -> str:
    """The compiler's name for a chip."""
    if chip.compiler_target is None:
        raise UnsupportedError(f"a Triton kernel on {chip.name}")
    return chip.compiler_target


def chip_for(arch: str) -> _native.Chip:
    """The chip that the compiler calls `arch`. A model file of the user's keeps its own numbers."""
    if arch.lower().startswith(_ASCEND_960):
        raise UnsupportedError(f"the Ascend 960 (`{arch}`)")
    chip = current_chip()
    return chip if arch in ("", chip.compiler_target) else _native.Chip(arch)
