"""Turns off what Triton-Ascend 3.6 does and the older releases did not, with which the cases were measured.

Those releases' back ends are part of CANN, and cannot be installed.
"""

from functools import partialmethod
from importlib import import_module
from typing import Any

import triton
import triton.language as tl
from triton.language.semantic import TritonSemantic


def _launch_with(**options: object) -> None:
    triton.JITFunction.run = partialmethod(triton.JITFunction.run, **options)


def as_in_cann_9(folds_grid: bool = False) -> None:
    """No programs are merged, and a large grid becomes a loop on each core only on request."""
    _launch_with(enable_graph_optimize=False, block_batching_factor=1)
    for name in ("compiler", "driver", "utils"):
        module = import_module(f"triton.backends.ascend.{name}")
        vars(module)["_is_auto_map_parallel_blocks_enabled"] = lambda: folds_grid


def as_in_cann_8() -> None:
    """Nor are loads double-buffered, and an extreme is one instruction that passes on a NaN.

    Both are inferred from AKG's times, which are the sums of each tile's load and of such arithmetic.
    """

    def plain(extreme: Any) -> Any:
        return lambda self, x, y, _: extreme(self, x, y, tl.PropagateNan.ALL)

    as_in_cann_9()
    _launch_with(multibuffer=False)
    TritonSemantic.minimum, TritonSemantic.maximum = plain(TritonSemantic.minimum), plain(TritonSemantic.maximum)
