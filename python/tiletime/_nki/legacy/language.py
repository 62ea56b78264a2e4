"""`neuronxcc.nki.language`."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import isa as current_isa
from .. import operators
from ..dtypes import FORMATS, PRIVATE_HBM, PSUM, SBUF, SHARED_HBM, dtype_name, host_dtype
from ..isa.dma import transfer
from ..isa.elementwise import FP32_MIN
from ..language import compute, control, functions, memory
from ..target import tile_size as tile_size
from ..trace import current, refusal
from . import allocation, index, isa, launch, loops
from . import constants as constants
from .blocks import Blocks
from .index import is_empty
from .loops import FirstIndex
from .tile import Tile, binary, common_window, copy_into, elementwise, in_pieces, produce

sbuf, psum, hbm, private_hbm, shared_hbm = SBUF, PSUM, PRIVATE_HBM, PRIVATE_HBM, SHARED_HBM
bool_, tfloat32 = np.bool_, "tfloat32"
fp32, bfp16 = SimpleNamespace(min=FP32_MIN), SimpleNamespace(min=-3.3895313892515355e38)
par_dim, nc, spmd_dim = allocation.par_dim, launch.nc, launch.spmd_dim
arange, mgrid = index.arange, index.MeshGrid()
affine_range, sequential_range, static_range = loops.affine_range, loops.sequential_range, loops.static_range
ds, program_id, num_programs, program_ndim = control.ds, control.program_id, control.num_programs, control.program_ndim


def ndarray(shape: Sequence[int], dtype: Any, *, buffer: Any = None, name: str = "", **hints: Any) -> Tile | Blocks:
    return allocation.allocate(shape, dtype, buffer, name)


def full(
    shape: Sequence[int], fill_value: Any, dtype: Any, *, buffer: Any = None, name: str = "", **hints: Any
) -> Tile | Blocks:
    """`lazy_initialization` promises that a matmul writes PSUM before anything reads it."""
    return allocation.allocate(shape, dtype, buffer, name, None if hints.get("lazy_initialization") else fill_value)


def zeros(shape: Sequence[int], dtype: Any, **options: Any) -> Tile | Blocks:
    return full(shape, 0, dtype, **options)


def ones(shape: Sequence[int], dtype: Any, **options: Any) -> Tile | Blocks:
    return full(shape, 1, dtype, **options)


def empty_like(a: Tile, dtype: Any = None, *, buffer: Any = None, **options: Any) -> Tile | Blocks:
    return ndarray(a.shape, a.dtype if dtype is None else dtype, buffer=buffer or a.buffer, **options)


def zeros_like(a: Tile, dtype: Any = None, *, buffer: Any = None, **options: Any) -> Tile | Blocks:
    return zeros(a.shape, a.dtype if dtype is None else dtype, buffer=buffer or a.buffer, **options)


def rand(shape: Sequence[int], dtype: Any = np.float32, **hints: Any) -> Tile:
    return Tile(memory.rand(shape, dtype))


def random_seed(seed: Any, *, mask: Any = None) -> None:
    memory.random_seed(seed.part() if isinstance(seed, Tile) else seed)


def shared_constant(constant: Any, dtype: Any = None, **hints: Any) -> Tile:
    return Tile(memory.shared_constant(constant, dtype))


def shared_identity_matrix(n: int, dtype: Any = np.uint8, **hints: Any) -> Tile:
    return Tile(memory.shared_identity_matrix(n, dtype))


def static_cast(input_data: Any, dtype: Any) -> Any:
    return np.asarray(input_data).astype(host_dtype(dtype_name(dtype)))


def device_print(prefix: str, x: Tile, *, mask: Any = None) -> None:
    if not is_empty(window := common_window(mask, x.shape, [x])):
        memory.device_print(prefix, x.part(window))


def load(src: Tile, *, mask: Any = None, dtype: Any = None, **options: Any) -> Tile:
    window, dtype = common_window(mask, src.shape, [src]), src.tensor.dtype if dtype is None else dtype
    oob = options.get("mode", current_isa.oob_mode.error)
    return produce(
        lambda dst: current_isa.dma_copy(dst, src.part(window), oob_mode=oob),
        memory.tile_shape(src.shape),
        dtype,
        window,
    )


def load_transpose2d(src: Tile, *, mask: Any = None, dtype: Any = None) -> Tile:
    window, dtype = common_window(mask, src.shape, [src]), src.tensor.dtype if dtype is None else dtype
    return produce(
        lambda dst: memory.load_transposed(dst, src.part(window)), src.shape[::-1], dtype, window and window[::-1]
    )


def store(dst: Tile, value: Any, *, mask: Any = None, **options: Any) -> None:
    if is_empty(window := common_window(mask, dst.shape, [dst, value])):
        return
    if not isinstance(value, Tile):
        memory.assign(dst.part(window), value)
    elif "mode" in options:
        current_isa.dma_copy(dst.part(window), value.part(window), oob_mode=options["mode"])
    else:
        copy_into(dst.part(window), value.part(window))


def atomic_rmw(dst: Tile, value: Tile, op: Any, *, mask: Any = None) -> None:
    if operators.name_of(op) != "add":
        raise refusal(f"`atomic_rmw` with `{operators.name_of(op)}`")
    if not is_empty(window := common_window(mask, dst.shape, [dst, value])):
        transfer(dst.part(window), value.part(window), accumulate=True)


def broadcast_to(src: Tile, shape: Sequence[int]) -> Tile:
    return src.broadcast_to(shape)


def expand_dims(data: Tile, axis: int) -> Tile:
    return data.expand_dims(axis)


def _unary(name: str) -> functions.Function:
    def apply(x: Tile, *, dtype: Any = None, mask: Any = None, **hints: Any) -> Tile:
        dtype = "bool" if dtype is None and name in operators.PREDICATES else dtype
        return elementwise(in_pieces(lambda dst, data: compute.unary(dst, name, data)), [x], dtype, mask)

    return apply


def _binary(name: str) -> functions.Function:
    return lambda x, y, dtype=None, mask=None, **hints: binary(name, x, y, dtype, mask)


def _reduction(name: str) -> functions.Function:
    def apply(x: Tile, axis: Any, *, dtype: Any = None, mask: Any = None, keepdims: bool = False) -> Tile:
        return isa.reduced(
            lambda dst, data, last: compute.reduce(dst, name, data, last), x, axis, keepdims, dtype, mask
        )

    return apply


globals().update(functions.by_name(_unary, _binary, _reduction))


def softmax(x: Tile, axis: Any, *, dtype: Any = None, compute_dtype: Any = None, mask: Any = None) -> Tile:
    return elementwise(compute.softmax, [x, axis], dtype, mask)


def rms_norm(
    x: Tile, w: Tile, axis: Any, n: int, epsilon: float = 1e-6, *, dtype: Any = None, mask: Any = None, **hints: Any
) -> Tile:
    return elementwise(compute.rms_norm, [x, w, axis, n, epsilon], dtype, mask)


def where(condition: Tile, x: Any, y: Any, *, dtype: Any = None, mask: Any = None) -> Tile:
    if not isinstance(condition, Tile):
        raise refusal("`nl.where` on a condition that is not a tile")
    values = [value.tensor for value in (x, y) if isinstance(value, Tile)]
    dtype = dtype if dtype is not None else compute.common_dtype(values) if values else "float32"
    return elementwise(compute.where, [condition, x, y], dtype, mask)


def dropout(x: Tile, rate: Any, **options: Any) -> Tile:
    return isa.dropout(x, rate, **options)


def gather_flattened(data: Tile, indices: Tile, *, mask: Any = None, dtype: Any = None) -> Tile:
    gathered = elementwise(lambda dst, at: current_isa.nc_n_gather(dst, data.part(), at), [indices], data.dtype, mask)
    return gathered if dtype is None else gathered.astype(dtype)


def transpose(x: Tile, *, dtype: Any = None, mask: Any = None) -> Tile:
    window, dtype = common_window(mask, x.shape, [x]), x.tensor.dtype if dtype is None else dtype
    return produce(lambda dst: compute.transpose(dst, x.part(window)), x.shape[::-1], dtype, window and window[::-1])


def matmul(x: Tile, y: Tile, *, transpose_x: bool = False, mask: Any = None) -> Tile:
    if not transpose_x:
        x = transpose(x)
        x.window = x.written
    return isa.nc_matmul(x, y, mask=mask)


def loop_reduce(
    x: Tile, op: Any, loop_indices: Iterable[int], *, dtype: Any = None, mask: Any = None, **hints: Any
) -> Tile:
    """Fold `x` over loops: into the tile that the result is assigned to, or else into one kept for this line."""
    trace, name = current(), operators.alu(op)
    first, window = not [at for at in loop_indices if type(at) is not FirstIndex], common_window(mask, x.shape, [x])

    def fold(dst: Any) -> None:
        start = len(trace.records)
        if first:
            current_isa.tensor_copy(dst, x.part(window))
        else:
            compute.binary(dst, name, dst, x.part(window))
        trace.mark_reduction(start)

    key = "loop_reduce", trace.here()
    kept = None if first else trace.notes.get(key)
    result = produce(fold, x.shape, x.tensor.dtype if dtype is None else dtype, window, into=kept)
    trace.notes[key], result.is_fold, result.turn = result.tensor, True, None
    return result


def all_reduce(*operands: Any, **options: Any) -> None:
    raise refusal("the collective `all_reduce`")


def finfo(dtype: Any) -> Any:
    return importlib.import_module("ml_dtypes").finfo(host_dtype(dtype_name(dtype)))


def __getattr__(name: str) -> Any:
    """The element types, which in this API are NumPy's."""
    if name not in FORMATS:
        raise AttributeError(f"module 'neuronxcc.nki.language' has no attribute '{name}'")
    return host_dtype(name).type
