"""`neuronxcc.nki.isa`: instructions that return their result, and take a mask."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from ..._native import QUADRANT
from .. import isa, operators
from ..dtypes import PSUM, SBUF
from ..errors import NkiValidationError
from ..isa import constants as constants
from ..isa.dma import transposed_shape
from ..isa.elementwise import FP32_MIN
from ..isa.matmul import is_double_row
from ..language import compute, memory
from ..rules import require
from ..shapes import Shape, position
from ..tensor import NkiTensor
from .index import Mask, Window, as_mask, intersection, is_empty, window_of
from .tile import Tile, affine_operands, common_window, elementwise, index_tile, parts, produce

engine, dge_mode, oob_mode = isa.engine, isa.dge_mode, isa.oob_mode
reduce_cmd, nc_version, get_nc_version = isa.reduce_cmd, isa.nc_version, isa.get_nc_version
unknown_engine, tensor_engine, vector_engine = engine.unknown, engine.tensor, engine.vector
scalar_engine, gpsimd_engine, dma_engine = engine.scalar, engine.gpsimd, engine.dma
fp32 = SimpleNamespace(min=FP32_MIN)

_VECTORS = frozenset(["operand0", "bias", "scale", "initial", "imm0", "imm1", "prob", "bound0", "bound1"])
_ACTIVATION_TYPES = {"scale": ("float32",), "bias": ("float32", "float16", "bfloat16")}
_STATEFUL = frozenset(["reduce_cmd", "prob", "dst_idx"])


def _is_repeatable(given: dict[str, Any]) -> bool:
    """Whether running an instruction twice leaves what running it once does."""
    tensors = [value.tensor.storage for value in given.values() if isinstance(value, Tile)]
    reduced = given.get("reduce_res")
    if isinstance(reduced, Tile) and tensors.count(reduced.tensor.storage) > 1:
        return False
    return all(given.get(key) in (None, 0) for key in _STATEFUL)


def _vector(name: str, value: Any, dst: NkiTensor, given: dict[str, Any]) -> Any:
    """An operand with one value for each partition, in the form that the chip takes."""
    if name in _ACTIVATION_TYPES and isinstance(value, NkiTensor):
        types = _ACTIVATION_TYPES[name]
        require(value.dtype in types, f"`{name}` of `activation` must be {' or '.join(types)}, not {value.dtype}")
    if name == "bias":
        value = compute.bias_tile(value, dst)
    return value if operators.name_of(given.get("op0")) in operators.BITWISE else compute.as_vector(value, dst)


def _returning(
    instruction: Callable[..., object],
    shape: Callable[[Shape], Shape] | None = None,
    default_dtype: str | None = None,
    vectors: frozenset[str] = _VECTORS,
    **defaults: Any,
) -> Callable[..., Tile]:
    """The form of an instruction that takes no `dst`. `shape` gives the result's from that of the largest operand."""
    parameters = list(inspect.signature(instruction).parameters)[1:]

    def call(*args: Any, mask: Any = None, dtype: Any = None, name: Any = None, **kwargs: Any) -> Tile:
        given = defaults | dict(zip(parameters, args, strict=False)) | kwargs
        tiles = [value for key, value in given.items() if isinstance(value, Tile) and key not in vectors]
        if not tiles:
            raise TypeError(f"`{instruction.__name__}` takes a tile")
        model = max(tiles, key=lambda tile: tile.size)
        window = common_window(mask, model.shape, tiles)

        def emit(dst: NkiTensor) -> None:
            operands = dict(zip(given, parts(list(given.values()), window), strict=True))
            instruction(dst, **{k: _vector(k, v, dst, given) if k in vectors else v for k, v in operands.items()})

        result = shape(model.shape) if shape else model.shape
        written = window and shape and (window[0], *((0, 0 if is_empty(window) else n) for n in result[1:]))
        dtype = default_dtype or compute.common_dtype([tile.tensor for tile in tiles]) if dtype is None else dtype
        return produce(emit, result, dtype, written or window, pure=_is_repeatable(given))

    call.__name__ = call.__qualname__ = instruction.__name__
    return call


def _in_place(instruction: Callable[..., object], *order: str) -> Callable[..., None]:
    """The form of an instruction that takes `dst` as it does today."""

    def call(*args: Any, mask: Any = None, dtype: Any = None, **kwargs: Any) -> None:
        given = dict(zip(order, args, strict=False)) | kwargs
        window = common_window(mask, given["dst"].shape, list(given.values()))
        if not is_empty(window):
            instruction(**dict(zip(given, parts(list(given.values()), window), strict=True)))

    return call


def _columns(count: int) -> Callable[[Shape], Shape]:
    return lambda shape: (shape[0], count)


def _tensor_tensor(dst: NkiTensor, data1: NkiTensor, data2: NkiTensor, op: Any, engine: Any = unknown_engine) -> None:
    """The older compiler broadcasts operands, and moves them out of PSUM where it must."""
    if engine == unknown_engine:
        compute.binary(dst, operators.name_of(op), data1, data2, as_tensors=True)
    else:
        isa.tensor_tensor(dst, data1, data2, op, engine)


