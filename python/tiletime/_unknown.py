"""Remembers the arrays that a launch without values would have written.

An array stays unknown until it is freed, a launch computes it or the host rewrites it. Nothing tells us of a rewrite,
so a few samples of the stale bytes are kept, and a change in any of them counts as one.

Nothing tells us of a copy either. So the values that the stale bytes hold are kept as well, and a new array that holds
no other values is taken for a copy.
"""

from __future__ import annotations

import bisect
import ctypes
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from . import _allocations, _device
from ._arrays import HostArray

_SAMPLES = 64
_SAMPLE_BYTES = 16
_SAMPLED_ELEMENTS = 1024


@dataclass(frozen=True)
class _Values:
    """The distinct bit patterns among a sample of an array's elements."""

    are_integers: bool
    patterns: frozenset[int]

    @staticmethod
    def of(array: HostArray) -> _Values:
        size = array.cells.size
        sample = array.cells.flat[np.linspace(0, size - 1, min(size, _SAMPLED_ELEMENTS)).astype(np.int64)]
        return _Values(array.dtype[0] in "iu" or array.dtype == "bool", frozenset(sample.tolist()))

    def are_among(self, other: _Values) -> bool:
        return self.are_integers == other.are_integers and self.patterns <= other.patterns


@dataclass(frozen=True, eq=False)
class _Range:
    owner: weakref.ref[object]
    start: int
    end: int
    samples: dict[int, bytes]
    values: _Values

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


class _Ranges:
    """Disjoint ranges of memory, in order. No launch looks at them all, as a script may keep thousands of outputs."""

    def __init__(self) -> None:
        self._sorted: list[_Range] = []
        self._holding: dict[_Values, set[_Range]] = {}

    def meeting(self, start: int, end: int) -> list[_Range]:
        first = bisect.bisect_right(self._sorted, start, key=lambda known: known.end)
        return self._sorted[first : bisect.bisect_left(self._sorted, end, key=lambda known: known.start)]

    def add(self, new: _Range) -> None:
        if new.start < new.end:
            bisect.insort(self._sorted, new, key=lambda known: known.start)
            self._holding.setdefault(new.values, set()).add(new)

    def remove(self, old: _Range) -> None:
        del self._sorted[bisect.bisect_left(self._sorted, old.start, key=lambda known: known.start)]
        self._holding[old.values].remove(old)
        if not self._holding[old.values]:
            del self._holding[old.values]

    def live_values(self) -> set[_Values]:
        """What the arrays that have not been freed hold. Freed ones that this meets are dropped."""
        for holders in list(self._holding.values()):
            while holders and (first := next(iter(holders))).owner() is None:
                self.remove(first)
        return set(self._holding)


_lock = threading.RLock()
_ranges = _Ranges()


def remember(array: HostArray) -> None:
    """Mark an array as not holding what a card would."""
    start, end = array.bounds
    step = max(_SAMPLE_BYTES, (end - start) // _SAMPLES)
    samples = {at: ctypes.string_at(at, min(_SAMPLE_BYTES, end - at)) for at in range(start, end, step)}
    values = _Values.of(array)
    # The array may be freed as soon as it is copied.
    _device.history().unknown.add(values)
    _note(array, values)
    with _lock:
        forget(array)
        _ranges.add(_Range(weakref.ref(array.owner), start, end, samples, values))


def forget(array: HostArray) -> None:
    """Mark an array as known, and leave the memory around it as it was."""
    start, end = array.bounds
    with _lock:
        for old in _ranges.meeting(start, end):
            _ranges.remove(old)
            for part in old.outside(start, end):
                _ranges.add(part)


def is_about() -> bool:
    """Whether any array may be unknown."""
    with _lock:
        return bool(_ranges.live_values())


def contains(array: HostArray) -> bool:
    """Whether any of an array is unknown."""
    with _lock:
        return any(known.is_stale_within(*array.bounds) for known in _ranges.meeting(*array.bounds))


def _stale_values() -> set[_Values]:
    with _lock:
        return _device.history().unknown | _ranges.live_values()


def has_been_about() -> bool:
    """Whether any array may be unknown, or a copy of one that was."""
    return bool(_stale_values())


def note_contents(array: HostArray, always: bool) -> None:
    """Remember what a launch has left in an argument, if unknown data is about or `always`. Finding that there again
    is no sign of a copy."""
    if always or _stale_values():
        _note(array, _Values.of(array))


def _note(array: HostArray, values: _Values) -> None:
    seen = _allocations.of(array.owner).seen
    seen[:] = [*seen[-7:], values]


def may_be_copied(arrays: Iterable[HostArray]) -> bool:
    """Whether the host seems to have filled one of the arrays from an unknown one."""
    stale = _stale_values()
    for array in arrays if stale else ():
        values, seen = _Values.of(array), _allocations.of(array.owner).seen
        if values.patterns and any(map(values.are_among, stale)) and not any(map(values.are_among, seen)):
            return True
    return False
