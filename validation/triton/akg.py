"""Calls one of AKG's benchmark kernels with one of its tuner's settings: `CHECKOUT FILE SETTING DTYPE SHAPE...`."""

# Triton would evaluate the annotations of a kernel's arguments.
# mypy: allow-untyped-decorators, allow-untyped-defs, allow-incomplete-defs
import sys
from pathlib import Path
from runpy import run_path
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from measured_compiler import as_in_cann_8

KERNELS = Path("akg_agents/benchmark/akg_kernels_bench/triton_ascend/impl/static_shape")
real_min = tl.min


@triton.jit
def folded(tile, axis: tl.constexpr, combine_fn: tl.constexpr):
    """Release 3.6 makes a scalar loop of a product along an axis. A sum is the tree of instructions that it was."""
    return tl.sum(tile, axis)


@triton.jit
def least(tile, axis: tl.constexpr = None):
    """Release 3.6 takes a barrier for each 256 bytes of a single row. Until then its library, like a sum, took few."""
    return tl.sum(tile) if len(tile.shape) == 1 else real_min(tile, axis)


if __name__ == "__main__":
    folder, name, setting, dtype, *shapes = sys.argv[1:]

    def fixed(configs: list[Any], key: object) -> Any:
        values = configs[int(setting)].kwargs
        return triton.heuristics({name: lambda _, value=value: value for name, value in values.items()})

    as_in_cann_8()
    triton.autotune, tl.reduce, tl.min = fixed, folded, least
    module = run_path(str(Path(folder, KERNELS, name.partition("_")[0], f"{name}.py")))
    (wrapper,) = (function for name, function in module.items() if name.endswith("_triton_torch"))
    # NumPy's zeros take no memory until they are written.
    wrapper(*(torch.from_numpy(np.zeros(tuple(map(int, shape.split("x"))), dtype)) for shape in shapes))
