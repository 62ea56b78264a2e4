"""What is known of each of the host's allocations, for as long as the array or storage that owns it lives."""

from __future__ import annotations

import itertools
import weakref
from dataclasses import dataclass, field
from typing import Any

from . import _native

_numbers = itertools.count()


@dataclass
class Allocation:
    owner: weakref.ref[object]
    number: int = field(default_factory=lambda: next(_numbers))
    """No other allocation gets it, even at the same address."""
    garbage: _native.Garbage | None = None
    """Its undefined bytes, if it may have any."""
    extent: tuple[int, int] = (0, 0)
    """The address and the length that `garbage` is about."""
    seen: list[Any] = field(default_factory=list)
    """What `_unknown` has found there after launches."""


_known: dict[int, Allocation] = {}


def of(owner: object) -> Allocation:
    key, known = id(owner), _known
    if key not in known:
        known[key] = Allocation(weakref.ref(owner, lambda _: known.pop(key, None)))
    return known[key]
