"""Placement, spills, dropped loads and ordering."""

import random

import numpy as np
import pytest

import tiletime
from tiletime import _nki as nki
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl


def codes(run):
    return [finding.code for finding in run.findings]


def fault_of(kernel, *args):
    with pytest.raises(tiletime.KernelFault) as raised:
        kernel(*args)
    return raised.value.run


class OnChip:
    """Runs the steps of a random kernel as NKI."""

    def __init__(self, x, out):
        self.x, self.out = x, out

    def load(self, source, at):
        return nl.load((self.x, self.out)[source][at])

    def store(self, at, tile):
        nisa.dma_copy(self.out[at], tile)

    def combine(self, op, dst, a, b):
        nisa.tensor_tensor(dst, a, b, getattr(nl, op))

    def negated(self, tile):
        return nl.multiply(tile, -1.0)

    def copy(self, dst, src):
        nisa.tensor_copy(dst, src)

    def fill(self, dst, value):
        dst[...] = value

    def start_sum(self, a, b):
        return nl.matmul(a, b, transpose_x=True)

    def add_to_sum(self, total, a, b):
        nisa.nc_matmul(total, a, b)

    def clip(self, dst, src):
        nisa.tensor_scalar(dst, src, nl.minimum, 9.0, op1=nl.maximum, operand1=-9.0)

    def repeat(self, turns, body):
        nl.fori_loop(0, turns, lambda _: body())


class OnHost(OnChip):
    """Runs them one after another in NumPy."""

    def load(self, source, at):
        return (self.x, self.out)[source][at].copy()

    def store(self, at, tile):
        self.out[at] = tile

    def combine(self, op, dst, a, b):
        dst[...] = getattr(np, op)(a, b)

    def negated(self, tile):
        return -tile

    def copy(self, dst, src):
        dst[...] = src

    def start_sum(self, a, b):
        return a.T @ b

    def add_to_sum(self, total, a, b):
        total += a.T @ b

    def clip(self, dst, src):
        dst[...] = np.clip(src, -9, 9)

    def repeat(self, turns, body):
        for _ in range(turns):
            body()


ROWS, COLUMNS = 64, 512
STEPS = ["load"] * 3 + ["store", "combine", "negate", "copy", "fill", "start", "start", "sum", "end", "loop"]


