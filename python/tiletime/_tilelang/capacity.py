"""TileLang's refusal of buffers that do not fit their memory, as a `capacity` finding."""

from __future__ import annotations

import math
import re
from typing import Any

from tilelang.ir import get_buffer_span
from tvm import tirx

from .._launch import Overflow
from .._results import Site
from .placement import scope_of
from .sites import user_location

_REFUSAL = re.compile(r'scope "([\w.]+)" capacity (\d+) is insufficient for minimum buffer usage (\d+)')


def _buffers(func: Any, scope: str) -> list[tuple[Site, int]]:
    """The lines that allocate buffers of a known size in a scope, with their bytes."""
    blocks: list[Any] = []
    tirx.stmt_functor.post_order_visit(func.body, blocks.append)
    found = []
    for buffer in (buffer for block in blocks if isinstance(block, tirx.SBlock) for buffer in block.alloc_buffers):
        location = user_location(get_buffer_span(buffer))
        if location and scope_of(buffer.data) == scope and all(isinstance(n, tirx.IntImm) for n in buffer.shape):
            size = math.prod(map(int, buffer.shape)) * buffer.dtype.bits * buffer.dtype.lanes // 8
            found.append((Site(*location, f"`{buffer.name}`"), size))
    return found


def overflow(func: Any, error: Exception) -> Overflow | None:
    """The figures behind an exception from the compilation of `func`, if it says that a memory is too small."""
    refusal = _REFUSAL.search(str(error))
    if refusal is None:
        return None
    scope, capacity, needed = refusal[1].removesuffix(".dyn"), int(refusal[2]), int(refusal[3])
    memory = scope.partition(".")[2].upper() or "UB"
    return Overflow(memory, needed, capacity, _buffers(func, scope))
