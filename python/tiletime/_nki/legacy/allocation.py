"""The older API's allocations, and `nki.compiler`, which places them by hand."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..dtypes import ITEMSIZE, PSUM, SBUF, MemoryRegion, dtype_name, is_on_chip
from ..errors import NkiValidationError
from ..language import memory
from ..rules import warn
from ..shapes import Shape
from ..target import tile_size
from ..trace import Span, current
from .blocks import Blocks
from .loops import as_traced
from .tile import Tile

Placer = Callable[[Shape, int, int], Sequence[int]]
"""Gives the place of a block from its index, its partitions and its bytes in each."""


class par_dim(int):
    """Marks the partition axis of a shape."""


class Placed(NamedTuple):
    """A `buffer` that says where each block lies."""

    buffer: MemoryRegion
    place: Placer

    def address(self, block: Shape, shape: Shape, dtype: str) -> tuple[int, int]:
        *bank, partition, offset = self.place(block, shape[0], math.prod(shape[1:]) * ITEMSIZE[dtype])
        offset += sum(bank) * tile_size.psum_bank_fmax_bytes
        return memory.checked_address((partition, offset), self.buffer, ITEMSIZE[dtype])


def allocate(shape: Sequence[Any], dtype: Any, buffer: Any, name: str, fill: Any = None) -> Tile | Blocks:
    """A tensor whose axes before `par_dim` count separate tiles. Each is filled when it is first used."""
    if isinstance(shape, Sequence):  # The older compiler also takes a size that `/` has made a float.
        shape = [int(size) if type(size) is float and not size % 1 else size for size in shape]
    trace, extents, dtype = current(), memory.checked_shape(shape), dtype_name(dtype)
    placed, region = (buffer, buffer.buffer) if isinstance(buffer, Placed) else (None, buffer or SBUF)
    if not isinstance(region, MemoryRegion):
        raise TypeError(f"buffer must be a memory such as nl.sbuf, but is {buffer!r}")
    marked = [at for at, extent in enumerate(shape if isinstance(shape, Sequence) else ()) if type(extent) is par_dim]
    if len(marked) > 1:
        raise NkiValidationError(f"only one axis of {extents} can be the partition axis")
    rank = marked[0] if marked and is_on_chip(region) else 0
    inner = memory.tile_shape(extents[rank:]) if is_on_chip(region) else extents
    site, turn = trace.here(), trace.notes.get("turn")
    if fill is not None and not is_on_chip(region):
        warn("AWS's compiler does not take a tensor in HBM with an initial value", "fill it with `nl.store`")

    def make(block: Shape) -> Tile:
        address = placed.address(block, inner, dtype) if placed else None
        tile = Tile(trace.allocate(inner, dtype, region, name, address, site))
        tile.turn = turn
        if fill is not None:
            start, storage = len(trace.records), tile.tensor.storage
            memory.assign(tile.tensor, fill)
            trace.mark_reduction(start)  # The fill belongs to the declaration, not to the turn that first uses a block.
            if region is PSUM:
                trace.notes["filled" if fill else "zeroing", storage] = Span(start, len(trace.records), storage.uses)
        return tile

    return Blocks(extents, rank, dtype, make) if rank else make(())


def _turn(block: Shape, counts: Sequence[int]) -> int:
    """The position of a block among those that take turns."""
    turn = 0
    for index, count in zip(block, counts, strict=False):
        turn = turn * count + index % count
    return turn


def _sbuf_modulo(
    *, base_addr: int, base_partition: int = 0, num_par_tiles: Shape = (), num_free_tiles: Shape = ()
) -> Placed:
    start = as_traced(base_addr)

    def place(block: Shape, partitions: int, size: int) -> tuple[int, int]:
        return base_partition + _turn(block, num_par_tiles) * partitions, start + _turn(block, num_free_tiles) * size

    return Placed(SBUF, place)


def _psum_modulo(*, base_bank: int, base_addr: int = 0, num_bank_tiles: Shape = (), **within_bank: Any) -> Placed:
    inner = _sbuf_modulo(base_addr=base_addr, **within_bank).place
    return Placed(PSUM, lambda block, *size: (base_bank + _turn(block, num_bank_tiles), *inner(block, *size)))


def _by_function(buffer: MemoryRegion) -> Callable[..., Placed]:
    def alloc(func: Callable[..., Sequence[int]]) -> Placed:
        """AWS's compiler passes the arguments by name, on which a `functools.partial` can rely."""
        by_name = {"idx", "pdim_size", "fdim_size"} <= inspect.signature(func).parameters.keys()
        return Placed(buffer, (lambda idx, p, f: func(idx=idx, pdim_size=p, fdim_size=f)) if by_name else func)

    return alloc


sbuf = SimpleNamespace(alloc=_by_function(SBUF), mod_alloc=_sbuf_modulo, auto_alloc=lambda: SBUF)
psum = SimpleNamespace(alloc=_by_function(PSUM), mod_alloc=_psum_modulo, auto_alloc=lambda: PSUM)


def compiler_option(func: Callable[..., Any] | None = None, **options: object) -> Any:
    """A decorator that controls a pass of AWS's compiler which has no counterpart here."""
    return func or compiler_option


@contextlib.contextmanager
def allocation_scope(factor: int = 2) -> Iterator[None]:
    """Lives end at the last use, and buffers rotate, without being asked to."""
    yield
