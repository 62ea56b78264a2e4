"""The chip that kernels are compiled for."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .. import _device, _native
from .._errors import UnsupportedError


@dataclass(frozen=True)
class Target:
    """A chip, as the compiler sees it."""

    arch: str
    """The vendor's name of the part."""
    has_registers: bool
    """Whether its vector core works on registers, as the 950's does. That generation has a compiler of its own."""

    @staticmethod
    def of(chip: _native.Chip) -> Target:
        if chip.compiler_target is None:
            raise UnsupportedError(f"a Triton kernel on {chip.name}")
        return Target(chip.compiler_target, chip.has_vector_registers)


def default_chip() -> str:
    """The chip of launches for which the user chose none."""
    return os.environ.get("TRITON_ASCEND_ARCH") or "ascend910b1"


def current_chip() -> _native.Chip:
    return _device.settings(default_chip())[0]
