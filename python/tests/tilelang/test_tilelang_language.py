"""Scalar and thread-level code, and the modes of the data moves."""

import math

import ml_dtypes
import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T
from tilelang.layout import make_ascend_compact_nz_layout

pytestmark = pytest.mark.usefixtures("npu")
F32, I32 = "float32", "int32"


def each_element(function, x, dtype):
    """`function` of every element of x, computed by threads."""
    size, given = len(x), x.dtype.name

    @T.prim_func
    def apply(x: T.Tensor((size,), given), y: T.Tensor((size,), dtype)):
        with T.Kernel(1), T.SimtVF(threads=32):
            for at in T.Parallel(size):
                y[at] = function(x[at])

    return tilelang.compile(apply, out_idx=-1)(x)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        *((name, getattr(np, name)) for name in ("exp", "exp2", "log", "log2", "log1p", "sqrt", "sin", "tanh", "ceil")),
        ("atan", np.arctan),
        ("erf", np.vectorize(math.erf)),
        ("rsqrt", lambda x: x**-0.5),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
    ],
)
def test_maths(name, reference):
    x = np.linspace(0.1, 3, 64, dtype=np.float32)
    np.testing.assert_allclose(each_element(getattr(T, name), x, F32), reference(x.astype(float)), rtol=1e-6)


