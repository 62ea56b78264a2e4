"""Quantises two bf16 matrices to MXFP8 on a Trn3, and multiplies them. One tile holds both sets of scales."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
from ml_dtypes import bfloat16


def quantised(x, scales):
    """`x` is [512, columns]. Each packed element takes four rows that lie 128 apart."""
    columns = x.shape[1]
    loaded = nl.load(x.reshape((4, 128, columns)).permute((1, 0, 2)))
    interleaved = nl.copy(loaded.permute((0, 2, 1)))
    packed = nl.ndarray((128, columns), nl.float8_e4m3fn_x4)
    nisa.quantize_mx(packed, interleaved, scales)
    return packed


@nki.jit(platform_target="trn3")
def mx_matmul(a, b):
    scales = nl.ndarray((128, b.shape[1]), nl.float8_e8m0fnu)
    a_scales, b_scales = scales[:, : a.shape[1]], scales[4:]
    product = nl.ndarray((a.shape[1], b.shape[1]), nl.float32, nl.psum)
    nisa.nc_matmul_mx(product, quantised(a, a_scales), quantised(b, b_scales), a_scales, b_scales)
    out = nl.ndarray(product.shape, nl.float32, nl.shared_hbm)
    nl.store(out, product)
    return out


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    # Whole numbers below 16 are exact in e4m3, whatever their group's scale.
    a, b = rng.integers(-7, 8, (512, 128)), rng.integers(-7, 8, (512, 256))
    np.testing.assert_array_equal(mx_matmul(a.astype(bfloat16), b.astype(bfloat16)), a.T @ b)
