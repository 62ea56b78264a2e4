"""The functions that make grids, with the errors that AWS documents for each."""

from __future__ import annotations

from typing import Any, TypeVar, overload

from ..dtypes import SBUF, MemoryRegion, is_on_chip
from ..errors import NkiValidationError
from ..grid import Axis, NkiBlockGrid, NkiGrid, NkiTileGrid, Piece, side_by_side, whole_axis
from ..rules import assume
from ..shapes import Shape
from ..tensor import NkiTensor
from ..trace import PARTITIONS
from .memory import ndarray

Grid = TypeVar("Grid", bound=NkiGrid)

_TRANSPOSES = ((1, 0), (2, 1, 0), (3, 1, 2, 0))


def _check_shapes(**shapes: Any) -> None:
    for name, shape in shapes.items():
        if not isinstance(shape, tuple) or any(type(extent) is not int for extent in shape):
            raise TypeError(f"{name} must be a tuple of Python integers, but is {shape!r}")
    for name, shape in shapes.items():
        if any(extent <= 0 for extent in shape):
            raise ValueError(f"every entry of {name} must be positive, but it is {shape}")


def _check_ranks(tile_shape: Shape, element_shape: Shape, block_shape: Shape | None = None) -> None:
    if len(tile_shape) < 2:
        raise ValueError(f"tile_shape must have at least two dimensions, but is {tile_shape}")
    if len(tile_shape) > len(element_shape):
        raise ValueError(f"tile_shape {tile_shape} has a greater rank than the element shape {element_shape}")
    if block_shape is not None and len(block_shape) != len(tile_shape):
        raise ValueError(f"block_shape {block_shape} and tile_shape {tile_shape} must have the same rank")


def _check_buffer(buffer: object) -> None:
    if not isinstance(buffer, MemoryRegion):
        raise TypeError(f"buffer must be a MemoryRegion such as nl.sbuf, but is {buffer!r}")


def tiles(source: NkiTensor | NkiGrid, *, tile_shape: Shape | None = None) -> NkiTileGrid:
    """See a tensor, or what a grid has selected, as a grid of tiles."""
    if not isinstance(source, NkiTensor | NkiGrid):
        raise TypeError(f"a grid is made from a tensor or a grid, not from {type(source).__name__}")
    if tile_shape is None:
        if isinstance(source, NkiTensor):
            raise TypeError("tile_shape is required to make a grid from a tensor")
        if isinstance(source, NkiTileGrid):
            return source
        return _regrouped(NkiTileGrid, source, (1,) * source._tile_rank)
    _check_shapes(tile_shape=tile_shape)
    if isinstance(source, NkiGrid):
        return _retiled(source, tile_shape)
    _check_ranks(tile_shape, source.shape)
    if source.is_indirect():
        raise ValueError("a grid cannot be made from an indirect view")
    if source.storage.on_chip and source.shape[0] > PARTITIONS and source.shape == source.storage.shape:
        return _folded(source, tile_shape)
    axes = list(map(whole_axis, source.shape, source.strides))
    return _retiled(NkiTileGrid._over(source, axes, source.ndim, 0), tile_shape)


def _folded(source: NkiTensor, tile_shape: Shape) -> NkiTileGrid:
    """No instruction can use a tensor that is taller than the memory, so its grid gets the layout of `alloc_tiles`."""
    storage = source.storage
    if storage.folded is None:
        assume("a grid over a tile of more than 128 rows gets storage of its own, as from `nl.alloc_tiles`")
        storage.folded = alloc_tiles(
            tile_shape=tile_shape,
            element_shape=source.shape,
            buffer=source.buffer,
            dtype=source.dtype,
            name=source.name,
        )
    return _retiled(storage.folded, tile_shape)


def _retiled(grid: NkiGrid, tile_shape: Shape) -> NkiTileGrid:
    _check_ranks(tile_shape, grid.element_shape)
    untiled, was_untiled = len(grid._axes) - len(tile_shape), len(grid._axes) - grid._tile_rank
    axes = [axis if at < was_untiled else axis.retiled(1) for at, axis in enumerate(grid._axes[:untiled])]
    axes += map(Axis.retiled, grid._axes[untiled:], tile_shape)
    partition_axis = grid._partition_axis if is_on_chip(grid.buffer) else untiled
    return NkiTileGrid._over(grid._origin, axes, len(tile_shape), partition_axis)


def _regrouped(kind: type[Grid], grid: NkiGrid, block_shape: Shape) -> Grid:
    untiled = len(grid._axes) - grid._tile_rank
    axes = [*grid._axes[:untiled], *map(Axis.grouped, grid._axes[untiled:], block_shape)]
    return kind._over(grid._origin, axes, grid._tile_rank, grid._partition_axis, block_shape)


def blocks(source: NkiTensor | NkiGrid, *, tile_shape: Shape | None = None, block_shape: Shape) -> NkiBlockGrid:
    """See a tensor, or what a grid has selected, as a grid of blocks of `block_shape` tiles."""
    grid = tiles(source, tile_shape=tile_shape)
    _check_shapes(block_shape=block_shape)
    _check_ranks(grid.tile_shape, grid.element_shape, block_shape)
    return _regrouped(NkiBlockGrid, grid, block_shape)


