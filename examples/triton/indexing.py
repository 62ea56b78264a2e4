"""Atomics, gathers, a transpose and a scan."""

import numpy as np
import triton
import triton.language as tl

random = np.random.default_rng(0)


@triton.jit
def sum_atomic(src, total, count, TILE: tl.constexpr):
    lane = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.atomic_add(total, tl.sum(tl.load(src + lane, mask=lane < count, other=0.0), 0))


def check_sum():
    src, total = random.integers(-9, 9, 5000).astype(np.float32), np.ones(1, np.float32)
    sum_atomic[(5,)](src, total, src.size, TILE=1024)
    assert total[0] == 1 + src.sum()


@triton.jit
def xor_atomic(src, acc, TILE: tl.constexpr):
    lane = tl.arange(0, TILE)
    tl.atomic_xor(acc + lane, tl.load(src + tl.program_id(0) * TILE + lane))


def check_xor():
    src, acc = random.integers(0, 1 << 30, (4, 256), np.int32), np.zeros(256, np.int32)
    xor_atomic[(4,)](src, acc, TILE=256)
    np.testing.assert_array_equal(acc, np.bitwise_xor.reduce(src))


@triton.jit
def gather_elems(table, index, out, TILE: tl.constexpr):
    lane = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(out + lane, tl.load(table + tl.load(index + lane)))


def check_gather_elements():
    table, index = random.standard_normal(100, np.float32), random.integers(0, 100, 512, np.int32)
    out = np.zeros(512, np.float32)
    gather_elems[(2,)](table, index, out, TILE=256)
    np.testing.assert_array_equal(out, table[index])


@triton.jit
def gather_rows(table, index, out, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    c = tl.arange(0, WIDTH)
    picked = tl.load(table + tl.load(index + r)[:, None] * WIDTH + c[None, :])
    tl.store(out + r[:, None] * WIDTH + c[None, :], picked)


def check_gather_rows():
    table, index = random.standard_normal((50, 128)).astype(np.float16), random.integers(0, 50, 32, np.int32)
    out = np.zeros((32, 128), np.float16)
    gather_rows[(2,)](table, index, out, ROWS=16, WIDTH=128)
    np.testing.assert_array_equal(out, table[index])


@triton.jit
def transpose_tile(src, dst, H: tl.constexpr, W: tl.constexpr, T: tl.constexpr):
    r = tl.program_id(0) * T + tl.arange(0, T)
    c = tl.program_id(1) * T + tl.arange(0, T)
    tl.store(dst + c[:, None] * H + r[None, :], tl.trans(tl.load(src + r[:, None] * W + c[None, :])))


def check_transpose():
    src, dst = random.standard_normal((96, 64), np.float32), np.zeros((64, 96), np.float32)
    transpose_tile[(3, 2)](src, dst, H=96, W=64, T=32)
    np.testing.assert_array_equal(dst, src.T)


@triton.jit
def argmax_cumsum(src, where, running, WIDTH: tl.constexpr):
    row = tl.program_id(0)
    at = row * WIDTH + tl.arange(0, WIDTH)
    v = tl.load(src + at)
    tl.store(where + row, tl.argmax(v, 0))
    tl.store(running + at, tl.cumsum(tl.where(v > 0, v, 0.0), 0))


def check_argmax_cumsum():
    src = random.standard_normal((3, 256), np.float32)
    where, running = np.zeros(3, np.int32), np.zeros_like(src)
    argmax_cumsum[(3,)](src, where, running, WIDTH=256)
    np.testing.assert_array_equal(where, src.argmax(1))
    np.testing.assert_allclose(running, np.maximum(src, 0).cumsum(1), rtol=1e-5)


if __name__ == "__main__":
    check_sum()
    check_xor()
    check_gather_elements()
    check_gather_rows()
    check_transpose()
    check_argmax_cumsum()
