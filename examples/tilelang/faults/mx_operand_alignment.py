"""A 2560-byte fp16 tile pushes an fp8 MX tile off the 1024-byte boundary that the manual asks for.

Run: tiletime run examples/tilelang/faults/mx_operand_alignment.py
"""

import ml_dtypes
import numpy as np
import tilelang
import tilelang.ascend.language as T

F32, F16, FP8 = "float32", "float16", "float8_e4m3fn"


@tilelang.jit(out_idx=-1, target="ascend")
def mx_alignment(tall=80):

    @T.prim_func
    def two_products(
        g: T.Tensor((tall, 16), F16),
        a: T.Tensor((16, 64), FP8),
        scale: T.Tensor((1, 16), "uint16"),
        c: T.Tensor((tall + 16, 16), F32),
    ):
        with T.Kernel(1):
            g_near = T.alloc_l1((tall, 16), F16)
            a_near = T.alloc_l1((16, 64), FP8)
            s_near = T.alloc_l1((16, 1), "uint16")
            g_left = T.alloc_l0a((tall, 16), F16)
            g_right = T.alloc_l0b((16, 16), F16)
            a_left = T.alloc_l0a((16, 64), FP8)
            a_right = T.alloc_l0b((16, 64), FP8)
            left_slot = T.alloc_l0a_sf(a_left)
            right_slot = T.alloc_l0b_sf(a_right)
            plain = T.alloc_l0c((tall, 16), F32)
            scaled = T.alloc_l0c((16, 16), F32)
            T.copy(g, g_near)
            T.copy(a, a_near)
            T.copy(scale, s_near, transpose=True)
            T.copy(g_near, g_left)
            T.copy(g_near[:16, :], g_right)
            T.copy(a_near, a_left)
            T.copy(a_near, a_right)
            T.copy(s_near, left_slot)
            T.copy(s_near, right_slot)
            for turn in T.serial(2):
                first = turn == 0
                T.gemm(g_left, g_right, plain, transpose_B=True, clear_accum=first)
                # finding on the next line: alignment
                T.gemm_blockscaled(a_left, a_right, scaled, left_slot, right_slot, transpose_B=True, clear_accum=first)
            T.copy(plain, c[:tall, :])
            T.copy(scaled, c[tall:, :])

    return two_products


if __name__ == "__main__":
    g, a = np.ones((80, 16), np.float16), np.ones((16, 64), ml_dtypes.float8_e4m3fn)
    mx_alignment()(g, a, np.full((1, 16), 0x7F7F, np.uint16))
