"""`nki.jit`, the functions of `nki.language`, loops and cores."""

import dataclasses
import importlib
import sys
import types

import ml_dtypes
import numpy as np
import pytest

import tiletime
from tiletime import _nki as nki
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-3, 3, (2, 64, 48)).astype(np.float32)


def computed(function, *arrays, chip=None):
    @nki.jit(platform_target=chip)
    def kernel(*tensors):
        result = function(*map(nl.load, tensors))
        out = nl.ndarray(result.shape, result.dtype, nl.shared_hbm)
        nl.store(out, result)
        return out

    return kernel(*arrays)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("chip", ["trn1", "trn2"])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (nl.subtract, X - Y),
        (nl.divide, X / Y),
        (nl.mod, np.mod(X, Y)),
        (nl.fmod, np.fmod(X, Y)),
        (lambda x, y: nl.mod(x, -0.75), np.mod(X, -0.75)),
        (lambda x, y: nl.fmod(2.5, y), np.fmod(2.5, Y)),
        (lambda x, y: nl.subtract(2.0, x), 2 - X),
        (lambda x, y: nl.subtract(x[:, :1], y), X[:, :1] - Y),
        (lambda x, y: nl.maximum(x[:1], y), np.maximum(X[:1], Y)),
        (lambda x, y: nl.power(nl.abs(x), y), np.abs(X) ** Y),
        (lambda x, y: nl.where(nl.less(x, y), x, y), np.minimum(X, Y)),
        (lambda x, y: nl.cos(x), np.cos(X)),
        (lambda x, y: nl.sin(nl.multiply(x, 64.0)), np.sin(64 * X)),
        (lambda x, y: nl.cos(nl.multiply(x, 64.0)), np.cos(64 * X)),
        (lambda x, y: nl.rsqrt(nl.exp(x)), np.exp(-X / 2)),
        (lambda x, y: nl.tan(nl.multiply(x, 0.25)), np.tan(X / 4)),
        (lambda x, y: nl.floor(nl.multiply(x, nl.exp(nl.multiply(y, 0.0)))), np.floor(X)),
        (lambda x, y: nl.ceil(nl.multiply(x, 2.0**40)), X * 2.0**40),
        (lambda x, y: nl.trunc(nl.negative(x)), np.trunc(-X)),
        (lambda x, y: nl.mean(x.reshape((64, 6, 8)), axis=2), X.reshape(64, 6, 8).mean(axis=2)),
        (lambda x, y: nl.var(x, axis=1), X.var(axis=1, keepdims=True)),
        (lambda x, y: nl.softmax(x), softmax(X)),
        (lambda x, y: nl.rms_norm(x, y[:1], 1, 48), X / np.sqrt((X * X).mean(axis=1, keepdims=True)) * Y[:1]),
        (lambda x, y: nl.matmul(x, nl.transpose(y)), X @ Y.T),
    ],
)
def test_a_function_matches_numpy(function, expected, chip, npu):
    np.testing.assert_allclose(computed(function, X, Y, chip=chip), expected, rtol=1e-4, atol=2e-5)
    assert all("current compiler does not take" in finding.message for finding in npu.runs[0].findings)


