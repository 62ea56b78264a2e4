"""Undefined data in tiles and outputs, `+=` in PSUM, and turns that depend on each other."""

import contextlib
import sys

import numpy as np
import pytest

import tiletime
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl
from tiletime._nki import legacy
from tiletime._nki.kernel import jit
from tiletime._nki.legacy import language as old

pytestmark = pytest.mark.usefixtures("npu")
X = np.random.default_rng(0).integers(-9, 10, (128, 20 * 64 + 40)).astype(np.float32)


def kinds(run):
    return [(finding.severity, finding.code) for finding in run.findings]


@jit
def tile_sums(x, sums_padding):
    out = nl.ndarray((128, 21), nl.float32, nl.shared_hbm)
    for at in range(21):
        width = min(64, x.shape[1] - 64 * at)
        tile = nl.ndarray((128, 64), nl.float32)
        nisa.dma_copy(tile[:, :width], x[:, 64 * at : 64 * at + width])
        nl.store(out[:, at : at + 1], nl.sum(tile if sums_padding else tile[:, :width], axis=1, keepdims=True))
    return out


def test_a_short_last_tile_does_not_inherit_from_the_tile_that_had_its_place():
    with pytest.raises(tiletime.KernelFault) as fault:
        tile_sums(X, sums_padding=True)
    [finding] = fault.value.run.findings
    assert finding.message == "undefined data from `tile` reaches the output `out`"
    assert "those bytes hold what an earlier `tile` left there" in finding.notes


def test_a_short_last_tile_may_be_used_as_far_as_it_was_loaded(npu):
    expected = np.pad(X, ((0, 0), (0, 24))).reshape(128, 21, 64).sum(axis=2)
    np.testing.assert_array_equal(tile_sums(X, sums_padding=False), expected)
    assert kinds(npu.runs[0]) == []


def test_a_tile_that_is_cleared_only_on_the_first_turn_is_one_finding():
    @jit
    def kernel(x):
        for at in range(20):
            total = nl.ndarray((128, 64), nl.float32)
            if at == 0:
                nisa.memset(total, 0)
            nisa.tensor_tensor(total, total, nl.load(x[:, 64 * at : 64 * at + 64]), nl.add)
            nl.store(x[:, 64 * at : 64 * at + 64], total)

    with pytest.raises(tiletime.KernelFault) as fault:
        kernel(X.copy())
    assert kinds(fault.value.run) == [("error", "uninit")]


def test_the_unwritten_parts_of_outputs_are_listed(npu):
    @jit
    def kernel(x):
        half = nl.ndarray((256, 8), nl.float32, nl.shared_hbm)
        forgotten = nl.ndarray((4, 4), nl.float32, nl.shared_hbm)
        nl.store(half[:128], nl.load(x[:, :8]))
        return half, forgotten

    kernel(X)
    assert [(finding.severity, finding.notes) for finding in npu.runs[0].findings] == [
        ("warning", ["unwritten: `half`[128, 0] to [255, 7]"]),
        ("warning", ["unwritten: `forgotten`[0, 0] to [3, 3]"]),
    ]


def test_an_output_cannot_be_added_to_before_it_is_written():
    @jit
    def kernel(x):
        out = nl.ndarray((128, 8), nl.float32, nl.shared_hbm)
        nl.store(out, nl.add(nl.load(out), nl.load(x[:, :8])))
        return out

    with pytest.raises(tiletime.KernelFault, match="undefined data from `out` reaches the output `out`"):
        kernel(X)


@pytest.mark.parametrize("in_psum", [True, False])
def test_only_a_matmul_may_be_added_to_psum_in_place(npu, in_psum):
    @legacy.jit
    def kernel(x):
        out = old.ndarray((64, 64), np.float32, buffer=old.shared_hbm)
        total = old.zeros((64, 64), np.float32, buffer=old.psum)
        total += old.matmul(old.load(x[:, :64]), old.load(x[:, :64]), transpose_x=True)
        total = total if in_psum else old.copy(total)
        total += old.load(x[:64, :1])
        old.store(out, total)
        return out

    np.testing.assert_array_equal(kernel(X), X[:, :64].T @ X[:, :64] + X[:64, :1])
    assert kinds(npu.runs[0]) == [("warning", "accumulator")] * in_psum


def test_a_finding_names_the_right_one_of_several_tiles_on_a_line():
    @jit
    def kernel(x):
        loaded, spare = nl.load(x), nl.ndarray(x.shape, x.dtype)
        nl.store(x, nl.add(loaded, spare))

    with pytest.raises(tiletime.KernelFault, match="from `spare`" if sys.version_info >= (3, 11) else "from `tile_"):
        kernel(X.copy())


def carried(total, x, at):
    total[...] = old.add(total, old.load(x[:, at : at + 8]))


def shifted(total, x, at):
    total[:, at + 1] = old.add(total[:, at], 1.0)


def overwritten(total, x, at):
    total[...] = old.load(x[:, at : at + 8])


def summed(total, x, at):
    total += old.load(x[:, at : at + 8])


def interleaved(total, x, at):
    total[:, at::4] = old.add(total[:, at::4], 1.0)


@pytest.mark.parametrize(
    ("turn", "expected"),
    [(carried, ["error"]), (shifted, ["error"]), (overwritten, ["warning"]), (summed, []), (interleaved, [])],
)
def test_the_turns_of_an_affine_range_must_be_independent(npu, turn, expected):
    @legacy.jit
    def kernel(x, loop):
        out, total = old.ndarray((128, 8), np.float32, buffer=old.shared_hbm), old.zeros((128, 8), np.float32)
        for at in loop(3):
            turn(total, x, at)
        old.store(out, total)
        return out

    kernel(X, old.sequential_range)
    with contextlib.suppress(tiletime.KernelFault):
        kernel(X, old.affine_range)
    assert list(map(kinds, npu.runs)) == [[], [(severity, "race") for severity in expected]]


def test_the_instances_of_a_grid_must_be_independent():
    with pytest.raises(tiletime.KernelFault, match="one instance of the grid reads elements of `x`"):
        legacy.jit(lambda x: old.store(x, old.load(x) + 1))[2](X.copy())


def test_a_tile_dies_with_the_turn_that_made_it(npu):
    @legacy.jit
    def kernel(x):
        total = old.load(x)
        for _ in old.sequential_range(2):
            total = total + 1
        old.store(x, total)

    kernel(X.copy())
    assert set(kinds(npu.runs[0])) == {("warning", "illegal")}
