"""Advice in Triton's terms, and the search over constexprs."""

import numpy as np
import triton
import triton.language as tl

import tiletime


@triton.jit
def matmul(a, b, c, size, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, 256, BK):
        k = start + tl.arange(0, BK)
        total = tl.dot(tl.load(a + m * 256 + k[None, :]), tl.load(b + k[:, None] * size + n), total)
    tl.store(c + m * size + n, total.to(tl.float16))


@triton.jit
def add(x, y, out, N: tl.constexpr, TILE: tl.constexpr):
    for start in range(tl.program_id(0) * TILE, N, tl.num_programs(0) * TILE):
        at = start + tl.arange(0, TILE)
        tl.store((y if out is None else out) + at, tl.load(y + at) + tl.load(x + at))


@triton.jit
def double(x, y, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + at, 2 * tl.load(x + at))


def advice(run):
    return "\n".join(piece["message"] for piece in run.analysis["advice"])


def test_a_matmul_is_told_to_enlarge_its_tiles_until_they_fill_l0c():
    runs = []
    for tile in (64, 64, 256), (32, 1024, 64), (128, 256, 256):
        (a, b), c = np.zeros((2, 1024 * 256), np.float16), np.zeros((1024, 1024), np.float16)
        with tiletime.device(values=False, checks=False, warm=True) as npu:
            matmul[1024 // tile[0], 1024 // tile[1]](a, b, c, 1024, *tile)
        runs += npu.runs
    small, narrow, large = runs
    assert "squarer" in advice(narrow) and narrow.cycles > 1.5 * large.cycles
    assert "`b` is loaded 16 times over" in advice(small) and "L0C 13% full" in advice(small)
    assert "loaded" not in advice(large) and small.cycles > 1.5 * large.cycles


def test_multibuffer_says_why_it_had_no_effect():
    x, y = np.zeros((2, 1 << 20), np.float32)
    with tiletime.device(values=False, checks=False, warm=True) as npu:
        add[(1,)](x, y, None, x.size, 8192)
        add[(1,)](x, y, y, x.size, 16384)
        add[(1,)](x, y, y, x.size, 8192, multibuffer=False)
        add[(1,)](x, y, y, x.size, 8192)
    *flawed, cured = npu.runs
    reasons = "each load of `y` wait for the last store", "two copies of the tiles do not fit", "`multibuffer=True`"
    for run, reason in zip(flawed, reasons, strict=True):
        assert reason in advice(run) and run.cycles > 1.1 * cured.cycles
    assert "multibuffer" not in advice(cured)


def test_the_search_scales_a_fixed_grid_and_quotes_the_time_of_its_choice():
    x, y = np.zeros((2, 4096), np.float32)
    with tiletime.device(tune="TILE", warm=False) as npu:
        double[(4,)](x, y, 1024)
    (run,) = npu.runs
    best = run.analysis["advice"][0]
    grid = (4096 // best["parameters"]["TILE"],)
    with tiletime.device() as npu:
        double[grid](x, y, **best["parameters"])
    assert f"on the grid {grid}" in best["message"]
    assert npu.runs[0].cycles == best["cycles"] and npu.runs[0].time_us < run.time_us


def test_the_search_keeps_the_problems_size_and_the_callers_tensors():
    x, y = np.ones(16384, np.float32), np.zeros(16384, np.float32)
    with tiletime.device(tune=["N"]) as npu:
        add[(1,)](x, y, None, x.size, 256)
    assert "none of 2 nearby settings of `N`" in advice(npu.runs[0])
    assert (y == 1).all() and len(npu.runs) == 1


def test_a_launch_that_cannot_be_searched_says_why():
    x, y = np.zeros((2, 4096), np.int32)
    with tiletime.device(tune="BLOCK") as npu:
        double[(4,)](x, y, 1024)
        tiletime.parse_kernel("tile 1; vector { barrier V }")()
        with tiletime.device(tune=True):
            double[(4,)](x, y, 1024)
    reasons = "could be tried are `TILE`, `multibuffer`", "needs a Triton launch", "it changes no tensor"
    for run, reason in zip(npu.runs, reasons, strict=True):
        assert reason in advice(run)