@pytest.mark.parametrize("divisor", [7, 41, 47])
def test_whole_quotients_of_integers_are_exact(divisor, npu):
    n = np.arange(-2048, 2048, dtype=np.int32).reshape(32, 128)
    np.testing.assert_array_equal(computed(lambda x: nl.mod(x, divisor), n), n % divisor)
    np.testing.assert_array_equal(computed(lambda x: nl.floor(nl.divide(x, divisor, nl.float32)), n), n // divisor)


def test_32_bit_integers_keep_their_bits(npu):
    a, b = RNG.integers(2**28, 2**29, (2, 16, 8), np.int32)
    np.testing.assert_array_equal(computed(lambda x, y: nl.copy(nl.add(x, y)), a, b), a + b)
    np.testing.assert_array_equal(computed(lambda x, y: nl.bitwise_xor(x, nl.right_shift(y, 3)), a, b), a ^ b >> 3)


@pytest.mark.parametrize("chip", ["trn1", "trn2"])
def test_a_transposing_load(chip, npu):
    @nki.jit(platform_target=chip)
    def kernel(x):
        out = nl.ndarray(x.shape[::-1], x.dtype, nl.shared_hbm)
        nl.store(out, nl.load_transpose2d(x))
        return out

    x = RNG.standard_normal((300, 40)).astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(kernel(x), x.T)


def test_a_sum_in_psum_goes_on_through_a_loop_and_starts_again_in_the_next(npu):
    @nki.jit
    def kernel(x, turns):
        out = nl.ndarray((3, 48, 48), nl.float32, nl.shared_hbm)
        for outer in nl.dynamic_range(3):
            total = nl.ndarray((48, 48), nl.float32, nl.psum)
            for inner in nl.dynamic_range(0, nisa.scalar_load(turns) * 16, 16):
                rows = nl.load(x[nl.ds(inner, 16)])
                nisa.nc_matmul(total, rows, rows)
            nl.store(out[outer], total)
        return out

    np.testing.assert_allclose(kernel(X, np.array([3], np.int32)), [X[:48].T @ X[:48]] * 3, atol=1e-4)


def test_a_while_loop_tests_first(npu):
    @nki.jit
    def halvings(n):
        count = nl.zeros((1, 1), nl.int32)

        def halve(left):
            nisa.tensor_scalar(count, count, nl.add, 1)
            return left // 2

        nisa.register_load(register := nisa.register_alloc(), n)
        nl.while_loop(register, halve)
        nisa.register_store(n, nisa.scalar_load(count))
        return n

    assert [halvings(np.array([n], np.int32))[0] for n in (0, 1, 100)] == [0, 1, 7]


def test_what_a_loop_makes_dies_with_it(npu):
    @nki.jit
    def kernel(x):
        for _ in nl.dynamic_range(2):
            tile = nl.load(x)
        nl.store(x, tile)

    with pytest.raises(nisa.NkiValidationError, match="`tile` is used after the loop"):
        kernel(X.copy())
    assert npu.runs[0].status == "not-compiled"


def test_a_barrier_orders_the_two_cores(npu):
    @nki.jit
    def swap(x):
        me = nl.program_id(0)
        assert (nl.num_programs(0), nl.program_ndim()) == (2, 1)
        mailbox, out = nl.empty_like(x, buffer=nl.shared_hbm), nl.empty_like(x, buffer=nl.shared_hbm)
        nl.store(mailbox[me], nl.load(x[me]))
        nisa.core_barrier(mailbox, (0, 1))
        nl.store(out[me], nl.load(mailbox[1 - me]))
        return out

    np.testing.assert_array_equal(swap[2](np.stack([X, Y])), [Y, X])
    assert not npu.runs[0].findings


def test_zeroing_psum_before_a_sum_is_harmless(npu):
    def gram(x):
        total = nl.zeros((48, 48), nl.float32, nl.psum)
        for start in (0, 32):
            nisa.nc_matmul(total, x[start : start + 32], x[start : start + 32])
        return total

    np.testing.assert_allclose(computed(gram, X), X.T @ X, atol=1e-4)
    assert not npu.runs[0].findings


def test_a_collective_is_refused_by_name_and_line(npu):
    @nki.jit
    def kernel(x):
        nki.collectives.all_reduce([x], [x], nki.collectives.ReplicaGroup([[0, 1]]), nl.add)

    with pytest.raises(tiletime.UnsupportedError, match="`all_reduce`") as raised:
        kernel(X)
    assert raised.value.site == (__file__, kernel.func.__code__.co_firstlineno + 2)
    assert npu.runs[0].status == "unsupported"


def test_arguments_nest_and_results_keep_their_kind(npu, capsys):
    torch = pytest.importorskip("torch")

    @nki.jit
    def inner(tiles):
        return nl.add(*tiles)

    @nki.jit
    def kernel(pair, *, offset):
        out = nl.ndarray((64, 48), nl.bfloat16, nl.shared_hbm)
        nl.store(out, nl.add(inner([nl.load(x) for x in pair]), nl.load(nl.shared_constant(offset * np.float32(X)))))
        nl.device_print("corner", out[0, :1])
        return out.reshape((-1,)), [out[1:3], "text"]

    flat, [rows, text] = kernel((torch.ones(64, 48), torch.ones(48, 64).T), offset=0)
    assert (flat.dtype, flat.shape, rows.shape, text) == (torch.bfloat16, (64 * 48,), (2, 48), "text")
    assert (flat == 2).all() and (rows == 2).all() and len(npu.runs) == 1
    assert capsys.readouterr().out.startswith("corner\ntensor([2.]")


def test_the_chip_comes_from_the_device_or_else_from_neurons_settings(monkeypatch):
    generation = nki.simulate(lambda: nisa.get_nc_version())
    assert generation() == nisa.nc_version.gen3
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "gen4")
    assert generation() == nisa.nc_version.gen4
    with tiletime.device("trn1"):
        assert (generation(), nl.tile_size.sbuf_fmax_bytes) == (nisa.nc_version.gen2, 180_224)
    with tiletime.device("ascend950pr"), pytest.raises(tiletime.UnsupportedError, match="NKI on ascend950pr"):
        generation()


