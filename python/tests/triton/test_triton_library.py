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
def along_rows(src, index, gathered, scattered, put, selected, squared):
    i, j = tl.arange(0, 4), tl.arange(0, 8)
    tile = i[:, None] * 8 + j[None, :]
    rows, places = tl.load(index + i), tl.load(index + tile)
    x = al.gather_out_to_ub(src, places, 40, 0, (16, 1), (3, 10), (0, 2))
    tl.store(gathered + tile, x, mask=i[:, None] < 3)
    al.scatter_ub_to_out(scattered, x, places, 40, 0, (16, 1), (3, 10), (0, 2))
    al.index_put(put, rows, x, 0, 40, (3, 10), (0, 2), (16, 1))
    blank = tl.full((4, 8), -1, tl.float32)
    tl.store(
        selected + tile, al.custom("__builtin_index_select", src, rows, 0, 40, (3, 10), (0, 2), (16, 1), out=blank)
    )
    cube = tl.full((4, 8, 8), -1, tl.float32)
    cube = al.custom("__builtin_index_select", src, places, 0, 40, (3, 8, 10), (0, 2), (16, 1), out=cube)
    tl.store(squared + tile[:, :, None] * 8 + j[None, None, :], cube)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_950_moves_along_an_axis():
    src, index = np.arange(640, dtype=np.float32).reshape(40, 16), np.random.default_rng(0).permutation(40)[:32] - 5
    places, columns = index.reshape(4, 8)[:3], np.arange(2, 10)
    shapes = [(4, 8), (40, 16), (40, 16), (4, 8), (4, 8, 8)]
    got, wanted = ([np.full(shape, -1, np.float32) for shape in shapes] for _ in range(2))
    with tiletime.device("ascend950pr"):
        along_rows[(1,)](src, index.astype(np.int32), *got)
    wanted[0][:3] = wanted[1][places, columns] = wanted[2][index[:3], 2:10] = src[places, columns]
    wanted[3][:3], wanted[4][:3] = src[index[:3], 2:10], src[places, 2:10]
    for result, expected in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(result, expected)


def test_sines_and_cosines(each_npu):
    @triton.jit
    def rotate(src, out):
        at = tl.arange(0, 4)[:, None] * 24 + tl.arange(0, 5)[None, :]
        x = tl.load(src + at)
        tl.store(out + at, tl.sin(x) - 2 * tl.cos(x) + tl.cos(tl.sum(x, 1))[:, None])

    x, out = X.reshape(4, 24)[:, :5], np.zeros((4, 24), np.float32)
    rotate[(1,)](X, out)
    np.testing.assert_allclose(out[:, :5], np.sin(x) - 2 * np.cos(x) + np.cos(x.sum(1))[:, None], atol=1e-5)


def test_truth_values_in_rows_may_be_flattened(each_npu):
    @triton.jit
    def unpack(words, out, twice):
        bits = (tl.load(words + tl.arange(0, 8))[:, None] & (1 << tl.arange(0, 32))[None, :]) != 0
        counts = tl.zeros((8, 32), tl.float32)
        if twice:
            counts = tl.where(bits, 1.0, counts)
        tl.store(out + tl.arange(0, 256), tl.reshape(counts, (256,)) + tl.reshape(bits, (256,)))

    words, out = np.arange(8, dtype=np.int32) * 0x1234567, np.zeros(256, np.float32)
    unpack[(1,)](words, out, 2)
    np.testing.assert_array_equal(out, 2 * np.unpackbits(words.view(np.uint8), bitorder="little"))


def test_a_norm_of_four():
    @triton.jit
    def norms(src, out):
        lane = tl.arange(0, 24)
        a, b, c, d = tl.load(src + lane), tl.load(src + 24 + lane), tl.load(src + 48 + lane), tl.load(src + 72 + lane)
        tl.store(out + lane, libdevice.norm4d(a, b, c, d))
        tl.store(out + 24 + lane, libdevice.rnorm4d(a, b, c, d))

    out, expected = np.zeros((2, 24), np.float32), np.linalg.norm(X.reshape(4, 24), axis=0)
    with tiletime.device("ascend950pr"):
        norms[(1,)](X, out)
    np.testing.assert_allclose(out, [expected, 1 / expected], rtol=3e-7)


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


def test_a_scalar_load_of_what_the_kernel_wrote_passes_the_cache(each_npu):
    @triton.jit
    def doubling(cells, turns):
        for _ in range(turns):
            tl.store(cells + tl.arange(0, 8), tl.full((8,), 2, tl.int32) * tl.load(cells))

    cells = np.ones(8, np.int32)
    doubling[(1,)](cells, 3)
    assert (cells.tolist(), each_npu.runs[0].findings) == ([8] * 8, [])


def test_rows_may_run_backwards(each_npu):
    @triton.jit
    def flipped(src, out, width):
        i, j = tl.arange(0, 4)[:, None], tl.arange(0, 16)[None, :]
        tl.store(out + i * 16 + j, tl.load(src + 48 + i * -16 + j, mask=j < width, other=0))

    src, out = np.arange(64, dtype=np.int32).reshape(4, 16), np.ones((4, 16), np.int32)
    flipped[(1,)](src, out, 9)
    np.testing.assert_array_equal(out, src[::-1] * (np.arange(16) < 9))


def test_blocks_may_store_the_columns_of_one_matrix(each_npu):
    @triton.jit
    def columns(src, out, count):
        rows = tl.make_block_ptr(out + tl.program_id(0), (count,), (4,), (0,), (64,), (0,))
        tl.store(rows, tl.cumsum(tl.load(src + tl.arange(0, 64)), 0), boundary_check=(0,))

    out = np.zeros((50, 4), np.float32)
    columns[(4,)](np.ones(64, np.float32), out, 50)
    np.testing.assert_array_equal(out.T, [np.arange(1, 51)] * 4)


def test_products_that_share_a_pool_of_slots(example):
    q, k, v = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 768, 128)).astype(np.float16)
    out = np.zeros((128, 128), np.float16)
    with tiletime.device("ascend950pr"):
        compiled = example("matmul")["flash_attention"][(1, 1)](q, k, v, out, 1.0, SEQ=768, D=128, TQ=128, TKV=256)
        assert "tcb_pool_alloc" in compiled.asm["hivm"]
    weights = np.exp(np.float32(q[:128]) @ k.T)
    np.testing.assert_allclose(out, weights / weights.sum(1, keepdims=True) @ v, atol=1e-3)


def test_the_950_packs_selected_rows_of_an_odd_length():
    @triton.jit
    def select(src, index, out):
        rows = al.index_select_simd(src, 0, tl.load(index + tl.arange(0, 4)), (6, 13), (-1, 0), (-1, 13))
        tl.store(out + tl.arange(0, 4)[:, None] * 13 + tl.arange(0, 13)[None, :], rows)

    src, index, out = X[:78].reshape(6, 13), np.array([5, 0, 3, 1], np.int32), np.zeros((4, 13), np.float32)
    with tiletime.device("ascend950pr"):
        select[(1,)](src, index, out)
    np.testing.assert_array_equal(out, src[index])
