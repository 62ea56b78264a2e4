"""The patches that send TileLang's Ascend kernels to the simulator."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tilelang import env, tvm
from tilelang.ascend import debug
from tilelang.autotuner.tuner import AutoTuner
from tilelang.backend import target as targets
from tilelang.cache.kernel_cache import KernelCache
from tilelang.jit.kernel import JITKernel
from tilelang.language.eager import builder

from .._patches import Patch
from . import bench, parameters, sites, tuning
from .adapter import SimulatorAdapter


def _is_ascend(target: Any) -> bool:
    return bool(target.kind.name == "ascend")


def _skip_binary_cache(cached: Callable[..., Any]) -> Callable[..., Any]:
    """TileLang's cache holds binaries for the card: it must neither serve one nor be given ours."""

    def wrapper(cache: Any, func: Any = None, out_idx: Any = None, *args: Any, **options: Any) -> Any:
        context = options.get("backend_context")
        if context is None or not _is_ascend(context.target):
            return cached(cache, func, out_idx, *args, **options)
        return JITKernel(func, out_idx, **options)

    return wrapper


def _compile_for_simulator(compile_for_card: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(kernel: Any, func: Any, out_idx: Any) -> Any:
        if not _is_ascend(kernel.target):
            return compile_for_card(kernel, func, out_idx)
        return SimulatorAdapter(kernel, func, out_idx)

    return wrapper


def _launch_on_simulator(launch_on_card: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that was compiled for a card before the hook came is compiled again at its first launch."""

    def wrapper(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(kernel.adapter, SimulatorAdapter) or not _is_ascend(kernel.target):
            return launch_on_card(kernel, *args, **kwargs)
        if "_simulated" not in vars(kernel):
            kernel._simulated = SimulatorAdapter(kernel, kernel.prim_func, kernel.out_idx)
        return kernel._simulated(*args, **kwargs)

    return wrapper


class _Described:
    """A NumPy array with the few parts of a torch tensor's interface that eager kernels read their sizes from."""

    def __init__(self, array: Any) -> None:
        self.shape, self.dtype = array.shape, array.dtype.name
        self._strides = tuple(stride // array.itemsize for stride in array.strides)

    def stride(self) -> tuple[int, ...]:
        return self._strides


def _accept_numpy(measure: Callable[..., Any]) -> Callable[..., Any]:
    return lambda value, *args: measure(_Described(value) if isinstance(value, np.ndarray) else value, *args)


def patches() -> Iterator[Patch]:
    """Each attribute to replace, with its new value."""
    jit: Any = sys.modules["tilelang.jit"]
    yield targets, "auto_detect_target", lambda: tvm.target.Target("ascend")
    # Without this, `T.device_assert` leaves nothing in the kernel.
    yield debug, "_IS_ASCEND_AVAILABLE", True
    # Worker processes would lack the hook.
    yield jit, "_par_compile_process", lambda **options: jit.par_compile(**options, executor="thread")
    # A tuning result that was found on a card is not the simulator's, nor the other way round.
    yield type(env), "is_autotune_cache_disabled", lambda _: True
    for module in ("tilelang.profiler", "tilelang.profiler.bench"):
        yield importlib.import_module(module), "do_bench", bench.do_bench
    wrappers: list[Patch] = [
        (KernelCache, "cached", _skip_binary_cache),
        (JITKernel, "_compile_and_create_adapter", _compile_for_simulator),
        (JITKernel, "__call__", lambda launch: parameters.searching_at_launch(_launch_on_simulator(launch))),
        (jit.JITImpl, "__call__", parameters.searching),
        (AutoTuner, "_prepare_compile_execution", tuning.explain_compile_errors),
        (AutoTuner, "_benchmark_worker_loop", tuning.benchmark_in_order),
        (builder.Builder, "set_fileline", sites.blame_callers),
        (builder, "_logical_shape_value", _accept_numpy),
        (builder, "_logical_stride_value", _accept_numpy),
    ]
    for owner, name, wrap in wrappers:
        yield owner, name, wrap(getattr(owner, name))
