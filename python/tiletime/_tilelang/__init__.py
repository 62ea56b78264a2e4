"""The TileLang front end: the real compiler lowers each kernel, and its launches go to the simulator.

Each device function is exported as the versioned JSON that `frontends/src/tir/handoff.rs` defines. After a change to
that format, `python python/tests/tilelang/write_fixtures.py` writes the Rust tests' hand-offs anew.
"""

from __future__ import annotations

from .._patches import Patches
from .importing import cure, import_tilelang, while_importing

__all__ = ["cure", "install", "uninstall", "while_importing"]

_patches = Patches()


def install() -> None:
    """Import TileLang and hook it, unless it is hooked already."""
    import_tilelang()
    if _patches:
        return
    from .hook import patches

    _patches.apply(patches())


def uninstall() -> None:
    """Leave TileLang as it was. Kernels that were compiled meanwhile still launch on the simulator."""
    _patches.undo()
