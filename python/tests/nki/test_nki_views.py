"""Views select the elements that NumPy's do."""

import numpy as np
import pytest

from tiletime import _nki as nki
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl

pytestmark = pytest.mark.usefixtures("npu")
X = np.arange(8 * 4 * 6, dtype=np.int32).reshape(8, 4, 6)


def seen(view, on_chip):
    @nki.jit
    def kernel(x):
        chosen = view(nl.load(x) if on_chip else x)
        out = nl.ndarray(chosen.shape, chosen.dtype, nl.shared_hbm)
        nisa.dma_copy(out, chosen)
        return out

    return kernel(X)


@pytest.mark.parametrize("on_chip", [False, True])
@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (lambda t: t[2:7, -1, 1::2], X[2:7, -1, 1::2]),
        (lambda t: t[..., nl.ds(2, 3)], X[..., 2:5]),
        (lambda t: t[:, 1:100], X[:, 1:]),
        (lambda t: t.slice(2, 1, 6, 2).select(1, 2), X[:, 2, 1::2]),
        (lambda t: t.reshape((8, 2, -1)), X.reshape(8, 2, 12)),
        (lambda t: t[:, :, :3].reshape((8, 2, 2, 3)), X[:, :, :3].reshape(8, 2, 2, 3)),
        (lambda t: t.reshape_dim(2, (-1, 2)).permute((0, 3, 1, 2)), X.reshape(8, 4, 3, 2).transpose(0, 3, 1, 2)),
        (lambda t: t.flatten_dims(1, 2), X.reshape(8, 24)),
        (lambda t: t[:, 1].expand_dim(1).broadcast(1, 3), np.repeat(X[:, 1:2], 3, axis=1)),
        (lambda t: t[:, 3:].squeeze_dim(1), X[:, 3]),
        (
            lambda t: t.rearrange(("p", "a", ("b", "c")), ("p", "c", ("a", "b")), {"b": 3}),
            X.reshape(8, 12, 2).transpose(0, 2, 1),
        ),
        (lambda t: t[:, 1:].view(nl.uint16), X[:, 1:].view(np.uint16)),
        (lambda t: t[2:].ap([[24, 4], [-1, 3], [6, 2]], offset=5), X[2:6, :2, :2:-1].transpose(0, 2, 1)),
        (lambda t: t.ap([[96, 8], [4, 24]], dtype=nl.uint8), X.reshape(8, 24).astype(np.uint8)),
    ],
)
def test_a_view(view, expected, on_chip):
    np.testing.assert_array_equal(seen(view, on_chip), expected, strict=True)


@pytest.mark.parametrize("view", [lambda t: t.reshape((4, 48)), lambda t: t[2:5], lambda t: t[3], lambda t: t[:, 1:3]])
def test_a_kernel_may_return_a_view(view):
    @nki.jit
    def kernel(x):
        out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        nisa.dma_copy(out, x)
        return view(out)

    np.testing.assert_array_equal(kernel(X), view(X), strict=True)


@pytest.mark.parametrize("on_chip", [False, True])
def test_plain_slices_and_integers(on_chip):
    rng = np.random.default_rng(1)

    def item(extent, may_drop):
        start, stop = sorted(map(int, rng.choice(extent + 1, 2, replace=False)))
        choices = [slice(start, stop), slice(None, stop), slice(start, None, 1), slice(start - extent, stop), start]
        return choices[rng.integers(4 + may_drop)]

    for _ in range(40):
        dropped = rng.integers(on_chip, 3)
        key = tuple(item(extent, axis == dropped) for axis, extent in enumerate(X.shape[: rng.integers(1, 4)]))
        np.testing.assert_array_equal(seen(lambda t, key=key: t[key], on_chip), X[key], strict=True)


def test_an_integer_keeps_the_partition_axis_on_chip_only():
    np.testing.assert_array_equal(seen(lambda t: t[3], on_chip=True), X[3:4], strict=True)
    np.testing.assert_array_equal(seen(lambda t: t[3], on_chip=False), X[3], strict=True)
    np.testing.assert_array_equal(seen(lambda t: t[3, 2, 1], on_chip=False), X[3, 2, 1:2], strict=True)


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        (lambda t: t[8], "out of bounds"),
        (lambda t: t[:, nl.ds(2, 3)], "leave an axis"),
        (lambda t: t[::2], "step"),
        (lambda t: t[0, 0, 0, 0], "too many"),
        (lambda t: t.permute((1, 0, 2)), "partition axis"),
        (lambda t: t.reshape((4, 48)), "partition axis"),
        (lambda t: t[:, :, :3].reshape((8, 12)), "without a copy"),
        (lambda t: t.broadcast(1, 8), "not 1"),
        (lambda t: t[:, :, ::2].view(nl.uint8), "contiguous"),
        (lambda t: t.ap([[6, 8], [1, 6]]), "first stride"),
    ],
)
def test_a_view_that_breaks_a_rule_is_refused(view, cause):
    with pytest.raises(nisa.NkiValidationError, match=cause):
        seen(view, on_chip=True)


@pytest.mark.parametrize("chip", ["trn1", "trn2"])
def test_indices_at_run_time(chip):
    @nki.jit(platform_target=chip)
    def kernel(x, rows, scattered):
        indices, one = nl.load(rows), nl.load(rows[1:2])
        gathered, chosen = nl.ndarray((4, 4, 6), x.dtype, nl.shared_hbm), nl.ndarray((2, 8, 6), x.dtype, nl.shared_hbm)
        tile = nl.load(x.vector_select(0, indices))
        nl.store(gathered, tile)
        nl.store(scattered.ap([[24, 4], [1, 24]], vector_offset=indices), tile)
        nl.store(chosen[0], nl.load(x.ap([[24, 8], [1, 6]], scalar_offset=one, indirect_dim=1)))
        nl.store(chosen[1], nl.copy(nl.load(x).select(1, nisa.scalar_load(one) + 1)))
        return gathered, chosen

    rows, scattered = np.array([7, 2, 5, 0], np.int32), np.zeros_like(X)
    gathered, chosen = kernel(X, rows, scattered)
    np.testing.assert_array_equal(gathered, X[rows])
    np.testing.assert_array_equal(scattered, X * np.isin(np.arange(8), rows)[:, None, None])
    np.testing.assert_array_equal(chosen, [X[:, 2], X[:, 3]])


def test_offsets_along_the_free_axis():
    @nki.jit(platform_target="trn3")
    def kernel(x, offsets):
        out = nl.ndarray((2, 16, 32), x.dtype, nl.shared_hbm)
        picked = nl.load(x).indirect(nl.load(offsets), 32)
        nl.store(out[0], nl.copy(picked))
        nl.store(out[1], nl.add(picked, 1.0))
        return out

    x = np.arange(16 * 100, dtype=np.float32).reshape(16, 100)
    offsets = np.random.default_rng(0).integers(0, 100, (16, 2)).astype(np.uint16)
    expected = x[:, offsets.T.ravel()]
    np.testing.assert_array_equal(kernel(x, offsets), [expected, expected + 1])
