"""Element-wise kernels and row reductions on the vector core."""

import ml_dtypes
import numpy as np
import triton
import triton.language as tl

random = np.random.default_rng(0)


@triton.jit
def vadd_masked(a, b, out, count, TILE: tl.constexpr):
    lane = tl.program_id(0) * TILE + tl.arange(0, TILE)
    live = lane < count
    tl.store(out + lane, tl.load(a + lane, mask=live) + tl.load(b + lane, mask=live), mask=live)


def check_vadd():
    a, b = random.standard_normal((2, 5000), np.float32)
    out = np.zeros_like(a)
    vadd_masked[(triton.cdiv(a.size, 1024),)](a, b, out, a.size, TILE=1024)
    np.testing.assert_array_equal(out, a + b)


@triton.jit
def axpy_loop(a, b, out, alpha, count, TILE: tl.constexpr, STEPS: tl.constexpr):
    first = tl.program_id(0) * TILE * STEPS
    for step in range(STEPS):
        lane = first + step * TILE + tl.arange(0, TILE)
        live = lane < count
        tl.store(out + lane, alpha * tl.load(a + lane, mask=live) + tl.load(b + lane, mask=live), mask=live)


def check_axpy(**options):
    a, b = random.standard_normal((2, 30000), np.float32)
    out = np.zeros_like(a)
    axpy_loop[(2,)](a, b, out, 1.5, a.size, TILE=2048, STEPS=8, **options)
    np.testing.assert_allclose(out, 1.5 * a + b, atol=1e-6)


@triton.jit
def softmax_row(src, dst, width, TILE: tl.constexpr):
    col = tl.arange(0, TILE)
    at = tl.program_id(0) * width + col
    v = tl.load(src + at, mask=col < width, other=float("-inf"))
    e = tl.exp(v - tl.max(v, 0))
    tl.store(dst + at, e / tl.sum(e, 0), mask=col < width)


def check_softmax():
    src = random.standard_normal((4, 1000), np.float32)
    dst = np.zeros_like(src)
    softmax_row[(4,)](src, dst, 1000, TILE=1024)
    np.testing.assert_allclose(dst, np.exp(src) / np.exp(src).sum(1, keepdims=True), rtol=1e-5)


@triton.jit
def layernorm_rows(src, gain, shift, dst, height, eps, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    c = tl.arange(0, WIDTH)
    at = r[:, None] * WIDTH + c[None, :]
    live = r[:, None] < height
    v = tl.load(src + at, mask=live, other=0.0).to(tl.float32)
    centred = v - (tl.sum(v, 1) / WIDTH)[:, None]
    scale = 1.0 / tl.sqrt(tl.sum(centred * centred, 1) / WIDTH + eps)
    y = centred * scale[:, None] * tl.load(gain + c)[None, :] + tl.load(shift + c)[None, :]
    tl.store(dst + at, y.to(tl.float16), mask=live)


def check_layernorm():
    src = random.standard_normal((13, 512)).astype(np.float16)
    gain, shift = random.standard_normal((2, 512), np.float32)
    dst = np.zeros_like(src)
    layernorm_rows[(2,)](src, gain, shift, dst, 13, 1e-5, ROWS=8, WIDTH=512)
    wide = src.astype(np.float64)
    normal = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(dst, normal * gain + shift, rtol=2e-3, atol=1e-3)


@triton.jit
def swiglu_bf16(gate, up, out, TILE: tl.constexpr):
    lane = tl.program_id(0) * TILE + tl.arange(0, TILE)
    g = tl.load(gate + lane).to(tl.float32)
    tl.store(out + lane, (g * tl.sigmoid(g) * tl.load(up + lane).to(tl.float32)).to(tl.bfloat16))


def check_swiglu():
    gate, up = random.standard_normal((2, 4096)).astype(ml_dtypes.bfloat16)
    out = np.zeros_like(gate)
    swiglu_bf16[(2,)](gate, up, out, TILE=2048)
    wide = gate.astype(np.float64)
    np.testing.assert_allclose(out.astype(np.float64), wide / (1 + np.exp(-wide)) * up.astype(np.float64), rtol=1e-2)


if __name__ == "__main__":
    check_vadd()
    check_axpy()
    check_softmax()
    check_layernorm()
    check_swiglu()
