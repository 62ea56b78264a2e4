"""What AWS's compilers and tools do to a kernel's time."""

import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tiletime
from tiletime import _nki as nki
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl
from tiletime._nki import legacy
from tiletime._nki.legacy import isa as old_isa
from tiletime._nki.legacy import language as old

X = np.random.default_rng(0).integers(-3, 4, (4, 128, 64)).astype(np.float32)


def invariant_square(x, out):
    for at in range(4):
        old.store(out[at], old.square(old.load(x[0])))


def test_only_the_older_compiler_computes_an_invariant_once(npu):
    skip = legacy.compiler.skip_middle_end_transformations
    kernels = [legacy.jit(invariant_square), skip(legacy.jit(invariant_square)), legacy.jit(skip(invariant_square))]
    for kernel in kernels:
        kernel(X, out := np.zeros_like(X))
        assert (out == X[0] ** 2).all()
    assert [run.instructions for run in npu.runs] == [1 + 1 + 4, 1 + 4 + 4, 1 + 4 + 4]


def test_work_is_not_shared_once_its_source_has_changed(npu):
    legacy.jit(invariant_square)(x := X.copy(), x)
    assert (x[0] == X[0] ** 2).all() and (x[1:] == X[0] ** 4).all()


def repetitive_steps(api, seed, x, out):
    """So few operands that many results repeat, while some tiles change in place."""
    rng, tiles = random.Random(seed), [api.load(x[0])]
    for at in range(out.shape[0]):
        a, b, step = rng.choice(tiles[-3:]), rng.choice(tiles[:2]), rng.randrange(6)
        if step < 2:
            tiles.append(api.load(x[step]))
        elif step < 4:
            tiles.append(api.maximum(a, b) if step == 2 else api.negative(b))
        elif step == 4:
            a[:, :32] = api.negative(b[:, 32:])
        else:
            api.store(x[1], a)
        api.store(out[at], rng.choice(tiles))


class OnHost:
    load, maximum, negative, store = map(staticmethod, (np.copy, np.maximum, np.negative, np.copyto))


def test_sharing_work_never_changes_a_value(npu):
    kernel = legacy.jit(lambda x, out, seed: repetitive_steps(old, seed, x, out))
    for seed in range(40):
        expected, out = np.zeros((2, 20, 128, 64), np.float32)
        repetitive_steps(OnHost, seed, X.copy(), expected)
        kernel(X.copy(), out, seed)
        np.testing.assert_array_equal(out, expected, err_msg=f"seed {seed}")


def test_a_load_that_is_slower_than_the_compiler_expects_stalls_its_reader():
    """Each multiply takes 0.86 us, which is longer than a load's turn with either kind of descriptor."""

    @nki.jit
    def kernel(x, mode):
        right, total = nl.ones((128, 512), nl.float32), nl.ndarray((128, 512), nl.float32, nl.psum)
        for at in range(x.shape[0]):
            left = nl.ndarray((128, 128), nl.float32)
            nisa.dma_copy(left, x[at], dge_mode=mode)
            nisa.nc_matmul(total, left, right)

    with tiletime.device("trn2", values=False, checks=False) as npu:
        for mode in (nisa.dge_mode.none, nisa.dge_mode.hwdge):
            kernel(np.zeros((200, 128, 128), np.float32), mode)
    prebuilt, generated = (run.time_us - run.launch_us for run in npu.runs)
    assert prebuilt == pytest.approx(200 * 0.86, rel=0.12)
    assert generated > 1.15 * prebuilt


def test_the_older_api_builds_descriptors_on_gpsimd_unless_told_not_to(npu, monkeypatch):
    def copy(x):
        old.store(x[1], old.load(x[0]))

    legacy.jit(copy)(X.copy())
    legacy.baremetal(copy, additional_compile_opt="--disable-dge")(X.copy())
    monkeypatch.setenv("NEURON_CC_FLAGS", "--disable-dge")
    legacy.jit(copy)(X.copy())
    built, by_option, by_variable = (run.pipes["gpsimd"].busy_cycles for run in npu.runs)
    assert by_option == by_variable < built / 2


def test_a_benchmark_leaves_out_the_cost_of_profiling(npu):
    for launch in (legacy.baremetal, legacy.benchmark):
        launch(invariant_square)(X, np.zeros_like(X))
    profiled, benchmarked = npu.runs
    assert profiled.cycles == benchmarked.cycles and profiled.time_us > benchmarked.time_us


def command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "tiletime", *arguments], text=True)


@pytest.mark.parametrize("chip", ["trn2", "trn3"])
def test_every_output_says_when_no_time_was_measured_on_the_chip(chip, tmp_path):
    kernel = tmp_path / "fill.tile"
    kernel.write_text("tile 1\nbuffer a: f32[128, 8] in SBUF\nneuron { memset a, 1 }\n")
    files = {option: str(tmp_path / name) for option, name in [("--json", "a.json"), ("--trace", "a.trace")]}
    commands = [["run", kernel, "--chip", chip, *sum(files.items(), ())], ["diff", *[files["--json"]] * 2]]
    texts = [command(*arguments) for arguments in [*commands, ["chips", chip]]]
    texts += [Path(file).read_bytes().decode(errors="replace") for file in files.values()]
    assert ["unmeasured" in text for text in texts] == [chip == "trn3"] * 5


