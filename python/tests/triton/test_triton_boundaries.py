"""Kernels at the edges of what the chips' manuals allow."""

import numpy as np
import pytest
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


def test_a_nan_wins_an_atomic_extreme_and_is_unequal_to_itself(each_npu):
    @triton.jit
    def extremes(x, most, least, differs):
        lane = tl.arange(0, 16)
        value = tl.load(x + lane)
        tl.atomic_max(most + lane, value)
        tl.atomic_min(least + lane, value)
        tl.store(differs + lane, tl.where(value != value, 1.0, 0.0))

    x, old = np.arange(16, dtype=np.float32), np.full(16, 7, np.float32)
    x[0], old[1] = np.nan, np.nan
    most, least, differs = old.copy(), old.copy(), np.zeros(16, np.float32)
    extremes[(1,)](x, most, least, differs)
    np.testing.assert_array_equal([most, least, differs], [np.maximum(x, old), np.minimum(x, old), np.isnan(x)])


def test_the_compiler_keeps_clear_of_the_coarse_estimates(npu):
    @triton.jit
    def inverses(x, roots, quotients):
        lane = tl.arange(0, 64)
        tl.store(roots + lane, tl.rsqrt(tl.load(x + lane)))
        tl.store(quotients + lane, 1.0 / tl.load(x + lane))

    x = np.linspace(0.5, 9, 64, dtype=np.float32)
    roots, quotients = np.zeros((2, 64), np.float32)
    inverses[(1,)](x, roots, quotients)
    np.testing.assert_allclose([roots, quotients], [x**-0.5, 1 / x], rtol=1e-6)
    assert not npu.runs[-1].assumptions


def test_an_allowed_stray_load_does_not_end_the_launch():
    @triton.jit
    def lengths(ends, out):
        block = tl.program_id(0)
        before = tl.load(ends + block - 1)
        tl.store(out + block * 32, tl.load(ends + block) - tl.where(block > 0, before, 0))

    out = np.zeros((3, 32), np.int32)
    with tiletime.device(allow=["out-of-bounds"]):
        lengths[(3,)](np.array([2, 5, 9], np.int32), out)
    assert out[:, 0].tolist() == [2, 3, 4]


def test_a_read_that_leaves_its_view_but_not_its_allocation_is_a_warning(npu):
    @triton.jit
    def pick(table, offsets, out):
        at = tl.program_id(0)
        tl.store(out + at * 32, tl.load(table + tl.load(offsets + at)))

    table, out = np.arange(64, dtype=np.float32), np.zeros((3, 32), np.float32)
    pick[(3,)](table[16:20], np.array([-16, 2, 47], np.int32), out)
    assert out[:, 0].tolist() == [0, 18, 63]
    assert [found.severity for found in npu.runs[-1].findings if found.code == "out-of-bounds"] == ["warning"]
    with pytest.raises(tiletime.KernelFault, match="past the end of `table`"):
        pick[(3,)](table[16:20], np.array([0, 0, 48], np.int32), out)
