"""Tensors and their views. A view is an offset, a shape and strides over a storage, and emits nothing."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from .._native import sliced
from .dtypes import ITEMSIZE, PSUM, SBUF, MemoryRegion, dtype_name
from .errors import NkiIndexError, NkiValidationError
from .objects import NKIObject
from .shapes import Shape, completed, dense_strides, merged, position, restrided, without_ellipsis


class RunTimeValue(NKIObject):
    """An integer that only the chip knows."""

    __slots__ = ()


class Scope:
    """The body of a kernel or of a run-time loop. What is made in it dies when it closes."""

    __slots__ = ("is_open", "statement")

    def __init__(self, statement: Hashable = None) -> None:
        self.is_open = True
        self.statement = statement
        """The Python `while` that it is the body of, if any."""


class Storage:
    """One allocation."""

    __slots__ = ("buffer", "dtype", "folded", "id", "name", "on_chip", "scope", "shape", "site", "uses")

    def __init__(
        self, id: int, shape: Shape, dtype: str, buffer: MemoryRegion, name: str, scope: Scope, site: int
    ) -> None:
        self.id = id
        self.shape = shape
        self.dtype = dtype
        self.buffer = buffer
        self.name = name
        self.on_chip = buffer is SBUF or buffer is PSUM
        self.scope = scope
        self.site = site
        self.uses = 0
        self.folded: Any = None
        """The grid that stands for it, if it has more rows than there are partitions."""

    def refuse_late_use(self) -> NoReturn:
        raise NkiValidationError(f"`{self.name}` is used after the loop or kernel that made it")

    @property
    def row_bytes(self) -> int:
        """On chip, the bytes in each partition."""
        return math.prod(self.shape[1:]) * ITEMSIZE[self.dtype]


class Indirection(NamedTuple):
    """The part of a view's addresses that is found at run time."""

    offsets: tuple[tuple[RunTimeValue | NkiTensor, int, int], ...] = ()
    """Scalar indices, each with the bytes that one step moves and the number of steps that stay in bounds."""
    rows: NkiTensor | None = None
    """An index for each entry of axis 0, whose stride it multiplies."""
    row_count: int = 0
    """How many rows there are to choose from."""
    columns: NkiTensor | None = None
    """Offsets along the free axis of `base`."""
    base: NkiTensor | None = None


class DynamicSlice(NamedTuple):
    """What `nl.ds` makes."""

    start: Any
    size: int


