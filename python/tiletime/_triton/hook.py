"""The patches that send Triton's kernels to the simulator."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any

from triton.runtime import Autotuner, JITFunction

from .._launch import recording_refusals
from .._patches import Patch
from . import compiling, constexprs, driver, expressions, extensions, toolchain, tuning
from .arguments import accepting_numpy
from .back_end import environment_flags
from .target import current_chip, default_chip


def _checked(grid: Any) -> Any:
    """Triton drops a fourth extent in silence, and two negative ones make a positive number of blocks."""
    if callable(grid):
        return lambda arguments: _checked(grid(arguments))
    if grid is not None and (not 1 <= len(grid) <= 3 or any(extent < 0 for extent in grid)):
        raise ValueError(f"a grid has one to three extents, none of them negative, but got {grid}")
    return grid


def _checking_grid(run: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(kernel: Any, *args: Any, grid: Any, **kwargs: Any) -> Any:
        return run(kernel, *args, grid=_checked(grid), **kwargs)

    return wrapper


def _checking_options(pack: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(kernel: Any, *args: Any) -> Any:
        """Triton checks a launch's options before it calls the compiler."""
        with recording_refusals(kernel.__name__, default_chip(), compiling=True):
            return pack(kernel, *args)

    return wrapper


def _compiled_kernels(kernel: Any) -> Any:
    """Each chip has its own, as Triton assumes that the card never changes."""
    chip, by_chip = current_chip(), vars(kernel).setdefault("_simulated", {})
    key = chip.compiler_target, *chip.core_counts.values(), *environment_flags()
    if key not in by_chip:
        by_chip[key] = collections.defaultdict(kernel.create_binder)
    return by_chip[key]


def _set_compiled_kernels(kernel: Any, caches: Any) -> None:
    vars(kernel).update(device_caches=caches, _simulated={})


def patches() -> Iterator[Patch]:
    """Each attribute to replace, with its new value."""
    for module in (toolchain, compiling, driver, expressions, extensions, tuning):
        yield from module.patches()
    yield JITFunction, "device_caches", property(_compiled_kernels, _set_compiled_kernels)
    yield JITFunction, "_pack_args", _checking_options(JITFunction._pack_args)
    yield JITFunction, "run", accepting_numpy(_checking_grid(constexprs.searching(JITFunction.run)))
    yield Autotuner, "run", accepting_numpy(Autotuner.run)
