"""Loops. AWS's older compiler traces the body of a loop once, and we unroll it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..tensor import Scope
from ..trace import active, current


class FirstIndex(int):
    """The first value of a loop's index, by which `loop_reduce` knows when to start again."""


def static_range(*bounds: int, **hints: object) -> Iterator[int]:
    """The loop that AWS's compiler unrolls too."""
    values = range(*bounds)
    return iter([*map(FirstIndex, values[:1]), *values[1:]])


def sequential_range(*bounds: int, **hints: object) -> Iterator[int]:
    """A loop whose body AWS's compiler traces once. To `as_traced`, each turn looks like the first."""
    notes = current().notes
    before, outer = notes.get("calls"), notes.get("turn")
    for index in static_range(*bounds):
        turn = Scope()
        notes["calls"], notes["turn"] = before, turn
        yield index
        turn.is_open, notes["turn"] = False, outer


def affine_range(*bounds: int, **hints: object) -> Iterator[int]:
    """The same, with turns that are declared independent."""
    trace = current()
    turns = trace.parallel_loop(trace.here())
    for index in sequential_range(*bounds):
        yield index
        turns.append(len(trace.records))


def as_traced(value: int) -> int:
    """What this call was given in the first turn of its loops, since `address += size` in a body happens once."""
    trace = active()
    if trace is None:
        return value
    site = trace.here()
    calls: Counter[int] = Counter(trace.notes.get("calls"))
    calls[site] += 1
    trace.notes["calls"] = calls
    first: int = trace.notes.setdefault(("traced", site, calls[site]), value)
    return first
