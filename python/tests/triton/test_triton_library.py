"""What the compiler leaves to its libraries: `libdevice`, scaled dots, convolutions and SIMT functions."""

import math

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.extension.buffer.language as bl
import triton.language as tl
import triton.language.extra.cann.extension as al
from triton.language.extra.cann import libdevice

import tiletime

X = np.linspace(0.05, 0.95, 96, dtype=np.float32)
FUNCTIONS = {
    "tanh": np.tanh,
    "lgamma": np.vectorize(math.lgamma),
    "cospi": lambda x: np.cos(np.pi * x),
    "cyl_bessel_i0": np.i0,
    "ilogb": lambda x: np.frexp(x)[1] - 1,
    "float2ll_ru": np.ceil,
    "isnan": np.isnan,
}


def test_libdevice_functions_match_numpy(each_npu):
    @triton.jit
    def apply(src, out, NAMES: tl.constexpr):
        lane = tl.arange(0, 96)
        x = tl.load(src + lane)
        for row in tl.static_range(len(NAMES)):
            tl.store(out + row * 96 + lane, getattr(libdevice, NAMES[row])(x).to(tl.float32))
        tl.store(out + len(NAMES) * 96 + lane, libdevice.pow(libdevice.erf(libdevice.erfinv(x)), x))

    out = np.zeros((len(FUNCTIONS) + 1, 96), np.float32)
    apply[(1,)](X, out, tuple(FUNCTIONS))
    np.testing.assert_allclose(out, [function(X) for function in FUNCTIONS.values()] + [X**X], atol=1e-6)
    assert any("`libdevice`" in assumed.message for assumed in each_npu.runs[0].assumptions)


def test_libdevice_keeps_an_undefined_lane_to_itself(npu):
    @triton.jit
    def tail(src, out, stored):
        lane = tl.arange(0, 128)
        held = bl.to_tensor(bl.alloc(tl.float32, [128], al.ascend_address_space.UB))
        held = al.insert_slice(held, tl.load(src + tl.arange(0, 96)), [0], [96], [1])
        tl.store(out + lane, libdevice.tanh(held), lane < stored)

    out = np.zeros(128, np.float32)
    tail[(1,)](X, out, 95)
    with pytest.raises(tiletime.KernelFault, match="uninit"):
        tail[(1,)](X, out, 97)


@triton.jit
def shuffle(src, index, out, sums, bins, count):
    lane = tl.arange(0, 64)
    at = tl.load(index + lane)
    picked = tl.load(src + at[:, None] * 3 + tl.arange(0, 2)[None, :] * 2, mask=(at < count)[:, None], other=-1.0)
    tl.store(out + at, tl.sum(picked, 1) + tl.load(src + lane * 3, mask=lane < count, other=0.0))
    tl.atomic_add(sums + at % 4, at, mask=at < count)
    tl.store(bins + tl.arange(0, 8), tl.histogram(at % 8, 8))


def test_the_950_gathers_and_scatters_in_threads():
    src, index = np.arange(96, dtype=np.float32), np.random.default_rng(0).permutation(64).astype(np.int32)
    out, sums, bins = np.zeros(64, np.float32), np.zeros(4, np.int32), np.zeros(8, np.int32)
    with tiletime.device("ascend950pr"):
        compiled = shuffle[(1,)](src, index, out, sums, bins, 30)
        assert "hivm.hir.indirect_load" in compiled.asm["hivm"]
        lane = np.arange(64)
        np.testing.assert_array_equal(out[index], np.where(index < 30, 6 * index + 2, -2) + 3 * lane * (lane < 30))
        np.testing.assert_array_equal(sums, [sum(range(first, 30, 4)) for first in range(4)])
        np.testing.assert_array_equal(bins, 8)
        with pytest.raises(tiletime.KernelFault, match="out-of-bounds"):
            shuffle[(1,)](src, index, out, sums, bins, 33)


