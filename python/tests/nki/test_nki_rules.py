"""The rules of AWS's `nki.isa` reference and release notes: each call here breaks one."""

import numpy as np
import pytest

import tiletime
from tiletime import _nki as nki
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl

CMD, DGE, ENGINE = nisa.reduce_cmd, nisa.dge_mode, nisa.engine


def tile(dtype="float32", shape=(32, 16), value=1, buffer=nl.sbuf):
    return nl.full(shape, value, dtype, buffer)


def column(dtype="float32", value=1):
    return tile(dtype, (32, 1), value)


def in_hbm(dtype="float16", shape=(32, 16)):
    nl.store(tensor := nl.ndarray(shape, dtype, nl.private_hbm), tile(dtype, shape))
    return tensor


def gathered(rows, dtype="float16", indices="uint32"):
    return in_hbm(dtype).ap([[16, rows], [1, 16]], vector_offset=tile(indices, (rows, 1)))


def indirect(dtype="float32"):
    return tile(dtype).indirect(tile("uint16", (32, 1)), 16)


def verdict(chip, body):
    """The errors, or else the warnings, as text."""
    with tiletime.device(chip) as npu:
        try:
            nki.jit(lambda: body() and None)()
        except (nisa.NkiValidationError, tiletime.KernelFault) as error:
            return f"error: {error}"
    return "; ".join(f"warning: {found.message}" for found in npu.runs[0].findings if found.severity == "warning")


def select(on_true=tile, bound=column, compare=nl.less, **options):
    return nisa.range_select(tile(), on_true(), compare, nl.less, bound(), column(), **options)


def folded(op0=nl.add, reduce_op=nl.add, **options):
    return nisa.tensor_scalar_reduce(tile(), tile(), op0, 1.0, reduce_op, column(), **options)


