"""A Triton matmul with a GPU's small tiles. The arguments are its size, and optionally BM, BN and BK."""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, size, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, size, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + m * size + k[None, :])
        right = tl.load(b + k[:, None] * size + n)
        total = tl.dot(left, right, total)
    tl.store(c + m * size + n, total.to(tl.float16))


size, *tile = map(int, sys.argv[1:])
BM, BN, BK = tile or (64, 64, 64)
a, b, c = np.random.default_rng(0).random((3, size, size), np.float32).astype(np.float16)
matmul[(size // BM, size // BN)](a, b, c, size, BM, BN, BK)
