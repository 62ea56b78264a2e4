"""`neuronxcc.nki`."""

import functools
import importlib
import logging

import numpy as np
import pytest

import tiletime
from tiletime._nki import legacy as nki
from tiletime._nki.legacy import isa as nisa
from tiletime._nki.legacy import language as nl

pytestmark = pytest.mark.usefixtures("npu")
X = np.random.default_rng(0).integers(-9, 10, (200, 300)).astype(np.float32)


def output(*shape):
    return nl.ndarray(shape, dtype=np.float32, buffer=nl.shared_hbm)


def test_masks_cut_ragged_tiles_and_assignments_cost_no_copy(npu):
    @nki.jit
    def kernel(x):
        out, (p, f) = output(200, 300), nl.mgrid[0:128, 0:256]
        tiles = nl.ndarray((2, 2, nl.par_dim(128), 256), dtype=x.dtype)
        for i in nl.affine_range(2):
            for j in nl.affine_range(2):
                inside = (128 * i + p < 200) & (299 - 256 * j - f >= 0)
                tiles[i, j, p, f] = nl.load(x[128 * i + p, 256 * j + f], mask=inside)
                tiles[i, j] = nisa.tensor_scalar(tiles[i, j], np.multiply, 3, mask=inside)
                nl.store(out[128 * i + p, 256 * j + f], value=tiles[i, j], mask=inside)
        return out

    np.testing.assert_array_equal(kernel(X), 3 * X)
    assert (npu.runs[0].instructions, npu.runs[0].findings) == (4 * 3, [])


def test_an_index_outside_its_axis_needs_a_mask():
    with pytest.raises(IndexError, match="from 128 to 255 leave an axis of size 200"):
        nki.jit(lambda x: nl.load(x[128 + nl.arange(128)[:, None], nl.arange(8)[None, :]]))(X)


def test_a_mask_that_is_no_rectangle_is_refused():
    p, f = nl.mgrid[0:8, 0:8]
    with pytest.raises(tiletime.UnsupportedError, match="no rectangle"):
        nki.jit(lambda x: nl.load(x[p, f], mask=p < f))(X)


def test_a_result_that_was_assigned_keeps_its_own_value():
    @nki.jit
    def kernel(x):
        out, kept = output(2, 128, 300), nl.ndarray((128, 300), dtype=x.dtype)
        loaded = nl.load(x[:128])
        kept[...] = loaded
        kept *= 2
        nl.store(out[0], loaded)
        nl.store(out[1], kept)
        return out

    np.testing.assert_array_equal(kernel(X), [X[:128], 2 * X[:128]])


@pytest.mark.parametrize("start", [0, 5])
def test_adding_a_matmul_to_psum_accumulates(start, npu):
    @nki.jit
    def kernel(x):
        out, total = output(128, 300), nl.full((128, 300), start, np.float32, buffer=nl.psum)
        for k in nl.affine_range(2):
            rows = nl.load(x[nl.ds(100 * k, 100), :])
            total += nisa.nc_matmul(rows[:, :128], rows)
        nl.store(out, total)
        return out

    np.testing.assert_array_equal(kernel(X), start + X[:, :128].T @ X)
    assert not npu.runs[0].findings
    assert start or npu.runs[0].instructions == 2 * 2 + 2


def test_loop_reduce_folds_into_its_target_or_into_its_result():
    @nki.jit
    def kernel(x):
        out, largest = output(3, 100, 100), nl.ndarray((2, nl.par_dim(100), 100), dtype=x.dtype)
        for j in nl.affine_range(3):
            for i in nl.affine_range(2):
                tile = nl.load(x[nl.ds(100 * i, 100), nl.ds(100 * j, 100)])
                largest[i] = nl.loop_reduce(tile, op=np.max, loop_indices=[j])
                total = nl.loop_reduce(tile, op=np.add, loop_indices=[i, j])
        for at, result in enumerate([largest[0], largest[1], total]):
            nl.store(out[at], result)
        return out

    tiles = X.reshape(2, 100, 3, 100)
    np.testing.assert_array_equal(kernel(X), [*tiles.max(axis=2), tiles.sum(axis=(0, 2))])


def test_gathers_iota_and_affine_select():
    @nki.jit
    def kernel(x):
        out, (p, f) = output(64, 64), nl.mgrid[0:64, 0:64]
        rows = nisa.iota(199 - 3 * nl.arange(64)[:, None], dtype=np.int32)
        nl.store(out, nisa.affine_select(f <= p, nl.load(x[rows, f + 5]), 0.0))
        return out

    np.testing.assert_array_equal(kernel(X), np.tril(X[199::-3][:64, 5:69]))


@pytest.mark.parametrize("grid", [(2, 3), (nl.nc(2), 3), (nl.spmd_dim(1, nl.nc(2)), 3)])
def test_every_instance_of_a_grid_runs(grid):
    @nki.jit
    def kernel(x):
        out, part = output(200, 300), tuple(nl.ds(100 * nl.program_id(axis), 100) for axis in (0, 1))
        nl.store(out[part], -nl.load(x[part]))
        return out

    np.testing.assert_array_equal(nki.simulate_kernel(kernel[grid], X), -X)


@pytest.mark.parametrize(("slots", "fits"), [(2, True), (1, False)])
def test_blocks_take_turns_in_the_addresses_of_mod_alloc(slots, fits, npu):
    @nki.benchmark
    def kernel(x):
        buffer = nki.compiler.sbuf.mod_alloc(base_addr=0, num_free_tiles=(slots,))
        out, tiles = output(2, 100, 300), nl.ndarray((2, nl.par_dim(100), 300), dtype=x.dtype, buffer=buffer)
        for i in range(2):
            tiles[i] = nl.load(x[nl.ds(100 * i, 100), :])
        for i in range(2):
            nl.store(out[i], tiles[i])
        return out

    if fits:
        np.testing.assert_array_equal(kernel(X).reshape(X.shape), X)
        assert kernel.benchmark_result.nc_latency.get_latency_percentile(50) == npu.runs[0].time_us
    else:
        with pytest.raises(tiletime.KernelFault, match="overlap"):
            kernel(X)