def test_the_quick_cases_stay_near_their_measurements_and_in_their_order():
    folder = Path(__file__).parents[3] / "validation"
    arguments = [folder / "report.py", folder / "trainium" / "cases.csv", "--quick", "--limit", "6"]
    table = subprocess.check_output([sys.executable, *arguments], text=True)
    steps = re.findall(r"\| ([+-])\d+% \| ([+-])[\d.]+% \| (?:yes|\*\*no\*\*) \|", table)
    assert steps and all(measured == predicted for measured, predicted in steps)


def sliding_sums(x, out, loop, step):
    tile, result = old.load(x[0]), old.zeros((128, 64), np.float32)
    weights = old.load(x[1, :, :3])
    for at in loop(30):
        result[:, step * at] = old.sum(old.multiply(tile[:, at : at + 3], weights), axis=1) + result[:, step * at]
    old.store(out, result)


def test_the_older_compiler_merges_turns_that_each_compute_one_column(npu):
    sums = (np.lib.stride_tricks.sliding_window_view(X[0, :, :32], 3, axis=1) * X[1, :, None, :3]).sum(axis=2)
    for loop in (old.affine_range, old.sequential_range):
        legacy.jit(sliding_sums)(X, out := np.zeros_like(X[0]), loop, 2)
        assert (out[:, :60:2] == sums).all() and not out[:, 1::2].any()
    assert [run.instructions for run in npu.runs] == [4 + 3, 4 + 3 * 30]


def test_turns_that_add_to_the_same_column_are_not_merged(npu):
    @legacy.jit
    def kernel(x):
        tile = old.load(x)
        for at in old.affine_range(8):
            tile[:, at : at + 2] += 1
        old.store(x, tile)

    kernel(x := np.zeros((128, 9), np.float32))
    assert (x == [1, *[2] * 7, 1]).all()


def test_two_engines_work_side_by_side_on_columns_that_interleave(npu):
    @nki.jit
    def scaled(x, interleaved):
        tile, out = nl.load(x), nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        left, right = (tile[:, 0::2], tile[:, 1::2]) if interleaved else (tile[:, :32], tile[:, 32:])
        for _ in range(40):
            nisa.activation(left, nl.copy, left, scale=2.0)
            nisa.tensor_scalar(right, right, nl.multiply, 2.0, engine=nisa.engine.vector)
        nl.store(out, tile)
        return out

    for interleaved in False, True:
        np.testing.assert_array_equal(scaled(X[0], interleaved), X[0] * np.float32(2**40))
    assert npu.runs[1].cycles < 1.2 * npu.runs[0].cycles


def test_the_older_compiler_makes_no_copy_of_a_result_that_is_assigned(npu):
    @legacy.jit
    def kernel(x, out, sums):
        tile, total = old.load(x), old.ndarray((128, 1), np.float32)
        squares, narrow = old.ndarray(x.shape, np.float32), old.ndarray(x.shape, np.float16)
        squares[...] = old_isa.activation_reduce(old.square, tile, reduce_op=np.add, reduce_res=total)
        narrow[...] = old_isa.tensor_copy(old_isa.tensor_copy(old.add(squares, tile)))
        old.store(out, narrow)
        old.store(sums, total)

    kernel(X[0], out := np.zeros(X[0].shape, np.float16), sums := np.zeros((128, 1), np.float32))
    assert (out == X[0] ** 2 + X[0]).all() and (sums[:, 0] == (X[0] ** 2).sum(axis=1)).all()
    assert npu.runs[0].instructions == 1 + 2 + 2


def test_a_copy_stays_if_it_rounds_again_or_shifts_its_source(npu):
    @legacy.jit
    def kernel(x, out):
        tile, rounded = old.load(x), old.ndarray(x.shape, np.float32)
        rounded[...] = old.copy(tile, dtype=np.float16)
        shifted = old.copy(rounded[:, :-1])
        rounded[:, 1:] = shifted.reshape((128, 1, 63)).reshape((128, 63))
        old.store(out, rounded)

    kernel(x := X[0] / 3, out := np.zeros_like(x))
    assert (out[:, 1:] == x[:, :-1].astype(np.float16)).all()
    assert npu.runs[0].instructions == 1 + 4 + 1


def test_turns_that_load_windows_of_an_image_are_not_merged(npu):
    @legacy.jit
    def kernel(images, out):
        for at in old.affine_range(4):
            old.store(out[at], old.sum(old.load(images[at, :, :2, :2]), axis=(1, 2)).reshape((128, 1)))

    kernel(images := X.reshape(4, 128, 8, 8), out := np.zeros((4, 128, 1), np.float32))
    assert (out[..., 0] == images[..., :2, :2].sum(axis=(2, 3))).all()
    assert npu.runs[0].instructions == 4 * 3


def test_copies_out_of_psum_go_to_scalar_while_it_keeps_up(npu):
    @legacy.jit
    def kernel(x, out):
        for at in old.affine_range(4):
            old.store(out[at], old.copy(old_isa.nc_transpose(old.load(x[at]))))

    kernel(x := np.tile(X, 2), out := np.zeros_like(x))
    assert (out == x.transpose(0, 2, 1)).all()
    assert npu.runs[0].pipes["scalar"].busy_cycles > 0 == npu.runs[0].pipes["vector"].busy_cycles
