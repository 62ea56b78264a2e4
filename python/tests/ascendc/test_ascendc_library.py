"""High-level calls, intrinsics, and the mistakes that the API's own rules forbid."""

from pathlib import Path

import numpy as np
import pytest

import tiletime

SOURCE = Path(__file__).parent / "library.cpp"
X = np.random.default_rng(4).normal(0, 3, (4, 160)).astype(np.float16).astype(np.float32)


def padded(*parts):
    values = np.concatenate([np.ravel(part) for part in parts])
    return np.pad(values, (0, X.size - values.size))


def merged_until_one_ends(a, b):
    values = np.sort(np.concatenate([a, b]))[::-1]
    return values[values >= max(a.min(), b.min())]


def normalised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.5)


def group_norm(x):
    gamma, beta = x[:2, :4].reshape(2, 2, 2, 1)
    y = normalised(x.reshape(2, 2, 2, 80)[..., :75], (2, 3)) * gamma + beta
    return np.pad(y.reshape(8, 75), [(0, 0), (0, 5)])


CALLS = [
    lambda x: x / np.sqrt((x * x).mean(1, keepdims=True) + 0.5) * x[0],
    lambda x: normalised(x, 1) * x[0] + x[1],
    lambda x: (x - (x * x).sum(1, keepdims=True)) * x,
    lambda x: (np.clip(np.rint(x * 16), -128, 127) + 2) / 4,
    lambda x: padded(np.sort(x[:, :-3])[:, :8]),
    lambda x: np.abs(x) ** 1.5,
    lambda x: x.cumsum(1),
    lambda x: padded(merged_until_one_ends(x[0, :32], x[0, 32:64])),
    lambda x: np.maximum(2 * x, 0).astype(np.float16).astype(np.float64) ** 2,
    lambda x: x * x,
    lambda x: padded(np.maximum(x[0, :64], x[0, 64:128]), np.floor(x[0, :64])),
    lambda x: padded(x[:, :72]),
    lambda x: padded(np.exp(x[0, :40]), np.zeros(24), np.exp(x[0, 64:104])),
    group_norm,
    lambda x: normalised(x, 0) * x[0, :4, None] + x[1, :4, None],
    lambda x: padded([1, 2]),
]


@pytest.mark.parametrize("chip", ["ascend910b1", "ascend950pr"])
def test_library_calls_give_numpys_values(chip):
    with tiletime.device(chip):
        kernel = tiletime.open_kernel(SOURCE, name="library_call")
        for key, reference in enumerate(CALLS):
            y = np.empty_like(X)
            assert kernel(X, y, tiling_key=key).findings == [], key
            wanted = np.ravel(reference(X.astype(np.float64)))
            np.testing.assert_allclose(y.ravel(), wanted, rtol=1e-5, atol=1e-4, err_msg=f"call {key}")


@pytest.mark.parametrize(
    ("chip", "key", "words"),
    [
        ("ascend910b1", 0, "has no form with CAST_NONE"),
        ("ascend910b1", 1, "overwrites its source"),
        ("ascend950pr", 3, "end the stream with StoreUnAlignPost"),
    ],
)
def test_a_call_that_a_card_would_get_wrong_is_an_error(chip, key, words):
    with tiletime.device(chip), pytest.raises(tiletime.KernelFault, match=words):
        tiletime.open_kernel(SOURCE, name="mistake")(X, X.copy(), tiling_key=key)


def test_a_copy_of_a_part_of_a_block_says_what_it_drops():
    y = np.empty_like(X)
    (finding,) = tiletime.open_kernel(SOURCE, name="mistake")(X, y, tiling_key=2).findings
    assert (finding.code, finding.severity) == ("alignment", "warning")
    np.testing.assert_array_equal(y.ravel(), padded(X[0, :8]))


def test_the_rest_of_a_sums_block_is_only_a_warning():
    kernel, y = tiletime.open_kernel(SOURCE, name="total"), np.zeros(8, np.float32)
    assert [(it.code, it.severity) for it in kernel(X, y, 1).findings] == [("uninit", "warning")]
    assert y[0] == pytest.approx(X[0, :8].sum())
    with pytest.raises(tiletime.KernelFault, match="uninit"):
        kernel(X, y, 7)


def test_a_template_is_opened_by_its_arguments_and_sees_the_codes_of_its_types(tmp_path):
    source = tmp_path / "scale.cpp"
    source.write_text("""\
#include "kernel_operator.h"
template <class T, int factor>
__global__ __vector__ void scale(__gm__ T* x) {
#if ORIG_DTYPE_X == DT_FLOAT16
    x[0] = 0;
#elif ORIG_DTYPE_X == DT_INT32
    x[0] *= factor;
#endif
}
""")
    x = np.array([7], np.int32)
    tiletime.open_kernel(source, name="scale<int32_t, 3>", define={"DTYPE_X": "int32_t"})(x)
    assert x[0] == 21


def test_a_kernel_sees_only_the_definitions_of_a_tiling_header(tmp_path):
    (tmp_path / "tiling.h").write_text("""
#include "register/op_impl_registry.h"
namespace optiling {
constexpr int32_t RANK = 2;
BEGIN_TILING_DATA_DEF(Plan)
TILING_DATA_FIELD_DEF_ARR(int32_t, RANK, shape);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Area, Plan)
ge::graphStatus Choose(gert::TilingContext* context);
}""")
    (tmp_path / "area.cpp").write_text("""
#include "kernel_operator.h"
__global__ __vector__ void area(__gm__ int32_t* y, GM_ADDR tiling) {
    GET_TILING_DATA(plan, tiling);
    *y = plan.shape[0] * plan.shape[1];
}""")
    y = np.zeros(1, np.int32)
    with tiletime.device("ascend910b1"):
        tiletime.open_kernel(tmp_path / "area.cpp", tmp_path / "tiling.h")(y, np.int32([6, 7]))
    assert y[0] == 42
