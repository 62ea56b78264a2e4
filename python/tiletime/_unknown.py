"""Remembers the arrays that a launch without values would have written.

An array stays unknown until it is freed, a launch computes it or the host rewrites it. Nothing tells us of a rewrite,
so a few samples of the stale bytes are kept, and a change in any of them counts as one.
"""

from __future__ import annotations

import ctypes
import threading
import weakref
from dataclasses import dataclass, replace

from ._arrays import HostArray

_SAMPLES = 64
_SAMPLE_BYTES = 16


@dataclass(frozen=True)
class _Range:
    owner: weakref.ref[object]
    start: int
    end: int
    samples: dict[int, bytes]

    def outside(self, start: int, end: int) -> list[_Range]:
        parts = [(self.start, min(self.end, start)), (max(self.start, end), self.end)]
        return [replace(self, start=low, end=high) for low, high in parts if low < high]

    def is_stale_within(self, start: int, end: int) -> bool:
        """Reads only the given addresses, which the caller knows to be alive."""
        start, end = max(start, self.start), min(end, self.end)
        if self.owner() is None or start >= end:
            return False
        inside = ((at, old) for at, old in self.samples.items() if start <= at and at + len(old) <= end)
        return all(ctypes.string_at(at, len(old)) == old for at, old in inside)


_lock = threading.RLock()
_ranges: list[_Range] = []


def remember(array: HostArray) -> None:
    """Mark an array as not holding what a card would."""
    start, end = array.bounds
    step = max(_SAMPLE_BYTES, (end - start) // _SAMPLES)
    samples = {at: ctypes.string_at(at, min(_SAMPLE_BYTES, end - at)) for at in range(start, end, step)}
    with _lock:
        forget(array)
        _ranges.append(_Range(weakref.ref(array.owner), start, end, samples))


def forget(array: HostArray) -> None:
    """Mark an array as known, and leave the memory around it as it was."""
    start, end = array.bounds
    with _lock:
        alive = [old for old in _ranges if old.owner() is not None]
        _ranges[:] = [part for old in alive for part in old.outside(start, end)]


def contains(array: HostArray) -> bool:
    """Whether any of an array is unknown."""
    with _lock:
        return any(known.is_stale_within(*array.bounds) for known in _ranges)
