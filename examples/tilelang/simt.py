"""Thread-level code on vector cores: reductions across threads, and atomics.

Run: tiletime run examples/tilelang/simt.py
"""

import numpy as np
import tilelang
import tilelang.ascend.language as T

F32 = "float32"
rng = np.random.default_rng(0)


@tilelang.jit(out_idx=-1, target="ascend")
def softmax(rows=4, width=128):
    """Thread-level code with cross-thread reductions."""

    @T.prim_func
    def softmax(x: T.Tensor((rows, width), F32), y: T.Tensor((rows, width), F32)):
        with T.Kernel(1):
            tile = T.alloc_shared((rows, width), F32)
            T.copy(x, tile)
            with T.SimtVF(threads=128):
                vals = T.alloc_fragment((rows, width), F32)
                peak = T.alloc_fragment((rows,), F32)
                total = T.alloc_fragment((rows,), F32)
                T.copy(tile, vals)
                T.reduce_max(vals, peak, dim=1)
                for r, c in T.Parallel(rows, width):
                    vals[r, c] = T.exp(vals[r, c] - peak[r])
                T.reduce_sum(vals, total, dim=1)
                for r, c in T.Parallel(rows, width):
                    tile[r, c] = vals[r, c] / total[r]
            T.copy(tile, y)

    return softmax


@tilelang.jit(target="ascend")
def histogram(cores=2, chunk=256, bins=16):
    """Threads read and atomically update global memory, with no DMA."""

    @T.prim_func
    def histogram(keys: T.Tensor((cores * chunk,), "int32"), counts: T.Tensor((bins,), "int32")):
        with T.Kernel(cores) as core, T.SimtVF(threads=64):
            for e in T.Parallel(chunk):
                T.atomic_add(counts[keys[core * chunk + e] % bins], 1)

    return histogram


def check_softmax():
    x = rng.standard_normal((4, 128), np.float32)
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    np.testing.assert_allclose(softmax()(x), weights / weights.sum(axis=1, keepdims=True), rtol=1e-5)


def check_histogram():
    keys, counts = rng.integers(0, 1000, 512, np.int32), np.zeros(16, np.int32)
    histogram()(keys, counts)
    np.testing.assert_array_equal(counts, np.bincount(keys % 16, minlength=16))


if __name__ == "__main__":
    check_softmax()
    check_histogram()
