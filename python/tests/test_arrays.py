"""The array boundary: what a kernel sees of each kind of argument, and what comes back."""

import ml_dtypes
import numpy as np
import pytest

import tiletime
from tiletime import _arrays


def relay(declared, size):
    """A kernel that copies the first `size` bytes of `x` to `y`."""
    x, y = declared if isinstance(declared, tuple) else (declared, declared)
    return tiletime.parse_kernel(
        f"""tile 1
        tensor x: {x}
        tensor y: {y}
        buffer staged: u8[{size}] in UB
        vector {{
            copy staged, x, {size}
            set_flag MTE2, MTE3, 0; wait_flag MTE2, MTE3, 0
            copy y, staged, {size}
        }}"""
    )


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def grid():
    return np.arange(256, dtype=np.float32).reshape(16, 16)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[:8, :8],
        lambda a: a[::2, ::2].T,
        lambda a: a[::-2, :7:-1],
        lambda a: np.asfortranarray(a[:8, :8]),
        lambda a: a[:8, :8].astype(">f4"),
    ],
    ids=["window", "transposed", "reversed", "fortran", "big-endian"],
)
def test_any_layout_gives_the_result_of_the_dense_one(view):
    whole = -np.ones((16, 16), np.float32)
    x, y = view(grid()), view(whole)
    relay("f32[8, 8]", 256)(x, y)
    np.testing.assert_array_equal(y, x)
    assert (whole != -1).sum() == (64 if np.shares_memory(whole, y) else 0)


def test_a_tensor_without_a_shape_is_a_bare_pointer():
    y = np.zeros(16, np.float32)
    relay("f32", 64)(grid()[1:, ::2], y)
    np.testing.assert_array_equal(y, np.arange(16, 32))


def test_overlapping_arguments_share_their_memory():
    kernel = tiletime.parse_kernel(
        "tile 1\ntensor a: i32[4]\ntensor b: i32[4]\nvector {\n store a[3], 7\n store b[3], load(b[1]) + 1\n}"
    )
    whole = np.zeros(6, np.int32)
    kernel(whole[:4], whole[2:])
    assert whole.tolist() == [0, 0, 0, 7, 0, 8]


def test_one_strided_view_given_twice_is_one_tensor():
    kernel = tiletime.parse_kernel(
        "tile 1\ntensor a: i32[3]\ntensor b: i32[3]\nvector {\n store a[0], 7\n store b[1], load(b[0]) + 1\n}"
    )
    whole = np.zeros(6, np.int32)
    kernel(whole[::2], whole[::2])
    assert whole.tolist() == [7, 0, 8, 0, 0, 0]


SHIFT = """tile 1
tensor x: f32[4, 64]
tensor y: f32[4, 64]
buffer row: f32[64] in UB
blocks 4
vector { copy row, x[block], 256; barrier_all; copy y[block], row, 256 }"""


@pytest.mark.parametrize("view", [lambda a: a[:, :64], lambda a: a[::-1, ::2], lambda a: np.asfortranarray(a[:, :64])])
def test_strided_views_that_overlap_share_their_elements_and_their_races(view):
    whole = view(np.arange(5 * 128, dtype=np.float32).reshape(5, 128))
    before = whole.copy()
    with pytest.raises(tiletime.KernelFault, match="race"):
        tiletime.parse_kernel(SHIFT)(whole[1:], whole[:4])
    whole[...] = before
    in_turn = SHIFT.replace("blocks 4", "").replace("block]", "i]").replace("vector {", "vector { for i in 0..4 {")
    tiletime.parse_kernel(in_turn.removesuffix("}") + "; barrier_all } }")(whole[:4], whole[1:])
    np.testing.assert_array_equal(whole, np.tile(before[0], (5, 1)))


def test_writes_to_views_that_no_dense_layout_can_hold_are_refused():
    whole, kernel = np.arange(4 * 128, dtype=np.float32).reshape(4, 128), tiletime.parse_kernel(SHIFT)
    before, repeated = whole.copy(), np.lib.stride_tricks.as_strided(whole, (4, 64), (0, 4))
    for x, y, cause in [(whole[:, :64], whole[:, 16:80], "overlaps `x`"), (before[:, :64], repeated, "same memory")]:
        with pytest.raises(ValueError, match=f"writes `y`, but .*{cause}"):
            kernel(x, y)
    np.testing.assert_array_equal(whole, before)
    kernel(whole[:, :64], whole[:, 64:])
    np.testing.assert_array_equal(whole, np.tile(before[:, :64], 2))