class NkiTensor(NKIObject):
    """A view of a storage. Offset and strides are in elements; on chip they count through partition after partition."""

    __slots__ = ("dtype", "indirection", "offset", "shape", "storage", "strides")

    def __init__(
        self,
        storage: Storage,
        offset: int,
        shape: Shape,
        strides: Shape,
        dtype: str,
        indirection: Indirection | None = None,
    ) -> None:
        self.storage = storage
        self.offset = offset
        self.shape = shape
        self.strides = strides
        self.dtype = dtype
        self.indirection = indirection

    @property
    def buffer(self) -> MemoryRegion:
        return self.storage.buffer

    @property
    def name(self) -> str:
        return self.storage.name

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"NkiTensor(shape={self.shape}, dtype={self.dtype}, buffer={self.buffer.name})"

    def __bool__(self) -> bool:
        return True

    def get_pattern(self) -> list[list[int]]:
        """`[stride, count]` for each axis."""
        return [[stride, count] for stride, count in zip(self.strides, self.shape, strict=True)]

    def is_contiguous(self) -> bool:
        """Whether the elements follow one another in storage."""
        return [stride for _, stride in merged(self.shape, self.strides)] in ([], [1])

    def is_indirect(self) -> bool:
        """Whether addresses depend on values at run time."""
        return self.indirection is not None

    def restride(self, shape: Shape, strides: Shape, shift: int = 0) -> NkiTensor:
        """Another view from `shift` elements on, padded to the least rank that its memory has."""
        if self.indirection and self.indirection.columns:
            raise NkiValidationError("the result of `indirect` cannot be viewed in another way")
        while len(shape) < 1 + self.storage.on_chip:
            shape, strides = (*shape, 1), (*strides, 1)
        return NkiTensor(self.storage, self.offset + shift, shape, strides, self.dtype, self.indirection)

    def _fixes_axis_0(self) -> bool:
        return self.storage.on_chip or bool(self.indirection and self.indirection.rows)

    def _movable_axis(self, dim: int, action: str, rank: int | None = None) -> int:
        axis = position(dim, rank or self.ndim)
        if axis == 0 and self._fixes_axis_0():
            raise NkiValidationError(f"cannot {action} the partition axis")
        return axis

    def _replacing(self, start: int, stop: int, shape: Shape, strides: Shape) -> NkiTensor:
        return self.restride(
            self.shape[:start] + shape + self.shape[stop:], self.strides[:start] + strides + self.strides[stop:]
        )

    def __getitem__(self, key: Any) -> NkiTensor:
        if type(key) is not tuple:
            key = tuple(key) if isinstance(key, list) else (key,)
        # Plain slices and integers are nearly all that kernels use.
        if self.indirection is None and (plain := sliced(self.shape, self.strides, self.storage.on_chip, key)):
            shift, shape, strides = plain
            return NkiTensor(self.storage, self.offset + shift, shape, strides, self.dtype)
        return self._index(without_ellipsis(key, self.ndim))

    def _index(self, key: tuple[Any, ...]) -> NkiTensor:
        view, shift, axis = self, 0, 0
        kept: list[tuple[int, int]] = []
        for item in key:
            if item is None:
                self._movable_axis(len(kept), "insert an axis before", len(kept) + 1)
                kept.append((1, 1))
                continue
            extent, stride = self.shape[axis], self.strides[axis]
            start, count, step = _selection(item, extent)
            if axis == 0 and self.indirection and self.indirection.rows and (count, step) != (extent, 1):
                raise NkiValidationError("the axis that `vector_select` chose cannot be indexed")
            if axis == 0 and self.storage.on_chip and step != 1 and count != 1:
                raise NkiValidationError("partitions cannot be taken with a step")
            if isinstance(start, int):
                shift += start * stride
            else:
                self._movable_axis(axis, "choose at run time from")
                view = view.shifted(start, stride, extent - (count or 1) + 1)
            if count or (axis == 0 and self.storage.on_chip):
                kept.append((count, stride * step) if count > 1 else (1, stride))
            axis += 1
        return view.restride(tuple(count for count, _ in kept), tuple(stride for _, stride in kept), shift)

    def __setitem__(self, key: Any, value: Any) -> None:
        from .language.memory import assign  # Instructions are built on tensors.

        assign(self[key], value)

    def shifted(self, index: RunTimeValue | NkiTensor, stride: int, steps: int) -> NkiTensor:
        """This view, moved by `stride` elements times a run-time index below `steps`."""
        if isinstance(index, NkiTensor) and index.size != 1:
            raise NkiValidationError(f"a run-time index must be one element, but has the shape {index.shape}")
        before = self.indirection or Indirection()
        offsets = (*before.offsets, (index, stride * ITEMSIZE[self.dtype], steps))
        return NkiTensor(
            self.storage, self.offset, self.shape, self.strides, self.dtype, before._replace(offsets=offsets)
        )

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> NkiTensor:
        """Keep `start` to below `end` of one axis."""
        axis = position(dim, self.ndim)
        if not 0 <= start < end <= self.shape[axis]:
            raise NkiIndexError(f"{start}:{end} is no part of an axis of size {self.shape[axis]}")
        return self[(*[builtins.slice(None)] * axis, builtins.slice(start, end, step))]

    def select(self, dim: int, index: Any) -> NkiTensor:
        """Keep one entry of an axis, and drop the axis. The index may be a run-time value."""
        if isinstance(index, RunTimeValue | NkiTensor):
            self._require_direct("a run-time `select`")
        return self[(*[builtins.slice(None)] * position(dim, self.ndim), index)]

    def _require_direct(self, what: str) -> None:
        if self.indirection:
            raise NkiValidationError(f"{what} cannot be applied to a view that is already indirect")

    def vector_select(self, dim: int, vector_offset: NkiTensor) -> NkiTensor:
        """Take row `vector_offset[p]` for each partition p."""
        if dim != 0 or self.storage.on_chip:
            raise NkiValidationError("`vector_select` applies to axis 0 of a tensor in HBM")
        self._require_direct("`vector_select`")
        if self.dtype != self.storage.dtype:
            from .rules import warn_not_compiled

            warn_not_compiled("`vector_select` of a reinterpreted tensor", "gather first, and reinterpret the tile")
        rows = Indirection(rows=vector_offset, row_count=self.shape[0])
        shape = (vector_offset.shape[0], *self.shape[1:])
        return NkiTensor(self.storage, self.offset, shape, self.strides, self.dtype, rows)

    def indirect(self, index: NkiTensor, num_elem: int | None = None) -> NkiTensor:
        """Gather or scatter along the free axis, at the offsets in `index`."""
        self._require_direct("`indirect`")
        if not self.storage.on_chip or index.shape[0] != self.shape[0]:
            raise NkiValidationError("`indirect` takes an on-chip tensor, and an index with as many partitions")
        shape = (self.shape[0], index.size if num_elem is None else operator.index(num_elem))
        columns = Indirection(columns=index, base=self)
        return NkiTensor(self.storage, self.offset, shape, (self.strides[0], 1), self.dtype, columns)

    def reshape(self, shape: Iterable[int]) -> NkiTensor:
        """The same elements in another shape."""
        wanted = completed(shape, self.size)
        fixed = int(self._fixes_axis_0())
        if wanted[:fixed] != self.shape[:fixed]:
            raise NkiValidationError(f"reshaping {self.shape} to {wanted} would change the partition axis")
        strides = restrided(self.shape[fixed:], self.strides[fixed:], wanted[fixed:])
        return self.restride(wanted, self.strides[:fixed] + strides)

    def reshape_dim(self, dim: int, shape: Iterable[int]) -> NkiTensor:
        """Split one axis into several."""
        axis = self._movable_axis(dim, "split")
        parts = completed(shape, self.shape[axis])
        return self._replacing(axis, axis + 1, parts, tuple(self.strides[axis] * s for s in dense_strides(parts)))

    def flatten_dims(self, start_dim: int, end_dim: int) -> NkiTensor:
        """Merge the axes from `start_dim` to `end_dim` inclusive."""
        start, stop = self._movable_axis(start_dim, "merge"), position(end_dim, self.ndim) + 1
        if stop <= start:
            raise NkiValidationError(f"axis {end_dim} comes before axis {start_dim}")
        count = (math.prod(self.shape[start:stop]),)
        return self._replacing(start, stop, count, restrided(self.shape[start:stop], self.strides[start:stop], count))

    def permute(self, dims: Iterable[int]) -> NkiTensor:
        """Reorder the axes."""
        order = [position(dim, self.ndim) for dim in dims]
        if sorted(order) != list(range(self.ndim)):
            raise NkiValidationError(f"{order} is no order of {self.ndim} axes")
        if order[0] != 0:
            self._movable_axis(0, "move")
        return self.restride(tuple(self.shape[at] for at in order), tuple(self.strides[at] for at in order))

    def _unit_axis(self, dim: int, action: str) -> int:
        axis = self._movable_axis(dim, action)
        if self.shape[axis] != 1:
            raise NkiValidationError(f"cannot {action} axis {axis}, whose size is {self.shape[axis]} and not 1")
        return axis

    def broadcast(self, dim: int, size: int) -> NkiTensor:
        """Repeat an axis of size 1."""
        axis = self._unit_axis(dim, "broadcast")
        if size <= 0:
            raise NkiValidationError(f"cannot broadcast to the size {size}")
        return self._replacing(axis, axis + 1, (operator.index(size),), (0,))

    def expand_dim(self, dim: int) -> NkiTensor:
        """Insert an axis of size 1."""
        axis = self._movable_axis(dim, "insert an axis before", self.ndim + 1)
        return self._replacing(axis, axis, (1,), (self.shape[axis] * self.strides[axis] if axis < self.ndim else 1,))

    def squeeze_dim(self, dim: int) -> NkiTensor:
        """Drop an axis of size 1."""
        axis = self._unit_axis(dim, "squeeze")
        return self._replacing(axis, axis + 1, (), ())

    def rearrange(
        self, src_pattern: Sequence[Any], dst_pattern: Sequence[Any], fixed_sizes: dict[str, int] | None = None
    ) -> NkiTensor:
        """Split, reorder and merge named axes, in the manner of einops."""
        source, target = ([[g] if isinstance(g, str) else list(g) for g in p] for p in (src_pattern, dst_pattern))
        names, wanted = ([name for group in groups for name in group] for groups in (source, target))
        if len(source) != self.ndim or sorted(names) != sorted(wanted) or len(set(names)) != len(names):
            raise NkiValidationError(f"{src_pattern} to {dst_pattern} is no rearrangement of {self.ndim} axes")
        sizes: dict[str, int] = {}
        for group, extent in zip(source, self.shape, strict=True):
            sizes.update(zip(group, completed([(fixed_sizes or {}).get(n, -1) for n in group], extent), strict=True))
        split = self.reshape(sizes[name] for name in names).permute(map(names.index, wanted))
        return split.reshape(math.prod(sizes[name] for name in group) for group in target)

    def view(self, dtype: Any) -> NkiTensor:
        """The same bits as another type. The last axis grows or shrinks to match."""
        dtype = dtype_name(dtype)
        old, new = ITEMSIZE[self.dtype], ITEMSIZE[dtype]
        if old == new:
            return NkiTensor(self.storage, self.offset, self.shape, self.strides, dtype, self.indirection)
        self._require_direct("`view`")
        measures = (self.offset, self.shape[-1], *self.strides[:-1])
        if (self.strides[-1] != 1 and self.shape[-1] != 1) or any(count * old % new for count in measures):
            raise NkiValidationError(f"the last axis of {self} is not a whole, contiguous run of {dtype}")
        offset, last, *strides = (count * old // new for count in measures)
        return NkiTensor(self.storage, offset, (*self.shape[:-1], last), (*strides, 1), dtype)

    reinterpret_cast = view

    def ap(
        self,
        pattern: Iterable[Sequence[int]],
        offset: int | None = None,
        scalar_offset: RunTimeValue | NkiTensor | None = None,
        vector_offset: NkiTensor | None = None,
        indirect_dim: int = 0,
        dtype: Any = None,
    ) -> NkiTensor:
        """A view with the given `[stride, count]` pairs, over the storage from this view's first element on."""
        dtype = self.dtype if dtype is None else dtype_name(dtype)
        old, new = ITEMSIZE[self.dtype], ITEMSIZE[dtype]
        pairs = [(operator.index(stride), operator.index(count)) for stride, count in pattern]
        strides, shape = tuple(stride for stride, _ in pairs), tuple(count for _, count in pairs)
        if not shape or min(shape) <= 0 or self.offset * old % new:
            raise NkiValidationError(f"{pairs} is no pattern of whole {dtype} elements")
        if self.storage.on_chip and shape[0] > 1 and strides[0] * new != self.storage.row_bytes:
            raise NkiValidationError(
                f"the first stride of an on-chip pattern must be the {self.storage.row_bytes // new} elements "
                f"that a partition holds, but is {strides[0]}"
            )
        start = self.offset * old // new + operator.index(offset or 0)
        view = NkiTensor(self.storage, start, shape, strides, dtype, self.indirection).restride(shape, strides)
        if scalar_offset is None and vector_offset is None:
            return view
        axis = position(indirect_dim, self.ndim)
        stride = self.strides[axis] * old // new
        if vector_offset is None and scalar_offset is not None:
            self._movable_axis(axis, "choose at run time from")
            return view.shifted(scalar_offset, stride, self.shape[axis])
        if scalar_offset is not None or axis != 0:
            raise NkiValidationError("`vector_offset` applies to axis 0, and excludes `scalar_offset`")
        rows = (self.indirection or Indirection())._replace(rows=vector_offset, row_count=self.shape[0])
        return NkiTensor(self.storage, start, view.shape, (stride, *view.strides[1:]), dtype, rows)


def _selection(item: Any, extent: int) -> tuple[Any, int, int]:
    """The start, count and step that one entry of a key takes. The count is 0 where the axis is dropped."""
    if isinstance(item, slice):
        taken = range(*item.indices(extent))
        if taken.step < 0 or not taken:
            raise NkiIndexError(f"{item} takes nothing in ascending order from an axis of size {extent}")
        if (item.stop or 0) > extent:
            from .rules import assume  # A recording is built on tensors.

            assume("a slice that reaches past its axis is cut short, as in NumPy")
        return taken.start, len(taken), taken.step
    start, count = item if isinstance(item, DynamicSlice) else (item, 0)
    if isinstance(start, RunTimeValue | NkiTensor):
        return start, count, 1
    if not count:
        return position(start, extent), 0, 1
    if not 0 <= start <= extent - count:
        raise NkiIndexError(f"{count} elements from {start} on leave an axis of size {extent}")
    return operator.index(start), count, 1
