"""The search over the arguments of a `tilelang.jit` function."""

import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T

import tiletime

SIZE = 16384


@tilelang.jit(out_idx=-1, target="ascend")
def lazy(tile):
    @T.prim_func
    def relay(x: T.Tensor((SIZE,), "float32"), y: T.Tensor((SIZE,), "float32")):
        with T.Kernel(1):
            staged = T.alloc_shared((tile,), "float32")
            for at in T.serial(SIZE // tile):
                T.copy(x[at * tile : (at + 1) * tile], staged)
                T.copy(staged, y[at * tile : (at + 1) * tile])

    return relay


@tilelang.jit(target="ascend")
def eager(x, tile: int):
    x: T.Tensor((SIZE,), "float32")
    y = T.empty((SIZE,), "float32")
    with T.Kernel(1):
        staged = T.alloc_shared((tile,), "float32")
        for at in T.serial(SIZE // tile):
            T.copy(x[at * tile : (at + 1) * tile], staged)
            T.copy(staged, y[at * tile : (at + 1) * tile])
    return y


@pytest.mark.parametrize("relay", [lambda x, tile: lazy(tile)(x), eager], ids=["lazy", "eager"])
def test_the_best_tile_is_the_largest_that_still_copies_everything(relay):
    x = np.arange(SIZE, dtype=np.float32)
    with tiletime.device(tune=True) as npu:
        np.testing.assert_array_equal(relay(x, SIZE // 2), x)
    (run,) = npu.runs
    assert run.analysis["advice"][0]["parameters"] == {"tile": SIZE}
