"""Kernels in which a cube core and its two vector cores hand tiles to each other.

Run: tiletime run examples/tilelang/mixed.py
"""

import ml_dtypes
import numpy as np
import tilelang
import tilelang.ascend.language as T

F32, F16, BF16 = "float32", "float16", "bfloat16"
rng = np.random.default_rng(0)


@tilelang.jit(out_idx=-1, target="ascend")
def matmul_silu(cores=2, tiles=3, m=32, n=64, k=64):
    """The cube core hands half of each result tile to each vector core."""
    height = cores * tiles * m

    @T.prim_func
    def matmul_silu(a: T.Tensor((height, k), F16), b: T.Tensor((n, k), F16), c: T.Tensor((height, n), F32)):
        with T.Kernel(cores) as core:
            a_near = T.alloc_l1((m, k), F16)
            b_near = T.alloc_l1((n, k), F16)
            total = T.alloc_l0c((m, n), F32)
            raw = T.alloc_shared((m // 2, n), F32)
            done = T.alloc_shared((m // 2, n), F32)
            T.copy(b, b_near)
            for t in T.Pipelined(tiles, num_stages=2):
                top = (core * tiles + t) * m
                T.copy(a[top : top + m, :], a_near)
                T.gemm(a_near, b_near, total, transpose_B=True, clear_accum=True)
                T.dual_copy(total, raw)
                with T.SimdVF():
                    for r in range(m // 2):
                        v = T.simd.vld(raw[r, 0])
                        below = T.simd.vadds(T.simd.vexp(T.simd.vneg(v)), 1.0)
                        T.simd.vsts(done[r, 0], T.simd.vdiv(v, below))
                T.dual_copy(done, c[top : top + m, :])

    return matmul_silu


@tilelang.jit(out_idx=-1, target="ascend")
def flash_attention(cores=2, q_tile=32, kv_tiles=3):
    """Online softmax. Head size and key tile are both one register (64 floats)."""
    d = span = 64
    half = q_tile // 2

    @T.prim_func
    def attention(
        q: T.Tensor((cores * q_tile, d), BF16),
        k: T.Tensor((kv_tiles * span, d), BF16),
        v: T.Tensor((kv_tiles * span, d), BF16),
        o: T.Tensor((cores * q_tile, d), F32),
    ):
        with T.Kernel(cores) as core:
            q_near = T.alloc_l1((q_tile, d), BF16)
            k_near = T.alloc_l1((span, d), BF16)
            vt_near = T.alloc_l1((d, span), BF16)
            p_near = T.alloc_l1((q_tile, span), BF16)
            score_acc = T.alloc_l0c((q_tile, span), F32)
            mix_acc = T.alloc_l0c((q_tile, d), F32)
            score = T.alloc_shared((half, span), F32)
            weight = T.alloc_shared((half, span), F32)
            mix = T.alloc_shared((half, d), F32)
            # Row statistics are stored already broadcast over a register.
            peak = T.alloc_shared((half, 64), F32)
            mass = T.alloc_shared((half, 64), F32)
            decay = T.alloc_shared((half, 64), F32)
            result = T.alloc_shared((half, d), F32)
            T.copy(q[core * q_tile : (core + 1) * q_tile, :], q_near)
            with T.SimdVF():
                for r in range(half):
                    T.simd.vsts(peak[r, 0], T.simd.vdup(-1e30, F32))
                    T.simd.vsts(mass[r, 0], T.simd.vdup(0.0, F32))
                    T.simd.vsts(result[r, 0], T.simd.vdup(0.0, F32))
            for j in T.Pipelined(kv_tiles, num_stages=2):
                T.copy(k[j * span : (j + 1) * span, :], k_near)
                T.copy(v[j * span : (j + 1) * span, :], vt_near, transpose=True)
                T.gemm(q_near, k_near, score_acc, transpose_B=True, clear_accum=True)
                T.dual_copy(score_acc, score)
                with T.SimdVF():
                    for r in range(half):
                        s = T.simd.vmuls(T.simd.vld(score[r, 0]), d**-0.5)
                        before = T.simd.vld(peak[r, 0])
                        after = T.simd.vmax(before, T.simd.vdupv(T.simd.vcmax(s)))
                        shrink = T.simd.vexpdif(before, after)
                        w = T.simd.vexpdif(s, after)
                        kept = T.simd.vmul(T.simd.vld(mass[r, 0]), shrink)
                        T.simd.vsts(mass[r, 0], T.simd.vadd(kept, T.simd.vdupv(T.simd.vcadd(w))))
                        T.simd.vsts(peak[r, 0], after)
                        T.simd.vsts(decay[r, 0], shrink)
                        T.simd.vsts(weight[r, 0], w)
                T.dual_copy(weight, p_near)
                T.gemm(p_near, vt_near, mix_acc, transpose_B=True, clear_accum=True)
                T.dual_copy(mix_acc, mix)
                with T.SimdVF():
                    for r in range(half):
                        old = T.simd.vmul(T.simd.vld(result[r, 0]), T.simd.vld(decay[r, 0]))
                        T.simd.vsts(result[r, 0], T.simd.vadd(old, T.simd.vld(mix[r, 0])))
            with T.SimdVF():
                for r in range(half):
                    T.simd.vsts(result[r, 0], T.simd.vdiv(T.simd.vld(result[r, 0]), T.simd.vld(mass[r, 0])))
            T.dual_copy(result, o[core * q_tile : (core + 1) * q_tile, :])

    return attention


def check_matmul_silu():
    a, b = (rng.standard_normal((rows, 64)).astype(np.float16) for rows in (192, 64))
    product = a.astype(float) @ b.astype(float).T
    np.testing.assert_allclose(matmul_silu()(a, b), product / (1 + np.exp(-product)), atol=1e-4)


def check_flash_attention():
    q, k, v = (rng.standard_normal((rows, 64)).astype(ml_dtypes.bfloat16) for rows in (64, 192, 192))
    weights = np.exp(q.astype(float) @ k.astype(float).T / 8)
    expected = weights / weights.sum(axis=1, keepdims=True) @ v.astype(float)
    np.testing.assert_allclose(flash_attention()(q, k, v), expected, atol=3e-3)


if __name__ == "__main__":
    check_matmul_silu()
    check_flash_attention()
