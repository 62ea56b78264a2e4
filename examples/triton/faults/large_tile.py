"""A tile that does not fit UB."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def large_tile(src, out, TILE: tl.constexpr):  # finding: capacity
    lane = tl.arange(0, TILE)
    tl.store(out + lane, tl.load(src + lane) + 1)


if __name__ == "__main__":
    large_tile[(1,)](*np.zeros((2, 65536), np.float32), TILE=65536)
