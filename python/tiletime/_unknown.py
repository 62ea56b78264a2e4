"""Remembers the arrays that a launch without values would have written.

An array stays unknown until it is freed or the host rewrites it. Nothing tells us of a rewrite, so a few samples of the
stale bytes are kept, and a change in any of them counts as one.
"""

from __future__ import annotations

import ctypes
import threading
import weakref
from dataclasses import dataclass

from ._arrays import HostArray

_SAMPLES = 64
_SAMPLE_BYTES = 16


@dataclass(frozen=True)
class _Range:
    owner: weakref.ref[object]
    start: int
    end: int
    samples: dict[int, bytes]

    def is_stale_within(self, start: int, end: int) -> bool:
        """Reads only the given addresses, which the caller knows to be alive."""
        if self.owner() is None or max(start, self.start) >= min(end, self.end):
            return False
        inside = ((at, old) for at, old in self.samples.items() if start <= at and at + len(old) <= end)
        return all(ctypes.string_at(at, len(old)) == old for at, old in inside)


_lock = threading.Lock()
_ranges: list[_Range] = []


def remember(array: HostArray) -> None:
    """Mark an array as not holding what a card would."""
    start, end = array.bounds
    step = max(_SAMPLE_BYTES, (end - start) // _SAMPLES)
    samples = {at: ctypes.string_at(at, min(_SAMPLE_BYTES, end - at)) for at in range(start, end, step)}
    with _lock:
        _ranges[:] = [old for old in _ranges if old.owner() is not None and not start <= old.start <= old.end <= end]
        _ranges.append(_Range(weakref.ref(array.owner), start, end, samples))


def contains(array: HostArray) -> bool:
    """Whether any of an array is unknown."""
    with _lock:
        return any(known.is_stale_within(*array.bounds) for known in _ranges)
