"""Which chip the card is."""

from __future__ import annotations

import sys

from .. import _device, _native


def current_chip() -> _native.Chip:
    """Where no device names a chip, the imports are the only sign of which default is meant."""
    defaults = {"tilelang": "ascend950pr", "triton": "ascend910b1", "nki": "trn2", "neuronxcc": "trn2"}
    return _device.settings(next((chip for name, chip in defaults.items() if name in sys.modules), "ascend950pr"))[0]