def _dropout(dst: NkiTensor, data: NkiTensor, prob: Any) -> None:
    isa.dropout(dst, data if data.dtype == dst.dtype else memory.cast(data, dst.dtype), prob)


def _copy_predicated(*, dst: NkiTensor, src: Any, predicate: NkiTensor, reverse_pred: bool = False) -> None:
    """The older API also takes signed predicates, whose bits serve as well."""
    unsigned = predicate.view(f"u{predicate.dtype}") if predicate.dtype.startswith("int") else predicate
    isa.tensor_copy_predicated(dst, src, unsigned, reverse_pred)


activation = _returning(isa.activation)
activation_reduce = _returning(isa.activation_reduce)
bn_aggr = _returning(isa.bn_aggr, _columns(2))
bn_stats = _returning(isa.bn_stats, _columns(6))
dropout = _returning(_dropout)
max8 = _returning(isa.max8, _columns(8))
nc_find_index8 = _returning(isa.nc_find_index8, _columns(8), "uint32")
nc_match_replace8 = _returning(isa.nc_match_replace8)
range_select = _returning(isa.range_select, reduce_cmd=reduce_cmd.idle)
reciprocal = _returning(isa.reciprocal)
scalar_tensor_tensor = _returning(isa.scalar_tensor_tensor)
sequence_bounds = _returning(isa.sequence_bounds, lambda shape: (shape[0], 2, *shape[1:]))
tensor_copy = tensor_copy_dynamic_src = _returning(isa.tensor_copy)
tensor_scalar = _returning(isa.tensor_scalar, vectors=_VECTORS | {"operand1"})
tensor_scalar_reduce = _returning(isa.tensor_scalar_reduce)
tensor_tensor = _returning(_tensor_tensor)
tensor_tensor_scan = _returning(isa.tensor_tensor_scan)

dma_copy = _in_place(isa.dma_copy, "dst", "src")
nc_stream_shuffle = _in_place(isa.nc_stream_shuffle, "src", "dst", "shuffle_mask")
select_reduce = _in_place(isa.select_reduce)
tensor_copy_dynamic_dst = _in_place(isa.tensor_copy)
tensor_copy_predicated = _in_place(_copy_predicated)
tensor_scalar_cumulative = _in_place(isa.tensor_scalar_cumulative)
iota = index_tile


def memset(shape: Sequence[int], value: float, dtype: Any, *, mask: Any = None, engine: Any = unknown_engine) -> Tile:
    extents = memory.tile_shape(memory.checked_shape(shape))
    return produce(lambda dst: isa.memset(dst, value, engine), extents, dtype, window_of(mask, extents))


def reduced(emit: Callable[..., object], data: Tile, axis: Any, keepdims: bool, dtype: Any, mask: Any) -> Tile:
    """The result of `emit(dst, data, axes)`, which folds the last free axes. The older compiler moves others there."""
    data = data.with_own_axes()
    folded = sorted({position(at, data.ndim) for at in (axis if isinstance(axis, Iterable) else [axis])})
    if not folded or folded[0] == 0:
        raise NkiValidationError(f"only free axes of a tile can be reduced, not {axis} of {data.shape}")
    kept = [at for at in range(data.ndim) if at not in folded]
    left = range(data.ndim) if keepdims else kept if len(kept) > 1 else [0, folded[0]]
    shape = tuple(1 if at in folded else data.shape[at] for at in left)
    window = common_window(mask, data.shape, [data])
    written = window and tuple((0, 0) if is_empty(window) else (0, 1) if at in folded else window[at] for at in left)
    last, dtype = range(len(kept), data.ndim), data.tensor.dtype if dtype is None else dtype
    return produce(lambda dst: emit(dst, data.part(window).permute(kept + folded), last), shape, dtype, written)


def tensor_reduce(
    op: Any, data: Tile, axis: Any, *, mask: Any = None, dtype: Any = None, negate: bool = False, keepdims: bool = False
) -> Tile:
    return reduced(lambda dst, x, last: isa.tensor_reduce(dst, op, x, last, negate), data, axis, keepdims, dtype, mask)


def tensor_partition_reduce(op: Any, data: Tile, *, mask: Any = None, dtype: Any = None) -> Tile:
    window, dtype = common_window(mask, data.shape, [data]), data.tensor.dtype if dtype is None else dtype
    written = window and ((0, 0 if is_empty(window) else 1), *window[1:])
    return produce(
        lambda dst: isa.tensor_partition_reduce(dst, op, memory.in_sbuf(data.part(window))),
        (1, *data.shape[1:]),
        dtype,
        written,
    )


def affine_select(pred: Any, on_true_tile: Tile, on_false_value: float, *, mask: Any = None, dtype: Any = None) -> Tile:
    terms, window = as_mask(pred).terms, common_window(mask, on_true_tile.shape, [on_true_tile])

    def emit(dst: NkiTensor, kept: NkiTensor) -> None:
        kept = memory.in_sbuf(kept)
        for term in terms:
            whole = term.with_rank(kept.ndim)
            ramp = affine_operands(whole, window or tuple((0, extent) for extent in on_true_tile.shape))
            isa.affine_select(dst, on_true_tile=kept, on_false_value=on_false_value, cmp_op="greater_equal", **ramp)
            kept = dst
        if not terms:
            isa.tensor_copy(dst, kept)

    return elementwise(emit, [on_true_tile], dtype, mask)