def test_bits_and_floor_division():
    x = np.arange(-32, 32, dtype=np.int32) * 1001
    got = each_element(lambda v: ((v >> 3) ^ (~v & 255)) + v // 7 - v % 5 + T.reinterpret(T.cast(v, F32), I32), x, I32)
    np.testing.assert_array_equal(got, ((x >> 3) ^ (~x & 255)) + x // 7 - x % 5 + x.astype(np.float32).view(np.int32))


def test_fp8_conversion_saturates_and_keeps_nan():
    x = np.resize(np.array([0.3, -17, 500, -np.inf, np.nan], np.float32), 64)
    got = each_element(lambda v: T.cast(v, "float8_e4m3fn"), x, "float8_e4m3fn")
    np.testing.assert_array_equal(got.astype(float), x.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn).astype(float))


def test_scalar_loop_with_break():
    @T.prim_func
    def collatz(start: T.int32, steps: T.Tensor((1,), I32)):
        with T.Kernel(1):
            value = T.alloc_var(I32)
            count = T.alloc_var(I32, init=0)
            value = start
            while count < 1000:
                if value == 1:
                    T.loop_break()
                value = T.if_then_else(value % 2 == 0, value // 2, 3 * value + 1)
                count += 1
            steps[0] = count

    assert tilelang.compile(collatz, out_idx=-1)(27)[0] == 111


@pytest.mark.parametrize(
    ("shape", "axis", "threads", "dtype"),
    [
        ((4, 8), 1, 32, F32),
        ((8, 16), 1, 128, I32),
        ((1, 256), 1, 128, F32),
        ((32, 4), 0, 128, F32),
        ((16, 16), 0, 128, I32),
        ((2, 64), 1, 64, "float16"),
        ((1, 96), 1, 96, F32),
    ],
)
def test_reductions_across_threads(shape, axis, threads, dtype):
    kept = shape[1 - axis]

    @T.prim_func
    def reduce(x: T.Tensor(shape, dtype), sums: T.Tensor((kept,), dtype), peaks: T.Tensor((kept,), dtype)):
        with T.Kernel(1), T.SimtVF(threads=threads):
            values = T.alloc_fragment(shape, dtype)
            total = T.alloc_fragment((kept,), dtype)
            peak = T.alloc_fragment((kept,), dtype)
            T.copy(x, values)
            T.reduce_sum(values, total, dim=axis)
            T.reduce_max(values, peak, dim=axis)
            T.copy(total, sums)
            T.copy(peak, peaks)

    x = np.random.default_rng(0).integers(-30, 0, shape).astype(dtype)
    sums, peaks = tilelang.compile(reduce, out_idx=[1, 2])(x)
    np.testing.assert_array_equal(sums, x.sum(axis))
    np.testing.assert_array_equal(peaks, x.max(axis))


def test_random_stream_is_philox():
    @T.prim_func
    def draw(y: T.Tensor((32, 8), "uint32")):
        with T.Kernel(1), T.SimtVF(threads=32):
            thread = T.get_thread_binding()
            T.rng_init(0, thread, 0)
            for at in T.serial(8):
                y[thread, at] = T.rng_rand()

    y = np.asarray(tilelang.compile(draw, out_idx=-1)())
    # Random123's known answer for philox4x32-10 with a zero counter and key.
    assert list(y[0, :4]) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert len(set(y.ravel())) == y.size


def test_atomic_mode_ends_when_it_is_cleared():
    @T.prim_func
    def stores(x: T.Tensor((64,), F32), peak: T.Tensor((64,), F32), plain: T.Tensor((64,), F32)):
        with T.Kernel(1):
            held = T.alloc_shared((64,), F32)
            T.copy(x, held)
            T.set_atomic("max", F32)
            T.copy(held, peak)
            T.set_atomic_none()
            T.copy(held, plain)

    x = np.arange(64, dtype=np.float32)
    peak, plain = np.full((2, 64), 20, np.float32)
    tilelang.compile(stores)(x, peak, plain)
    np.testing.assert_array_equal(peak, np.maximum(x, 20))
    np.testing.assert_array_equal(plain, x)


def test_padding_fills_each_row_to_a_block():
    @T.prim_func
    def padded(x: T.Tensor((4, 5), F32), y: T.Tensor((4, 8), F32)):
        with T.Kernel(1):
            held = T.alloc_shared((4, 8), F32)
            T.copy(x, held[:, :5], pad_value=-1.5)
            T.copy(held, y)

    x = np.arange(20, dtype=np.float32).reshape(4, 5)
    got = tilelang.compile(padded, out_idx=-1)(x)
    np.testing.assert_array_equal(got, np.pad(x, ((0, 0), (0, 3)), constant_values=-1.5))


@pytest.mark.parametrize(
    ("given", "stored", "cols"),
    [("float16", "float16", 144), (F32, F32, 72), (F32, "bfloat16", 128), ("bfloat16", F32, 256)],
)
def test_scatter_to_nz_keeps_each_panel_together(given, stored, cols):
    rows, pitch = 16, 17

    @T.prim_func
    def scatter(x: T.Tensor((rows, cols), given), y: T.Tensor((pitch, cols), stored)):
        with T.Kernel(1):
            dense = T.alloc_shared((rows, cols), given)
            panels = T.alloc_shared((pitch, cols), stored)
            T.annotate_layout({panels: make_ascend_compact_nz_layout(panels)})
            T.copy(x, dense)
            T.copy(y, panels)
            T.copy(dense, panels[:rows, :])
            T.copy(panels, y)

    x = np.random.default_rng(0).standard_normal((rows, cols)).astype(given)
    y = np.full((pitch, cols), 9, stored)
    tilelang.compile(scatter)(x, y)
    padded = np.pad(x.astype(stored).astype(float), ((0, pitch - rows), (0, 0)), constant_values=9)
    expected = padded.reshape(pitch, -1, 32 // y.itemsize).swapaxes(0, 1)
    np.testing.assert_array_equal(y.astype(float).ravel(), expected.ravel())


@pytest.mark.parametrize(("mode", "kept"), [(None, 2**-20), ("nearest_even", 0)])
def test_hf32_mode_drops_low_mantissa_bits(mode, kept):
    @T.prim_func
    def square(a: T.Tensor((16, 16), F32), b: T.Tensor((16, 16), F32), c: T.Tensor((16, 16), F32)):
        with T.Kernel(1):
            a_near = T.alloc_l1((16, 16), F32)
            b_near = T.alloc_l1((16, 16), F32)
            total = T.alloc_l0c((16, 16), F32)
            T.set_hf32_mode(mode)
            T.copy(a, a_near)
            T.copy(b, b_near)
            T.gemm(a_near, b_near, total, transpose_B=True, clear_accum=True)
            T.copy(total, c)

    eye = np.eye(16, dtype=np.float32)
    np.testing.assert_array_equal(tilelang.compile(square, out_idx=-1)(eye * (1 + 2**-20), eye), eye * (1 + kept))


def test_gemm_that_is_ragged_along_every_axis():
    m, n, k = 31, 19, 47

    @T.prim_func
    def ragged(a: T.Tensor((m, k), "float16"), b: T.Tensor((n, k), "float16"), c: T.Tensor((m, n), F32)):
        with T.Kernel(1):
            a_near = T.alloc_l1((32, 64), "float16")
            b_near = T.alloc_l1((32, 64), "float16")
            total = T.alloc_l0c((32, 32), F32)
            T.copy(a[0, 0], a_near)
            T.copy(b[0, 0], b_near)
            T.gemm(a_near, b_near, total, transpose_B=True, clear_accum=True)
            T.copy(total, c[0, 0])

    a, b = (np.random.default_rng(rows).integers(-4, 5, (rows, k)).astype(np.float16) for rows in (m, n))
    np.testing.assert_array_equal(tilelang.compile(ragged, out_idx=-1)(a, b), a.astype(float) @ b.astype(float).T)
