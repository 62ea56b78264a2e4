"""Four ordinary bugs, as `why` and `numerics` show them."""

import numpy as np
import pytest
import triton
import triton.language as tl
from why_check import check, named

import tiletime

rng = np.random.default_rng(0)
X = rng.standard_normal((4, 100), np.float32)


@pytest.fixture(params=["ascend910b1", "ascend950pr"])
def npu(request):
    with tiletime.device(request.param, numerics=True) as device:
        yield device


@triton.jit
def normalise(x, y, loaded, stored, x_stride, y_stride):
    row, cols = tl.program_id(0), tl.arange(0, 128)
    v = tl.load(x + row * x_stride + cols, mask=cols < loaded, other=0.0)
    squares = (v * v).to(tl.float16)
    tl.store(y + row * y_stride + cols, squares / tl.sum(v), mask=cols < stored)


def test_masks_strides_and_an_overflow(npu):
    y, line = np.zeros((3, 128), np.float32)[:, :100], normalise.fn.__code__.co_firstlineno
    normalise[(3,)](X, y, 99, 100, 100, 128)
    why = check(npu.runs[-1], "y[2,99]", rng)
    assert "this load reads only x[2, 0] to x[2, 98]" in str(why) and named(why, "x") == set(range(200, 299))

    normalise[(3,)](X, y, 100, 99, 100, 128)
    why = npu.runs[-1].why("y[2,99]")
    assert why.steps == [] and (why.nearest["line"], why.nearest["index"]) == (line + 5, 2 * 128 + 98)

    normalise[(3,)](X * 300, y, 100, 100, 64, 128)
    steps = check(npu.runs[-1], "y[2,7]", rng).steps
    assert [step["index"] for step in steps if "tensor" in step and not step["reduced"]] == [2 * 64 + 7]
    loaded = np.stack([(X * 300).ravel()[64 * row :][:100] for row in range(3)])
    with np.errstate(over="ignore"):
        overflows = np.isinf((loaded * loaded).astype(np.float16)).sum()
    assert [loss["count"] for loss in npu.runs[-1].numerics if loss["kind"] == "overflow"] == [overflows]


@triton.jit
def total(x, y, rows, dtype: tl.constexpr):
    acc = tl.zeros([16], dtype)
    for row in range(rows):
        acc += tl.load(x + row * 16 + tl.arange(0, 16)).to(dtype)
    tl.store(y + tl.arange(0, 16), acc.to(tl.float16))


@pytest.mark.parametrize(("dtype", "stalls_at"), [(tl.float16, 2048), (tl.bfloat16, 256)])
def test_a_sum_that_stalls(npu, dtype, stalls_at):
    x = np.ones((11, 16), np.float16)
    x[0] = stalls_at - 4
    total[(1,)](x, np.zeros(16, np.float16), 11, dtype)
    (loss,) = npu.runs[-1].numerics
    assert (loss["kind"], loss["count"], loss["operands"]) == ("absorbed", 6 * 16, [stalls_at, 1])
    assert named(check(npu.runs[-1], "y[3]", rng), "x") == set(range(3, 11 * 16, 16))


def test_it_says_that_merged_programs_share_a_block(npu):
    x, y = rng.standard_normal((2, 500, 100), np.float32)
    normalise[(500,)](x, y, 100, 100, 100, 100)
    assert f"runs 500 programs on {npu.runs[-1].blocks} blocks" in str(npu.runs[-1].why("y[499,0]"))
