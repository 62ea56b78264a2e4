"""Turns the older API's index tensors, slices and tiles of indices into one access pattern."""

from __future__ import annotations

from typing import Any

from ..errors import NkiValidationError
from ..shapes import position
from ..tensor import DynamicSlice, NkiTensor
from ..trace import refusal
from .index import Index, broadcast


def _as_indices(view: NkiTensor, key: tuple[Any, ...]) -> tuple[int, list[Any]]:
    """The rank of the result, and `key` with each slice as an index tensor along an axis that is still free."""
    rank = max([len(item.shape) for item in key if type(item) is Index], default=0)
    if not any(isinstance(item, slice | DynamicSlice | NkiTensor) for item in key):
        return rank, [item.with_rank(rank) if type(item) is Index else item for item in key]
    indices = [item.with_rank(rank) for item in key if type(item) is Index]
    taken = {at for index in indices for at, step in enumerate(index.steps) if step}
    if (view.storage.on_chip and hasattr(key[0], "__index__")) or any(_is_rows(item) for item in key):
        taken.add(0)
    lines = sum(type(item) in (slice, DynamicSlice) for item in key)
    total = max(rank, len(taken) + lines)
    free = (at for at in range(total) if at not in taken)
    found: list[Any] = []
    for item, extent in zip(key, view.shape, strict=True):
        if type(item) is Index:
            item = item.with_rank(rank)[(..., *[None] * (total - rank))]
        elif type(item) in (slice, DynamicSlice):
            if isinstance(item, slice):
                values = range(*item.indices(max(extent, item.stop or 0)))
            else:
                values = range(item.start, item.start + item.size)
            axis = next(free)
            line = Index(values.start, (len(values),), (values.step,))
            item = line[(*[None] * axis, slice(None), *[None] * (total - axis - 1))]
        found.append(item)
    return total, found


def _is_rows(item: object) -> bool:
    return isinstance(item, NkiTensor) and item.size > 1


def select(view: NkiTensor, key: tuple[Any, ...]) -> tuple[NkiTensor, list[tuple[Index, int]]]:
    """The view that `key` selects, and the indices that leave their axis, each with its size."""
    if any(item is None for item in key):
        raise refusal("`None` beside index tensors")
    rank, items = _as_indices(view, key)
    shape, strides, shift, limits = (1,) * rank, [0] * rank, 0, []
    rows = None
    for item, extent, stride in zip(items, view.shape, view.strides, strict=True):
        if type(item) is Index:
            shape = broadcast(shape, item.shape)
            shift += item.constant * stride
            for at, step in enumerate(item.steps):
                strides[at] += step * stride
            low, high = item.bounds()
            if low < 0 or high >= extent:
                limits.append((item, extent))
        elif _is_rows(item):
            rows = item, extent, stride
        elif isinstance(item, NkiTensor):
            view = view.shifted(item, stride, extent)
        else:
            shift += position(item, extent) * stride
    if view.storage.on_chip:
        along = items[0].steps if type(items[0]) is Index else (0,) * rank
        if not any(along) and shape[:1] != (1,):
            shape, strides = (1, *shape), [0, *strides]
            limits = [(index.with_rank(rank + 1), extent) for index, extent in limits]
        elif rows or any(along[1:]) or (shape[0] > 1 and strides[0] != view.strides[0]):
            raise NkiValidationError("the partition axis must be indexed by consecutive values along the first axis")
        strides[0] = view.strides[0]
    if rows:
        index, extent, stride = rows
        if (shape and strides[0]) or index.size != index.shape[0]:
            raise refusal("a gather whose indices vary along the free axis")
        base = view.restride((extent, *shape[1:]), (stride, *strides[1:]), shift)
        return base.vector_select(0, index), limits
    return view.restride(shape, tuple(strides), shift), limits
