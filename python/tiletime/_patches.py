"""Replaces attributes of other packages, and puts them back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

Patch = tuple[object, str, Any]
"""An owner, the name of its attribute, and the new value."""

_ABSENT = object()


class Patches:
    """The patches that are in force. It is false while there are none, and undoes them at the end of a `with`."""

    def __init__(self) -> None:
        self._originals: list[Patch] = []

    def apply(self, patches: Iterable[Patch]) -> None:
        for owner, name, replacement in list(patches):
            self._originals.append((owner, name, getattr(owner, name, _ABSENT)))
            setattr(owner, name, replacement)

    def undo(self) -> None:
        while self._originals:
            owner, name, original = self._originals.pop()
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)

    def __bool__(self) -> bool:
        return bool(self._originals)

    def __enter__(self) -> Patches:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()
