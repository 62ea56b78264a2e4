"""Index tensors, which are affine in their coordinates, and the masks that comparing them makes."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass
from typing import Any

from ..errors import NkiValidationError
from ..shapes import Shape, without_ellipsis
from ..trace import refusal

Window = tuple[tuple[int, int], ...]
"""The first and the end of the entries that count, for each axis."""


class Index:
    """`constant` plus each coordinate times its step."""

    __slots__ = ("constant", "shape", "steps")
    __array_ufunc__ = None

    def __init__(self, constant: int, shape: Shape, steps: Shape) -> None:
        self.constant = constant
        self.shape = shape
        self.steps = steps

    def __getitem__(self, key: Any) -> Index:
        if type(key) is not tuple:
            key = (key,)
        if len(self.shape) == 1 and key.count(None) == len(key) - 1 and _WHOLE in key:
            before = key.index(_WHOLE)
            after = len(key) - before - 1
            return Index(
                self.constant, (1,) * before + self.shape + (1,) * after, (0,) * before + self.steps + (0,) * after
            )
        axes, constant = zip(self.shape, self.steps, strict=True), self.constant
        kept = []
        for item in without_ellipsis(key, len(self.shape)):
            extent, step = (1, 0) if item is None else next(axes)
            taken = range(extent)[_WHOLE if item is None else item]
            constant += step * (taken.start if isinstance(taken, range) else taken)
            if isinstance(taken, range):
                kept.append((len(taken), step * taken.step))
        return Index(constant, tuple(extent for extent, _ in kept), tuple(step for _, step in kept))

    def with_rank(self, rank: int) -> Index:
        missing = rank - len(self.shape)
        return Index(self.constant, (1,) * missing + self.shape, (0,) * missing + self.steps) if missing else self

    def bounds(self, window: Window | None = None) -> tuple[int, int]:
        """The least and the greatest value."""
        low = high = self.constant
        for at, step in enumerate(self.steps):
            if step:
                first, end = window[at] if window else (0, self.shape[at])
                low += step * (first if step > 0 else end - 1)
                high += step * (end - 1 if step > 0 else first)
        return low, high

    def __add__(self, other: Any) -> Index:
        if not isinstance(other, Index):
            if not hasattr(other, "__index__"):
                return NotImplemented
            return Index(self.constant + operator.index(other), self.shape, self.steps)
        rank = max(len(self.shape), len(other.shape))
        a, b = self.with_rank(rank), other.with_rank(rank)
        return Index(a.constant + b.constant, broadcast(a.shape, b.shape), tuple(map(operator.add, a.steps, b.steps)))

    __radd__ = __add__

    def __mul__(self, factor: int) -> Index:
        factor = operator.index(factor)
        return Index(self.constant * factor, self.shape, tuple([step * factor for step in self.steps]))

    __rmul__ = __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Any) -> Index:
        return self + -other  # type: ignore[no-any-return]

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __floordiv__(self, other: int) -> Any:
        from .divided import computed  # It builds on this class.

        return computed(operator.floordiv, self, other)

    def __mod__(self, other: int) -> Any:
        return self - self // other * other

    def __ge__(self, other: Any) -> Mask:
        return Mask((self - other,))

    def __gt__(self, other: Any) -> Mask:
        return Mask((self - other - 1,))

    def __le__(self, other: Any) -> Mask:
        return Mask((-self + other,))

    def __lt__(self, other: Any) -> Mask:
        return Mask((-self + other - 1,))

    def __eq__(self, other: Any) -> Mask:  # type: ignore[override]
        return Mask((self - other, -self + other))

    __hash__ = None  # type: ignore[assignment]


_WHOLE = slice(None)


def broadcast(a: Shape, b: Shape) -> Shape:
    """The shape that two of equal rank broadcast to."""
    if a == b:
        return a
    for x, y in zip(a, b, strict=True):
        if x != y and x != 1 and y != 1:
            raise NkiValidationError(f"the shapes {a} and {b} do not broadcast")
    return tuple(map(max, a, b))


@dataclass(frozen=True)
class Mask:
    """The entries at which every one of some index tensors is at least 0."""

    terms: tuple[Index, ...]

    def __and__(self, other: Any) -> Mask:
        return Mask(self.terms + as_mask(other).terms)

    __rand__ = __and__

    def __or__(self, other: Any) -> Mask:
        raise refusal("a mask that joins comparisons with `|`")

    def __bool__(self) -> bool:
        raise TypeError("a mask has no truth value; join comparisons with `&`")


def as_mask(mask: Any) -> Mask:
    """Loops are unrolled, so a comparison of loop indices alone is a plain truth value."""
    if isinstance(mask, Mask):
        return mask
    return Mask(() if mask is None or mask else (Index(-1, (), ()),))


def window_of(mask: Any, shape: Shape) -> Window | None:
    """The box that `mask` leaves of a tile, which may be empty; `None` if it leaves everything."""
    if mask is None:
        return None
    window, cut = [(0, extent) for extent in shape], False
    for term in as_mask(mask).terms:
        low, high = term.bounds()
        if low >= 0:
            continue
        if high < 0:
            return ((0, 0),) * len(shape)
        axes = [at for at, step in enumerate(term.steps) if step and term.shape[at] > 1]
        if len(axes) != 1:
            raise refusal("a mask that is no rectangle, outside `affine_select`")
        axis, cut = axes[0], True
        if axis >= len(shape):
            raise NkiValidationError(f"a mask of the shape {term.shape} does not fit a tile of the shape {shape}")
        step, (first, end) = term.steps[axis], window[axis]
        window[axis] = (
            (max(first, -(term.constant // step)), end) if step > 0 else (first, min(end, term.constant // -step + 1))
        )
    return tuple(window) if cut else None


def intersection(a: Window | None, b: Window | None) -> Window | None:
    if a is None or b is None:
        return a or b
    return tuple((max(x[0], y[0]), min(x[1], y[1])) for x, y in zip(a, b, strict=True))


def is_empty(window: Window | None) -> bool:
    return window is not None and any(first >= end for first, end in window)


@functools.lru_cache(maxsize=256)
def arange(*bounds: int) -> Index:
    """The index tensor that counts as `range` does."""
    values = range(*bounds)
    return Index(values.start, (len(values),), (values.step if len(values) > 1 else 0,))


class Coordinates(tuple[Index, ...]):
    """What `mgrid` gives: one index tensor for each axis."""

    p = property(operator.itemgetter(0))
    x = property(operator.itemgetter(1))
    y = property(operator.itemgetter(2))
    z = property(operator.itemgetter(3))


class MeshGrid:
    """The type of `nl.mgrid`."""

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Index | Coordinates:
        lines = [arange(s.start or 0, s.stop, s.step or 1) for s in (key if isinstance(key, tuple) else (key,))]
        shape = tuple(line.shape[0] for line in lines)
        grid = Coordinates(
            Index(line.constant, shape, tuple(line.steps[0] * (at == axis) for at in range(len(shape))))
            for axis, line in enumerate(lines)
        )
        return grid if isinstance(key, tuple) else grid[0]
