"""Matrix multiplies on cube cores: one tile by hand, a pipelined loop, and split K.

Run: tiletime run examples/tilelang/gemm.py
"""

import ml_dtypes
import numpy as np
import tilelang
import tilelang.ascend.language as T

F32, F16, BF16 = "float32", "float16", "bfloat16"
rng = np.random.default_rng(0)


@tilelang.jit(out_idx=-1, target="ascend")
def gemm_one_tile(flip_a, flip_b, m=32, n=48, k=64):
    """Every hop spelled out: GM, L1, L0A/L0B, L0C, GM."""
    a_shape = (k, m) if flip_a else (m, k)
    b_shape = (n, k) if flip_b else (k, n)

    @T.prim_func
    def gemm(a: T.Tensor(a_shape, F16), b: T.Tensor(b_shape, F16), c: T.Tensor((m, n), F32)):
        with T.Kernel(1):
            a_near = T.alloc_l1(a_shape, F16)
            b_near = T.alloc_l1(b_shape, F16)
            left = T.alloc_l0a(a_shape, F16)
            right = T.alloc_l0b(b_shape, F16)
            total = T.alloc_l0c((m, n), F32)
            T.copy(a, a_near)
            T.copy(b, b_near)
            T.copy(a_near, left)
            T.copy(b_near, right)
            T.gemm(left, right, total, transpose_A=flip_a, transpose_B=flip_b, clear_accum=True)
            T.copy(total, c)

    return gemm


@tilelang.jit(out_idx=-1, target="ascend")
def gemm_pipelined(m=128, n=128, k=448, tile=64, step=128):
    """Operands stay in L1, so the compiler emits its fused gemm. K is ragged."""

    @T.prim_func
    def gemm(a: T.Tensor((m, k), BF16), b: T.Tensor((n, k), BF16), c: T.Tensor((m, n), BF16)):
        with T.Kernel(m // tile) as row:
            a_near = T.alloc_l1((tile, step), BF16)
            b_near = T.alloc_l1((tile, step), BF16)
            total = T.alloc_l0c((tile, tile), F32)
            for col in T.serial(n // tile):
                for s in T.Pipelined(-(-k // step), num_stages=2):
                    T.copy(a[row * tile, s * step], a_near)
                    T.copy(b[col * tile, s * step], b_near)
                    T.gemm(a_near, b_near, total, transpose_B=True, clear_accum=s == 0)
                T.copy(total, c[row * tile, col * tile])

    return gemm


@tilelang.jit(target="ascend")
def gemm_splitk(m=32, n=32, parts=4, step=64):
    """Each core adds its share into c, which the caller zeroes. Uses unit flags."""

    @T.prim_func
    def gemm(a: T.Tensor((m, parts * step), F16), b: T.Tensor((n, parts * step), F16), c: T.Tensor((m, n), F32)):
        with T.Kernel(parts) as part:
            a_near = T.alloc_l1((m, step), F16)
            b_near = T.alloc_l1((n, step), F16)
            total = T.alloc_l0c((m, n), F32)
            T.copy(a[0, part * step], a_near)
            T.copy(b[0, part * step], b_near)
            T.gemm(a_near, b_near, total, transpose_B=True, clear_accum=True, unit_flag_ctrl=3)
            T.set_atomic("add", F32)
            T.copy(total, c, unit_flag_ctrl=3)
            T.set_atomic_none()

    return gemm


def matrix(rows, cols, dtype=np.float16):
    return rng.standard_normal((rows, cols)).astype(dtype)


def check_one_tile():
    a, b = matrix(32, 64), matrix(64, 48)
    for flip_a in (False, True):
        for flip_b in (False, True):
            c = gemm_one_tile(flip_a, flip_b)(a.T.copy() if flip_a else a, b.T.copy() if flip_b else b)
            np.testing.assert_allclose(c, a.astype(float) @ b.astype(float), atol=1e-4)


def check_pipelined():
    a, b = matrix(128, 448, ml_dtypes.bfloat16), matrix(128, 448, ml_dtypes.bfloat16)
    c = gemm_pipelined()(a, b)
    np.testing.assert_allclose(c.astype(float), a.astype(float) @ b.astype(float).T, rtol=2**-8, atol=1e-4)


def check_splitk():
    a, b, c = matrix(32, 256), matrix(32, 256), np.zeros((32, 32), np.float32)
    gemm_splitk()(a, b, c)
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float).T, atol=1e-4)


if __name__ == "__main__":
    check_one_tile()
    check_pipelined()
    check_splitk()
