"""Kernels with no `main()`, from Python."""

import math
import struct
from pathlib import Path

import numpy as np
import pytest
from why_check import check, named

import tiletime

HERE = Path(__file__).parent
CHIPS = ["ascend910b1", "ascend950pr"]
SCALE_ROWS = HERE.parents[2] / "examples" / "ascendc" / "scale_rows.cpp"


@pytest.mark.parametrize("chip", CHIPS)
def test_an_operator_takes_tiling_data_and_a_key(chip):
    x = np.random.default_rng(0).integers(1, 9, (7, 77)).astype(np.float32)
    y, tiling = np.zeros_like(x), struct.pack("IIf", *x.shape, 0.5)
    with tiletime.device(chip):
        kernel = tiletime.open_kernel(SCALE_ROWS, define={"DTYPE_X": "float"})
        assert kernel.parameters == ["x", "y", "workspace", "tiling"]
        assert kernel(x, y, None, tiling, blocks=3).findings == []
        np.testing.assert_array_equal(y, x / 2)
        assert kernel(x, y, None, tiling=tiling, tiling_key=1).findings == []
        np.testing.assert_allclose(y, x / 2 / x.sum(1, keepdims=True), rtol=1e-6)
        run = kernel(x, y, None, tiling, tiling_key=1)
        assert named(check(run, "y[2,5]", np.random.default_rng(0)), "x") == set(range(2 * 77, 3 * 77))
        with pytest.raises(tiletime.KernelFault, match=r"out-of-bounds(?s:.*)`x`"):
            kernel(x[:6].copy(), y, None, tiling)
        with pytest.raises(TypeError, match="needs `tiling`"):
            kernel(x, y, None)


def test_only_automatic_synchronisation_orders_the_scalar_unit_with_the_vector_unit():
    x = np.ones((1, 64), np.float32)
    with tiletime.device("ascend950pr"), pytest.raises(tiletime.KernelFault, match="race"):
        kernel = tiletime.open_kernel(SCALE_ROWS, define={"DTYPE_X": "float"}, auto_sync=False)
        kernel(x, x.copy(), None, struct.pack("IIf", *x.shape, 1), tiling_key=1)


def open_call(name, operand="half", result="float"):
    return tiletime.open_kernel(HERE / "calls.cpp", name=name, define={"DTYPE_A": operand, "DTYPE_C": result})


def padded(values):
    return np.pad(np.ravel(values), (0, 12 * 48 - np.size(values)))


VECTOR_CALLS = [
    lambda x: 1 / (1 + np.exp(-x)),
    lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    np.tanh,
    np.sin,
    np.cos,
    np.vectorize(math.erf),
    lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True),
    lambda x: np.broadcast_to(x.sum(1, keepdims=True), x.shape),
    lambda x: np.where(np.arange(x.size) % 64 % 3 == 0, x.ravel() + 1, 0),
    lambda x: np.where(x > 0, x, -1),
    lambda x: x.astype(np.float16),
    lambda x: np.append(padded(x.ravel()[1::2])[:-1], x.size // 2),
    lambda x: x.ravel()[::-1],
    lambda x: padded([x.ravel()[:-5].max(), x.ravel()[:-5].argmax()]),
    lambda x: padded(x.reshape(-1, 8).min(1)),
]


@pytest.mark.parametrize("chip", CHIPS)
def test_vector_calls_give_numpys_values(chip):
    x = np.random.default_rng(1).normal(0, 3, (12, 48)).astype(np.float32)
    with tiletime.device(chip):
        kernel = open_call("vector_call")
        for key, reference in enumerate(VECTOR_CALLS):
            y = np.empty_like(x)
            assert kernel(x, y, tiling_key=key).findings == [], key
            wanted = np.ravel(reference(x.astype(np.float64)))
            np.testing.assert_allclose(y.ravel(), wanted, rtol=1e-5, atol=1e-5, err_msg=f"call {key}")


@pytest.mark.parametrize("chip", CHIPS)
def test_img2col_makes_a_product_a_convolution(chip):
    random = np.random.default_rng(2)
    image, weights = (random.integers(-3, 4, shape).astype(np.float16) for shape in [(8, 8, 32), (16, 2, 3, 3, 16)])
    result = np.empty((4, 4, 16), np.float32)
    with tiletime.device(chip):
        assert open_call("convolve")(image, weights, result).findings == []
    framed = np.pad(image, [(1, 1), (1, 1), (0, 0)], constant_values=2).reshape(10, 10, 2, 16)
    patches = np.lib.stride_tricks.sliding_window_view(framed, (3, 3), (0, 1))[::2, ::2]
    np.testing.assert_array_equal(result, np.einsum("yxpcij,opijc->yxo", patches, weights, dtype=np.float32))