def test_the_name_nki_is_ours_only_while_a_device_is_active(monkeypatch):
    monkeypatch.setitem(sys.modules, "nki", real := types.ModuleType("nki"))
    with tiletime.device():
        assert importlib.import_module("nki.language") is nl and importlib.import_module("nki") is nki
        with pytest.raises(ModuleNotFoundError, match=r"nki\.nothing"):
            importlib.import_module("nki.nothing")
    assert sys.modules["nki"] is real and "nki.language" not in sys.modules


def test_a_python_while_on_a_register_runs_on_the_chip(npu):
    @nki.jit
    def doubled(x, turns):
        tile, left = nl.load(x), nl.load(turns)
        nisa.register_load(more := nisa.register_alloc(), left)
        while more:
            nisa.tensor_tensor(tile, tile, tile, nl.add)
            nisa.tensor_scalar(left, left, nl.subtract, 1)
            nisa.register_load(more, left)
        nl.store(x, tile)
        return x

    for turns in 0, 3:
        np.testing.assert_array_equal(doubled(X.copy(), np.array([[turns]], np.int32)), X * 2**turns)


def test_a_register_in_an_if_is_refused():
    with pytest.raises(tiletime.UnsupportedError, match="a register in Python control flow"):
        nki.jit(lambda: 1 if nisa.register_alloc(1) else 0)()


def test_modes_may_be_given_by_number(npu):
    @nki.jit
    def kernel(x, dge):
        out = nl.empty_like(x, buffer=nl.shared_hbm)
        nisa.dma_copy(out, x, dge_mode=dge)
        return out

    np.testing.assert_array_equal(kernel(X, 1), X)
    kernel(X, nisa.dge_mode.swdge), kernel(X, nisa.dge_mode.none)
    assert npu.runs[0].cycles == npu.runs[1].cycles != npu.runs[2].cycles
    with pytest.raises(TypeError, match=r"nisa\.dge_mode"):
        kernel(X, 9)


def test_a_tile_placed_by_hand_needs_only_its_elements_alignment(npu):
    def copied(x):
        nisa.tensor_copy(placed := nl.ndarray(x.shape, x.dtype, address=(0, 2)), x)
        return placed

    np.testing.assert_array_equal(computed(copied, np.float16(X)), np.float16(X))
    with pytest.raises(nisa.NkiValidationError, match="not aligned to 4 bytes"):
        computed(copied, X)


def test_an_object_holds_tensors_and_each_core_gets_its_own(npu):
    @dataclasses.dataclass
    class Job(nl.NKIObject):
        source: nl.NkiTensor
        rows: list
        unset: int

    @nki.jit
    def kernel(job):
        job.rows.append(nl.program_id(0))
        [row] = job.rows
        out = nl.empty_like(job.source, buffer=nl.shared_hbm)
        nl.store(out[row], nl.load(job.source[1 - row]))
        return out

    job = Job(np.stack([X, Y]), rows=[])
    np.testing.assert_array_equal(kernel[2](job), [Y, X])
    assert (job.rows, job.unset) == ([], None)


