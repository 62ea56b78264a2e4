"""Grids of tiles and of blocks: views of a tensor that are indexed by tile. They emit nothing.

AWS's reference leaves these details open, so they are inferred:

- Storage on chip: R x C tiles of (p, f) take one `(p, R * C * f)` allocation, with tile (i, j) at column `(i * C + j)
  * f`. Edge tiles keep their whole room. In PSUM, tiles are not padded to banks.
- `data` of several rows of tiles: In HBM `(p, R, columns)`. On chip the free axes are merged where they can be. The
  two pair up in one `dma_copy`.
- `data` that no pattern covers: `ValueError`. Rows of tiles of different heights are the usual cause.
- A bad index: `IndexError`.
- A shape of lists, bools or NumPy integers: `TypeError`.
- An on-chip tile of more than 128 rows: `AssertionError`, where it is allocated.
- A run-time index: Needs equal, evenly spaced tiles along its coordinate.
- A grid over an SBUF tensor of more than 128 rows: Gets storage of its own, as from `alloc_tiles`. The tensor itself
  cannot be used.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from .dtypes import MemoryRegion
from .errors import NkiIndexError
from .objects import NKIObject
from .shapes import Shape, lattice, merged, position, without_ellipsis
from .tensor import NkiTensor, RunTimeValue

Grid = TypeVar("Grid", bound="NkiGrid")


class Piece(NamedTuple):
    """One tile's part of one axis."""

    offset: int
    """In elements of the storage."""
    extent: int


class Axis(NamedTuple):
    """What a grid has selected along one axis of its source."""

    groups: tuple[tuple[Piece, ...], ...]
    """The tiles behind each value of the coordinate."""
    stride: int
    """Between neighbouring elements of a tile."""
    tile: int
    step: int
    """The source elements between neighbouring values of the coordinate."""
    consumed: bool = False

    @property
    def pieces(self) -> list[Piece]:
        return [piece for group in self.groups for piece in group]

    @property
    def extent(self) -> int:
        return sum(piece.extent for piece in self.pieces)

    def only(self, group: tuple[Piece, ...]) -> Axis:
        """What is left once the coordinate has chosen `group`."""
        return Axis((group,), self.stride, self.tile, self.step, True)

    def runs(self) -> list[Piece]:
        """The pieces, joined wherever one continues the one before."""
        runs: list[Piece] = []
        for piece in self.pieces:
            if runs and runs[-1].offset + runs[-1].extent * self.stride == piece.offset:
                runs[-1] = Piece(runs[-1].offset, runs[-1].extent + piece.extent)
            else:
                runs.append(piece)
        return runs

    def retiled(self, tile: int) -> Axis:
        runs = self.runs()
        if any(run.extent % tile for run in runs[:-1]):
            raise ValueError(f"tiles of {tile} would span gaps in the selection, and so change its addresses")
        groups = tuple(
            (Piece(run.offset + start * self.stride, min(tile, run.extent - start)),)
            for run in runs
            for start in range(0, run.extent, tile)
        )
        return Axis(groups, self.stride, tile, tile)

    def grouped(self, tiles: int) -> Axis:
        pieces = self.pieces
        groups = tuple(tuple(pieces[start : start + tiles]) for start in range(0, len(pieces), tiles))
        step = self.step if all(len(group) == 1 for group in self.groups) and not self.consumed else self.tile
        return Axis(groups, self.stride, self.tile, step * tiles)


def whole_axis(extent: int, stride: int) -> Axis:
    """An axis of a tensor, as one tile."""
    return Axis(((Piece(0, extent),),), stride, extent, extent)