@pytest.mark.parametrize(("x", "cause"), [(grid()[::-1], "negative stride"), (grid().astype(">f4").T, "byte order")])
def test_a_bare_pointer_is_refused_strides_that_it_cannot_keep(x, cause):
    with pytest.raises(ValueError, match=cause):
        relay("f32", 64)(x, np.zeros(16, np.float32))


@pytest.mark.parametrize("frozen", [np.frombuffer(bytes([1] * 64), np.uint8), np.broadcast_to(np.uint8(1), 64)])
def test_read_only_arrays_are_read_and_never_written(frozen):
    y = np.zeros(64, np.uint8)
    relay("u8[64]", 64)(frozen, y)
    assert (y == 1).all()
    with pytest.raises(ValueError, match="writes `y`, but the array is read-only"):
        relay("u8[64]", 64)(y + 1, frozen)
    assert (frozen == 1).all()


def test_contiguous_arrays_are_not_copied():
    from tiletime._binding import Binding

    x, y = grid(), grid()
    binding = Binding(relay("f32[16, 16]", 32)._native, {"x": x, "y": y})
    assert {storage.address for storage in binding.storages} == {x.ctypes.data, y.ctypes.data}


def test_empty_arrays_are_accepted():
    kernel = tiletime.parse_kernel("tile 1\nparam n\ntensor x: f32[n]\nvector { print n }")
    assert kernel(np.zeros(0, np.float32)).printed == ["0"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("bf16", "bfloat16"), ("e4m3", "float8_e4m3fn"), ("e5m2", "float8_e5m2"), ("e8m0", "float8_e8m0fnu")],
)
def test_ml_dtypes_arrays_keep_their_bits(ours, theirs):
    x = (2.0 ** (np.arange(64) % 7)).astype(getattr(ml_dtypes, theirs))
    y = _arrays.empty((64,), ours, x)
    relay(f"{ours}[64]", x.nbytes)(x, y)
    assert y.dtype == x.dtype and y.tobytes() == x.tobytes()


def test_fp4_is_packed_with_the_even_element_low():
    x = np.tile(np.array([0.5, -6], ml_dtypes.float4_e2m1fn), 32)
    packed, back = np.zeros(32, np.uint8), np.zeros_like(x)
    kernel = relay("e2m1[64]", 32)
    kernel(x, packed)
    assert (packed == 0xF1).all()
    kernel(packed, back)
    np.testing.assert_array_equal(back, x)


def test_outputs_of_types_that_numpy_lacks_are_bytes():
    shapes = {name: _arrays.empty((2, 8), name, None) for name in ("hif8", "e1m2", "hf32", "bool")}
    assert {name: (array.dtype.name, array.shape) for name, array in shapes.items()} == {
        "hif8": ("uint8", (2, 8)),
        "e1m2": ("uint8", (2, 4)),
        "hf32": ("float32", (2, 8)),
        "bool": ("bool", (2, 8)),
    }


def test_torch_tensors_are_updated_in_place(torch):
    x = torch.arange(64, dtype=torch.bfloat16).reshape(8, 8).requires_grad_()
    y = _arrays.empty((8, 8), "bf16", x)
    relay("bf16[8, 8]", 128)(x, y.T)
    assert y.dtype == torch.bfloat16 and torch.equal(y.T, x)


def test_torch_fp4_is_packed(torch):
    x = torch.full((32,), 0xF1, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    y = np.zeros(64, ml_dtypes.float4_e2m1fn)
    relay("e2m1[64]", 32)(x, y)
    assert y.astype(np.float32).tolist() == [0.5, -6] * 32
    output = _arrays.empty((64,), "e2m1", x)
    assert (output.dtype, output.shape) == (x.dtype, x.shape)


def test_torch_outputs_stay_unknown_through_other_views(torch):
    y = torch.zeros(2, 32)
    with tiletime.device(values=False):
        relay("f32[32]", 128)(torch.ones(32), y[1])
        with pytest.raises(tiletime.UnsupportedError):
            tiletime.parse_kernel("tile 1\ntensor x: f32\nvector { if load(x[40]) > 0 { print 1 } }")(y)
