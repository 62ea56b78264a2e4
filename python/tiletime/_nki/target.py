"""Which chip a kernel is for, and what it may ask about that chip."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from .. import _device
from .isa.constants import nc_version
from .trace import PARTITIONS, Target, active

DEFAULT_CHIP = "trn2"
_CHIPS = {"inf2": "trn1", "trn1n": "trn1", "gen2": "trn1", "trn2n": "trn2", "gen3": "trn2", "gen4": "trn3"}
_TARGET_FLAG = re.compile(r"--target[ =]+(\w+)")


def default_chip(platform_target: str | None = None) -> str:
    """The chip of a launch whose device names none: what Neuron's own settings say."""
    flag = _TARGET_FLAG.search(os.environ.get("NEURON_CC_FLAGS", ""))
    name = os.environ.get("NEURON_PLATFORM_TARGET_OVERRIDE") or platform_target or (flag[1] if flag else DEFAULT_CHIP)
    return _CHIPS.get(name.lower(), name)


def disables_dge(flags: str) -> bool:
    """Whether these flags for AWS's compiler, or Neuron's own settings, have the host build all descriptors."""
    return "--disable-dge" in f"{flags} {os.environ.get('NEURON_CC_FLAGS', '')}".split()


def _target() -> Target:
    trace = active()
    return trace.target if trace else Target(**_device.settings(default_chip())[0].nki_target())


def get_nc_version() -> nc_version:
    """The generation of the chip's cores."""
    return nc_version(_target().generation)


def get_nc_sub_version() -> int:
    """The revision within that generation. The models know only the first."""
    return 0


class _Size:
    """An attribute whose value follows from the chip."""

    def __init__(self, of: Callable[[Target], int]) -> None:
        self._of = of

    def __get__(self, owner: object, kind: type | None = None) -> int:
        return self._of(_target())


class TileSize:
    """The type of `nl.tile_size`. A name with `fmax` counts the fp32 elements, or the bytes, of one partition."""

    pmax = gemm_stationary_fmax = PARTITIONS
    gemm_moving_fmax = psum_bank_fmax = psum_fmax = _Size(lambda chip: chip.psum_bank_bytes // 4)
    psum_bank_fmax_bytes = _Size(lambda chip: chip.psum_bank_bytes)
    psum_num_banks = _Size(lambda chip: chip.psum_bytes // chip.psum_bank_bytes)
    psum_min_align = _Size(lambda chip: chip.psum_alignment)
    bn_stats_fmax = _Size(lambda chip: chip.bn_stats_elements)
    sbuf_fmax = _Size(lambda chip: chip.sbuf_bytes // 4)
    sbuf_fmax_bytes = total_available_sbuf_size = _Size(lambda chip: chip.sbuf_bytes)
    sbuf_size_bytes = _Size(lambda chip: chip.sbuf_bytes * PARTITIONS)
    sbuf_min_align = _Size(lambda chip: chip.sbuf_alignment)


tile_size = TileSize()
