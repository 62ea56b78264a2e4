"""The same kernel with a mask, on a million elements. The tile's size is the script's argument."""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def twice(x, y, n, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + at, tl.load(x + at, mask=at < n) * 2, mask=at < n)


x, y = np.arange(1_000_000, dtype=np.float32), np.zeros(1_000_000, np.float32)
twice[lambda meta: (triton.cdiv(x.size, meta["TILE"]),)](x, y, x.size, TILE=int(sys.argv[1]))
np.testing.assert_array_equal(y, 2 * x)
