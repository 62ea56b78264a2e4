"""On-chip tensors whose partition axis is not their first."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..dtypes import dtype_name, host_dtype, size_of
from ..shapes import Shape, position
from ..trace import refusal
from .tile import Tile


class Blocks:
    """An on-chip tensor with axes before its partition axis. Each of their entries is a tile with a life of its own."""

    def __init__(self, shape: Shape, rank: int, dtype: Any, make: Callable[[Shape], Tile]) -> None:
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)
        self.dtype, self.itemsize = host_dtype(dtype_name(dtype)), size_of(dtype)
        self._rank, self._make = rank, make
        self._tiles: dict[Shape, Tile] = {}

    def __getitem__(self, key: Any) -> Any:
        key = key if type(key) is tuple else (key,)
        block, inner = key[: self._rank], key[self._rank :]
        try:
            block = tuple(map(position, block, self.shape))
        except TypeError:
            raise refusal("an access that spans several blocks of an on-chip tensor") from None
        if len(block) < self._rank:
            rank = len(block)
            return Blocks(self.shape[rank:], self._rank - rank, self.dtype, lambda rest: self[block + rest])
        if block not in self._tiles:
            self._tiles[block] = self._make(block)
        return self._tiles[block][inner] if inner else self._tiles[block]

    def __setitem__(self, key: Any, value: Any) -> None:
        span = value.fresh_span() if isinstance(value, Tile) else None  # Making the tile may record its fill.
        self[key].assign(value, span)