ERRORS = [
    ("trn2", "`scale`", lambda: nisa.activation(tile(), nl.exp, tile(), scale=column("bfloat16"))),
    ("trn2", "`bias` cannot be hf32", lambda: nisa.activation(tile(), nl.exp, tile(), bias=column("tfloat32"))),
    ("trn1", "`bias` must be a tile", lambda: nisa.activation(tile(), nl.exp, tile(), bias=1.0)),
    ("trn3", "`reduce_op`", lambda: nisa.activation_reduce(tile(), nl.exp, tile(), nl.maximum, column())),
    ("trn2", "`reduce`", lambda: nisa.activation(tile(), nl.exp, tile(), reduce_cmd=CMD.load_reduce)),
    ("trn2", "v4", lambda: nisa.activate2(tile(), nl.exp, tile(), 2.0, 0.5, nl.multiply, nl.add)),
    ("trn3", "(op0, op1)", lambda: nisa.activate2(tile(), nl.exp, tile(), 2.0, 0.5, nl.maximum, nl.multiply)),
    ("trn3", "reversed", lambda: nisa.activate2(tile(), nl.exp, tile(), 2.0, 0.5, nl.add, nl.bypass, reverse1=True)),
    ("trn3", "`dst` cannot be u32", lambda: nisa.exponential(tile("uint32"), tile())),
    ("trn3", "`bias` must be f32", lambda: nisa.exponential(tile(), tile(), column("bfloat16"))),
    ("trn3", "`reduce_init`", lambda: nisa.exponential(tile(), tile(), reduce_init=2.0)),
    ("trn2", "`bound0` must be f32", lambda: select(bound=lambda: column("int32"))),
    ("trn2", "`on_true` cannot be i16", lambda: select(on_true=lambda: tile("int16"))),
    ("trn2", "`compare0`", lambda: select(compare=nl.not_equal)),
    ("trn2", "`reduce_op`", lambda: select(reduce_op=nl.add)),
    ("trn2", "`on_true` cannot be i32", lambda: nisa.select_reduce(tile(), tile("uint8"), tile("int32"), 0.0)),
    ("trn2", "`predicate`", lambda: nisa.select_reduce(tile(), tile("uint32"), tile(), 0.0)),
    ("trn2", "`predicate`", lambda: nisa.tensor_copy_predicated(tile(), tile(), tile("int32"))),
    ("trn2", "like `dst`", lambda: nisa.tensor_copy_predicated(tile(), tile("float16"), tile("uint8"))),
    ("trn1", "Scalar has no", lambda: nisa.tensor_copy(tile(), tile(), ENGINE.scalar)),
    ("trn2", "only for `rsqrt`", lambda: nisa.tensor_scalar(tile(), tile(), nl.add, 1.0, engine=ENGINE.gpsimd)),
    ("trn2", "v4", lambda: nisa.tensor_scalar(tile(), tile(), nl.abs_max, 1.0)),
    ("trn2", "v4", lambda: nisa.tensor_scalar(tile(), tile(), nl.square, 0.0)),
    ("trn2", "`operand0` must be left out", lambda: nisa.tensor_scalar(tile(), tile(), nl.abs, 2.0)),
    ("trn2", "`operand0` must be f32", lambda: nisa.tensor_scalar(tile(), tile(), nl.add, column("bfloat16"))),
    ("trn2", "needs `op1`", lambda: nisa.tensor_scalar(tile(), tile(), nl.add, 1.0, operand1=2.0)),
    ("trn2", "`reduce_op`", lambda: folded(reduce_op=nl.subtract)),
    ("trn2", "go together", lambda: folded(reduce_cmd=CMD.load_reduce)),
    ("trn2", "`op` cannot be `rsqrt`", lambda: nisa.tensor_tensor(tile(), tile(), tile(), nl.rsqrt)),
    ("trn2", "not on gpsimd", lambda: nisa.tensor_tensor(*[tile("int32")] * 3, nl.bitwise_or, ENGINE.gpsimd)),
    ("trn2", "`op1` cannot be `abs`", lambda: nisa.tensor_tensor_scan(tile(), tile(), tile(), 0.0, nl.add, nl.abs)),
    ("trn3", "`reduce_op`", lambda: nisa.tensor_scalar_cumulative(tile(), tile(), nl.add, nl.abs_max, 0.0)),
    ("trn2", "`op`", lambda: nisa.tensor_reduce(column(), nl.equal, tile(), 1)),
    ("trn2", "`negate`", lambda: nisa.tensor_reduce(column("int32"), nl.bitwise_or, tile("int32"), 1, negate=True)),
    ("trn2", "`op`", lambda: nisa.tensor_partition_reduce(tile(shape=(1, 16)), nl.multiply, tile())),
    ("trn2", "like `data`", lambda: nisa.nc_transpose(tile("float16", (16, 32)), tile())),
    ("trn2", "int32", lambda: nisa.iota(tile("int32"), [[1, 16]], offset=2**31)),
    ("trn2", "like `data`", lambda: nisa.dropout(tile("float16"), tile(), 0.5)),
    ("trn2", "`probability`", lambda: nisa.dropout(tile("int32"), tile("int32"), column("float16"))),
    ("trn2", "`dst`", lambda: nisa.rng(tile())),
    ("trn2", "v4", lambda: nisa.rand2(tile(), 0.0, 1.0)),
    ("trn3", "below `max`", lambda: nisa.rand2(tile(), 1.0, 1.0)),
    ("trn2", "3 elements, not 6", lambda: nisa.rand_set_state(tile("uint32", (32, 3)))),
    ("trn2", "v4", lambda: nisa.rand_set_state(tile("uint32", (32, 24)), ENGINE.vector)),
    ("trn3", "6 elements, not 24", lambda: nisa.rand_get_state(tile("uint32", (32, 6)), ENGINE.vector)),
    ("trn2", "one element", lambda: nisa.set_rng_seed(column("uint32"))),
    ("trn2", "must be bf16", lambda: nisa.topk(tile(shape=(32, 8)), tile("uint32", (32, 8)), tile("bfloat16"), 64)),
    ("trn2", "three axes", lambda: nisa.max8(tile(shape=(32, 8)), tile(shape=(32, 2, 2, 2)))),
    ("trn2", "`num_valid_indices`", lambda: nisa.local_gather(tile(), tile(), column("uint16"), 1, 17)),
    ("trn2", "`engine`", lambda: nisa.dma_copy(tile(), tile(), dge_mode=DGE.none, engine=ENGINE.scalar)),
    ("trn2", "`priority`", lambda: nisa.dma_copy(tile(), tile(), priority=0)),
    ("trn2", "`src` must be f16", lambda: nisa.dma_transpose(tile(shape=(16, 32)), tile(), dge_mode=DGE.hwdge)),
    ("trn2", "16 rows", lambda: nisa.dma_transpose(tile("float16", (16, 32)), in_hbm(), dge_mode=DGE.hwdge)),
    ("trn2", "indirect", lambda: nisa.dma_transpose(tile(shape=(16, 32)), tile(), oob_mode=nisa.oob_mode.skip)),
    ("trn1", "v3", lambda: nisa.dma_transpose(tile("float16", (16, 16)), gathered(16))),
    ("trn2", "multiple of 16", lambda: nisa.dma_transpose(tile("float16", (16, 8)), gathered(8))),
    ("trn2", "must be u32", lambda: nisa.dma_transpose(tile("float16", (16, 16)), gathered(16, indices="int32"))),
    ("trn2", "`scales`", lambda: nisa.dma_compute(tile(), [tile(), tile()], nl.add, [1.0])),
    ("trn2", "`.indirect` needs", lambda: nisa.tensor_tensor(tile(), indirect(), tile(), nl.add)),
    ("trn3", "`data2`", lambda: nisa.tensor_tensor(tile(), tile(), indirect(), nl.add)),
    ("trn3", "cannot be indirect", lambda: nisa.reciprocal(tile(), indirect())),
    ("trn3", "cannot be float32", lambda: nisa.nc_matmul(tile(shape=(16, 16), buffer=nl.psum), indirect(), tile())),
    ("trn2", "32 bits", lambda: nisa.register_alloc(2**32)),
]

