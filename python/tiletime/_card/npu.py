"""`torch.npu`, for one card with one stream. A launch has ended when it returns, so nothing ever waits."""

from __future__ import annotations

import collections
import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from .. import _device
from .._clock import Clock
from . import memory as _memory
from . import vendor
from .chip import current_chip


def _nothing(*args: object, **options: object) -> None:
    pass


def set_device(device: object = None) -> None:
    _memory.check_index(device)


synchronize = set_device
init = empty_cache = _nothing
reset_peak_memory_stats = reset_max_memory_allocated = set_compile_mode = set_op_timeout_ms = set_option = _nothing
initial_seed = torch.initial_seed
utils = types.SimpleNamespace(set_device=set_device, synchronize=synchronize)
config = types.SimpleNamespace(allow_internal_format=False)
matmul = types.SimpleNamespace(allow_hf32=False)
conv = types.SimpleNamespace(allow_hf32=False)
amp = types.SimpleNamespace(
    autocast=lambda enabled=True, dtype=torch.float16, **options: torch.autocast("npu", dtype, enabled, **options),
    custom_fwd=functools.partial(torch.amp.custom_fwd, device_type="npu"),
    custom_bwd=functools.partial(torch.amp.custom_bwd, device_type="npu"),
    GradScaler=functools.partial(torch.amp.GradScaler, "npu"),
)


def get_amp_supported_dtype() -> list[Any]:
    return [torch.float16, torch.bfloat16]


def _is_in_bad_fork() -> bool:
    return False


def is_available() -> bool:
    return True


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return True


is_initialized = is_available


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


class _Generator:
    """Kernels that draw random numbers take a seed and an offset from here, as two 64-bit words."""

    def __init__(self) -> None:
        self.manual_seed(torch.initial_seed())

    def manual_seed(self, seed: int) -> None:
        self._state = torch.tensor([seed % 2**63, 0], device="cpu").view(torch.uint8)

    def get_state(self) -> Any:
        return self._state.clone()

    def set_state(self, state: Any) -> None:
        self._state = state.clone()


default_generators = (_Generator(),)


def manual_seed(seed: int) -> None:
    for generator in (torch.default_generator, *default_generators):
        generator.manual_seed(seed)


manual_seed_all = manual_seed


def get_rng_state(device: object = None) -> Any:
    """Torch's operators on the card share the CPU's generator."""
    return torch.get_rng_state()


def set_rng_state(new_state: Any, device: object = None) -> None:
    torch.set_rng_state(new_state)


def get_rng_state_all() -> list[Any]:
    return [get_rng_state()]


def set_rng_state_all(new_states: list[Any]) -> None:
    set_rng_state(*new_states)


random = types.SimpleNamespace(**{name: value for name, value in globals().items() if "rng" in name or "seed" in name})


def is_current_stream_capturing() -> bool:
    return False


def get_device_properties(device: object = None) -> types.SimpleNamespace:
    set_device(device)
    chip = current_chip()
    cubes, vectors = chip.core_counts.get("cube", 0), chip.core_counts.get("vector", 0)
    return types.SimpleNamespace(
        name=chip.compiler_target or chip.name,
        total_memory=chip.hbm_bytes,
        L2_cache_size=chip.l2_bytes,
        cube_core_num=cubes,
        vector_core_num=vectors,
        multi_processor_count=vectors,
    )


def get_device_name(device: object = None) -> str:
    return str(get_device_properties().name)


def mem_get_info(device: object = None) -> tuple[int, int]:
    total = get_device_properties().total_memory
    return total, total


def memory_allocated(device: object = None) -> int:
    """Tensors are in the host's memory, so the card's is empty."""
    return 0


max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated


def memory_stats(device: object = None) -> dict[str, int]:
    return collections.defaultdict(int)


class device(contextlib.AbstractContextManager[None]):
    """There is only one card to choose."""

    def __init__(self, which: Any) -> None:
        set_device(which)

    __enter__ = __exit__ = _nothing


def set_stream(which: object) -> None:
    if which not in (None, _stream):
        _device.history().assume("events or waits order the work of different streams as it was issued")


@contextlib.contextmanager
def stream(which: object) -> Iterator[None]:
    set_stream(which)
    yield


@contextlib.contextmanager
def device_of(tensor: object) -> Iterator[None]:
    yield


class Event:
    """A point on the simulated clock, which launches and operators advance."""

    synchronize = wait = _nothing

    def __init__(self, *args: object, **options: object) -> None:
        self._time: Clock | None = None

    def record(self, stream: object = None) -> None:
        self._time = _device.clock()

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: Event) -> float:
        """In milliseconds."""
        if self._time is None or end._time is None:
            raise RuntimeError("both events must be recorded before the time between them is asked for")
        return end._time.microseconds_since(self._time) / 1000


class Stream:
    """Launches on all streams run one after another, in the order in which they are made."""

    npu_stream = 0
    synchronize = wait_event = wait_stream = __exit__ = _nothing

    def __init__(self, *args: object, **options: object) -> None:
        self.device = _memory.CARD

    def __enter__(self) -> Stream:
        set_stream(self)
        return self

    def query(self) -> bool:
        return True

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event


_stream = Stream()


def current_stream(device: object = None) -> Stream:
    return _stream


default_stream = current_stream


def NPUGraph(*args: Any, **options: Any) -> NoReturn:
    vendor.refuse("NPUGraph", "the capture of a graph (`torch.npu.NPUGraph`)")


graph = NPUGraph
