"""Block-scaled (MX) matrix multiplies, with one E8M0 scale for each 32 values along K.

Scales travel as uint16 words of two E8M0 bytes, and global memory holds them K-major: [k // 64, rows].

Run: tiletime run examples/tilelang/mx.py
"""

import ml_dtypes
import numpy as np
import tilelang
import tilelang.ascend.language as T

F32, FP8, FP4 = "float32", "float8_e4m3fn", "float4_e2m1fn"
rng = np.random.default_rng(0)


@tilelang.jit(out_idx=-1, target="ascend")
def mx_gemm(dtype, step=128, m=32, n=48, steps=3):
    """Explicit scale slots, reloaded at every K step."""
    k, words = step * steps, step // 64

    @T.prim_func
    def mx_gemm(
        a: T.Tensor((m, k), dtype),
        b: T.Tensor((n, k), dtype),
        a_scale: T.Tensor((k // 64, m), "uint16"),
        b_scale: T.Tensor((k // 64, n), "uint16"),
        c: T.Tensor((m, n), F32),
    ):
        with T.Kernel(1):
            a_near = T.alloc_l1((m, k), dtype)
            b_near = T.alloc_l1((n, k), dtype)
            as_near = T.alloc_l1((m, k // 64), "uint16")
            bs_near = T.alloc_l1((n, k // 64), "uint16")
            left = T.alloc_l0a((m, step), dtype)
            right = T.alloc_l0b((n, step), dtype)
            left_slot = T.alloc_l0a_sf(left)
            right_slot = T.alloc_l0b_sf(right)
            total = T.alloc_l0c((m, n), F32)
            T.copy(a, a_near)
            T.copy(a_scale, as_near, transpose=True)
            T.copy(b, b_near)
            T.copy(b_scale, bs_near, transpose=True)
            for s in T.Pipelined(steps, num_stages=2):
                T.copy(a_near[:, s * step : (s + 1) * step], left)
                T.copy(as_near[:, s * words : (s + 1) * words], left_slot)
                T.copy(b_near[:, s * step : (s + 1) * step], right)
                T.copy(bs_near[:, s * words : (s + 1) * words], right_slot)
                T.gemm_blockscaled(left, right, total, left_slot, right_slot, transpose_B=True, clear_accum=s == 0)
            T.copy(total, c)

    return mx_gemm


@tilelang.jit(out_idx=-1, target="ascend")
def mx_gemm_fused(m=64, n=64, k=1024):
    """Operands and scales stay in L1; the fused template splits K in two."""

    @T.prim_func
    def mx_gemm(
        a: T.Tensor((m, k), FP8),
        b: T.Tensor((n, k), FP8),
        a_scale: T.Tensor((k // 64, m), "uint16"),
        b_scale: T.Tensor((k // 64, n), "uint16"),
        c: T.Tensor((m, n), F32),
    ):
        with T.Kernel(1):
            a_near = T.alloc_l1((m, k), FP8)
            b_near = T.alloc_l1((n, k), FP8)
            as_near = T.alloc_l1((m, k // 64), "uint16")
            bs_near = T.alloc_l1((n, k // 64), "uint16")
            total = T.alloc_l0c((m, n), F32)
            T.copy(a, a_near)
            T.copy(b, b_near)
            T.copy(a_scale, as_near, transpose=True)
            T.copy(b_scale, bs_near, transpose=True)
            T.gemm_blockscaled(a_near, b_near, total, as_near, bs_near, transpose_B=True, clear_accum=True)
            T.copy(total, c)

    return mx_gemm


@tilelang.jit(out_idx=-1, target="ascend")
def mx_sticky(experts=4, m=16, n=32, k=64):
    """Several weight tiles share one scale tile, which is loaded only once."""

    @T.prim_func
    def mx_sticky(
        a: T.Tensor((m, k), FP8),
        b: T.Tensor((experts * n, k), FP8),
        a_scale: T.Tensor((k // 64, m), "uint16"),
        b_scale: T.Tensor((k // 64, n), "uint16"),
        c: T.Tensor((m, experts * n), F32),
    ):
        with T.Kernel(1):
            a_near = T.alloc_l1((m, k), FP8)
            b_near = T.alloc_l1((n, k), FP8)
            as_near = T.alloc_l1((m, k // 64), "uint16")
            bs_near = T.alloc_l1((n, k // 64), "uint16")
            left = T.alloc_l0a((m, k), FP8)
            right = T.alloc_l0b((n, k), FP8)
            left_slot = T.alloc_l0a_sf(left)
            right_slot = T.alloc_l0b_sf(right)
            total = T.alloc_l0c((m, n), F32)
            T.copy(a_scale, as_near, transpose=True)
            T.copy(b_scale, bs_near, transpose=True)
            T.copy(as_near, left_slot)
            T.copy(bs_near, right_slot)
            T.copy(a, a_near)
            T.copy(a_near, left)
            for e in T.Pipelined(experts, num_stages=2):
                T.copy(b[e * n : (e + 1) * n, :], b_near)
                T.copy(b_near, right)
                T.gemm_blockscaled(left, right, total, left_slot, right_slot, transpose_B=True, clear_accum=True)
                T.copy(total, c[:, e * n : (e + 1) * n])

    return mx_sticky


def values(rows, k, dtype=FP8):
    return rng.standard_normal((rows, k)).astype(getattr(ml_dtypes, dtype))


def exponents(rows, k):
    return rng.integers(124, 130, (rows, k // 32), np.uint8)


def words(scales):
    return scales.view(np.uint16).T.copy()


def scaled(data, scales):
    return data.astype(float) * np.repeat(2.0 ** (scales.astype(int) - 127), 32, axis=1)


def compare(kernel, m, n, k, dtype):
    a, b, a_scale, b_scale = values(m, k, dtype), values(n, k, dtype), exponents(m, k), exponents(n, k)
    c = kernel(a, b, words(a_scale), words(b_scale))
    np.testing.assert_allclose(c, scaled(a, a_scale) @ scaled(b, b_scale).T, atol=1e-3)


def check_fp8():
    compare(mx_gemm(FP8), 32, 48, 384, FP8)


def check_fp4():
    compare(mx_gemm(FP4), 32, 48, 384, FP4)


def check_fused():
    compare(mx_gemm_fused(), 64, 64, 1024, FP8)


def check_sticky():
    a, b, a_scale, b_scale = values(16, 64), values(4 * 32, 64), exponents(16, 64), exponents(32, 64)
    c = mx_sticky()(a, b, words(a_scale), words(b_scale))
    np.testing.assert_allclose(c, scaled(a, a_scale) @ scaled(b, np.tile(b_scale, (4, 1))).T, atol=1e-3)


if __name__ == "__main__":
    check_fp8()
    check_fp4()
    check_fused()
    check_sticky()
