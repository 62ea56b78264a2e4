"""Index tensors that were divided. Splitting the axes that they vary along makes them affine again."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ..shapes import Shape, lattice
from ..trace import refusal
from .index import Index

Values = np.ndarray[Any, np.dtype[np.int64]]


def _values(index: Any) -> Values:
    if isinstance(index, DividedIndex):
        return index.values
    if not isinstance(index, Index):
        return np.array(operator.index(index))
    lines = np.ix_(*(step * np.arange(extent) for extent, step in zip(index.shape, index.steps, strict=True)))
    return sum(lines, np.array(index.constant))


def _affine(values: Values) -> Index | None:
    first = int(values.flat[0])
    steps = (int(values.take(min(1, extent - 1), at).flat[0]) - first for at, extent in enumerate(values.shape))
    index = Index(first, values.shape, tuple(steps))
    return index if np.array_equal(_values(index), values) else None


def computed(op: Callable[[Any, Any], Any], left: Any, right: Any) -> Index | DividedIndex:
    """An operator applied to index tensors or integers."""
    values = op(_values(left), _values(right))
    return _affine(values) or DividedIndex(values)


def _arithmetic(op: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., Index | DividedIndex]:
    return lambda self, other: computed(op, other, self) if reflected else computed(op, self, other)


class DividedIndex:
    """An index tensor that is not affine, as the table of its values."""

    __array_ufunc__ = None

    def __init__(self, values: Values) -> None:
        self.values, self.shape = values, values.shape

    def __getitem__(self, key: Any) -> Index | DividedIndex:
        return computed(operator.add, DividedIndex(self.values[key]), 0)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __floordiv__, __mod__ = _arithmetic(operator.floordiv), _arithmetic(operator.mod)

    def __neg__(self) -> DividedIndex:
        return DividedIndex(-self.values)

    def bounds(self, *window: object) -> NoReturn:
        raise refusal("a mask on a divided index")

    __lt__ = __le__ = __gt__ = __ge__ = bounds


def _factors(tables: Sequence[Values], axis: int, extent: int) -> Shape:
    """The sizes into which an axis must be split for every table to be affine along it."""
    periods = {1, extent}
    for table in tables:
        line = np.moveaxis(table, axis, -1).reshape(-1, table.shape[axis])[0].tolist()
        periods.update(itertools.accumulate((count for count, _ in reversed(lattice(line) or [])), operator.mul))
    pairs = list(itertools.pairwise(sorted(periods, reverse=True)))
    return (extent,) if any(outer % inner for outer, inner in pairs) else tuple(a // b for a, b in pairs) or (1,)


def split(indices: Sequence[Index | DividedIndex]) -> tuple[list[Index], list[Shape]]:
    """The same indices as affine ones over more axes, and the sizes into which each axis was split."""
    tables = np.broadcast_arrays(*map(_values, indices))
    factors = [_factors(tables, axis, extent) for axis, extent in enumerate(tables[0].shape)]
    affine = [found for table in tables if (found := _affine(table.reshape(sum(factors, ()))))]
    if len(affine) < len(tables):
        raise refusal("a divided index that no access pattern follows")
    return affine, factors
