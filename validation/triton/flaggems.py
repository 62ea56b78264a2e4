"""Calls one of FlagGems' operators through its own wrapper: `CHECKOUT OPERATOR DTYPE SIZE...`."""

import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import triton
from measured_compiler import as_in_cann_9


def operator(path: str) -> Any:
    return getattr(import_module(f"flag_gems.{path}"), path.split(".")[1])


def matmul(dtype: Any, size: int) -> None:
    a, b, bias = (torch.empty(shape, dtype=dtype, device="npu") for shape in ((size, size), (size, size), size))
    operator("fused.matmul_bias_activation")(a, b, bias)


def amin(dtype: Any, *shape: int) -> None:
    """All of a vector, or the rows of a matrix in fixed tiles: the measured run does not say what its tuner chose."""
    tiles = triton.heuristics({"BLOCK_M": lambda _: 8, "BLOCK_N": lambda _: 1024})
    vars(import_module("flag_gems.utils"))["libtuner"] = lambda **_: tiles
    operator("ops.amin")(torch.empty(shape, dtype=dtype, device="npu"), [1] if len(shape) == 2 else None)


def narrow_copy(dtype: Any, rows: int, columns: int) -> None:
    operator("ops.narrow_copy")(torch.empty(rows, columns, dtype=dtype, device="npu"), 0, rows // 4, rows // 2)


def mse_backward(dtype: Any, *shape: int) -> None:
    operator("ops.mse_loss_backward")(*(torch.empty(shape, dtype=dtype, device="npu") for _ in range(3)))


def transpose(dtype: Any, *shape: int) -> None:
    operator("ops.t_copy")(torch.empty(shape, dtype=dtype, device="npu"))


def open_packages(checkout: Path) -> None:
    """Makes FlagGems' modules importable one by one. Its `__init__` files would import a thousand operators."""
    os.environ["GEMS_VENDOR"] = "ascend"
    for name in ("flag_gems", "flag_gems.ops", "flag_gems.fused"):
        package = sys.modules[name] = ModuleType(name)
        vars(package).update(__path__=[str(checkout.joinpath("src", *name.split(".")))], device="npu")


if __name__ == "__main__":
    folder, name, type_name, *sizes = sys.argv[1:]
    open_packages(Path(folder))
    as_in_cann_9(folds_grid=name in ("mse_backward", "transpose"))
    operators: list[Any] = [matmul, amin, narrow_copy, mse_backward, transpose]
    {each.__name__: each for each in operators}[name](getattr(torch, type_name), *map(int, sizes))
