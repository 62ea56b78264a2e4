"""A Triton kernel whose last tile runs past the end of its tensors."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def twice(x, y, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + at, tl.load(x + at) * 2)


x, y = np.ones(1000, np.float32), np.zeros(1000, np.float32)
twice[(triton.cdiv(x.size, 256),)](x, y, TILE=256)
