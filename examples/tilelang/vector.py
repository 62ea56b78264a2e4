"""Element-wise work and row statistics on vector cores, in SIMD registers.

Run: tiletime run examples/tilelang/vector.py
"""

import numpy as np
import tilelang
import tilelang.ascend.language as T

F32 = "float32"
rng = np.random.default_rng(0)


@tilelang.jit(out_idx=-1, target="ascend")
def vadd(cores=2, chunk=512):
    """The compiler turns the parallel loop into register operations, and inserts the flags."""
    size = cores * chunk

    @T.prim_func
    def vadd(x: T.Tensor((size,), F32), y: T.Tensor((size,), F32), z: T.Tensor((size,), F32)):
        with T.Kernel(cores) as core:
            xs = T.alloc_shared((chunk,), F32)
            ys = T.alloc_shared((chunk,), F32)
            T.copy(x[core * chunk : core * chunk + chunk], xs)
            T.copy(y[core * chunk : core * chunk + chunk], ys)
            with T.SimdVF():
                for e in T.Parallel(chunk):
                    xs[e] = xs[e] + ys[e]
            T.copy(xs, z[core * chunk : core * chunk + chunk])

    return vadd


@tilelang.jit(out_idx=-1, target="ascend")
def axpy(size=3000, cores=2, chunk=256):
    """Double-buffered, with a scalar argument and a ragged last chunk."""
    rounds = -(-size // (cores * chunk))

    @T.prim_func
    def axpy(alpha: T.float32, x: T.Tensor((size,), F32), y: T.Tensor((size,), F32), z: T.Tensor((size,), F32)):
        with T.Kernel(cores) as core:
            xs = T.alloc_shared((chunk,), F32)
            ys = T.alloc_shared((chunk,), F32)
            zs = T.alloc_shared((chunk,), F32)
            for r in T.Pipelined(rounds, num_stages=2):
                at = (core * rounds + r) * chunk
                T.copy(x[at : at + chunk], xs)
                T.copy(y[at : at + chunk], ys)
                with T.SimdVF():
                    for v in range(chunk // 64):
                        scaled = T.simd.vmuls(T.simd.vld(xs[v * 64]), alpha)
                        T.simd.vsts(zs[v * 64], T.simd.vadd(scaled, T.simd.vld(ys[v * 64])))
                T.copy(zs, z[at : at + chunk])

    return axpy


@tilelang.jit(out_idx=-1, target="ascend")
def softmax(cores=2, rows=8):
    """Rows of 128 floats: two vector registers per row."""

    @T.prim_func
    def softmax(x: T.Tensor((cores * rows, 128), F32), y: T.Tensor((cores * rows, 128), F32)):
        with T.Kernel(cores) as core:
            src = T.alloc_shared((rows, 128), F32)
            dst = T.alloc_shared((rows, 128), F32)
            T.copy(x[core * rows : (core + 1) * rows, :], src)
            with T.SimdVF():
                for r in range(rows):
                    lo = T.simd.vld(src[r, 0])
                    hi = T.simd.vld(src[r, 64])
                    peak = T.simd.vdupv(T.simd.vcmax(T.simd.vmax(lo, hi)))
                    e_lo = T.simd.vexpdif(lo, peak)
                    e_hi = T.simd.vexpdif(hi, peak)
                    total = T.simd.vdupv(T.simd.vcadd(T.simd.vadd(e_lo, e_hi)))
                    T.simd.vsts(dst[r, 0], T.simd.vdiv(e_lo, total))
                    T.simd.vsts(dst[r, 64], T.simd.vdiv(e_hi, total))
            T.copy(dst, y[core * rows : (core + 1) * rows, :])

    return softmax


@tilelang.jit(out_idx=-1, target="ascend")
def rmsnorm(cores=2, rows=4, width=256):
    """A sum of squares that stays in a register across a loop."""

    @T.prim_func
    def rmsnorm(
        x: T.Tensor((cores * rows, width), F32), gain: T.Tensor((width,), F32), y: T.Tensor((cores * rows, width), F32)
    ):
        with T.Kernel(cores) as core:
            g = T.alloc_shared((width,), F32)
            src = T.alloc_shared((width,), F32)
            dst = T.alloc_shared((width,), F32)
            T.copy(gain, g)
            for r in T.Pipelined(rows, num_stages=2):
                T.copy(x[core * rows + r, :], src)
                with T.SimdVF():
                    squares = T.simd.alloc_var(F32)
                    squares = T.simd.vdup(0.0, F32)
                    for v in range(width // 64):
                        part = T.simd.vld(src[v * 64])
                        squares = T.simd.vadd(squares, T.simd.vmul(part, part))
                    mean = T.simd.vmuls(T.simd.vdupv(T.simd.vcadd(squares)), 1.0 / width)
                    rms = T.simd.vsqrt(T.simd.vadds(mean, 1e-6))
                    for v in range(width // 64):
                        unit = T.simd.vdiv(T.simd.vld(src[v * 64]), rms)
                        T.simd.vsts(dst[v * 64], T.simd.vmul(unit, T.simd.vld(g[v * 64])))
                T.copy(dst, y[core * rows + r, :])

    return rmsnorm


def check_vadd():
    x, y = rng.standard_normal((2, 1024), np.float32)
    np.testing.assert_array_equal(vadd()(x, y), x + y)


def check_axpy():
    x, y = rng.standard_normal((2, 3000), np.float32)
    np.testing.assert_array_equal(axpy()(1.5, x, y), 1.5 * x + y)


def check_softmax():
    x = rng.standard_normal((16, 128), np.float32)
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    np.testing.assert_allclose(softmax()(x), weights / weights.sum(axis=1, keepdims=True), rtol=1e-5)


def check_rmsnorm():
    x, gain = rng.standard_normal((8, 256), np.float32), rng.standard_normal(256, np.float32)
    expected = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) * gain
    np.testing.assert_allclose(rmsnorm()(x, gain), expected, rtol=1e-5)


if __name__ == "__main__":
    check_vadd()
    check_axpy()
    check_softmax()
    check_rmsnorm()
