"""Making tensors, and moving them between memories."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._native import QUADRANT
from .. import isa
from ..dtypes import ITEMSIZE, PRIVATE_HBM, PSUM, SBUF, MemoryRegion, dtype_name, host_dtype, is_on_chip
from ..errors import NkiValidationError
from ..isa.dma import transfer
from ..isa.emit import tile
from ..rules import warn, warn_not_compiled
from ..shapes import Shape
from ..target import tile_size
from ..tensor import NkiTensor
from ..trace import PARTITIONS, current, refusal

_MAX_BYTES = 1 << 40


def checked_shape(shape: Iterable[int] | int) -> Shape:
    if type(shape) is tuple and len(shape) == 2:  # Nearly every tile.
        rows, columns = shape
        if type(rows) is type(columns) is int and rows > 0 and 0 < rows * columns < _MAX_BYTES:
            return shape
    extents = tuple(map(operator.index, shape)) if hasattr(shape, "__iter__") else (operator.index(shape),)
    if not extents or min(extents) <= 0 or math.prod(extents) >= _MAX_BYTES:
        raise NkiValidationError(f"{extents} is no shape of a tensor")
    return extents


def checked_address(address: Any, buffer: MemoryRegion, alignment: int) -> tuple[int, int]:
    if not is_on_chip(buffer):
        raise NkiValidationError("only a tensor in SBUF or PSUM can be given an address")
    is_pair = isinstance(address, tuple | list) and len(address) == 2
    if not is_pair or not all(isinstance(part, int | np.integer) and 0 <= part < _MAX_BYTES for part in address):
        raise NkiValidationError(f"an address is a partition and a byte offset, not {address!r}")
    if address[1] % alignment:
        raise NkiValidationError(f"the offset {address[1]} in {buffer.name} is not aligned to {alignment} bytes")
    return int(address[0]), int(address[1])


def ndarray(
    shape: Iterable[int], dtype: Any, buffer: MemoryRegion = SBUF, name: str = "", address: Any = None
) -> NkiTensor:
    """A new, uninitialised tensor. `address` places it by hand, at a partition and a byte offset."""
    extents = checked_shape(shape)
    if type(buffer) is not MemoryRegion:
        raise TypeError(f"buffer must be a MemoryRegion such as nl.sbuf, but is {buffer!r}")
    if len(extents) < 2 and is_on_chip(buffer):
        raise NkiValidationError(f"a tensor in {buffer.name} needs a partition axis and a free axis, not {extents}")
    if address is not None:
        alignment = tile_size.psum_bank_fmax_bytes if buffer is PSUM else ITEMSIZE[dtype_name(dtype)]
        address = checked_address(address, buffer, alignment)
        if address[1] % (least := tile_size.sbuf_min_align):
            warn(
                f"an address in SBUF should be a multiple of {least}", "see `nl.tile_size.sbuf_min_align`", "alignment"
            )
    return current().allocate(extents, dtype_name(dtype), buffer, name, address)


def full(shape: Iterable[int], fill_value: float, dtype: Any, buffer: MemoryRegion = SBUF, name: str = "") -> NkiTensor:
    """A new tile in which every element is `fill_value`."""
    result = ndarray(shape, dtype, buffer, name)
    if not is_on_chip(buffer):
        raise NkiValidationError("only a tensor in SBUF or PSUM can be filled")
    isa.memset(result, fill_value)
    return result


def zeros(shape: Iterable[int], dtype: Any, buffer: MemoryRegion = SBUF, name: str = "") -> NkiTensor:
    """A new tile of zeros."""
    return full(shape, 0, dtype, buffer, name)


def ones(shape: Iterable[int], dtype: Any, buffer: MemoryRegion = SBUF, name: str = "") -> NkiTensor:
    """A new tile of ones."""
    return full(shape, 1, dtype, buffer, name)


def zeros_like(x: NkiTensor, dtype: Any = None, buffer: MemoryRegion | None = None, name: str = "") -> NkiTensor:
    """A new tile of zeros with the shape of `x`."""
    return zeros(x.shape, x.dtype if dtype is None else dtype, buffer or x.buffer, name)


def rand(shape: Iterable[int], dtype: Any, buffer: MemoryRegion = SBUF, name: str = "") -> NkiTensor:
    """A new tile of uniform values from 0 to 1."""
    trace = current()
    if "seeded" in trace.notes and trace.target.generation < 4 and not trace.is_older_api:
        warn("before Trn3, `nl.random_seed` may have no effect on `nl.rand`", "use `nisa.set_rng_seed` and `nisa.rng`")
    result, bits = ndarray(shape, dtype, buffer, name), ndarray(shape, "uint32")
    isa.rng(bits)
    isa.tensor_scalar(bits, bits, "right_shift", 8)
    isa.tensor_scalar(result, bits, "multiply", 2.0**-24)
    return result


def random_seed(seed: int | NkiTensor) -> None:
    """Seed the generators behind `rand` and `dropout`."""
    if not isinstance(seed, NkiTensor):
        warn_not_compiled("`nl.random_seed` of a number", "give it a tile of one element")
    current().notes["seeded"] = True
    isa.set_rng_seed(seed if isinstance(seed, NkiTensor) else full((1, 1), seed, "uint32"))


def tile_shape(shape: Shape) -> Shape:
    """The shape that a tensor of HBM has on chip."""
    return shape if len(shape) > 1 else (*shape, 1)


def load(src: NkiTensor, dtype: Any = None) -> NkiTensor:
    """Copy from HBM into a new tile."""
    result = current().allocate(tile_shape(tile(src).shape), src.dtype if dtype is None else dtype_name(dtype), SBUF)
    transfer(result, src)
    return result


def load_transposed(dst: NkiTensor, src: NkiTensor) -> None:
    """Where the DMA engines cannot transpose, load as it is and let the Tensor engine do it."""
    if tile(src).ndim != 2:
        raise NkiValidationError(f"`load_transpose2d` takes two axes, not the shape {src.shape}")
    if isa.get_nc_version() > isa.nc_version.gen2 and ITEMSIZE[src.dtype] > 1 and dst.dtype == src.dtype:
        isa.dma_transpose(dst, src)
        return
    for start in range(0, src.shape[0], PARTITIONS):
        rows = slice(start, start + PARTITIONS)
        isa.tensor_copy(dst[:, rows], transposed_in_psum(load(src[rows])))


def load_transpose2d(src: NkiTensor, dtype: Any = None) -> NkiTensor:
    """Copy the transpose of a matrix in HBM into a new tile."""
    result = ndarray(tile(src).shape[::-1], src.dtype if dtype is None else dtype)
    load_transposed(result, src)
    return result


def transposed_in_psum(x: NkiTensor) -> NkiTensor:
    exact = isa.get_nc_version() > isa.nc_version.gen2
    if ITEMSIZE[x.dtype] == 1 or "int" in x.dtype:
        x = cast(x, "float32")
    result = ndarray((x.size // x.shape[0], x.shape[0]), x.dtype if exact else "float32", PSUM)
    isa.nc_transpose(result, in_sbuf(x))
    return result


def cast(x: NkiTensor, dtype: Any) -> NkiTensor:
    """A copy in SBUF."""
    result = ndarray(x.shape, dtype)
    isa.tensor_copy(result, x)
    return result


def in_sbuf(x: NkiTensor) -> NkiTensor:
    return cast(x, x.dtype) if x.buffer is PSUM else x


def store(dst: NkiTensor, value: NkiTensor) -> None:
    """Copy a tile to HBM."""
    isa.dma_copy(dst, in_sbuf(tile(value)))


def assign(dst: NkiTensor, value: Any) -> None:
    """What `dst[...] = value` does."""
    if isinstance(value, NkiTensor):
        if dst.storage.on_chip and value.storage.on_chip:
            isa.tensor_copy(dst, value)
        else:
            store(dst, value)
    elif dst.storage.on_chip:
        isa.memset(dst, value)
    else:
        _fill_hbm(dst, value)


def _fill_hbm(dst: NkiTensor, value: float) -> None:
    """Store one constant tile over and over."""
    if dst.ndim > 2:
        for index in range(dst.shape[0]):
            _fill_hbm(dst[index], value)
        return
    matrix = dst.reshape(tile_shape(dst.shape))
    constant = full((min(matrix.shape[0], PARTITIONS), min(matrix.shape[1], 2048)), value, dst.dtype)
    for row in range(0, matrix.shape[0], constant.shape[0]):
        for column in range(0, matrix.shape[1], constant.shape[1]):
            part = matrix[row : row + constant.shape[0], column : column + constant.shape[1]]
            store(part, constant[: part.shape[0], : part.shape[1]])


def broadcast_to(x: NkiTensor, shape: Iterable[int], dtype: Any = None) -> NkiTensor:
    """Repeat the axes of size 1. Along free axes that is a view; across partitions it is a copy."""
    shape = checked_shape(shape)
    if len(shape) != tile(x).ndim or any(have not in (1, want) for have, want in zip(x.shape, shape, strict=True)):
        raise NkiValidationError(f"the shape {x.shape} does not broadcast to {shape}")
    if dtype is not None and dtype_name(dtype) != x.dtype:
        x = cast(x, dtype)
    if x.storage.on_chip and x.shape[0] != shape[0]:
        x = _on_partitions(x, shape[0])
    strides = tuple(s if have == want else 0 for s, have, want in zip(x.strides, x.shape, shape, strict=True))
    return x.restride(shape, strides)


def _on_partitions(row: NkiTensor, count: int) -> NkiTensor:
    if row.offset * ITEMSIZE[row.dtype] // row.storage.row_bytes % QUADRANT:
        row = load(row)
    result = ndarray((count, *row.shape[1:]), row.dtype)
    for start in range(0, count, QUADRANT):
        isa.nc_stream_shuffle(result[start : start + QUADRANT], row, [0] * QUADRANT)
    return result


def expand_dims(x: NkiTensor, axis: int) -> NkiTensor:
    """Insert an axis of size 1."""
    return x.expand_dim(axis)


def shared_constant(constant: Any, dtype: Any = None) -> NkiTensor:
    """A tensor in HBM that holds an array, or the contents of a `.npy` file."""
    array = np.load(constant) if isinstance(constant, str | os.PathLike) else np.asarray(constant)
    array = np.array(array, dtype=None if dtype is None else host_dtype(dtype_name(dtype)), order="C", ndmin=1)
    result = ndarray(array.shape, array.dtype, PRIVATE_HBM)
    current().constants[result.storage] = array
    return result


def shared_identity_matrix(n: int, dtype: Any = "uint8", dst: NkiTensor | None = None) -> NkiTensor:
    """An identity matrix in SBUF."""
    trace, key = current(), ("identity", n, dtype_name(dtype))
    if key not in trace.notes:
        trace.notes[key] = shared_constant(np.identity(n), dtype)
    dst = dst or ndarray((n, n), dtype)
    isa.dma_copy(dst, trace.notes[key])
    return dst


def device_print(print_prefix: str, tensor: NkiTensor) -> None:
    """Print a tensor as it is at this point, once the launch has ended."""
    trace = current()
    if len(trace.scopes) > 1:
        raise refusal("`device_print` inside a run-time loop")
    copy = ndarray(tile(tensor).shape, tensor.dtype, PRIVATE_HBM, "device_print")
    store(copy, tensor)
    trace.prints.append((str(print_prefix), copy))
