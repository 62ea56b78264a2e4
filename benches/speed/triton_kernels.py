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


@triton.jit
def causal_attention(q, k, v, out, scale, LENGTH: tl.constexpr, HEAD: tl.constexpr, TILE: tl.constexpr):
    first, d = tl.program_id(1) * LENGTH * HEAD, tl.arange(0, HEAD)
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    queries = tl.load(q + first + rows[:, None] * HEAD + d[None, :])
    peak = tl.full((TILE,), -1e30, tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    mix = tl.zeros((TILE, HEAD), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        columns = start + tl.arange(0, TILE)
        at = first + columns[:, None] * HEAD + d[None, :]
        score = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        score = tl.where(rows.to(tl.float32)[:, None] >= columns.to(tl.float32)[None, :], score, -1e30)
        new_peak = tl.maximum(peak, tl.max(score, 1))
        weight, decay = tl.exp(score - new_peak[:, None]), tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weight, 1)
        mix = mix * decay[:, None] + tl.dot(weight.to(tl.float16), tl.load(v + at))
        peak = new_peak
    tl.store(out + first + rows[:, None] * HEAD + d[None, :], (mix / mass[:, None]).to(tl.float16))


@triton.jit
def running_sum(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + at, tl.cumsum(tl.load(x + at), 0))


@triton.jit
def gather(table, indices, out, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(out + at, tl.load(table + tl.load(indices + at)))
