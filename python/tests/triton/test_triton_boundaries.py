"""Kernels at the edges of what the chips' manuals allow."""

import numpy as np
import triton
import triton.language as tl

import tiletime


def test_a_sum_that_its_function_reads_back_is_no_race():
    @triton.jit
    def middle_sum(x, out, ROWS: tl.constexpr, COLS: tl.constexpr):
        batch, row, col = tl.arange(0, 4), tl.arange(0, ROWS), tl.arange(0, COLS)
        tile = tl.load(x + batch[:, None, None] * ROWS * COLS + row[None, :, None] * COLS + col[None, None, :])
        tl.store(out + batch[:, None] * COLS + col[None, :], tl.sum(tile, 1))

    x, out = np.arange(4 * 8 * 256, dtype=np.float32).reshape(4, 8, 256), np.zeros((4, 256), np.float32)
    with tiletime.device("ascend950pr") as npu:
        middle_sum[(1,)](x, out, 8, 256)
    np.testing.assert_array_equal(out, x.sum(1))
    assert not npu.runs[-1].findings