def local_gather(
    src_buffer: Tile, index: Tile, num_elem_per_idx: int = 1, num_valid_indices: int | None = None
) -> Tile:
    count = num_valid_indices or index.size // index.shape[0] * 16
    shape = (src_buffer.shape[0], count, *[num_elem_per_idx] * (num_elem_per_idx > 1))
    return produce(
        lambda dst: isa.local_gather(dst, memory.in_sbuf(src_buffer.part()), index.part(), num_elem_per_idx),
        shape,
        src_buffer.dtype,
    )


def dma_transpose(src: Tile, *, axes: Any = None, mask: Any = None, dtype: Any = None, **options: Any) -> Tile:
    window = common_window(mask, src.shape, [src])
    written = window and (window[-1], *window[1:-1], window[0])
    shape, dtype = transposed_shape(src.shape, axes), src.tensor.dtype if dtype is None else dtype

    def emit(dst: NkiTensor) -> None:
        """A strided destination is filled by a copy, as hardware traces show."""
        staged = dst if dst.strides[-1] == 1 else memory.ndarray(dst.shape, dst.dtype)
        isa.dma_transpose(staged, src.part(window), axes, **options)
        if staged is not dst:
            isa.tensor_copy(dst, staged)

    return produce(emit, shape, dtype, written)


def _transpose_on_vector(dst: NkiTensor, data: NkiTensor) -> None:
    """The older compiler splits a transpose that is too large for Vector."""
    rows, columns = data.shape[0], dst.shape[0]
    if max(rows, columns) > QUADRANT and data.ndim > 2:
        data = memory.cast(data, data.dtype).reshape((rows, columns))
    for top, left in itertools.product(range(0, rows, QUADRANT), range(0, columns, QUADRANT)):
        down, across = slice(top, min(top + QUADRANT, rows)), slice(left, min(left + QUADRANT, columns))
        isa.nc_transpose(dst[across, down], data[down, across] if data.ndim == 2 else data, vector_engine)


def _transpose_on_tensor(dst: NkiTensor, data: NkiTensor) -> None:
    isa.nc_transpose(dst, memory.in_sbuf(data))


def nc_transpose(data: Tile, *, mask: Any = None, dtype: Any = None, engine: Any = unknown_engine) -> Tile:
    window, shape = common_window(mask, data.shape, [data]), (data.size // data.shape[0], data.shape[0])
    on_vector = engine == vector_engine or (engine == unknown_engine and max(shape) <= QUADRANT)
    held = data.tensor.dtype if on_vector or get_nc_version() > nc_version.gen2 else "float32"
    result = produce(
        lambda dst: (_transpose_on_vector if on_vector else _transpose_on_tensor)(dst, data.part(window)),
        shape,
        held,
        window and window[::-1],
        SBUF if on_vector else PSUM,
    )
    return result if dtype is None or result.dtype == dtype else result.astype(dtype)


def _operand_windows(mask: Any, stationary: Tile, moving: Tile) -> tuple[Window | None, Window | None]:
    """A term of the mask cuts the moving operand, unless only the stationary one has an axis of its size."""
    left, right = stationary.window, moving.window
    for term in as_mask(mask).terms:
        if term.shape[1:] == stationary.shape[1:] != moving.shape[1:]:
            left = intersection(left, window_of(Mask((term,)), stationary.shape))
        else:
            right = intersection(right, window_of(Mask((term,)), moving.shape))
    if left is None and right is None:
        return None, None
    left, right = (w or tuple((0, n) for n in x.shape) for w, x in ((left, stationary), (right, moving)))
    contraction = intersection(left[:1], right[:1]) or ()
    return contraction + left[1:], contraction + right[1:]


def nc_matmul(stationary: Tile, moving: Tile, *, mask: Any = None, **options: Any) -> Tile:
    """The product, in PSUM. Added to a tile there with `+=`, it accumulates."""
    left, right = _operand_windows(mask, stationary, moving)
    doubled = is_double_row(options.get("perf_mode"))
    rows = stationary.size // stationary.shape[0] // (1 + doubled)
    shape, written = (rows, *moving.shape[1 + doubled :]), None
    if left and right:
        empty = is_empty(left) or is_empty(right)
        written = ((0, 0) if empty else left[1] if len(left) == 2 else (0, rows), *right[1 + doubled :])
    exact = options.get("is_transpose") and get_nc_version() > nc_version.gen2

    def emit(dst: NkiTensor, accumulate: bool | None = False) -> None:
        operands = memory.in_sbuf(stationary.part(left)), memory.in_sbuf(moving.part(right))
        isa.nc_matmul(dst, *operands, accumulate=accumulate, **options)

    product = produce(emit, shape, stationary.tensor.dtype if exact else "float32", written, PSUM)
    product.accumulate = lambda dst: emit(dst, None)
    return product
