"""Arithmetic on shapes, strides and indices."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .errors import NkiIndexError, NkiValidationError

Shape = tuple[int, ...]


def dense_strides(shape: Sequence[int]) -> Shape:
    if len(shape) == 2:
        return shape[1], 1
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= extent
    return tuple(reversed(strides))


def merged(shape: Iterable[int], strides: Iterable[int]) -> list[tuple[int, int]]:
    """The fewest (count, stride) pairs that visit the same elements in the same order."""
    runs: list[tuple[int, int]] = []
    for count, stride in zip(shape, strides, strict=True):
        if count == 1:
            continue
        if runs and runs[-1][1] == count * stride:
            runs[-1] = runs[-1][0] * count, stride
        else:
            runs.append((count, stride))
    return runs


def restrided(shape: Shape, strides: Shape, wanted: Shape) -> Shape:
    """The strides with which `wanted` visits the same elements."""
    runs, found = merged(shape, strides), []
    left, stride = 1, 1
    for extent in reversed(wanted):
        if left == 1 and extent != 1:
            left, stride = runs.pop()
        if left % extent:
            raise NkiValidationError(f"shape {shape} with strides {strides} cannot be seen as {wanted} without a copy")
        found.append(stride)
        left, stride = left // extent, stride * extent
    return tuple(reversed(found))


def completed(shape: Iterable[int], size: int) -> Shape:
    """`shape` with its one -1 worked out, given that it holds `size` elements."""
    wanted = tuple(map(operator.index, shape))
    known = math.prod(extent for extent in wanted if extent != -1)
    full = tuple(size // known if extent == -1 and known > 0 else extent for extent in wanted)
    if wanted.count(-1) > 1 or math.prod(full) != size or any(extent <= 0 for extent in full):
        raise NkiValidationError(f"{size} elements cannot take the shape {wanted}")
    return full


def position(index: Any, extent: int) -> int:
    """An index that may count from the end, counted from the start."""
    at = operator.index(index)
    if not -extent <= at < extent:
        raise NkiIndexError(f"index {at} is out of bounds for an axis of size {extent}")
    return at + extent if at < 0 else at


def without_ellipsis(key: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
    """`key` with exactly one entry for each axis, besides any `None`."""
    named = sum(item is not None and item is not ... for item in key)
    dots = [at for at, item in enumerate(key) if item is ...]
    if named > rank or len(dots) > 1:
        raise NkiIndexError(f"too many indices: {len(key)} for {rank} axes")
    at = dots[0] if dots else len(key)
    return (*key[:at], *[slice(None)] * (rank - named), *key[at + 1 :])


def lattice(offsets: Sequence[int]) -> list[tuple[int, int]] | None:
    """(count, stride) pairs, outermost first, that visit exactly these offsets."""
    if len(offsets) == 1:
        return []
    stride = offsets[1] - offsets[0]
    count = next((at for at, offset in enumerate(offsets) if offset != offsets[0] + at * stride), len(offsets))
    starts = offsets[::count]
    if [start + at * stride for start in starts for at in range(count)] != list(offsets):
        return None
    outer = lattice(starts)
    return None if outer is None else [*outer, (count, stride)]
