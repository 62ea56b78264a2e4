"""`why` through threads that reduce, and through their atomics."""

import linecache
import runpy
from pathlib import Path

import numpy as np
import tilelang
import tilelang.ascend.language as T
from why_check import check, named

import tiletime

rng = np.random.default_rng(0)


def test_threads_name_their_row_and_the_keys_that_they_count(npu):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "tilelang" / "simt.py"))
    example["softmax"]()(rng.standard_normal((4, 128), np.float32))
    assert named(check(npu.runs[-1], "y[2,99]", rng), "x") == set(range(256, 384))

    keys = rng.integers(16, size=512, dtype=np.int32)
    example["histogram"]()(keys, np.zeros(16, np.int32))
    why = npu.runs[-1].why("counts[5]")
    assert why.steps[0]["value"] == (keys == 5).sum() and named(why, "keys") == set(np.flatnonzero(keys == 5))


@tilelang.jit(out_idx=-1, target="ascend")
def row_sums():
    @T.prim_func
    def row_sums(x: T.Tensor((8, 128), "float32"), y: T.Tensor((8,), "float32")):
        with T.Kernel(1):
            tile, sums = T.alloc_shared((8, 128), "float32"), T.alloc_shared((8,), "float32")
            view = T.reshape(y, (1, 8))
            T.copy(x, tile)
            with T.SimtVF(threads=128):
                partial, total = T.alloc_reducer((8,), "float32", op="sum"), T.alloc_fragment((8,), "float32")
                T.reducer_init(partial)
                for r, c in T.Parallel(8, 128):
                    T.reducer_update(partial[r], tile[r, c])
                T.finalize_reducer(partial, total)
                T.copy(total, sums)
            T.copy(sums, view[0, :])

    return row_sums


def test_a_reshaped_parameter_keeps_its_name_and_a_reducer_its_lines():
    with tiletime.device("ascend950pr", numerics=True) as npu:
        row_sums()(np.full((8, 128), 1e37, np.float32))
    assert named(npu.runs[-1].why("y[3]"), "x") == set(range(384, 512))
    lines = [loss["line"] for loss in npu.runs[-1].numerics if loss["kind"] == "overflow"]
    assert lines and all("reducer" in linecache.getline(__file__, line) for line in lines)