WARNINGS = [
    ("trn1", "drop the bias", lambda: nisa.activation(tile(), nl.copy, tile(), bias=column())),
    ("trn1", "`reciprocal`", lambda: nisa.activation(tile(), nl.reciprocal, tile(), bias=column())),
    ("trn2", "within 2^24", lambda: select(range_start=2**24)),
    ("trn2", "`probability`", lambda: nisa.dropout(tile(), tile(), 1.5)),
    ("trn2", "`gather`", lambda: nisa.dma_copy(tile("float16"), gathered(32, indices="uint8"))),
    ("trn2", "`nl.divide`", lambda: nl.divide(tile(), tile())),
    ("trn2", "`nl.mod`", lambda: nl.mod(tile(), tile())),
    ("trn2", "`nl.fmod`", lambda: nl.fmod(tile(), 2.0)),
    ("trn2", "`nl.power`", lambda: nl.power(tile(), 2.0)),
    ("trn2", "different shapes", lambda: nl.add(tile(), column())),
    ("trn2", "`transpose_x=True`", lambda: nl.matmul(tile(shape=(32, 32)), tile())),
    ("trn2", "`nl.rsqrt`", lambda: nl.rsqrt(tile(buffer=nl.psum))),
    ("trn3", "`nl.random_seed`", lambda: nl.random_seed(3)),
    ("trn2", "no effect", lambda: (nl.random_seed(tile("int32", (1, 1))), nl.rand((32, 16), nl.float32))),
    ("trn2", "a float as the value", lambda: tile("int32", value=2.0)),
    ("trn2", "`axis=1`", lambda: nisa.tensor_reduce(tile(shape=(32, 4)), nl.add, tile(shape=(32, 4, 4)), 1)),
    ("trn2", "named mode", lambda: nisa.tensor_copy(tile(), tile(), 5)),
    ("trn2", "`dst_rmw_op`", lambda: nisa.dma_copy(in_hbm(), tile(), dst_rmw_op=nl.add)),
    ("trn2", "reinterpreted", lambda: in_hbm().view("int16").vector_select(0, column("int32"))),
    ("trn2", "`num_elem_per_idx`", lambda: nisa.local_gather(tile(), tile(), tile("uint16", (32, 2)), 2)),
]


@pytest.mark.parametrize(("chip", "words", "body"), ERRORS)
def test_a_call_that_no_chip_or_compiler_takes_is_an_error(chip, words, body):
    found = verdict(chip, body)
    assert found.startswith("error") and words in found, found


@pytest.mark.parametrize(("chip", "words", "body"), WARNINGS)
def test_a_call_that_only_some_take_gets_a_warning(chip, words, body):
    found = verdict(chip, body)
    assert found.startswith("warning") and words in found, found


@pytest.mark.parametrize(
    ("chip", "body"),
    [
        ("trn1", lambda: nisa.activation(tile(), nl.exp, tile(), bias=column("bfloat16"), scale=column())),
        ("trn3", lambda: nisa.activate2(tile(), nl.exp, tile(), 2.0, 0.0, nl.subtract, nl.bypass, reverse0=True)),
        ("trn3", lambda: nisa.tensor_scalar(tile(), tile(), nl.square, None)),
        ("trn3", lambda: nisa.tensor_tensor(tile(), indirect(), tile(), nl.abs_max)),
        ("trn2", lambda: nisa.tensor_scalar(tile(), tile(), nl.rsqrt, 0.0)),
        ("trn2", lambda: folded(reduce_cmd=CMD.load_reduce, reduce_init=column())),
        ("trn2", lambda: select()),
        ("trn2", lambda: nisa.dma_transpose(tile("float16", (16, 16)), gathered(16))),
        ("trn2", lambda: nisa.dma_transpose(tile("float16", (16, 16)), in_hbm()[:16], dge_mode=DGE.hwdge)),
        ("trn3", lambda: nisa.rand_set_state(tile("uint32", (32, 24)), ENGINE.vector)),
    ],
)
def test_the_nearest_legal_call_has_no_finding(chip, body):
    assert verdict(chip, body) == ""


def test_an_output_must_be_in_shared_hbm(npu):
    nki.jit(in_hbm)()
    assert [(found.severity, found.help) for found in npu.runs[0].findings] == [
        ("warning", "allocate it in `nl.shared_hbm`")
    ]


def test_skipping_does_not_excuse_an_address_that_is_known_to_be_wrong():
    stray = lambda: in_hbm().ap([[16, 32], [1, 16]], offset=16)  # noqa: E731
    assert "out-of-bounds" in verdict("trn2", lambda: nisa.dma_copy(tile(), stray(), oob_mode=nisa.oob_mode.skip))


def test_a_register_wraps_at_32_bits(npu):
    @nki.jit
    def kernel(n):
        nisa.scalar_store(n, nisa.scalar_load(n) * 4 // 4)
        return n

    assert kernel(np.array([2**30 + 5], np.int32)) == 5


def test_a_launch_lists_what_it_assumed(npu):
    nki.jit(lambda: nl.exp(tile()[:, :16]) and None)()
    nki.jit(lambda: nl.exp(tile()[:, :20]) and None)()
    exact, [assumed] = (run.to_dict()["assumptions"] for run in npu.runs)
    assert not exact and "cut short" in assumed["message"] and assumed["sites"][0]["file"] == __file__
