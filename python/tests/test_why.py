"""`Run.why` and `Run.numerics`, on NKI's instructions and through the command."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from why_check import check, named

import tiletime
from tiletime import _nki as nki
from tiletime._nki import isa as nisa
from tiletime._nki import language as nl

rng = np.random.default_rng(0)
ROWS, COLS = 32, 16


def launch(work, x, **options):
    """Runs `work(dst, src)` between a load of `x` and a store, and gives the run and the output's name."""

    @nki.jit
    def kernel(x):
        out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        result = nl.ndarray(x.shape, x.dtype, nl.sbuf)
        nisa.memset(result, 0)
        work(result, nl.load(x))
        nisa.dma_copy(out, result)
        return out

    with tiletime.device(**options) as npu:
        kernel(x)
    return npu.runs[-1]


def product(dst, src):
    sums = nl.ndarray((COLS, COLS), nl.float32, nl.psum)
    nisa.nc_matmul(sums, src, src)
    nisa.tensor_copy(dst[:COLS], sums)


def accumulated(dst, src):
    scratch = nl.ndarray(src.shape, nl.float32, nl.sbuf)
    command = nisa.reduce_cmd.reset_reduce
    nisa.activation(scratch, nl.exp, src, reduce_op=nl.add, reduce_res=dst[:, 3:4], reduce_cmd=command)


def gathered(dst, src):
    indices = nl.ndarray(src.shape, nl.uint32, nl.sbuf)
    nisa.iota(indices, [[-1, COLS]], COLS - 1)
    nisa.nc_n_gather(dst, src, indices)


INDEX = np.arange(ROWS * COLS).reshape(ROWS, COLS)


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (lambda dst, src: nisa.tensor_scalar(dst, src, nl.multiply, src[:, :1]), INDEX[2, [0, 3]]),
        (lambda dst, src: nisa.tensor_reduce(dst[:, :4], nl.add, src.reshape((ROWS, 4, 4)), axis=2), INDEX[2, 12:]),
        (lambda dst, src: nisa.tensor_tensor_scan(dst, src, src, 0.0, nl.multiply, nl.add), INDEX[2, :4]),
        (lambda dst, src: nisa.nc_transpose(dst[:COLS], src[:COLS], engine=nisa.vector_engine), INDEX[3, 2]),
        (lambda dst, src: nisa.nc_stream_shuffle(dst, src, [(row + 5) % 32 for row in range(32)]), INDEX[7, 3]),
        (lambda dst, src: nisa.max8(dst[:, :8], src), INDEX[2]),
        (lambda dst, src: nisa.affine_select(dst, [[-1, COLS]], 1, src, -9.0, nl.greater_equal), INDEX[:0]),
        (product, INDEX[:, 2:4]),
        (accumulated, INDEX[2]),
        (gathered, INDEX[2, 12]),
    ],
)
def test_an_element_names_just_the_inputs_that_can_change_it(work, expected):
    run = launch(work, rng.standard_normal((ROWS, COLS), np.float32))
    assert named(check(run, "out[2,3]", rng), "x") == set(np.ravel(expected))


def test_a_run_explains_its_inputs_as_they_were():
    x = rng.standard_normal((ROWS, COLS), np.float32)
    first = float(x[1, 2])
    run = launch(lambda dst, src: nisa.tensor_scalar(dst, src, nl.multiply, 2.0), x)
    x[...] = 0
    why = run.why("out[1, -14]")
    assert [(step["kind"], step["value"]) for step in why.steps] == [
        ("store", 2 * first),
        ("compute", 2 * first),
        ("load", first),
    ]
    assert "loads x[1, 2]" in str(why) and "`multiply` with 2" in str(why)
    with pytest.raises(ValueError, match="has the tensors `x`, `out`"):
        run.why("y[0]")
    for unkept in pickle.loads(pickle.dumps(run)), launch(nisa.tensor_copy, x, keep_inputs=False):
        with pytest.raises(ValueError, match="keep_inputs=True"):
            unkept.why("out[0]")


def test_a_sum_on_trainium_absorbs_what_fp32_cannot_hold():
    x = np.ones((ROWS, COLS), np.float32)
    x[0, 0] = 2**24
    run = launch(lambda dst, src: nisa.tensor_reduce(dst[:, :1], nl.add, src, axis=1), x, numerics=True)
    ((kind, count, operands),) = [(loss["kind"], loss["count"], loss["operands"]) for loss in run.numerics]
    assert (kind, count, operands) == ("absorbed", COLS - 1, [2**24, 1])
    assert launch(nisa.tensor_copy, x).numerics is None


def test_the_command_asks_the_launch_that_is_selected(tmp_path):
    (tmp_path / "script.py").write_text(
        "import nki, nki.language as nl, numpy as np\n"
        "@nki.jit\n"
        "def double(x):\n"
        "    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)\n"
        "    nl.store(out, nl.multiply(nl.load(x), 2.0))\n"
        "    return out\n"
        "for value in range(8):\n"
        "    double(np.full((2, 4), value, np.float32))\n"
    )
    words = [sys.executable, "-m", "tiletime", "run", "script.py", "--json", "out.json", "--launch", "6"]
    done = subprocess.run([*words, "--why", "out[1,1]"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "why: out[1, 1] is 12," in done.stdout, done.stdout + done.stderr
    runs = json.loads((tmp_path / "out.json").read_text())["runs"]
    assert ["why" in run for run in runs] == [at == 6 for at in range(8)]