def test_a_record_type_names_a_packed_type():
    words = np.arange(32, dtype=np.uint32).reshape(4, 8)

    def same(x):
        assert x.dtype == nl.float8_e5m2_x4
        return x

    np.testing.assert_array_equal(computed(same, words.view([("float8_e5m2_x4", "u4")])), words)


def test_recording_counts_in_host_seconds(npu, monkeypatch):
    clock = types.SimpleNamespace(now=0.0)
    monkeypatch.setattr(nki.kernel, "time", types.SimpleNamespace(perf_counter=lambda: clock.now))
    nki.jit(lambda: setattr(clock, "now", 1e6))()
    assert npu.runs[0].host_seconds >= 1e6


def test_engines_and_the_registers_loads_and_stores_wait_for_each_other(npu):
    def kernel(x):
        first = nisa.scalar_load(x[:, :1])
        nisa.memset(x[:, :1], 5)
        nisa.scalar_store(x[:, 1:], first + 1)
        return nl.add(x, x)

    np.testing.assert_array_equal(computed(kernel, np.array([[3, 0]], np.int32)), [[10, 8]])


def test_the_arguments_of_nki_0_2_are_taken():
    @nki.jit
    def kernel(x, total):
        nisa.tensor_copy(dst=(copy := nl.ndarray(x.shape, x.dtype)), src=nl.load(x), dtype=x.dtype)
        nisa.dma_copy(dst=total, src=copy, dst_rmw_op=nl.add)
        return total

    np.testing.assert_array_equal(kernel(X, Y.copy()), X + Y)


def test_cores_that_repeat_each_others_write_and_read_it_back_get_a_warning(npu):
    @nki.jit
    def kernel(x, step):
        me = nl.program_id(0)
        scratch, out = nl.empty_like(x, buffer=nl.shared_hbm), nl.ndarray((2, *x.shape), x.dtype, nl.shared_hbm)
        nl.store(scratch, nl.add(nl.load(x), step * me))
        nl.store(out[me], nl.load(scratch))
        return out

    np.testing.assert_array_equal(kernel[2](X, 0.0), [X, X])
    assert [(found.code, found.severity) for found in npu.runs[0].findings] == [("race", "warning")] * 2
    with pytest.raises(tiletime.KernelFault, match="may still be reading it"):
        kernel[2](X, 1.0)


def test_a_barrier_may_guard_a_tile(npu):
    @nki.jit
    def kernel(x, out):
        nisa.core_barrier(tile := nl.load(x), (0, 1))
        nl.store(out[nl.program_id(0)], tile)
        return out

    np.testing.assert_array_equal(kernel[2](X, np.stack([Y, Y])), [X, X])


def test_cores_that_both_store_the_unwritten_partitions_of_mx_scales_race():
    @nki.jit(platform_target="trn3")
    def kernel(x, rows):
        data, scales = nl.ndarray((32, 12), nl.float8_e4m3fn_x4), nl.ndarray((32, 12), nl.uint8)
        nisa.quantize_mx(data, nl.load(x), scales)
        nl.store(out := nl.ndarray((rows, 12), nl.uint8, nl.shared_hbm), scales[:rows])
        return out

    ones = np.ones((32, 48), np.float16)
    np.testing.assert_array_equal(kernel[2](ones, 4), np.full((4, 12), 127 - 7))
    with pytest.raises(tiletime.KernelFault, match=r"error\[race\]"):
        kernel[2](ones, 32)


def test_a_python_loop_that_never_ends_is_refused_at_its_line(npu, monkeypatch):
    monkeypatch.setattr("tiletime._nki.trace._MAX_INSTRUCTIONS", 100)

    def endless(x):
        while True:
            x = nl.exp(x)

    with pytest.raises(tiletime.UnsupportedError, match="unrolls to more than 100") as refusal:
        computed(endless, X)
    assert refusal.value.site[1] == endless.__code__.co_firstlineno + 2
