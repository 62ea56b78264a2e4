"""MX scale slots: they belong to a tile's address, and only a scale load changes them."""

import ml_dtypes
import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T

import tiletime

pytestmark = pytest.mark.usefixtures("npu")
FP8, FP4, WORD = "float8_e4m3fn", "float4_e2m1fn", "uint16"
M, N, K = 64, 128, 256


def operands(dtype, rows, seed):
    """Data, scale words as global memory holds them, and the values that both stand for."""
    rng = np.random.default_rng(seed)
    data = rng.integers(-4, 5, (rows, K)).astype(getattr(ml_dtypes, dtype))
    exponents = rng.integers(125, 129, (rows, K // 32), np.uint8)
    factors = np.repeat(2.0 ** (exponents.astype(int) - 127), 32, axis=1)
    return data, exponents.view(np.uint16).T.copy(), factors


def two_products(dtype, scaled_slots, *, transposed=False):
    """c[s] = a[s] @ b.T. The left tile has two slots along a leading dimension; `scaled_slots` get scales."""
    b_shape = (K, N) if transposed else (N, K)

    @T.prim_func
    def products(
        a: T.Tensor((2 * M, K), dtype),
        b: T.Tensor(b_shape, dtype),
        a_scale: T.Tensor((K // 64, 2 * M), WORD),
        b_scale: T.Tensor((K // 64, N), WORD),
        c: T.Tensor((2 * M, N), "float32"),
    ):
        with T.Kernel(1):
            a_near = T.alloc_l1((2 * M, K), dtype)
            b_near = T.alloc_l1(b_shape, dtype)
            as_near = T.alloc_l1((2 * M, K // 64), WORD)
            bs_near = T.alloc_l1((N, K // 64), WORD)
            left = T.alloc_l0a((2, M, K), dtype)
            right = T.alloc_l0b(b_shape, dtype)
            left_slots = T.alloc_l0a_sf(left)
            right_slots = T.alloc_l0b_sf(right, sf_shape=(N, K // 64))
            total = T.alloc_l0c((M, N), "float32")
            T.copy(a, a_near)
            T.copy(b, b_near)
            T.copy(a_scale, as_near, transpose=True)
            T.copy(b_scale, bs_near, transpose=True)
            # All scales go in before any data, so they must outlast the data loads.
            T.copy(bs_near, right_slots)
            for s in T.serial(scaled_slots):
                T.copy(as_near[s * M : (s + 1) * M, :], left_slots[s, :, :])
            T.copy(b_near, right)
            for s in T.serial(2):
                T.copy(a_near[s * M : (s + 1) * M, :], left[s, :, :])
                T.gemm_blockscaled(
                    left[s, :, :],
                    right,
                    total,
                    left_slots[s, :, :],
                    right_slots,
                    transpose_B=not transposed,
                    clear_accum=True,
                )
                T.copy(total, c[s * M : (s + 1) * M, :])

    return tilelang.compile(products, out_idx=-1)


def pack(data):
    """Two fp4 codes to a byte, the even one in the low half, as torch users pass them."""
    codes = data.view(np.uint8)
    return codes[:, ::2] | codes[:, 1::2] << 4


@pytest.mark.parametrize(("dtype", "form"), [(FP8, "plain"), (FP8, "transposed"), (FP4, "plain"), (FP4, "packed")])
def test_each_slot_keeps_its_own_scales(dtype, form):
    (a, a_words, a_factors), (b, b_words, b_factors) = operands(dtype, 2 * M, 1), operands(dtype, N, 2)
    given_b = b.T.copy() if form == "transposed" else pack(b) if form == "packed" else b
    c = two_products(dtype, 2, transposed=form == "transposed")(a, given_b, a_words, b_words)
    np.testing.assert_array_equal(c, (a.astype(float) * a_factors) @ (b.astype(float) * b_factors).T)


def test_scales_of_one_slot_do_not_serve_the_other():
    (a, a_words, _), (b, b_words, _) = operands(FP8, 2 * M, 1), operands(FP8, N, 2)
    with pytest.raises(tiletime.KernelFault) as raised:
        two_products(FP8, 1)(a, b, a_words, b_words)
    assert "mx-scale" in [finding.code for finding in raised.value.run.findings]


def test_handles_take_no_room_beside_their_tiles(npu):
    (a, a_words, _), (b, b_words, _) = operands(FP8, 2 * M, 1), operands(FP8, N, 2)
    two_products(FP8, 2)(a, b, a_words, b_words)
    assert npu.runs[-1].memories["L0A"].peak_bytes == 2 * M * K