@pytest.mark.parametrize(
    ("chip", "names", "types"),
    [
        ("ascend910b1", ("half", "float"), (np.float16, np.float32)),
        ("ascend910b1", ("float", "float"), (np.float32, np.float32)),
        ("ascend950pr", ("int8_t", "int32_t"), (np.int8, np.int32)),
    ],
)
def test_matmul_takes_tails_transposes_and_any_depth_of_l1(chip, names, types):
    m, n, k = 70, 75, 100
    a, b = (np.random.default_rng(3).integers(-4, 5, shape).astype(types[0]) for shape in [(m, k), (k, n)])
    with tiletime.device(chip):
        kernel = open_call("product", *names)
        for transposes, depth in [(0, 2), (1, 4), (2, 1), (3, 16)]:
            c = np.empty((m, n), types[1])
            left, right = (a.T.copy() if transposes & 1 else a), (b.T.copy() if transposes & 2 else b)
            assert kernel(left, right, c, m, n, k, transposes, depth).findings == []
            np.testing.assert_array_equal(c, a.astype(np.int32) @ b.astype(np.int32))


@pytest.mark.parametrize("chip", CHIPS)
def test_matmul_takes_an_operand_from_ub(chip):
    a, b = (np.random.default_rng(4).integers(-4, 5, shape).astype(np.float16) for shape in [(32, 64), (64, 48)])
    c = np.empty((32, 48), np.float32)
    with tiletime.device(chip):
        assert tiletime.open_kernel(HERE / "operands.cpp", name="from_ub")(a, b, c).findings == []
    np.testing.assert_array_equal(c, 2 * a.astype(np.float32) @ b)


def test_a_tensor_without_memory_is_an_error_except_in_l0c():
    kernel, c = tiletime.open_kernel(HERE / "operands.cpp", name="unset"), np.zeros(256, np.float32)
    assert {(it.code, it.severity) for it in kernel(c).findings} == {("uninit", "warning")}
    assert (c == 96).all()
    with pytest.raises(tiletime.KernelFault, match="never given memory"):
        kernel(c, tiling_key=1)


def open_text(folder, body, declarations=""):
    head = f'#include "kernel_operator.h"\nusing namespace AscendC;\n{declarations}\n'
    (folder / "k.cpp").write_text(f'{head}extern "C" __global__ __aicore__ void k(GM_ADDR x, GM_ADDR z) {{ {body} }}')
    return tiletime.open_kernel(folder / "k.cpp")


def test_a_tiling_key_that_a_kernel_does_nothing_for_is_a_warning(tmp_path):
    kernel, x = open_text(tmp_path, "TPipe pipe; if (TILING_KEY_IS(1)) *z = *x;"), np.ones(1, np.uint8)
    assert kernel(x, x.copy(), tiling_key=1).findings == []
    assert [it.message for it in kernel(x, x.copy()).findings] == ["the kernel does nothing for tiling key 0"]


def test_a_copy_may_not_run_into_the_next_tensor_of_its_queue(tmp_path):
    body = """TPipe pipe; TQue<TPosition::VECIN, 2> in; pipe.InitBuffer(in, 2, 256);
        GlobalTensor<float> from; from.SetGlobalBuffer((__gm__ float*)x);
        auto tile = in.AllocTensor<float>(); DataCopy(tile, from, 128); in.FreeTensor(tile);"""
    with pytest.raises(tiletime.KernelFault, match="256 bytes from one tensor of `in` into the next"):
        open_text(tmp_path, body)(np.ones(128, np.float32), np.ones(1), blocks=1)


def test_a_copy_counts_4_bit_integers_as_bytes_and_the_910b_leaves_the_names_of_threads_free(tmp_path):
    body = """TPipe pipe; TBuf<> packed, wide; pipe.InitBuffer(packed, 32); pipe.InitBuffer(wide, 128);
        GlobalTensor<int4b_t> from; from.SetGlobalBuffer((__gm__ int4b_t*)x);
        GlobalTensor<half> to; to.SetGlobalBuffer((__gm__ half*)z);
        DataCopy(packed.Get<int4b_t>(), from, 32); PipeBarrier<PIPE_ALL>();
        Cast(wide.Get<half>(), packed.Get<int4b_t>(), RoundMode::CAST_NONE, blockDim); PipeBarrier<PIPE_ALL>();
        DataCopy(to, wide.Get<half>(), blockDim);"""
    z = np.zeros(64, np.float16)
    open_text(tmp_path, body, "constexpr int blockDim = 64;")(np.full(32, 0xF3, np.uint8), z, blocks=1)
    np.testing.assert_array_equal(z, [3, -1] * 32)


def test_two_pipes_may_give_out_ub_only_in_turn(tmp_path):
    body = """TBuf<> a, b; TPipe first;
        if (*x) { first.InitBuffer(a, 256); first.Destroy(); }
        TPipe second; second.InitBuffer(b, 256);
        if (!*x) first.InitBuffer(a, 256);"""
    kernel = open_text(tmp_path, body)
    assert kernel(np.ones(1, np.uint8), None).findings == []
    with pytest.raises(tiletime.KernelFault, match="two TPipes give out UB"):
        kernel(np.zeros(1, np.uint8), None)


def test_a_mask_longer_than_a_repeat_is_a_warning(tmp_path):
    body = "Duplicate(LocalTensor<float>(TPosition::VECCALC, 0, 128), 1.f, uint64_t(*x), 1, 1, 8);"
    kernel = open_text(tmp_path, body)
    assert [[it.code for it in kernel(np.uint8([n]), None).findings] for n in (64, 65)] == [[], ["illegal"]]
