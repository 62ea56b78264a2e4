"""Triton kernels that the examples lack."""

import triton
import triton.language as tl


@triton.jit
def rms_norm(x, weight, out, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    at = tl.program_id(0) * WIDTH + columns
    row = tl.load(x + at)
    scale = tl.rsqrt(tl.sum(row * row, axis=0) / WIDTH + 1e-6)
    tl.store(out + at, row * scale * tl.load(weight + columns))


@triton.jit
def transpose(x, out, height, width, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    tile = tl.load(x + rows[:, None] * width + columns[None, :])
    tl.store(out + columns[:, None] * height + rows[None, :], tl.trans(tile))
