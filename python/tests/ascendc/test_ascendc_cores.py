"""Scalar code on the cores, and the calls that only the 950 has."""

from pathlib import Path

import numpy as np
import pytest

import tiletime

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def on_a_950():
    with tiletime.device("ascend950pr"):
        yield


def kernel(name, file="cores.cpp"):
    return tiletime.open_kernel(HERE / file, name=name)


def codes(run):
    return [(it.code, it.severity) for it in run.findings if it.severity != "advice"]


@pytest.mark.parametrize("mode", [0, 1], ids=["past the cache", "with dcci"])
def test_a_poll_orders_what_came_before_the_store_that_it_sees(mode):
    sums, words = np.zeros((2, 4, 128), np.int32)
    assert codes(kernel("relay")(sums, words, mode, blocks=4)) == []
    assert sums[:, 0].tolist() == [6, 6, 5, 3]


def test_a_poll_does_not_order_what_comes_after_that_store():
    with pytest.raises(tiletime.KernelFault, match=r"race(?s:.*)`sums`"):
        kernel("relay")(*np.zeros((2, 4, 128), np.int32), 2, blocks=4)


def test_a_flags_number_may_serve_two_modes():
    assert kernel("two_modes")().findings == []


def test_calls_go_through_pointers_and_a_scalar_may_lie_in_ub():
    x = np.arange(3, 11, dtype=np.int32)
    wanted = np.where(x % 2, 2 * x, x * x).sum()
    assert codes(kernel("through_pointers")(x, x.size)) == []
    assert x[0] == wanted


def test_a_division_by_zero_is_an_error_only_where_its_result_is_used():
    x = np.int32([7, 0, 0])
    assert codes(kernel("divide")(x, 0)) == [("illegal", "warning")]
    assert x[2] == 5
    with pytest.raises(tiletime.KernelFault, match="uninit"):
        kernel("divide")(x, 1)


def test_only_an_address_of_the_authors_may_reach_the_reserve_of_ub():
    x = np.arange(64, dtype=np.float32)
    assert codes(kernel("last_bytes")(x, 1)) == [("capacity", "warning")]
    np.testing.assert_array_equal(x, np.arange(1, 65))
    with pytest.raises(tiletime.KernelFault, match="capacity"):
        kernel("last_bytes")(x, 0)


def test_assembly_may_fence_pause_and_read_the_clock():
    x = np.uint64([7, 1])
    assert codes(kernel("assembly")(x)) == []
    assert x[1] == 7


def test_stores_of_bytes_need_no_alignment():
    x = np.arange(32, dtype=np.uint8)
    assert codes(kernel("pad_bytes")(x, 7)) == []
    assert x.tolist() == [*range(7)] + [9] * 25


def test_floats_of_a_byte_are_assigned_in_ub():
    x = np.arange(32, dtype=np.uint8)
    assert codes(kernel("swap_narrow")(x)) == []
    assert x.tolist() == [7, *range(1, 7), 0, 14, 15, *range(10, 14), 8, 9, *range(16, 31), 0b0_0111_100]


def test_a_cube_core_that_only_copies_has_work():
    x, y = np.arange(64, dtype=np.uint8), np.zeros(64, np.uint8)
    assert codes(kernel("through_l1")(x, y)) == []
    np.testing.assert_array_equal(y, x)


def test_an_intrinsic_takes_a_distribution_by_its_number_and_a_half_for_a_bfloat16():
    x, y = np.arange(100, 132, dtype=np.uint8), np.zeros(128, np.uint16)
    assert codes(kernel("spread_mask")(x, y)) == []
    np.testing.assert_array_equal(y, np.where(np.unpackbits(x[:16], bitorder="little"), 0x3FC0, 0))


@pytest.mark.parametrize(("keeps_nan", "code"), [(0, 0), (1, 0x7F)])
def test_ctrl_says_what_saturation_makes_of_a_nan(keeps_nan, code):
    y = np.zeros(64, np.uint32)
    assert codes(kernel("saturate")(np.float32([1, np.nan, np.inf, -1000] * 16), y, keeps_nan)) == []
    assert y.tolist() == [0x38, code, 0x7E, 0xFE] * 16


def test_threads_that_poll_are_refused_before_any_race_is_reported():
    with pytest.raises(tiletime.UnsupportedError, match="waits for a write by another"):
        kernel("threads_poll")(np.zeros(1, np.int32))


def test_the_tensor_api_multiplies_a_slice():
    a, b = (np.random.default_rng(5).integers(-4, 5, shape).astype(np.float16) for shape in [(32, 48), (48, 40)])
    c = np.empty((24, 40), np.float32)
    assert kernel("product", "tensors.cpp")(a, b, c).findings == []
    np.testing.assert_array_equal(c, a[8:].astype(np.float32) @ b)


def test_nddma_pads_and_transposes_and_calls_take_a_scalar_on_either_side():
    x = np.random.default_rng(6).integers(0, 1 << 30, (5, 13), dtype=np.int32)
    framed = np.pad(x, [(2, 1), (1, 2)], constant_values=-7).ravel()
    mask = np.packbits(np.unpackbits(framed[34:36].view(np.uint8), bitorder="little").repeat(4), bitorder="little")
    references = [
        framed,
        np.pad(x, [(2, 1), (1, 2)], "edge"),
        np.pad(x.T, [(0, 3), (0, 3)]),
        100 - framed,
        np.full(128, framed[40]),
        np.concatenate([mask.view(np.int32), framed[8:]]),
    ]
    for key, wanted in enumerate(references):
        y = np.empty(128, np.int32)
        assert kernel("rearrange", "tensors.cpp")(x, y, tiling_key=key).findings == [], key
        np.testing.assert_array_equal(y, wanted.ravel(), f"call {key}")


def test_philox_carries_into_every_word_of_its_counter():
    y = np.empty((32, 4), np.uint32)
    kernel("rearrange", "tensors.cpp")(np.zeros(65, np.int32), y, tiling_key=6)
    # Random123's known answer for a key and a counter of zeros, which the third counter is.
    assert y[2].tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize("key", [1, 2], ids=["in a scope", "in a function"])
def test_an_operator_keeps_its_own_functions_and_its_static_rounding(key):
    x = np.arange(-16, 16, 0.5, dtype=np.float32) + 0.375
    wanted = np.floor(x + 0.25)
    shift = tiletime.open_kernel(HERE / "operator.cpp", HERE / "operator_tiling.h", define={"TILING_KEY_VAR": key})
    assert codes(shift(x, bytes(64) + (48).to_bytes(8, "little"))) == []
    np.testing.assert_array_equal(x.view(np.int32), wanted)


def test_a_key_that_the_preprocessor_tests_is_asked_for():
    with pytest.raises(ValueError, match="defines TILING_KEY_VAR for each key"):
        tiletime.open_kernel(HERE / "operator.cpp", HERE / "operator_tiling.h")
