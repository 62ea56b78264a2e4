"""320 KiB of unified buffer on a core that has 248. The compiler accepts it.

Run: tiletime run examples/tilelang/faults/ub_overflow.py
"""

import numpy as np
import tilelang
import tilelang.ascend.language as T

F32 = "float32"


@tilelang.jit(out_idx=-1, target="ascend", pass_configs={"tl.enable_auto_schedule": False})
def ub_overflow(size=80 * 1024):

    @T.prim_func
    def relay(x: T.Tensor((size,), F32), y: T.Tensor((size,), F32)):
        with T.Kernel(1):
            buf = T.alloc_shared((size,), F32)  # finding: capacity
            T.copy(x, buf)
            T.ascend_set_flag("MTE2_MTE3", 0)
            T.ascend_wait_flag("MTE2_MTE3", 0)
            T.copy(buf, y)

    return relay


if __name__ == "__main__":
    ub_overflow()(np.zeros(80 * 1024, np.float32))
