"""The Triton-Ascend front end: the real compiler lowers each kernel to HIVM, and its launches go to the simulator.

Triton's own launcher, compiler and tuners all run. `toolchain` stands in for CANN and ends each compilation at final
HIVM, `driver` stands in for the card, and `launcher` hands the result to the engine.
"""

from __future__ import annotations

import sys

from .._patches import Patches
from .importing import MissingExtensions, cure, is_usable, refusals, while_importing

__all__ = ["cure", "install", "uninstall", "while_importing"]

_patches = Patches()
_explainer = MissingExtensions()


def install() -> None:
    """Hook the `triton` that is imported. PyTorch imports upstream's unasked, so only using that one is an error."""
    if _patches:
        return
    if not is_usable():
        _patches.apply(refusals())
        sys.meta_path.append(_explainer)
        return
    from .hook import patches

    _patches.apply(patches())


def uninstall() -> None:
    """Leave Triton as it was."""
    _patches.undo()
    if _explainer in sys.meta_path:
        sys.meta_path.remove(_explainer)
