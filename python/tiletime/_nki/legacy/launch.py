"""The older API's ways to launch: grids of any size, and `baremetal`, `benchmark` and `simulate_kernel`."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import operator
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from ... import _device
from ..errors import NkiValidationError
from ..kernel import Kernel
from ..target import default_chip
from ..tensor import NkiTensor
from ..trace import Place, active
from . import artifacts
from .tile import Tile


class nc(NamedTuple):
    """A factor of a grid's axis that is spread over cores."""

    size: int

    def __mul__(self, other: Any) -> Axis:  # type: ignore[override]
        return spmd_dim(self, other)

    def __rmul__(self, other: Any) -> Axis:  # type: ignore[override]
        return spmd_dim(other, self)


class Axis(NamedTuple):
    """An axis of a grid, as a product of factors from the slowest to the fastest."""

    factors: tuple[int | nc, ...]


def spmd_dim(*factors: int | nc | Axis) -> Axis:
    return Axis(tuple(part for f in factors for part in (f.factors if isinstance(f, Axis) else [f])))


def _size(factor: int | nc) -> int:
    return factor.size if isinstance(factor, nc) else operator.index(factor)


class LegacyKernel(Kernel):
    """A kernel whose grid's instances run one after another, on the cores that `nl.nc` spreads them over."""

    descriptors = "swdge"
    is_older_api = hoists_loads = True
    saved_files: Mapping[Path, str] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not active():
            artifacts.save_placeholders(self.saved_files)
        return super().__call__(*args, **kwargs)

    def places(self) -> list[list[Place]]:
        axes = [] if not self._grid else self._grid if type(self._grid) in (tuple, list) else [self._grid]
        factors = [spmd_dim(axis).factors for axis in axes]
        flat = [factor for axis in factors for factor in axis]
        cores = math.prod(factor.size for factor in flat if isinstance(factor, nc))
        if cores > 2 or any(_size(factor) <= 0 for factor in flat):
            raise NkiValidationError(f"a grid has positive sizes and spans 1 or 2 cores, unlike {self._grid}")
        grid = tuple(math.prod(map(_size, axis)) for axis in factors)
        places: list[list[Place]] = [[] for _ in range(cores)]
        digits = itertools.product(*(range(_size(factor)) for factor in flat))
        for ids, values in zip(itertools.product(*map(range, grid)), digits, strict=True):
            core = sum(value for value, factor in zip(values, flat, strict=True) if isinstance(factor, nc))
            places[core].append(Place(ids, grid))
        return places

    def wrap(self, tensor: NkiTensor) -> Tile:
        return Tile(tensor)

    def unwrap(self, value: Any) -> Any:
        return value.part() if isinstance(value, Tile) else value


class BenchmarkedKernel(LegacyKernel):
    """A kernel that keeps its simulated time where AWS's `benchmark` keeps the measured one, which is not profiled."""

    def __init__(self, function: Callable[..., Any], platform_target: str | None = None) -> None:
        super().__init__(function, platform_target)
        self.benchmark_result = SimpleNamespace(nc_latency=None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if active():
            return self.func(*args, **kwargs)
        chip, options = _device.settings(default_chip(self._platform_target))
        with _device.Device(chip.unprofiled(), options, this_thread_only=True) as npu:
            result = super().__call__(*args, **kwargs)
        time_us = npu.runs[-1].time_us
        self.benchmark_result.nc_latency = SimpleNamespace(get_latency_percentile=lambda percentile: time_us)
        return result


def _decorator(kind: type[LegacyKernel]) -> Callable[..., Any]:
    def decorate(func: Any = None, mode: str = "auto", **options: Any) -> Any:
        func = func or options.pop("kernel", None)
        if func is None:
            return functools.partial(decorate, mode=mode, **options)
        chosen = BenchmarkedKernel if mode == "benchmark" else kind
        inner = func if isinstance(func, Kernel) else Kernel(func)
        kernel = chosen(inner.func, options.get("platform_target") or inner._platform_target)
        kernel.hoists_loads = inner.hoists_loads or not isinstance(func, LegacyKernel)
        kernel.saved_files = artifacts.requested(options)
        kernel._compiler_flags = f"{inner._compiler_flags} {options.get('additional_compile_opt') or ''}"
        return kernel if inner._grid is None else kernel[inner._grid]

    return decorate


jit = baremetal = profile = trace = _decorator(LegacyKernel)
benchmark = _decorator(BenchmarkedKernel)


def skip_middle_end_transformations(func: Callable[..., Any] | None = None) -> Any:
    """A decorator that leaves a kernel's work in the loops where it was written."""
    if func is None:
        return skip_middle_end_transformations
    kernel = copy.copy(func) if isinstance(func, LegacyKernel) else jit(func)
    kernel.hoists_loads = False
    return kernel


def simulate_kernel(kernel: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return jit(kernel)(*args, **kwargs)
