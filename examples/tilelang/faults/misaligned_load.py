"""A full-register load that starts 12 bytes into a 32-byte block.

Run: tiletime run examples/tilelang/faults/misaligned_load.py
"""

import numpy as np
import tilelang
import tilelang.ascend.language as T

F32 = "float32"


@tilelang.jit(out_idx=-1, target="ascend")
def misaligned():

    @T.prim_func
    def shift(x: T.Tensor((128,), F32), y: T.Tensor((64,), F32)):
        with T.Kernel(1):
            src = T.alloc_shared((128,), F32)
            dst = T.alloc_shared((64,), F32)
            T.copy(x, src)
            with T.SimdVF():
                T.simd.vsts(dst[0], T.simd.vld(src[3]))  # finding: alignment
            T.copy(dst, y)

    return shift


if __name__ == "__main__":
    misaligned()(np.arange(128, dtype=np.float32))
