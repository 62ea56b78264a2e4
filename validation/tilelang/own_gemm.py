"""A bf16 GEMM of ours in the tiles of TileLang's own example, for the tests: `SIZE`."""

# mypy: allow-untyped-decorators, disable-error-code="valid-type"
import sys

import ml_dtypes
import numpy as np
import tilelang
import tilelang.ascend.language as T

TILE = 256
CORES = 32
SIZE = int(sys.argv[1])
SIDE = SIZE // TILE
SHAPE = (SIZE, SIZE)


@T.prim_func
def gemm(a: T.Tensor(SHAPE, "bfloat16"), b: T.Tensor(SHAPE, "bfloat16"), c: T.Tensor(SHAPE, "float32")) -> None:
    with T.Kernel(CORES) as core:
        left, right = T.alloc_l1((TILE, TILE), "bfloat16"), T.alloc_l1((TILE, TILE), "bfloat16")
        total = T.alloc_l0c((TILE, TILE), "float32")
        for turn in T.serial(SIDE * SIDE // CORES):
            row, column = (turn * CORES + core) // SIDE * TILE, (turn * CORES + core) % SIDE * TILE
            for step in T.Pipelined(SIDE, num_stages=2):
                T.copy(a[row, step * TILE], left)
                T.copy(b[column, step * TILE], right)
                flag = T.Select(step == SIDE - 1, 3, 2)
                T.gemm(left, right, total, transpose_B=True, clear_accum=step == 0, unit_flag_ctrl=flag)
            T.copy(total, c[row, column], unit_flag_ctrl=3)


if __name__ == "__main__":
    tilelang.compile(gemm, out_idx=-1, target="ascend")(*(np.zeros(SHAPE, ml_dtypes.bfloat16) for _ in "ab"))
