"""Kernels of ours that do the work of measured ones in the same tiles: `KERNEL ROWS COLUMNS [STEP]`."""

# Triton would evaluate the annotations of a kernel's arguments.
# mypy: allow-untyped-decorators, allow-untyped-defs, allow-incomplete-defs
import sys
from functools import partial
from typing import Any

import numpy as np
import triton
import triton.language as tl
from measured_compiler import as_in_cann_9

TILE = 1024


@triton.jit
def squared_error_slope(weight, guess, truth, out, count, TILE: tl.constexpr) -> None:
    lane = tl.program_id(0) * TILE + tl.arange(0, TILE)
    live = lane < count
    scale = tl.load(weight + lane, live, 0.0).to(tl.float32)
    miss = tl.load(guess + lane, live, 0.0).to(tl.float32) - tl.load(truth + lane, live, 0.0).to(tl.float32)
    tl.store(out + lane, (2.0 * miss * scale / count).to(tl.float16), live)


def slope(rows: int, columns: int) -> None:
    count = rows * columns
    tensors = [np.zeros(count, np.float16) for _ in range(4)]
    as_in_cann_9(folds_grid=True)
    squared_error_slope[(triton.cdiv(count, TILE),)](*tensors, count, TILE=TILE)


@triton.jit
def least_of_rows(source, out, rows, columns, HEIGHT: tl.constexpr, TILE: tl.constexpr) -> None:
    row = tl.program_id(0) * HEIGHT + tl.arange(0, HEIGHT)
    least = tl.full((HEIGHT, TILE), float("inf"), tl.float32)
    for first in range(0, columns, TILE):
        column = first + tl.arange(0, TILE)
        live = (row[:, None] < rows) & (column[None, :] < columns)
        least = tl.minimum(least, tl.load(source + row[:, None] * columns + column[None, :], live, float("inf")))
    tl.store(out + row, tl.min(least, 1), row < rows)


def least(rows: int, columns: int) -> None:
    source, out = np.zeros((rows, columns), np.float32), np.zeros(rows, np.float32)
    as_in_cann_9()
    least_of_rows[(triton.cdiv(rows, 8),)](source, out, rows, columns, HEIGHT=8, TILE=TILE)


@triton.jit
def scale_spaced(source, out, rows, columns, pitch, step) -> None:
    corner = (tl.program_id(0) * 32, tl.program_id(1) * 128)
    tile = tl.load(tl.make_block_ptr(source, (rows, columns), (pitch, step), corner, (32, 128), (1, 0)))
    tl.store(tl.make_block_ptr(out, (rows, columns), (columns, 1), corner, (32, 128), (1, 0)), 3 * tile + 1)


def spaced(stride: Any, rows: int, columns: int, step: int) -> None:
    """Reads every `step`th element of each row. `stride` is the type as which the kernel gets its strides."""
    source, out = np.zeros((rows, columns * step), np.float32), np.zeros((rows, columns), np.float32)
    as_in_cann_9()
    scale_spaced[rows // 32, columns // 128](source, out, rows, columns, stride(columns * step), stride(step))


if __name__ == "__main__":
    steps = {"constant_step": partial(spaced, tl.constexpr), "variable_step": partial(spaced, int)}
    kernels: dict[str, Any] = {"slope": slope, "least": least, **steps}
    kernels[sys.argv[1]](*map(int, sys.argv[2:]))
