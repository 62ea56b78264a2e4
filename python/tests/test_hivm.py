"""Final HIVM, as a framework's hook and a user load it."""

from pathlib import Path

import numpy as np
import pytest

import tiletime
from tiletime import _launch

FIXTURES = Path(__file__).parents[2] / "tests/tiletime/hivm/fixtures"
BLOCKIFIED = FIXTURES / "blockified.910b.mlir"


def test_a_module_takes_its_arguments_by_name_and_its_grid():
    src, dst = np.arange(6 * 64, dtype=np.float32), np.ones(6 * 64, np.float32)
    with tiletime.device("ascend910b4") as npu:
        kernel = _launch.load("hivm", BLOCKIFIED.read_text(), arguments=["src", "dst"])
        _launch.launch(kernel, {"src": src, "dst": dst, _launch.GRID[0]: 6})
    assert kernel.parameters == ["src", "dst", *_launch.GRID]
    assert npu.runs[-1].chip == "ascend910b4"
    np.testing.assert_array_equal(dst, src + 1)


def test_a_file_runs_on_the_chip_that_it_is_for():
    src = np.ones(64, np.float32)
    assert tiletime.open_kernel(BLOCKIFIED)(src, np.zeros_like(src)).chip == "ascend910b1"


def test_unsigned_arrays_fit_integers_without_a_sign():
    lhs, out = np.eye(48, dtype=np.uint8), np.zeros((48, 48), np.uint32)
    tiletime.open_kernel(FIXTURES / "dot_bytes.950.mlir")(lhs, 3 * lhs, out)
    np.testing.assert_array_equal(out, 3 * lhs)


def test_the_names_must_match_the_arguments():
    with pytest.raises(ValueError, match="takes 2 arguments, not 1"):
        _launch.load("hivm", BLOCKIFIED.read_text(), arguments=["src"])