def alloc_tiles(
    *,
    tile_shape: Shape,
    element_shape: Shape,
    buffer: MemoryRegion,
    dtype: Any,
    address: tuple[int, int] | None = None,
    name: str = "",
) -> NkiTileGrid:
    """A grid of tiles over one new, uninitialised allocation."""
    _check_buffer(buffer)
    _check_shapes(tile_shape=tile_shape, element_shape=element_shape)
    _check_ranks(tile_shape, element_shape)
    if not is_on_chip(buffer):
        return tiles(ndarray(element_shape, dtype, buffer, name, address), tile_shape=tile_shape)
    shape, axes = side_by_side(element_shape, tile_shape)
    if shape[0] > PARTITIONS:
        raise NkiValidationError(f"a tile of {tile_shape} has {shape[0]} partitions, but the maximum is {PARTITIONS}")
    storage = ndarray(shape, dtype, buffer, name, address)
    return NkiTileGrid._over(storage, axes, len(tile_shape), len(element_shape) - len(tile_shape))


def alloc_blocks(
    *,
    tile_shape: Shape,
    block_shape: Shape,
    element_shape: Shape,
    buffer: MemoryRegion,
    dtype: Any,
    address: tuple[int, int] | None = None,
    name: str = "",
) -> NkiBlockGrid:
    """A grid of blocks over one new, uninitialised allocation, whose tiles lie as those of `alloc_tiles` do."""
    _check_buffer(buffer)
    _check_shapes(tile_shape=tile_shape, block_shape=block_shape, element_shape=element_shape)
    _check_ranks(tile_shape, element_shape, block_shape)
    grid = alloc_tiles(
        tile_shape=tile_shape, element_shape=element_shape, buffer=buffer, dtype=dtype, address=address, name=name
    )
    return _regrouped(NkiBlockGrid, grid, block_shape)


@overload
def empty_like(x: NkiTensor, dtype: Any = ..., buffer: Any = ..., name: str = ..., **options: Any) -> NkiTensor: ...
@overload
def empty_like(x: Grid, dtype: Any = ..., buffer: Any = ..., name: str = ..., **options: Any) -> Grid: ...
def empty_like(  # type: ignore[misc]
    x: NkiTensor | NkiGrid,
    dtype: Any = None,
    buffer: MemoryRegion | None = None,
    name: str = "",
    *,
    transpose_axes: Shape | None = None,
    address: tuple[int, int] | None = None,
) -> NkiTensor | NkiGrid:
    """A new, uninitialised tensor or grid with the geometry of `x`, or with that of its `dma_transpose`."""
    if not isinstance(x, NkiTensor | NkiGrid):
        raise TypeError(f"empty_like takes a tensor or a grid, not {type(x).__name__}")
    dtype, buffer = x.dtype if dtype is None else dtype, x.buffer if buffer is None else buffer
    _check_buffer(buffer)
    tile = x.shape if isinstance(x, NkiTensor) else x.tile_shape
    order = tuple(range(len(tile))) if transpose_axes is None else _checked_transpose(transpose_axes, tile, buffer)
    if isinstance(x, NkiTensor):
        return ndarray(tuple(tile[at] for at in order), dtype, buffer, name, address)
    untiled = len(x._axes) - len(tile)
    axes = [*x._axes[:untiled], *(x._axes[untiled + at] for at in order)]
    packed = alloc_tiles(
        tile_shape=tuple(tile[at] for at in order),
        element_shape=tuple(axis.extent for axis in axes),
        buffer=buffer,
        dtype=dtype,
        address=address,
        name=name,
    )
    block_shape = tuple(x._block_shape[at] for at in order) if isinstance(x, NkiBlockGrid) else ()
    axes = list(map(_with_coordinates_of, packed._axes, axes))
    return x._over(packed._origin, axes, len(tile), packed._partition_axis, block_shape)


def _checked_transpose(axes: object, shape: Shape, buffer: MemoryRegion) -> Shape:
    if not isinstance(axes, tuple):
        raise TypeError(f"transpose_axes must be a tuple, but is {axes!r}")
    if axes not in _TRANSPOSES or len(axes) != len(shape):
        raise ValueError(f"transpose_axes must be that one of {_TRANSPOSES} which has the rank of {shape}")
    if buffer is not SBUF:
        raise ValueError(f"the target of a transpose must be in SBUF, not in {buffer.name}")
    if shape[-1] > PARTITIONS:
        raise ValueError(f"the transpose of {shape} would have more than {PARTITIONS} partitions")
    return axes


def _with_coordinates_of(packed: Axis, model: Axis) -> Axis:
    pieces = iter(packed.pieces)
    groups: tuple[tuple[Piece, ...], ...] = tuple(tuple(next(pieces) for _ in group) for group in model.groups)
    return packed._replace(groups=groups, step=packed.tile * len(groups[0]), consumed=model.consumed)