def random_steps(machine, seed, tiles, count, depth=0):
    """All values are small whole numbers, so every order of summation is exact."""
    rng, tiles, sums = random.Random(seed), list(tiles), []

    def in_hbm(width):
        row, column = rng.choice([0, 16, 32]), rng.randrange(0, COLUMNS - width + 1, 32)
        return np.s_[row : row + 32, column : column + width]

    def part(width=32):
        tile = rng.choice(tiles)
        start = rng.randrange(0, tile.shape[1] - width + 1, 32)
        return tile[:, start : start + width]

    for _ in range(count):
        step = rng.choice(STEPS)
        if step == "load" or not tiles:
            tiles.append(machine.load(rng.random() < 0.3, in_hbm(rng.choice([32, 64, 96, 256]))))
        elif step == "store":
            tile = rng.choice(tiles)
            machine.store(in_hbm(tile.shape[1]), tile)
        elif step == "combine":
            machine.combine(rng.choice(["add", "subtract", "maximum"]), dst := part(), part(), part())
            machine.clip(dst, dst)
        elif step == "negate":
            tiles.append(machine.negated(tiles.pop(rng.randrange(len(tiles)))))
        elif step == "copy":
            machine.copy(part(), part())
        elif step == "fill":
            machine.fill(part(), rng.randrange(9))
        elif step == "start":
            sums.append(machine.start_sum(part(), part()))
        elif step == "sum" and sums and not depth:
            machine.add_to_sum(sums[-1], part(), part())
        elif step == "end" and sums:
            machine.clip(part(), sums.pop(0))
        elif step == "loop" and depth < 2 and rng.random() < 0.4:
            inner = (machine, rng.random(), tiles, count // 5, depth + 1)
            machine.repeat(rng.randrange(4), lambda inner=inner: random_steps(*inner))
    for total in sums:
        machine.clip(part(), total)
    for tile in tiles[::2]:
        machine.store(in_hbm(tile.shape[1]), tile)


@pytest.mark.parametrize(("chip", "sbuf"), [("trn1", None), ("trn3", None), ("trn2", 8192), ("trn2", 3072)])
def test_scheduling_and_placement_never_change_a_value(chip, sbuf, tmp_path):
    if sbuf:
        model = f'format = 1\nextends = "{chip}"\nmemories.SBUF.capacity = [{sbuf}, "guessed: small, to spill"]\n'
        (chip := tmp_path / "cramped.toml").write_text(model)
    kernel = nki.jit(lambda x, out, seed: random_steps(OnChip(x, out), seed, [], 100))
    with tiletime.device(chip) as npu:
        for seed in range(25):
            x, out = np.random.default_rng(seed).integers(-9, 10, (2, ROWS, COLUMNS)).astype(np.float32)
            random_steps(OnHost(x, expected := out.copy()), seed, [], 100)
            kernel(x, out, seed)
            np.testing.assert_array_equal(out, expected, err_msg=f"seed {seed}")
    # The random stores leave parts of `out` unwritten, which is advice.
    assert {found.code for run in npu.runs for found in run.findings if found.severity != "advice"} <= {"spill"}
    assert not sbuf or any("to HBM" in finding.message for run in npu.runs for finding in run.findings)


def stream(x):
    for at in range(x.shape[0]):
        nl.store(x[at], nl.reciprocal(nl.load(x[at])))


def test_loads_overlap_compute_unless_the_order_is_fixed(npu):
    def in_order(x):
        with nl.no_reorder():
            stream(x)

    for kernel in (stream, in_order):
        nki.jit(kernel)(np.ones((32, 128, 512), np.float32))
    free, fixed = npu.runs
    assert set(free.pipes) == {"tensor", "vector", "scalar", "gpsimd", "sync", "dma"}
    assert free.pipes["vector"].busy_cycles > 0.9 * free.cycles
    assert fixed.pipes["vector"].busy_cycles < 0.7 * fixed.cycles


def test_a_spill_costs_time_and_keeps_the_values(npu):
    @nki.jit
    def reverse(x, live):
        for start in range(0, x.shape[0], live):
            tiles = [nl.add(nl.load(x[at]), 1.0) for at in range(start, start + live)]
            for at, tile in enumerate(reversed(tiles)):
                nl.store(x[start + at], tile)

    x = np.arange(32, dtype=np.float32)[:, None, None] + np.zeros((128, 2048), np.float32)
    reverse(x.copy(), 8)
    reverse(x, 32)
    assert (x == np.arange(32, 0, -1)[:, None, None]).all()
    fitting, spilling = npu.runs
    assert (codes(fitting), codes(spilling), spilling.status) == ([], ["spill"], "ok")
    assert spilling.cycles > 1.1 * fitting.cycles


def test_tiles_that_exactly_fill_sbuf_do_not_spill(npu):
    @nki.jit
    def fill(out):
        tiles = [nl.full((128, 2048), at, nl.float32) for at in range(nl.tile_size.sbuf_fmax // 2048)]
        tiles.append(nl.zeros((128, nl.tile_size.sbuf_fmax % 2048), nl.float32))
        for tile in tiles:
            nl.store(out, tile[:, :1])

    fill(np.ones((128, 1), np.float32))
    memory = npu.runs[0].memories["SBUF"]
    assert (codes(npu.runs[0]), memory.peak_bytes) == ([], memory.capacity_bytes)


def test_what_cannot_fit_is_a_capacity_error(npu):
    def open_sums(x):
        tile, sums = nl.load(x), [nl.ndarray((128, 128), nl.float32, nl.psum) for _ in range(9)]
        for total in sums * 2:
            nisa.nc_matmul(total, tile, tile)

    def one_tile(x):
        nl.zeros((128, 60_000), nl.float32)

    def one_instruction(x):
        nl.add(nl.zeros((128, 20_000), nl.float32), nl.ones((128, 20_000), nl.float32))

    for kernel in (open_sums, one_tile, one_instruction):
        run = fault_of(nki.jit(kernel), np.ones((128, 128), np.float32))
        assert (codes(run), run.status, run.cycles) == (["capacity"], "fault", None)
        assert run.findings[0].sites[0].file == __file__


def test_a_kernel_that_cannot_be_placed_is_not_blamed_for_its_outputs(npu):
    @nki.jit
    def kernel(x):
        out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        nl.store(out, nl.zeros((128, 60_000), nl.float32)[:, :128])
        return out

    assert codes(fault_of(kernel, np.ones((128, 128), np.float32))) == ["capacity"]


def test_tiles_of_half_the_partitions_can_lie_above_one_another(npu):
    @nki.jit
    def kernel(x):
        for half in x[0:64], x[64:128]:
            nisa.tensor_scalar(doubled := nl.ndarray(half.shape, x.dtype), nl.load(half), nl.multiply, 2.0)
            nl.store(half, doubled)

    x = np.arange(128, dtype=np.float32).repeat(30_000).reshape(128, -1)
    kernel(x)
    assert (x == 2 * np.arange(128)[:, None]).all()
    assert codes(npu.runs[0]) == [] and "partitions 64 to 127" in npu.runs[0].assumptions[0].message


def test_automatic_tiles_keep_clear_of_those_placed_by_hand_which_may_take_turns(npu):
    @nki.jit
    def kernel(x):
        for at in range(4):
            placed = nl.ndarray((128, 256), nl.float32, address=(0, 0))
            nisa.dma_copy(placed, x[at])
            same_bytes = nl.ndarray((128, 256), nl.float32, address=(0, 0))
            nl.store(x[at], nl.add(nl.square(placed), same_bytes))

    x = np.random.default_rng(0).integers(0, 100, (4, 128, 256)).astype(np.float32)
    expected = x * x + x
    kernel(x)
    np.testing.assert_array_equal(x, expected)
    assert not npu.runs[0].findings


def test_an_overlap_is_found_across_the_turns_of_a_loop(npu):
    @nki.jit
    def kernel(x):
        weights, scratch = (nl.ndarray((128, 64), nl.float32, address=(0, at)) for at in (0, 128))
        nisa.dma_copy(weights, x)
        for _ in nl.dynamic_range(2):
            nl.store(x, weights)
            nisa.memset(scratch, 0)

    assert "overlap" in codes(fault_of(kernel, np.ones((128, 64), np.float32)))


def test_a_repeated_load_is_dropped_only_while_its_source_stays_the_same(npu):
    @nki.jit
    def kernel(x, out):
        for at in range(8):
            nl.store(out[at], nl.add(nl.load(x[0]), 1.0))

    x, out = np.zeros((2, 8, 128, 64), np.float32)
    kernel(x, out)
    kernel(x, x)
    assert [run.instructions for run in npu.runs] == [1 + 8 * 2, 8 * 3]
    assert (out == 1).all() and (x[0] == 1).all() and (x[1:] == 2).all()


def two_engines(x, edge=None):
    tile = nl.load(x)
    a, b = nl.empty_like(tile), nl.empty_like(tile)
    first = nisa.reciprocal(a, tile, name="first")
    second = nisa.activation(b, nl.square, tile, name="second")
    if edge:
        second.depends_on(first)
    last = nisa.tensor_tensor(tile, a, b, nl.add, name="last")
    nl.store(x, tile)
    assert isinstance(last, nisa.NkiInstruction)


def test_a_dependency_delays_its_instruction_in_either_direction(npu):
    kernel, forward, backward = nki.jit(two_engines), [("second", "first")], [("first", ["second"])]
    for variant, edge in [
        (kernel, 0),
        (kernel, 1),
        (kernel.with_schedule(forward), 0),
        (kernel.with_schedule(backward), 0),
    ]:
        variant(x := np.full((128, 2048), 2, np.float32), edge)
        assert (x == 4.5).all()
    free, by_handle, by_name, reverse = (run.cycles for run in npu.runs)
    assert free + 2048 < by_handle == by_name and free + 2048 < reverse


def test_a_schedule_that_cannot_be_kept_is_refused(npu):
    kernel, x = nki.jit(two_engines), np.ones((128, 8), np.float32)
    assert codes(fault_of(kernel.with_schedule([("first", "last")]), x)) == ["deadlock"]
    with pytest.raises(nisa.NkiValidationError, match="`third`"):
        kernel.with_schedule([("first", "third")])(x)


def test_a_chained_reduction_is_not_interleaved_with_another(npu):
    @nki.jit
    def kernel(x):
        out, tiles = nl.ndarray((2, 128, 1), nl.float32, nl.shared_hbm), [nl.load(x[at]) for at in (0, 2, 3, 1)]
        for at, (first, second) in enumerate([(tiles[0], tiles[3]), (tiles[1], tiles[2])]):
            total, command = nl.ndarray((128, 1), nl.float32), nisa.reduce_cmd
            nisa.activation(first, nl.copy, first, reduce_op=nl.add, reduce_cmd=command.reset_reduce)
            nisa.activation(second, nl.copy, second, reduce_op=nl.add, reduce_cmd=command.reduce, reduce_res=total)
            nl.store(out[at], total)
        return out

    x = np.random.default_rng(0).integers(0, 10, (4, 128, 2048)).astype(np.float32)
    np.testing.assert_array_equal(kernel(x)[..., 0], x.reshape(2, 2, 128, -1).sum(axis=(1, 3)))


def test_a_matmul_into_sbuf_is_illegal(npu):
    @nki.jit
    def gram(x, buffer):
        tile, total = nl.load(x), nl.ndarray(x.shape, nl.float32, buffer)
        nisa.nc_matmul(total, tile, tile)
        nl.store(x, total)

    x = np.ones((16, 16), np.float32)
    [finding] = fault_of(gram, x, nl.sbuf).findings
    assert finding.code == "illegal" and "must be in PSUM" in finding.message and finding.sites[0].file == __file__
    gram(x, nl.psum)
    assert (x == 16).all() and not npu.runs[-1].findings


def test_a_sum_is_started_element_by_element(npu):
    @nki.jit
    def kernel(x, started):
        tile, total = nl.load(x), nl.ndarray(x.shape, nl.float32, nl.psum)
        nisa.nc_matmul(total[:, :started], tile, tile[:, :started], accumulate=False)
        nisa.nc_matmul(total[:, 4:], tile, tile[:, 4:], accumulate=True)
        nl.store(x, total)

    assert codes(fault_of(kernel, np.ones((16, 16), np.float32), 15)) == ["accumulator"]
    kernel(x := np.ones((16, 16), np.float32), 16)
    assert (x == [16] * 4 + [32] * 12).all() and not npu.runs[-1].findings


def test_a_tile_that_takes_every_load_is_as_fast_as_one_for_each(npu):
    @nki.jit
    def kernel(x, shared):
        one, out = nl.ndarray((128, 512), x.dtype), nl.empty_like(x, buffer=nl.shared_hbm)
        for at in range(x.shape[0]):
            tile = one if shared else nl.empty_like(one)
            for half in (nl.ds(0, 256), nl.ds(256, 256)):
                nisa.dma_copy(tile[:, half], x[at, :, half])
            nl.store(out[at], nl.square(tile))
        return out

    x = np.random.default_rng(0).integers(-9, 10, (24, 128, 512)).astype(np.float16)
    for shared in (False, True):
        np.testing.assert_array_equal(kernel(x, shared), x * x)
    assert npu.runs[1].cycles == pytest.approx(npu.runs[0].cycles, rel=0.05)


@pytest.mark.parametrize(("parts", "fills"), [(4, 0), (3, 1)])
def test_interleaved_loads_overlap_and_a_fill_that_they_cover_is_dropped(npu, parts, fills):
    @nki.jit
    def kernel(x):
        tile = nl.zeros(x.shape, x.dtype)
        for at in range(parts):
            nisa.dma_copy(tile[:, :, at], x[:, :, at])
        nl.store(x, tile)

    kernel(x := np.ones((128, 3, 4, 16), np.float32))
    assert (x[:, :, :parts] == 1).all() and not x[:, :, parts:].any()
    [run] = npu.runs
    assert run.instructions == fills + parts + 1 and run.time_us - run.launch_us < 1.3 * (parts + 1) + 1.5
