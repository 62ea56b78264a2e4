"""The older API's tensors: indexed by index tensors, computed with operators, and assigned to."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .. import isa, operators
from ..dtypes import ITEMSIZE, PSUM, SBUF, MemoryRegion, host_dtype, is_integer
from ..errors import NkiIndexError, NkiValidationError
from ..language import compute, memory
from ..rules import warn
from ..shapes import Shape, without_ellipsis
from ..tensor import DynamicSlice, NkiTensor, Scope
from ..trace import MAX_AXES, Span, current, refusal
from .divided import DividedIndex, split
from .index import Index, Mask, Window, intersection, is_empty, window_of
from .selection import select

Emit = Callable[[NkiTensor], object]
"""Records the instructions that compute a result into the tensor given."""


def _arithmetic(name: str, reflected: bool = False) -> Callable[[Tile, Any], Tile]:
    def apply(self: Tile, other: Any) -> Tile:
        return binary(name, other, self) if reflected else binary(name, self, other)

    return apply


def _in_place(name: str) -> Callable[[Tile, Any], Tile]:
    def apply(self: Tile, other: Any) -> Tile:
        trace = current()
        start = len(trace.records)
        if name != "add" or not (isinstance(other, Tile) and self._accumulate(other)):
            if name == "add" and self.buffer is PSUM and not (isinstance(other, Tile) and other.accumulate):
                message = f"`+=` adds to `{self.tensor.name}` in PSUM, where only a matmul can accumulate"
                warn(
                    message,
                    "add it as the sum leaves PSUM, with `nl.add`; cards have given wrong values",
                    "accumulator",
                )
            self.assign(binary(name, self, other, self.tensor.dtype))
        trace.mark_reduction(start)
        return self

    return apply


class Tile:
    """A tensor in any memory."""

    __slots__ = ("accumulate", "is_fold", "limits", "remake", "span", "tensor", "turn", "window", "written")
    __array_ufunc__ = None

    def __init__(self, view: NkiTensor, limits: Sequence[tuple[Index, int]] = ()) -> None:
        self.tensor = view
        self.limits = limits
        """Indices that leave their axis, with its size. A mask must cut them short."""
        self.window: Window | None = None
        """What `tile[mask]` left."""
        self.written: Window | None = None
        """The part of a masked result that was computed."""
        self.span: Span | None = None
        """The instructions that made this result, which `remake` and `accumulate` can take the place of."""
        self.remake: Emit | None = None
        self.accumulate: Emit | None = None
        self.is_fold = False
        """Whether it is a result of `loop_reduce`, which must be computed where it is assigned to."""
        self.turn: Scope | None = None
        """The turn of a traced loop that made it."""

    def __bool__(self) -> bool:
        raise ValueError("a tensor has no truth value while the kernel is traced; to test for none, write `is None`")

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.tensor.size

    @property
    def itemsize(self) -> int:
        return ITEMSIZE[self.tensor.dtype]

    @property
    def dtype(self) -> Any:
        return self.tensor.dtype if self.tensor.dtype == "tfloat32" else host_dtype(self.tensor.dtype)

    @property
    def buffer(self) -> MemoryRegion:
        return self.tensor.buffer

    def __repr__(self) -> str:
        return f"tensor(shape={self.shape}, dtype={self.tensor.dtype}, buffer={self.buffer.name})"

    def assert_shape(self, shape: Sequence[int]) -> Tile:
        if tuple(shape) != self.shape:
            raise NkiValidationError(f"expected the shape {tuple(shape)}, but the tensor has {self.shape}")
        return self

    def astype(self, dtype: Any) -> Tile:
        return elementwise(in_pieces(isa.tensor_copy), [self], dtype)

    def with_own_axes(self) -> Tile:
        """This tile, or else a copy, whose view has exactly the axes of its shape."""
        return self

    def reshape(self, shape: Sequence[int]) -> Tile:
        return Tile(self.part().reshape(shape))

    def view(self, dtype: Any) -> Tile:
        return Tile(self.part().view(dtype))

    def expand_dims(self, axis: int) -> Tile:
        return Tile(self.with_own_axes().part().expand_dim(axis))

    def broadcast_to(self, shape: Sequence[int]) -> Tile:
        return Tile(memory.broadcast_to(self.with_own_axes().part(), tuple(shape)))

    def part(self, window: Window | None = None) -> NkiTensor:
        """The view that an instruction with this mask uses. An axis of size 1 is broadcast, and so not cut."""
        view = self.tensor
        if self.turn and not self.turn.is_open:
            message = f"`{view.name}` is used after the turn of the loop that made it, which AWS's compiler refuses"
            warn(message, f"allocate it before the loop, and assign with `{view.name}[...] =`")
        if window is not None:
            window = (*window, *((0, extent) for extent in view.shape[len(window) :]))
            window = tuple((0, 1) if n == 1 else (w[0], min(w[1], n)) for w, n in zip(window, view.shape, strict=False))
            shift = sum(first * stride for (first, _), stride in zip(window, view.strides, strict=True))
            view = view.restride(tuple(end - first for first, end in window), view.strides, shift)
            if view.indirection and view.indirection.rows:
                rows = view.indirection.rows[window[0][0] : window[0][1]]
                view.offset -= window[0][0] * view.strides[0]
                view.indirection = view.indirection._replace(rows=rows)
        for index, extent in self.limits:
            low, high = index.bounds(window)
            if low < 0 or high >= extent:
                raise NkiIndexError(f"indices from {low} to {high} leave an axis of size {extent} of `{view.name}`")
        return view

    def __getitem__(self, key: Any) -> Tile:
        if isinstance(key, Mask | bool):
            masked = Tile(self.tensor, self.limits)
            masked.window = intersection(self.window, window_of(key, self.shape))
            return masked
        if not isinstance(key, tuple) or isinstance(key, DynamicSlice):
            key = (key,)
        if len(key) != len(self.tensor.shape) or any(item is None or item is ... for item in key):
            key = without_ellipsis(key, self.ndim)
        if any(type(item) is DividedIndex for item in key):
            return SplitTile(self.part(), key)
        if any(type(item) is Index or type(item) is Tile or type(item) is DynamicSlice for item in key):
            return _gathered(self.part(), key)
        if any(type(s) is slice and (s.stop or 0) > n for s, n in zip(key, self.tensor.shape, strict=False)):
            return _gathered(self.part(), key)
        return Tile(self.part()[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self[key].assign(value)

    def assign(self, value: Any, span: Span | None = None) -> None:
        """Write `value` here. A result that was only just computed is computed here instead, with no copy."""
        if not isinstance(value, Tile):
            return self._write(lambda dst: memory.assign(dst, value), self.window)
        ours, theirs = self.tensor, value.tensor
        if (ours.storage, ours.offset, ours.shape, ours.strides) == (
            theirs.storage,
            theirs.offset,
            theirs.shape,
            theirs.strides,
        ):
            return None
        span = span or value.fresh_span()
        if span and value.remake and self.window is None and (value.is_fold or value.fits(self)):
            current().drop_if_unused(theirs.storage, span)
            return self._write(value.remake, value.written, by_matmul=value.accumulate is not None)
        window = intersection(self.window, intersection(value.window, value.written))
        return self._write(lambda dst: copy_into(dst, value.part(window)), window)

    def _write(self, emit: Emit, window: Window | None, by_matmul: bool = False) -> None:
        if not is_empty(window):
            emit(self.part(window))
            if self.buffer is PSUM and not by_matmul:
                current().notes["filled", self.tensor.storage] = True

    def fresh_span(self) -> Span | None:
        """The instructions that made this result, if nothing was recorded since."""
        return self.span if self.span and self.span.end == len(current().records) else None

    def fits(self, target: Tile) -> bool:
        """Whether the instructions that made this result can write to `target` as well."""
        if self.buffer is not target.buffer or target.tensor.indirection:
            return False
        return self.shape == target.shape and self.tensor.dtype == target.tensor.dtype

    def _accumulate(self, product: Tile) -> bool:
        """Let the Tensor engine add a matmul's result here, if it can."""
        trace, storage, span = current(), self.tensor.storage, product.fresh_span()
        if not (span and product.accumulate and product.fits(self)) or ("filled", storage) in trace.notes:
            return False
        zeroing = trace.notes.pop(("zeroing", storage), None)
        if zeroing and storage.uses == zeroing.uses and product.written is None and self.shape == storage.shape:
            trace.drop(zeroing)
        trace.drop_if_unused(product.tensor.storage, span)
        self._write(product.accumulate, product.written, by_matmul=True)
        return True

    __add__, __radd__, __iadd__ = _arithmetic("add"), _arithmetic("add", True), _in_place("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract"), _arithmetic("subtract", True), _in_place("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply"), _arithmetic("multiply", True), _in_place("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide"), _arithmetic("divide", True), _in_place("divide")
    __pow__ = _arithmetic("power")
    __lt__, __le__ = _arithmetic("less"), _arithmetic("less_equal")
    __gt__, __ge__ = _arithmetic("greater"), _arithmetic("greater_equal")
    __and__, __or__, __xor__ = _arithmetic("bitwise_and"), _arithmetic("bitwise_or"), _arithmetic("bitwise_xor")
    __lshift__, __rshift__ = _arithmetic("left_shift"), _arithmetic("right_shift")

    def __neg__(self) -> Tile:
        return binary("multiply", self, -1)


