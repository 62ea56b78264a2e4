"""The TileLang front end: the real compiler lowers each kernel, and its launches go to the simulator."""

from __future__ import annotations

from typing import Any

from .importing import import_tilelang, while_importing

__all__ = ["install", "uninstall", "while_importing"]

_originals: list[tuple[object, str, Any]] = []


def install() -> None:
    """Import TileLang and hook it, unless it is hooked already."""
    import_tilelang()
    if _originals:
        return
    from .hook import patches

    for owner, name, replacement in list(patches()):
        _originals.append((owner, name, getattr(owner, name)))
        setattr(owner, name, replacement)


def uninstall() -> None:
    """Leave TileLang as it was. Kernels that were compiled meanwhile still launch on the simulator."""
    while _originals:
        setattr(*_originals.pop())
