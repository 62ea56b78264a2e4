"""Synchronisation written by hand, with the automatic scheduler switched off.

Run: tiletime run examples/tilelang/manual_flags.py
"""

import numpy as np
import tilelang
import tilelang.ascend.language as T

F32 = "float32"


@tilelang.jit(out_idx=-1, target="ascend", pass_configs={"tl.enable_auto_schedule": False})
def twice(size=256):
    """One flag orders the load before the arithmetic, and another the arithmetic before the store."""

    @T.prim_func
    def twice(x: T.Tensor((size,), F32), y: T.Tensor((size,), F32)):
        with T.Kernel(1):
            buf = T.alloc_shared((size,), F32)
            T.copy(x, buf)
            T.ascend_set_flag("MTE2_V", 0)
            T.ascend_wait_flag("MTE2_V", 0)
            with T.SimdVF():
                for v in range(size // 64):
                    T.simd.vsts(buf[v * 64], T.simd.vmuls(T.simd.vld(buf[v * 64]), 2.0))
            T.ascend_set_flag("V_MTE3", 0)
            T.ascend_wait_flag("V_MTE3", 0)
            T.copy(buf, y)

    return twice


def check_twice():
    x = np.arange(256, dtype=np.float32)
    np.testing.assert_array_equal(twice()(x), 2 * x)


if __name__ == "__main__":
    check_twice()