class SplitTile(Tile):
    """What divided indices select. Its view has more axes than its shape, and the same elements in the same order."""

    __slots__ = ("_factors",)

    def __init__(self, view: NkiTensor, key: tuple[Any, ...]) -> None:
        if any(isinstance(item, slice | DynamicSlice | Tile) for item in key):
            raise refusal("a divided index beside a slice or a tile")
        affine, self._factors = split([item for item in key if isinstance(item, Index | DividedIndex)])
        found = _gathered(view, tuple(affine.pop(0) if isinstance(it, Index | DividedIndex) else it for it in key))
        self._factors[:0] = [(1,)] * (found.ndim - sum(map(len, self._factors)))
        super().__init__(found.tensor, found.limits)

    @property
    def shape(self) -> Shape:
        return tuple(map(math.prod, self._factors))

    def part(self, window: Window | None = None) -> NkiTensor:
        finer: list[tuple[int, int]] = []
        for (first, end), (_, *inner) in zip(window or (), self._factors, strict=False):
            period = math.prod(inner)
            if first % period or end % period:
                raise refusal("a mask that cuts through the repeats of a divided index")
            finer += [(first // period, end // period), *((0, extent) for extent in inner)]
        return super().part(window and tuple(finer))

    def with_own_axes(self) -> Tile:
        return self.astype(self.tensor.dtype)

    def __getitem__(self, key: Any) -> Tile:
        return self.with_own_axes()[key]


def copy_into(dst: NkiTensor, src: NkiTensor) -> None:
    """The older API broadcasts what it stores."""
    if dst.size != src.size:
        src = memory.broadcast_to(src, dst.shape + (1,) * (src.ndim - dst.ndim))
    in_pieces(memory.assign)(dst, src)


def in_pieces(emit: Callable[..., object]) -> Callable[..., object]:
    """`emit(dst, *operands)`, in a loop over the axes that no access pattern has room for."""

    def split(dst: NkiTensor, *operands: Any) -> object:
        free = [at for at in range(1, dst.ndim) if dst.shape[at] > 1] if dst.ndim > MAX_AXES else []
        views = [x for x in (dst, *operands) if isinstance(x, NkiTensor) and x.size > x.shape[0]]
        if len(free) < MAX_AXES or any(view.ndim != dst.ndim for view in views):
            return emit(dst, *operands)
        axis = min(free, key=dst.shape.__getitem__)
        for at in range(dst.shape[axis]):
            split(*(x.slice(axis, at, at + 1) if x in views and x.shape[axis] > 1 else x for x in (dst, *operands)))
        return None

    return split


def _gathered(view: NkiTensor, key: tuple[Any, ...]) -> Tile:
    return Tile(*select(view, tuple(parts(key, None))))


def produce(
    emit: Emit,
    shape: Shape,
    dtype: Any,
    window: Window | None = None,
    buffer: MemoryRegion = SBUF,
    pure: bool = True,
    into: NkiTensor | None = None,
) -> Tile:
    """A new tile that `emit` computes. A `pure` one has no other effect, and so may be computed again."""
    trace = current()
    result = Tile(into or memory.ndarray(shape, dtype, buffer))
    result.turn = trace.notes.get("turn")
    result.written = window and (*window, *((0, extent) for extent in result.shape[len(window) :]))
    start, uses = len(trace.records), result.tensor.storage.uses
    if not is_empty(window):
        emit(result.part(window))
    if pure:
        result.span, result.remake = Span(start, len(trace.records), result.tensor.storage.uses - uses), emit
    return result


def common_window(mask: Any, shape: Shape, operands: Sequence[Any]) -> Window | None:
    window = window_of(mask, shape)
    for operand in operands:
        if isinstance(operand, Tile) and operand.window and operand.shape == shape:
            window = intersection(window, operand.window)
    return window


def parts(operands: Sequence[Any], window: Window | None) -> list[Any]:
    """What the current API takes for each operand: a view of a tile, and anything else as it is."""
    return [operand.part(window) if isinstance(operand, Tile) else operand for operand in operands]


def elementwise(
    emit: Callable[..., object], operands: Sequence[Any], dtype: Any = None, mask: Any = None, pure: bool = True
) -> Tile:
    """The result of `emit(dst, *operands)`, which has the shape and by default the type of the largest operand."""
    model = max((operand for operand in operands if isinstance(operand, Tile)), key=operator.attrgetter("size"))
    window = common_window(mask, model.shape, operands)
    dtype = model.tensor.dtype if dtype is None else dtype
    return produce(lambda dst: emit(dst, *parts(operands, window)), model.shape, dtype, window, pure=pure)


def binary(name: str, x: Any, y: Any, dtype: Any = None, mask: Any = None) -> Tile:
    """An operator applied to tiles or numbers, with broadcasting."""
    x, y = (
        index_tile(operand, "int32") if isinstance(operand, Index | DividedIndex) else operand for operand in (x, y)
    )
    tiles = [operand for operand in (x, y) if isinstance(operand, Tile)]
    shape, views = compute.common_shape([tile.shape for tile in tiles]), [tile.tensor for tile in tiles]
    if dtype is None:
        dtype = "bool" if name in operators.PREDICATES else compute.common_dtype(views)
        if name not in operators.PREDICATES and is_integer(dtype) and (name == "divide" or float in (type(x), type(y))):
            dtype = "float32"
    window = common_window(mask, shape, (x, y))
    emit = in_pieces(lambda dst, left, right: compute.binary(dst, name, left, right))
    return produce(lambda dst: emit(dst, *parts((x, y), window)), shape, dtype, window)


def affine_operands(index: Index, window: Window | None) -> dict[str, Any]:
    """The arguments with which `iota` and `affine_select` compute `index` inside a window."""
    window = window or tuple((0, extent) for extent in index.shape)
    return {
        "pattern": [[step, end - first] for step, (first, end) in zip(index.steps[1:], window[1:], strict=True)],
        "offset": index.constant + sum(step * first for step, (first, _) in zip(index.steps, window, strict=True)),
        "channel_multiplier": index.steps[0],
    }


def index_tile(index: Any, dtype: Any, mask: Any = None) -> Tile:
    """The values of an index tensor, on chip."""
    index = index[:, None] if len(index.shape) == 1 else index
    window = window_of(mask, index.shape)
    if isinstance(index, DividedIndex):
        [finer], factors = split([index])
        if window or len(factors[0]) > 1:
            raise refusal("`iota` of an index that is divided along the partitions, or masked")
        return produce(lambda dst: isa.iota(dst, **affine_operands(finer, None)), index.shape, dtype)
    return produce(lambda dst: isa.iota(dst, **affine_operands(index, window)), index.shape, dtype, window)
