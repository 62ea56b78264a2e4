"""The driver of a simulated card, for scripts that ask Triton about their device."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import triton
from triton.backends import ascend
from triton.backends.ascend.driver import NPUUtils
from triton.backends.ascend.launcher import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from .. import _card, _device
from .._patches import Patch
from . import toolchain, tuning
from .launcher import Function, Launcher
from .target import arch_of

_MAX_THREADS = 2048


def _microseconds(launch: Callable[[], object]) -> float:
    return _device.measure(launch)[0]


def do_bench(
    fn: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """The simulated milliseconds of the launches and operators in one call of `fn`, on a cold card."""
    for tensor in grad_to_none or ():
        tensor.grad = None
    time = _microseconds(fn) / 1000
    if quantiles is not None and len(quantiles) > 1:
        return [time] * len(quantiles)
    return [time] if quantiles is None and return_mode == "all" else time


def do_bench_cudagraph(fn: Callable[[], object], rep: float = 0, *rest: Any, **options: Any) -> float | list[float]:
    """A graph only saves the host's time, which is never counted."""
    return do_bench(fn, 0, rep, *rest, **options)


def do_bench_npu(funcs: Any, *_arguments: object, **_options: object) -> float | list[float]:
    """The same for one function or each of a list, as the vendor's profiler gives it."""
    times = [_microseconds(fn) / 1000 for fn in (funcs if isinstance(funcs, list) else [funcs])]
    return times[0] if len(times) == 1 else times


def _core_counts(_utilities: object) -> tuple[int, int]:
    counts = toolchain.target_chip().core_counts
    return counts["cube"], counts["vector"]


def _load_binary(_utilities: object, name: str, binary: bytes, *_rest: object) -> tuple[object, ...]:
    """A module, its function, the registers that it uses and spills, and the most threads that it may have."""
    function = Function(name, binary)
    return function, function, 0, 0, _MAX_THREADS


class Driver(DriverBase):  # type: ignore[misc]  # Triton has no type information.
    """One device with one stream. Its chip is that of the active `tiletime.device`."""

    launcher_cls = Launcher

    @property
    def utils(self) -> Any:
        tuning.load_vendors_tuners()
        return NPUUtils()

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    @classmethod
    def is_active(cls) -> bool:
        return True

    def get_current_target(self) -> Any:
        return GPUTarget("npu", self.utils.get_arch(), 0)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        """There is only one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_benchmarker(self) -> Callable[..., Any]:
        return do_bench

    def get_device_interface(self) -> Any:
        return importlib.import_module("torch").npu

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device(_card.device_for_outputs())

    def get_empty_cache_for_benchmark(self) -> Any:
        """Scripts clear this to flush L2. Launches do not share a cache here, so it can be empty."""
        torch = importlib.import_module("torch")
        return torch.empty(0, dtype=torch.int32, device=self.get_active_torch_device())

    def clear_cache(self, cache: object) -> None:
        """There is nothing in it."""


def patches() -> Iterator[Patch]:
    driver = Driver()
    yield triton.runtime.driver, "_active", driver
    yield triton.runtime.driver, "_default", driver
    yield NPUUtils, "__init__", lambda _: None
    yield NPUUtils, "get_arch", lambda _: arch_of(toolchain.target_chip())
    yield NPUUtils, "get_device_core", _core_counts
    yield NPUUtils, "load_binary", _load_binary
    yield triton.testing, "do_bench", do_bench
    yield triton.testing, "do_bench_cudagraph", do_bench_cudagraph
    for name in ("do_bench_npu", "do_bench_npu_profiler", "do_bench_npu_mspti"):
        yield ascend.testing, name, do_bench_npu
    yield ascend, "do_bench_npu", do_bench_npu