@pytest.mark.parametrize("keepdims", [False, True])
def test_any_free_axes_can_be_reduced(keepdims):
    expected = X[:6, :240].reshape(6, 4, 3, 10, 2).max(axis=(1, 3), keepdims=keepdims)

    @nki.jit
    def kernel(x):
        out = output(*expected.shape)
        nl.store(out, nl.max(nl.load(x), axis=[1, 3], keepdims=keepdims))
        return out

    np.testing.assert_array_equal(kernel(X[:6, :240].reshape(6, 4, 3, 10, 2)), expected)


def test_an_operand_with_more_axes_than_a_pattern_is_taken_in_pieces():
    x = X.reshape(-1)[: 4 * 3**6].reshape(4, *[3] * 6)
    corner = (slice(None), *[slice(0, 2)] * 6)

    @nki.jit
    def kernel(x):
        tile, out = nl.load(x), output(*x.shape)
        tile[corner] = nl.negative(tile[corner]) * 2 + tile[corner]
        nl.store(out, tile)
        return out

    expected = x.copy()
    expected[corner] *= -1
    np.testing.assert_array_equal(kernel(x), expected)


def test_operands_leave_psum_where_their_engine_cannot_read_it():
    x = X[:64, :64]

    @nki.jit
    def kernel(x):
        tile, out, (row, column) = nl.load(x), output(2, 64, 64), nl.mgrid[0:64, 0:64]
        gram = nisa.nc_matmul(tile, tile)
        nl.store(out[0], nisa.affine_select(row >= column, gram, 0.0))
        nl.store(out[1], nisa.nc_matmul(gram, tile))
        return out

    np.testing.assert_array_equal(kernel(x), [np.tril(x.T @ x), x.T @ x @ x])


def test_an_allocating_function_gets_its_arguments_by_name():
    asked = []

    def place(base, idx, pdim_size, fdim_size):
        asked.append((base, idx, pdim_size, fdim_size))
        return 0, base

    @nki.jit
    def kernel():
        buffer = nki.compiler.sbuf.alloc(functools.partial(place, base=4096))
        nl.ndarray((3, nl.par_dim(8), 16), np.float32, buffer=buffer)[2] = 0

    kernel()
    assert asked == [(4096, (2,), 8, 64)]


def test_an_address_that_a_traced_loop_counts_up_stays_the_same(npu):
    @nki.jit
    def kernel(loop):
        address = 0
        for _ in loop(3):
            for _ in nl.static_range(2):
                nl.ndarray((8, 10_000), np.float32, buffer=nki.compiler.sbuf.mod_alloc(base_addr=address))[...] = 0
                address += 40_000

    kernel(nl.affine_range)
    assert npu.runs[0].memories["SBUF"].peak_bytes == 80_000
    with pytest.raises(tiletime.KernelFault, match="capacity"):
        kernel(nl.static_range)


def test_a_wide_transpose_on_vector_is_split():
    @nki.jit
    def kernel(x):
        nl.store(out := output(70, 100), nisa.nc_transpose(nl.load(x), engine=nisa.vector_engine))
        return out

    np.testing.assert_array_equal(kernel(X[:100, :70]), X[:100, :70].T)


@pytest.mark.parametrize(
    "index", [lambda f: f // 3, lambda f: f % 4 + 7, lambda f: f % 3 * 4 + f // 3, lambda f: f // 12]
)
def test_an_index_may_be_divided(index):
    @nki.jit
    def kernel(x):
        out, (p, f) = output(3, 8, 12), nl.mgrid[0:8, 0:12]
        nl.store(out[0], nl.load(x)[p, index(f)] + nl.load(x[p, f]))
        nl.store(out[1], nl.load(x[p // 2, index(f)]))
        nl.store(out[2], nisa.iota(index(f), np.float32))
        return out

    at = index(np.arange(12))
    expected = [X[:8, at] + X[:8, :12], X[np.arange(8) // 2][:, at], np.tile(at, (8, 1))]
    np.testing.assert_array_equal(kernel(X[:8]), expected)


def test_a_divided_index_that_no_pattern_follows_is_refused():
    p, f = nl.mgrid[0:8, 0:8]
    with pytest.raises(tiletime.UnsupportedError, match="divided index"):
        nki.jit(lambda x: nl.load(x[p, f // 3]))(X)


def test_a_tile_has_no_truth_value():
    with pytest.raises(ValueError, match="no truth value"):
        nki.jit(lambda x: 1 if nl.load(x[:1, :1]) else 0)(X)


def test_files_that_cannot_be_made_say_so_and_real_ones_are_kept(tmp_path, capsys):
    (trace := tmp_path / "real.ntff").write_text("measured")
    nki.benchmark(lambda x: None, save_neff_name=str(tmp_path / "k.neff"), save_trace_name=str(trace))(X)
    assert "cannot make a NEFF" in (tmp_path / "k.neff").read_text() and trace.read_text() == "measured"
    assert "--trace" in capsys.readouterr().err


def test_logging_can_be_switched_off_as_with_the_sdk():
    importlib.import_module("neuronxcc.nki")
    assert logging.OFF > logging.CRITICAL


def test_the_size_of_a_type_can_be_asked():
    import neuronxcc.nki.language.constants as constants

    assert [constants.sizeinbytes(dtype) for dtype in (nl.bfloat16, np.int32)] == [2, 4]
