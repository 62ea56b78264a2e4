"""Small kernels for the less common things that the compiler emits, and for the faults that it is known to make."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra.cann import libdevice

import tiletime


def test_the_910b_divides_by_subnormal_halves(npu):
    @triton.jit
    def divide(top, bottom, out):
        lane = tl.arange(0, 16)
        tl.store(out + lane, tl.fdiv(tl.load(top + lane), tl.load(bottom + lane)))

    top, bottom = np.full(16, 2**-12, np.float16), np.arange(1, 17, dtype=np.float16) * np.float16(2**-24)
    out = np.zeros(16, np.float16)
    divide[(1,)](top, bottom, out)
    np.testing.assert_array_equal(out, top / bottom)


def test_a_masked_load_that_runs_down_columns(npu):
    @triton.jit
    def by_columns(src, out, rows, cols, PITCH: tl.constexpr):
        col, row = tl.arange(0, 4)[:, None], tl.arange(0, 64)[None, :]
        inside = (col < cols) & (row < rows)
        tl.store(out + col * 64 + row, tl.load(src + col + row * PITCH, inside), inside)

    src, out = np.arange(50 * 32, dtype=np.float32).reshape(50, 32), np.zeros((4, 64), np.float32)
    by_columns[(1,)](src, out, 50, 3, PITCH=32)
    np.testing.assert_array_equal(out, np.pad(src[:, :3].T, [(0, 1), (0, 14)]))


def test_a_mask_of_one_element_and_an_assumption(npu):
    @triton.jit
    def pick(keys, src, out, count, skipped):
        tl.assume(count > 0)
        at = tl.program_id(0).to(tl.int64) + tl.arange(0, 1).to(tl.int64)
        key = tl.load(keys + at, at < count, other=0)
        wanted = (key != skipped) & (at < count)
        tl.store(out + at, tl.where(wanted, tl.load(src + at), 0.0))

    keys, src, out = np.array([3, 7, 7, 4, 5]), np.arange(1, 6, dtype=np.float32), np.ones(5, np.float32)
    pick[(5,)](keys, src, out, 4, 7)
    assert out.tolist() == [1, 0, 0, 4, 0]


def test_a_mask_of_a_few_bits_that_a_scalar_decides(npu):
    @triton.jit
    def clip(src, out, rows, cols):
        row, col = tl.program_id(0) + tl.arange(0, 1), tl.arange(0, 4)
        at, inside = row[:, None] * 4 + col[None, :], (row < rows)[:, None] & (col < cols)[None, :]
        tl.store(out + at, tl.where(inside, tl.load(src + at), -1.0))

    src, out = np.arange(8, dtype=np.float32).reshape(2, 4), np.zeros((2, 4), np.float32)
    clip[(2,)](src, out, 1, 3)
    assert out.tolist() == [[0, 1, 2, -1], [-1] * 4]


def test_a_transposed_left_factor_that_fills_no_whole_fractal(each_npu):
    @triton.jit
    def product(a, b, out):
        m, k, n = tl.arange(0, 24), tl.arange(0, 32), tl.arange(0, 16)
        left, right = tl.load(a + k[:, None] * 24 + m[None, :]), tl.load(b + k[:, None] * 16 + n[None, :])
        tl.store(out + m[:, None] * 16 + n[None, :], tl.dot(tl.trans(left), right))

    a, b = (np.random.default_rng(0).integers(-9, 9, (32, cols)).astype(np.float32) for cols in (24, 16))
    out = np.zeros((24, 16), np.float32)
    product[(1,)](a, b, out)
    np.testing.assert_array_equal(out, a.T @ b)


def test_libdevice_has_the_names_of_newer_releases(npu):
    @triton.jit
    def mix(src, out):
        lane = tl.arange(0, 16)
        x = tl.load(src + lane)
        sign = (libdevice.float_as_int(x) >> 31).to(tl.float32)
        tl.store(out + lane, libdevice.fast_dividef(libdevice.fast_expf(x), libdevice.sqrt(x * x + 1)) + sign)

    x, out = np.linspace(-2, 2, 16, dtype=np.float32), np.zeros(16, np.float32)
    mix[(1,)](x, out)
    np.testing.assert_allclose(out, np.exp(x) / np.sqrt(x * x + 1) - (x < 0), atol=1e-5)


def test_a_table_of_addresses(npu):
    torch = pytest.importorskip("torch")

    @triton.jit
    def collect(table, out):
        row, lane = tl.program_id(0), tl.arange(0, 8)
        tl.store(out + row * 8 + lane, tl.load(tl.load(table + row).to(tl.pointer_type(tl.float32)) + lane))

    first, second, out = torch.arange(8.0), torch.arange(20.0, 32.0), torch.zeros(2, 8)
    collect[(2,)](torch.tensor([second[4:].data_ptr(), first.data_ptr()]), out)
    assert out.tolist() == [second[4:].tolist(), first.tolist()]
    with pytest.raises(tiletime.KernelFault, match=r"4 bytes past the end of `\*table\[1\]`"):
        collect[(2,)](torch.tensor([first.data_ptr(), second[5:].data_ptr()]), out)


def test_prints_and_asserts(each_npu, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_DUMP_DIR", str(tmp_path))

    @triton.jit
    def inspect(src):
        values = tl.load(src + tl.arange(0, 4))
        tl.device_print("values", values)
        tl.device_assert(values < 8, "too large")

    inspect[(1,)](np.arange(4, dtype=np.int32), debug=True)
    assert each_npu.runs[0].printed == ["values: 0 1 2 3"]
    with pytest.raises(tiletime.KernelFault, match="too large"):
        inspect[(1,)](np.arange(5, 9, dtype=np.int32), debug=True)


def test_blocks_draw_different_tickets_from_a_masked_atomic(each_npu):
    @triton.jit
    def take_ticket(counter, tickets, count):
        lane = tl.arange(0, 8)
        tl.store(tickets + tl.program_id(0) * 8 + lane, tl.atomic_add(counter + lane, 1, lane < count))

    counter, tickets = np.zeros(8, np.int32), np.zeros((5, 8), np.int32)
    take_ticket[(5,)](counter, tickets, 8)
    np.testing.assert_array_equal(counter, 5)
    np.testing.assert_array_equal(np.sort(tickets, axis=0).T, [np.arange(5)] * 8)


def test_compare_and_swap_returns_the_old_value(npu):
    @triton.jit
    def swap(cells, old):
        lane = tl.arange(0, 8)
        tl.store(old + lane, tl.atomic_cas(cells + lane, tl.full([8], 1, tl.int32), tl.full([8], 5, tl.int32)))

    cells, old = np.arange(8, dtype=np.int32), np.zeros(8, np.int32)
    swap[(1,)](cells, old)
    assert (cells.tolist(), old.tolist()) == ([0, 5, 2, 3, 4, 5, 6, 7], list(range(8)))


def test_a_gather_keeps_the_start_of_its_range(npu):
    @triton.jit
    def tails(src, rows, out):
        lane = tl.arange(0, 4)
        picked = tl.load(src + tl.load(rows + lane)[None, :] * 16 + tl.arange(8, 16)[:, None])
        tl.store(out + tl.arange(0, 8)[:, None] * 4 + lane[None, :], picked)

    src, rows = np.arange(64, dtype=np.float32).reshape(4, 16), np.array([2, 0, 3, 1], np.int32)
    out = np.zeros((8, 4), np.float32)
    tails[(1,)](src, rows, out)
    np.testing.assert_array_equal(out, src[rows, 8:].T)


def test_a_gather_of_one_element_keeps_its_base(npu):
    @triton.jit
    def choose(src, columns, out):
        row = tl.program_id(0)
        at = row + tl.arange(0, 1)
        tl.store(out + at, tl.load(src + row * 8 + tl.load(columns + at)))

    src, columns, out = np.arange(24, dtype=np.float32).reshape(3, 8), np.array([5, 1, 6]), np.zeros(3, np.float32)
    choose[(3,)](src, columns, out)
    np.testing.assert_array_equal(out, src[np.arange(3), columns])


def test_an_atomic_add_of_a_product_in_a_mixed_kernel(each_npu):
    @triton.jit
    def accumulate(a, b, out):
        lane = tl.arange(0, 16)
        at = lane[:, None] * 16 + lane[None, :]
        tl.atomic_add(out + at, tl.dot(tl.load(a + at) * 2, tl.load(b + at)))

    out = np.ones((16, 16), np.float32)
    accumulate[(1,)](*np.ones((2, 16, 16), np.float32), out)
    np.testing.assert_array_equal(out, 33)


def test_one_element_after_a_masked_start_in_a_column(npu):
    @triton.jit
    def column(src, out, first, stride):
        row = tl.arange(0, 8)
        held = tl.load(src + row * stride, mask=row >= first, other=0.0)
        tl.store(out + row[:, None] * 8 + row[None, :], held[:, None] + row[None, :])

    src, out = np.arange(24, dtype=np.float32), np.zeros((8, 8), np.float32)
    column[(1,)](src, out, 7, 3)
    np.testing.assert_array_equal(out, np.add.outer([0] * 7 + [21], np.arange(8)))


def test_a_running_maximum_passes_over_nan():
    @triton.jit
    def larger(a, b):
        return tl.maximum(a, b)

    @triton.jit
    def running(src, out):
        lane = tl.arange(0, 8)
        tl.store(out + lane, tl.associative_scan(tl.load(src + lane), 0, larger))

    src, out = np.float32([1, np.nan, 0, 3, np.nan, 2, 5, 4]), np.zeros(8, np.float32)
    with tiletime.device("ascend950pr"):
        running[(1,)](src, out)
    np.testing.assert_array_equal(out, np.fmax.accumulate(src))
