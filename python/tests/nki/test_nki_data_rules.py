"""The checks that depend on a kernel's data, and on what earlier instructions have left in the engines."""

import numpy as np
import pytest

import tiletime
from tiletime import _nki as nki
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl

CMD, SKIP = nisa.reduce_cmd, nisa.oob_mode.skip
SHAPE = (32, 16)


def tile(value=1, dtype="float32", shape=SHAPE):
    return nl.full(shape, value, dtype)


def blank(shape=SHAPE, dtype="float32", buffer=nl.sbuf):
    return nl.ndarray(shape, dtype, buffer)


def half_written(shape=SHAPE, dtype="float32"):
    """Its later half in each partition is undefined."""
    nisa.memset((padded := blank(shape, dtype))[:, : shape[1] // 2], 1)
    return padded


def made(instruction, *operands, shape=SHAPE, dtype="float32", **options):
    instruction(result := blank(shape, dtype), *operands, **options)
    return result


def launch(body, *arrays, chip="trn2", cores=1):
    """The tile that `body` returns, and the run."""

    def kernel(*tensors):
        result = body(*tensors)
        out = nl.ndarray((cores, *result.shape), result.dtype, nl.shared_hbm)
        nl.store(out[nl.program_id(0) if cores > 1 else 0], result)
        return out

    with tiletime.device(chip) as npu:
        try:
            values = (nki.jit(kernel)[cores] if cores > 1 else nki.jit(kernel))(*arrays)[0]
        except tiletime.KernelFault:
            values = None
    return values, npu.runs[0]


def faults(body, *arrays, **options):
    findings = launch(body, *arrays, **options)[1].findings
    return [f"{found.severity}[{found.code}]" for found in findings if found.severity != "advice"]


def assumed(body):
    return " ".join(assumption.message for assumption in launch(body)[1].assumptions)


RANGES = {
    "log": (2.0**-64, 2.0**64),
    "sin": (-np.pi, np.pi),
    "arctan": (-np.pi / 2, np.pi / 2),
    "sqrt": (2.0**-116, 2.0**118),
    "rsqrt": (2.0**-87, 2.0**97),
    "reciprocal": (-(2.0**42), -(2.0**-42)),
}


@pytest.mark.parametrize("name", RANGES)
def test_an_activation_holds_up_to_the_bounds_of_its_range(name):
    def body(x):
        return made(nisa.activation, getattr(nl, name), nl.load(x), shape=x.shape)

    bounds = np.array([RANGES[name]], np.float32)
    assert faults(body, bounds) == []
    for beyond in np.nextafter(bounds[0], np.float32([-np.inf, np.inf])):
        assert faults(body, beyond.reshape(1, 1)) == ["warning[illegal]"]


def test_the_range_applies_after_scale_and_bias_and_to_defined_data_on_scalar():
    assert faults(lambda: made(nisa.activation, nl.sin, tile(1), scale=4.0)) == ["warning[illegal]"]
    assert faults(lambda: made(nisa.activation, nl.log, tile(0), bias=1e-6)) == []
    assert faults(lambda: made(nisa.activation, nl.rsqrt, half_written())[:, :8]) == []
    assert faults(lambda: made(nisa.reciprocal, tile(1e20))) == []
    assert faults(lambda: nl.cos(tile(100))) == []


def sums(*commands, data=tile, between=lambda: None):
    """The sum that the last of several activations reads out."""
    total = blank((32, 1))
    for turn, command in enumerate(commands, 1):
        source, result = data() if turn == 1 else tile(), total if turn == len(commands) else None
        nisa.activation(blank(), nl.copy, source, reduce_op=nl.add, reduce_res=result, reduce_cmd=command)
        between()
    return total


def test_an_accumulator_starts_undefined():
    assert faults(lambda: sums(CMD.reduce)) == ["error[accumulator]"]
    assert faults(lambda: sums(CMD.reduce, CMD.idle)) == ["error[accumulator]"]
    assert faults(lambda: sums(CMD.idle)) == ["error[accumulator]"]
    values, run = launch(lambda: sums(CMD.reset, CMD.reduce, CMD.reduce, between=lambda: nl.exp(tile())))
    assert (values == 32).all() and not run.findings


def test_other_work_on_vector_may_destroy_its_accumulator():
    def body(disturbs):
        x, total = tile(), blank((32, 1))
        nisa.tensor_scalar_reduce(y := blank(), x, nl.add, 1.0, nl.add, total)
        if disturbs:
            nisa.tensor_tensor(y, y, y, nl.add)
        nisa.tensor_scalar_reduce(y, y, nl.add, 1.0, nl.add, total, reduce_cmd=CMD.reduce)
        return total

    assert faults(lambda: body(False)) == []
    assert faults(lambda: body(True)) == ["warning[accumulator]"]


def test_undefined_data_stays_in_an_accumulator_until_a_reset():
    assert faults(lambda: sums(CMD.reset_reduce, CMD.reduce, data=half_written)) == ["error[uninit]"]
    assert faults(lambda: sums(CMD.reset_reduce, CMD.reset_reduce, data=half_written)) == []


def scanned(factor):
    nisa.memset((data := blank())[:, 8:], 1)
    return made(nisa.tensor_tensor_scan, tile(factor), data, 0.0, nl.multiply, nl.add)[:, 8:]


def shuffled(source):
    nisa.memset((data := blank())[:16], 1)
    return made(nisa.nc_stream_shuffle, data, [source] * 32)


@pytest.mark.parametrize(
    ("body", "spoiling", "harmless"),
    [
        (lambda n: made(nisa.max8, half_written()[:, :n], shape=(32, 8)), 9, 8),
        (lambda n: made(nisa.bn_stats, half_written()[:, :n], shape=(32, 6)), 9, 8),
        (lambda n: made(nisa.tensor_scalar_cumulative, half_written(), nl.add, nl.add, 0.0)[:, :n], 9, 8),
        (lambda n: made(nisa.nc_n_gather, half_written(), tile(n, "uint32")), 8, 7),
        (lambda n: made(nisa.nc_n_gather, tile(), half_written(dtype="uint32"))[:, :n], 9, 8),
        (lambda n: made(nisa.dma_compute, [half_written(), tile(), tile()], nl.add)[:, :n], 9, 8),
        (scanned, 1, 0),
        (shuffled, 16, 15),
    ],
)
def test_undefined_data_reaches_only_the_results_that_depend_on_it(body, spoiling, harmless):
    assert "error[uninit]" in faults(lambda: body(spoiling))
    assert "error[uninit]" not in faults(lambda: body(harmless))


def test_undefined_data_crosses_to_the_other_core():
    def body(columns):
        other = 1 - nl.program_id(0)
        nisa.sendrecv(half_written(), received := blank(), other, other, 0)
        return received[:, :columns]

    assert faults(lambda: body(9), cores=2) == ["error[uninit]"]
    assert faults(lambda: body(8), cores=2) == []


def test_a_skipped_row_stays_as_it_was():
    def body(table, rows, start):
        nisa.dma_copy(picked := start(), table.vector_select(0, nl.load(rows)), oob_mode=SKIP)
        return picked

    table, rows = np.ones(SHAPE, np.float32), np.arange(1, 33, dtype=np.int32)[:, None]
    assert faults(lambda *inputs: body(*inputs, blank), table, rows) == ["error[uninit]"]
    assert faults(lambda *inputs: body(*inputs, tile), table, rows) == []


def test_a_gathering_transpose_takes_the_first_of_its_indices_and_should_skip_none_or_all():
    def body(table, rows):
        picked = table.ap([[16, 144], [1, 16]], vector_offset=nl.load(rows), indirect_dim=0)
        nisa.dma_transpose(turned := tile(0, "float16", (16, 144)), picked, oob_mode=SKIP)
        return turned

    table = np.arange(2048, dtype=np.float16).reshape(128, 16)
    rows = np.random.default_rng(0).integers(0, 128, (128, 2), np.uint32)
    rows[16:, 1] = 1000
    values, run = launch(body, table, rows)
    np.testing.assert_array_equal(values, table[rows.T.ravel()[:144]].T)
    assert not run.findings
    rows[15, 1] = 1000
    assert faults(body, table, rows) == ["warning[illegal]"]


def test_a_scatter_on_chip_should_not_repeat_an_index():
    def body(indices):
        nisa.tensor_copy((scattered := tile(0)).indirect(nl.load(indices), 16), tile())
        return scattered

    indices = np.arange(32, dtype=np.uint16)[:, None] % 16
    assert faults(body, indices, chip="trn3") == []
    indices[20] = 0
    assert faults(body, indices, chip="trn3") == ["warning[race]"]


def product(fill):
    nisa.nc_matmul(total := nl.full((16, 16), fill, "float32", nl.psum), tile(), tile(), accumulate=True)
    return nl.copy(total)


def promised(value):
    nisa.nc_matmul(total := blank((16, 16), buffer=nl.psum), tile(value), tile(3), is_stationary_onezero=True)
    return nl.copy(total)


def bounds(segment):
    return made(nisa.sequence_bounds, tile(segment, shape=(1, 8)), shape=(1, 2, 8))


def test_promises_about_data_are_checked():
    assert [faults(lambda: product(0)), faults(lambda: product(1))] == [
        ["warning[accumulator]"],
        ["error[accumulator]"],
    ]
    assert [faults(lambda: promised(1)), faults(lambda: promised(2))] == [[], ["warning[illegal]"]]
    assert [faults(lambda: bounds(0)), faults(lambda: bounds(-1))] == [[], ["warning[illegal]"]]


def two_sums(order):
    total = blank((16, 32), buffer=nl.psum)
    for turn, half in enumerate(order):
        nisa.nc_matmul(total[:, nl.ds(half * 16, 16)], tile(), tile(), accumulate=half in order[:turn])
    return nl.copy(total)


def test_a_launch_lists_the_behaviour_that_no_document_settles():
    assert "in its bank" in assumed(lambda: two_sums([0, 1, 0, 1]))
    assert "square root of 0" in assumed(lambda: nl.sqrt(tile(0)))
    assert "NaN" in assumed(lambda: nl.maximum(tile(np.nan), tile()))
    assert "stream" in assumed(lambda: made(nisa.dropout, tile(), 0.5))
    assert not assumed(lambda: two_sums([0, 0, 1, 1])) + assumed(lambda: nl.maximum(half_written(), tile())[:, :8])


def test_address_arithmetic_keeps_every_bit():
    def scaled(x):
        return made(nisa.tensor_scalar, nl.load(x), nl.multiply, 4097, op1=nl.add, operand1=2, dtype="int32")

    def in_range(x):
        return made(nisa.tensor_scalar, nl.load(x), nl.subtract, 2**24 + 9, op1=nl.less, operand1=3, dtype="uint8")

    def mixed(x, y):
        return made(nisa.tensor_tensor, nl.load(x), nl.load(y), nl.add, dtype="int32")

    steps = np.arange(512, dtype=np.int32).reshape(SHAPE)
    large = (steps + 2**24).astype(np.uint32)
    np.testing.assert_array_equal(launch(scaled, -20001 - steps)[0], (-20001 - steps) * 4097 + 2)
    np.testing.assert_array_equal(launch(in_range, large)[0], (steps >= 9) & (steps < 12))
    np.testing.assert_array_equal(launch(mixed, 1 - 2 * steps, large)[0], 2**24 + 1 - steps)


def test_logical_not_flips_one_bit():
    x = np.array([[0, 1, 2]], np.uint8)
    np.testing.assert_array_equal(launch(lambda x: nl.logical_not(nl.load(x)), x)[0], x ^ 1)


@pytest.mark.parametrize(("value", "is_valid"), [(0, True), (1, True), (2, False), (-1, False)])
def test_logical_not_wants_a_truth_value(value, is_valid):
    found = faults(lambda: nl.logical_not(tile(value, "int32")))
    assert ("warning[illegal]" in found) != is_valid


@pytest.mark.parametrize("memory", ["sbuf", "psum", "private_hbm"])
def test_memory_that_nothing_wrote_holds_no_zeros(memory):
    @nki.jit
    def kernel(out):
        left = blank(buffer=getattr(nl, memory))
        nl.store(out, made(nisa.dma_copy if memory == "private_hbm" else nisa.tensor_copy, left))

    out = np.zeros(SHAPE, np.float32)
    with tiletime.device("trn2", allow=["uninit"]):
        kernel(out)
    assert out.all()


def test_a_register_starts_undefined():
    def body(value):
        x = tile()
        return nl.copy(x.ap([[16, 32], [1, 4]], scalar_offset=nisa.register_alloc(value), indirect_dim=1))

    assert faults(lambda: body(2)) == []
    assert "error[uninit]" in faults(lambda: body(None))
