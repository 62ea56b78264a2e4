"""Buffers and operations go by the user's variables and expressions."""

import subprocess
import sys

import numpy as np
import pytest
import triton
import triton.language as tl

SCRIPT = """\
import numpy as np, triton, triton.language as tl

@triton.jit
def kernel(src, out):
    i = tl.arange(0, 64)
    x = tl.load(src + i)
    y = tl.sqrt(x - 1) * 3
    tl.store(out + i, y)

kernel[(1,)](np.arange(64, dtype=np.float32), np.zeros(64, np.float32))
"""


def command(folder, *arguments):
    (folder / "k.py").write_text(SCRIPT)
    return subprocess.run([sys.executable, "-m", "tiletime", *arguments], cwd=folder, capture_output=True, text=True)


def test_a_dump_and_a_finding_name_the_expression(tmp_path):
    dumps = ["--dump", "y@k.py:7", "--dump", "x - 1@k.py:7"]
    ran = command(tmp_path, "run", "k.py", "--trap-nan", "--record", "k.tile", *dumps)
    assert "`tl.sqrt(x - 1)` makes a NaN" in ran.stdout + ran.stderr
    with np.errstate(invalid="ignore"):
        wanted = np.sqrt(np.arange(64, dtype=np.float32) - 1) * 3
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), wanted)
    assert '"tl.sqrt(x - 1)"' in (tmp_path / "k.tile").read_text()


@pytest.mark.parametrize("slow", ["load", "root"])
def test_the_verdict_names_the_expression(each_npu, slow):
    @triton.jit
    def kernel(src, out, TURNS: tl.constexpr, STEP: tl.constexpr):
        i = tl.arange(0, 2048)
        x = tl.load(src + i * STEP, mask=i * STEP < 1_000_000_000, other=0.0, eviction_policy="evict_first")
        for _ in range(TURNS):
            x = tl.sqrt(x)
        tl.store(out + i, x)

    turns, step, text = (1, 64, "tl.load(src + i * STEP, ...)") if slow == "load" else (200, 1, "tl.sqrt(x)")
    kernel[(1,)](np.zeros(2048 * step, np.float32), np.zeros(2048, np.float32), turns, step)
    assert f"`{text}` at test_triton_names.py" in str(each_npu.runs[-1])


PRODUCT = """\
import numpy as np, triton, triton.language as tl
@triton.jit
def product(a, b, c):
    m, n = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
    left = tl.load(a + m * 64 + n)
    total = tl.dot(left, tl.load(b + tl.arange(0, 64)[:, None] * 64 + n))
    tl.store(c + m * 64 + n, total)
for shift in range(2):
    a = np.arange(2048, dtype=np.float16).reshape(32, 64) - shift
    product[(1,)](a, 2 * np.eye(64, dtype=np.float16), np.zeros((32, 64), np.float32))
"""


def test_a_dump_of_a_chosen_launch_gives_the_cubes_tiles_as_matrices(tmp_path):
    (tmp_path / "p.py").write_text(PRODUCT)
    command(tmp_path, "run", "p.py", "--launch", "1", "--dump", "left@p.py:5", "--dump", "total@p.py:6")
    left = np.arange(2048).reshape(32, 64) - 1
    np.testing.assert_array_equal(np.load(tmp_path / "left.npy"), left)
    np.testing.assert_array_equal(np.load(tmp_path / "total.npy"), 2 * left)
