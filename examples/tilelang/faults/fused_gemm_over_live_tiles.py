"""Means a @ b.T + b @ a.T, but a GEMM from L1 stages its operands at address 0 of L0, over `left` and `right`.

Run: tiletime run examples/tilelang/faults/fused_gemm_over_live_tiles.py
"""

import numpy as np
import tilelang
import tilelang.ascend.language as T

F32, F16 = "float32", "float16"


@tilelang.jit(out_idx=-1, target="ascend")
def clobber(size=64):
    square = (size, size)

    @T.prim_func
    def symmetric(a: T.Tensor(square, F16), b: T.Tensor(square, F16), c: T.Tensor(square, F32)):
        with T.Kernel(1):
            a_near = T.alloc_l1(square, F16)
            b_near = T.alloc_l1(square, F16)
            left = T.alloc_l0a(square, F16)
            right = T.alloc_l0b(square, F16)
            total = T.alloc_l0c(square, F32)
            T.copy(a, a_near)
            T.copy(b, b_near)
            T.copy(a_near, left)
            T.copy(b_near, right)
            T.gemm(b_near, a_near, total, transpose_B=True, clear_accum=True)  # finding: race or overlap
            T.gemm(left, right, total, transpose_B=True)
            T.copy(total, c)

    return symmetric


if __name__ == "__main__":
    clobber()(np.ones((64, 64), np.float16), np.eye(64, dtype=np.float16))