@triton.jit
def scaled(a, a_scales, b, b_scales, out, FORMAT: tl.constexpr, BYTES: tl.constexpr, GROUPS: tl.constexpr):
    m, n, k, group = tl.arange(0, 32)[:, None], tl.arange(0, 64), tl.arange(0, BYTES), tl.arange(0, GROUPS)[None, :]
    left, right = tl.load(a + m * BYTES + k[None, :]), tl.load(b + k[:, None] * 64 + n[None, :])
    left_scales, right_scales = tl.load(a_scales + m * GROUPS + group), tl.load(b_scales + n[:, None] * GROUPS + group)
    tl.store(out + m * 64 + n[None, :], tl.dot_scaled(left, left_scales, FORMAT, right, right_scales, FORMAT))


@pytest.mark.parametrize("format", ["e4m3", "e2m1"])
def test_a_scaled_dot_in_two_slices(format):
    random = np.random.default_rng(0)
    values = [random.integers(-3, 4, (rows, 1024)).astype(np.float32) for rows in (32, 64)]
    scales = [random.integers(125, 130, (rows, 32)).astype(np.uint8) for rows in (32, 64)]
    if format == "e4m3":
        a, b = (matrix.astype(ml_dtypes.float8_e4m3fn) for matrix in values)
    else:
        codes = (matrix.astype(ml_dtypes.float4_e2m1fn).view(np.uint8) for matrix in values)
        a, b = (code[:, ::2] | code[:, 1::2] << 4 for code in codes)
    out = np.zeros((32, 64), np.float32)
    with tiletime.device("ascend950pr"):
        scaled[(1,)](a, scales[0], b.T.copy(), scales[1], out, format, a.shape[1], 32)
    left, right = (
        matrix * np.repeat(2.0 ** (scale - 127.0), 32, 1) for matrix, scale in zip(values, scales, strict=True)
    )
    np.testing.assert_array_equal(out, left @ right.T)


def test_device_print_in_hexadecimal(npu):
    @triton.jit
    def show(src):
        tl.device_print("bits", tl.load(src + tl.arange(0, 2)), hex=True)

    show[(1,)](np.array([1.0, -2.0], np.float16))
    assert npu.runs[0].printed == ["bits: 0x3c00 0xc000"]


@triton.jit
def whole(pointer, SHAPE: tl.constexpr, COUNT: tl.constexpr):
    return tl.reshape(tl.load(pointer + tl.arange(0, COUNT)), SHAPE)


@triton.jit
def convolved(image, filters, out, ROWS: tl.constexpr, GROUPS: tl.constexpr):
    if ROWS == 1:
        x, w = whole(image, (2, 32, 8), 512), whole(filters, (32, 32 // GROUPS, 3), 3072 // GROUPS)
        result = al.conv1d(x, w, None, stride=2, padding=1, dilation=1, groups=GROUPS)
    else:
        x, w = whole(image, (2, 32, 8, 8), 4096), whole(filters, (32, 32 // GROUPS, 3, 3), 9216 // GROUPS)
        result = al.conv2d(x, w, None, stride=2, padding=1, dilation=1, groups=GROUPS)
    tl.store(out + tl.arange(0, result.numel), tl.reshape(result, (result.numel,)))


@pytest.mark.parametrize(("rows", "groups"), [(1, 1), (8, 2)])
def test_convolutions_match_numpy(each_npu, rows, groups):
    random, taps = np.random.default_rng(0), min(rows, 3)
    image = random.integers(-3, 4, (2, groups, 32 // groups, rows, 8)).astype(np.float16)
    filters = random.integers(-3, 4, (groups, 32 // groups, 32 // groups, taps, 3)).astype(np.float16)
    padded = np.pad(image, [(0, 0)] * 3 + [(taps // 2, taps // 2), (1, 1)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (taps, 3), (3, 4))[:, :, :, ::2, ::2]
    expected = np.einsum("ngchwij,gocij->ngohw", np.float32(patches), np.float32(filters))
    out = np.zeros(expected.shape, np.float16)
    convolved[(1,)](image, filters, out, rows, groups)
    np.testing.assert_array_equal(out, expected)
