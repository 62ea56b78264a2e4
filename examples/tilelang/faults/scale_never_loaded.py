"""The right operand's scales reach L1, but never its slots in L0B.

Run: tiletime run examples/tilelang/faults/scale_never_loaded.py
"""

import ml_dtypes
import numpy as np
import tilelang
import tilelang.ascend.language as T

F32, FP8 = "float32", "float8_e4m3fn"


@tilelang.jit(out_idx=-1, target="ascend")
def mx_gemm(dtype=FP8, step=128, m=32, n=48, steps=3):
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
                # finding on the next line: mx-scale
                T.gemm_blockscaled(left, right, total, left_slot, right_slot, transpose_B=True, clear_accum=s == 0)
            T.copy(total, c)

    return mx_gemm


if __name__ == "__main__":
    a, b = (np.ones((rows, 384), ml_dtypes.float8_e4m3fn) for rows in (32, 48))
    a_scale, b_scale = (np.full((6, rows), 0x7F7F, np.uint16) for rows in (32, 48))
    mx_gemm()(a, b, a_scale, b_scale)