class NkiGrid(NKIObject):
    """What tile grids and block grids share. `nl.tiles`, `nl.blocks` and the `nl.alloc_*` functions make them."""

    __slots__ = ("_axes", "_block_shape", "_origin", "_partition_axis", "_tile_rank")
    _origin: NkiTensor
    _axes: tuple[Axis, ...]
    _tile_rank: int
    _partition_axis: int
    """The axis whose elements lie in different partitions, once a tile is on chip."""
    _block_shape: Shape

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(f"{type(self).__name__} cannot be constructed; use nl.tiles, nl.blocks or nl.alloc_blocks")

    @classmethod
    def _over(
        cls: type[Grid], origin: NkiTensor, axes: Sequence[Axis], tile_rank: int, partition_axis: int, block: Shape = ()
    ) -> Grid:
        grid = object.__new__(cls)
        grid._origin, grid._axes, grid._tile_rank = origin, tuple(axes), tile_rank
        grid._partition_axis, grid._block_shape = partition_axis, block
        return grid

    @property
    def shape(self) -> Shape:
        """The coordinates that are still to be indexed."""
        return tuple(len(axis.groups) for axis in self._axes if not axis.consumed)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def tile_shape(self) -> Shape:
        """That of a tile away from the edges."""
        return tuple(axis.tile for axis in self._axes[-self._tile_rank :])

    @property
    def element_shape(self) -> Shape:
        """The elements that are selected along each axis of the source."""
        return tuple(axis.extent for axis in self._axes)

    @property
    def dtype(self) -> str:
        return self._origin.dtype

    @property
    def buffer(self) -> MemoryRegion:
        return self._origin.buffer

    @property
    def is_remainder(self) -> bool:
        """Whether the selection holds a partial tile."""
        return any(piece.extent != axis.tile for axis in self._axes for piece in axis.pieces)

    @property
    def index_step_elements(self) -> Shape:
        """The source elements that one step of each coordinate moves."""
        return tuple(axis.step for axis in self._axes if not axis.consumed)

    @property
    def is_data_representable(self) -> bool:
        """Whether `data` would succeed."""
        return self._pattern() is not None

    @property
    def data(self) -> NkiTensor:
        """The whole selection as one tensor. Further rows of tiles follow the first along the free axes."""
        if len(self._axes) == 2 and self._partition_axis == 0:
            (down, row_stride, *_), (across, stride, *_) = self._axes
            if len(down) == len(across) == len(down[0]) == len(across[0]) == 1:  # One tile, as nearly always.
                (top, rows), (left, columns) = down[0][0], across[0][0]
                return self._origin.restride((rows, columns), (row_stride, stride), top + left)
        pattern = self._pattern()
        if pattern is None:
            raise ValueError(f"no single access pattern covers {self!r} exactly; take its uneven edge tiles separately")
        shape, strides = zip(*pattern, strict=True)
        return self._origin.restride(shape, strides, sum(axis.groups[0][0].offset for axis in self._axes))

    def _pattern(self) -> list[tuple[int, int]] | None:
        on_chip, untiled = self._origin.storage.on_chip, len(self._axes) - self._tile_rank
        first: list[tuple[int, int]] = []
        rest: list[tuple[int, int]] = []
        folds = False
        for at, axis in enumerate(self._axes):
            leads = at == self._partition_axis
            if at < untiled and axis.consumed and not leads:
                continue
            side_by_side = leads and (not on_chip or all(p.offset < axis.stride for p in axis.pieces))
            runs = axis.pieces if side_by_side else axis.runs()
            outer = lattice([run.offset for run in runs])
            if outer is None or any(run.extent != runs[0].extent for run in runs):
                return None
            if leads and outer and not side_by_side:
                return None
            rest += outer
            (first if leads else rest).append((runs[0].extent, axis.stride))
            folds |= leads and bool(rest)
        if on_chip and folds:
            rest = merged(*zip(*rest, strict=True))
        return first + rest

    def __getitem__(self: Grid, key: Any) -> Grid:
        axes, origin = list(self._axes), self._origin
        open_axes = [at for at, axis in enumerate(axes) if not axis.consumed]
        key = without_ellipsis(key if isinstance(key, tuple) else (key,), len(open_axes))
        if any(item is None or isinstance(item, bool) for item in key):
            raise TypeError("a grid is indexed by integers, slices and run-time scalars")
        for at, item in zip(open_axes, key, strict=True):
            axis = axes[at]
            if isinstance(item, slice):
                step = item.indices(len(axis.groups))[2]
                if step < 0 or not axis.groups[item]:
                    raise NkiIndexError(f"{item} takes nothing in ascending order from {len(axis.groups)} entries")
                axes[at] = axis._replace(groups=axis.groups[item], step=axis.step * step)
                continue
            if isinstance(item, RunTimeValue | NkiTensor):
                origin, item = origin.shifted(item, self._run_time_stride(at), len(axis.groups)), 0
            axes[at] = axis.only(axis.groups[position(item, len(axis.groups))])
        return self._over(origin, axes, self._tile_rank, self._partition_axis, self._block_shape)

    def _run_time_stride(self, at: int) -> int:
        axis = self._axes[at]
        starts = [group[0].offset for group in axis.groups]
        strides = {after - before for before, after in itertools.pairwise(starts)}
        extents = {tuple(piece.extent for piece in group) for group in axis.groups}
        if len(strides) > 1 or len(extents) > 1:
            raise ValueError("a coordinate that is chosen at run time needs equal, evenly spaced tiles")
        stride = max(strides, default=0)
        if self._origin.storage.on_chip and at == self._partition_axis and stride >= axis.stride:
            raise ValueError("partitions cannot be chosen at run time")
        return stride

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a grid whose coordinates are all consumed has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self: Grid) -> Iterator[Grid]:
        at = next((at for at, axis in enumerate(self._axes) if not axis.consumed), None)
        if at is None:
            raise TypeError("a grid whose coordinates are all consumed has nothing to iterate over")
        before, axis, after = self._axes[:at], self._axes[at], self._axes[at + 1 :]
        rest = self._tile_rank, self._partition_axis, self._block_shape
        return (self._over(self._origin, (*before, axis.only(group), *after), *rest) for group in axis.groups)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(shape={self.shape}, tile_shape={self.tile_shape}, "
            f"element_shape={self.element_shape}, dtype={self.dtype}, buffer={self.buffer.name})"
        )


class NkiTileGrid(NkiGrid):
    """A grid whose coordinates count tiles."""

    __slots__ = ()


class NkiBlockGrid(NkiGrid):
    """A grid whose coordinates count blocks of tiles."""

    __slots__ = ()

    @property
    def block_shape(self) -> Shape:
        """In tiles, of a block away from the edges."""
        return self._block_shape


def side_by_side(element_shape: Shape, tile_shape: Shape) -> tuple[tuple[int, int], list[Axis]]:
    """The rank-two storage that holds a grid on chip, tile after tile along the free axis, and the grid's axes."""
    untiled = len(element_shape) - len(tile_shape)
    tiles = (1,) * untiled + tile_shape
    held = [min(tile, extent) for tile, extent in zip(tiles, element_shape, strict=True)]
    counts = [-(-extent // tile) for tile, extent in zip(tiles, element_shape, strict=True)]
    tile_columns = math.prod(held[untiled + 1 :])
    columns = math.prod(counts) * tile_columns
    axes = []
    for at, (tile, extent) in enumerate(zip(tiles, element_shape, strict=True)):
        pitch = math.prod(counts[at + 1 :]) * tile_columns
        stride = columns if at == untiled else math.prod(held[at + 1 :]) if at > untiled else pitch
        groups = tuple((Piece(index * pitch, min(tile, extent - index * tile)),) for index in range(counts[at]))
        axes.append(Axis(groups, stride, tile, tile))
    return (held[untiled], columns), axes
