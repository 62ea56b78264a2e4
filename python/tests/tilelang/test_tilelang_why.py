"""`why` through threads that reduce, and through their atomics."""

import runpy
from pathlib import Path

import numpy as np
from why_check import check, named

rng = np.random.default_rng(0)


def test_threads_name_their_row_and_the_keys_that_they_count(npu):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "tilelang" / "simt.py"))
    example["softmax"]()(rng.standard_normal((4, 128), np.float32))
    assert named(check(npu.runs[-1], "y[2,99]", rng), "x") == set(range(256, 384))

    keys = rng.integers(16, size=512, dtype=np.int32)
    example["histogram"]()(keys, np.zeros(16, np.int32))
    why = npu.runs[-1].why("counts[5]")
    assert why.steps[0]["value"] == (keys == 5).sum() and named(why, "keys") == set(np.flatnonzero(keys == 5))
