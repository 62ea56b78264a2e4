"""The compiler's known mistakes are findings that name their cause, on the line to blame."""

import contextlib
import inspect

import numpy as np
import pytest
import triton
import triton.language as tl

import tiletime


def finding_of(device, kernel, *arguments):
    """The worst finding, and the text of its first line."""
    try:
        kernel[(1,)](*arguments)
    except tiletime.KernelFault as fault:
        assert fault.run is device.runs[-1]
    found = device.runs[-1].findings[0]
    lines, first = inspect.getsourcelines(kernel.fn)
    return found, lines[found.sites[0].line - first].strip()


@pytest.mark.parametrize(("rows", "results", "blamed"), [(10, 256, "x = tl.load("), (16, 200, "tl.store(")])
def test_the_cubes_load_or_store_is_blamed_and_not_its_loop(npu, rows, results, blamed):
    @triton.jit
    def product(a, out, K):
        i = tl.arange(0, 16)
        left = a + (i[:, None] * K + i[None, :])
        total = tl.zeros((16, 16), tl.float32)
        for _ in range(K // 16):
            x = tl.load(left)
            total += tl.dot(x, x)
            left += 16
        tl.store(out + i[:, None] * 16 + i[None, :], total)

    found, line = finding_of(npu, product, np.ones((rows, 32), np.float16), np.zeros(results, np.float32), 32)
    assert (found.code, line[: len(blamed)]) == ("out-of-bounds", blamed)


def test_a_plain_bound_on_carried_offsets(npu):
    @triton.jit
    def total(src, out, whole, count):
        i = tl.arange(0, 64)
        sums = tl.zeros((64,), tl.float32)
        for _ in range(whole):
            sums += tl.load(src + i)
            i += 64
        tl.store(out, tl.sum(sums + tl.load(src + i, mask=i < count, other=0.0)))

    found, _ = finding_of(npu, total, np.ones(150, np.float32), np.zeros(1, np.float32), 2, 150)
    assert "carried through a loop" in found.help


def test_bytes_multiplied_into_an_odd_number_of_panels(npu):
    @triton.jit
    def product(a, b, out):
        i, j = tl.arange(0, 32)[:, None], tl.arange(0, 48)[None, :]
        left = tl.load(a + i * 32 + tl.arange(0, 32)[None, :])
        tl.store(out + i * 48 + j, tl.dot(left, tl.load(b + i * 48 + j)))

    found, _ = finding_of(npu, product, *np.ones((2, 32, 48), np.int8), np.zeros((32, 48), np.int32))
    assert "multiple of 32 columns" in found.help


def test_both_vector_cores_load_what_one_stores(npu):
    @triton.jit
    def counting(a, out, count):
        at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
        x = tl.load(a + at)
        tl.store(out + at, tl.exp(tl.dot(x, x)))
        one = count + tl.arange(0, 1)
        tl.store(one, tl.load(one) + 1)

    found, _ = finding_of(npu, counting, *np.zeros((3, 256), np.float32))
    assert found.code == "race"
    assert "al.sub_vec_id()" in found.help


@pytest.mark.parametrize(("low", "high"), [(7, 5), (5, 7)])
def test_a_window_may_be_empty(npu, low, high):
    @triton.jit
    def window(src, out, low, high):
        i = tl.arange(0, 64)
        tl.store(out + i, tl.load(src + i, mask=(i < high) & (i >= low), other=0.0))

    src, out = np.ones((2, 64), np.float32)
    window[(1,)](src, out, low, high)
    assert out.sum() == max(high - low, 0)


@pytest.mark.parametrize("step", [1, 2])
def test_a_masked_exchange_is_right_or_reported(each_npu, step):
    @triton.jit
    def exchange(out, STEP: tl.constexpr):
        i = tl.arange(0, 64)
        tl.atomic_xchg(out + i, i, mask=i < 40 if STEP == 1 else i % STEP == 0)

    out, i = np.full(64, -1, np.int32), np.arange(64)
    with contextlib.suppress(tiletime.KernelFault):
        exchange[(1,)](out, step)
    is_right = np.array_equal(out, np.where(i < 40 if step == 1 else i % step == 0, i, -1))
    assert is_right or step > 1
    assert is_right != ("dropped the mask" in str(each_npu.runs[0]))
