"""Makes the device `npu` mean the CPU."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .._patches import Patch

_NPU = re.compile(r"npu(:\d+)?")
_TAKE_A_DEVICE_FIRST = (torch.device, torch._C._nn._parse_to)


def _is_npu(device: object) -> bool:
    """A bare index means the accelerator."""
    return type(device) is int or (isinstance(device, str) and _NPU.fullmatch(device) is not None)


class _Placement(TorchFunctionMode):  # type: ignore[misc]  # torch's types are not installed with ours.
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        moves = _is_npu(kwargs.get("device"))
        if moves:
            kwargs["device"] = "cpu"
        if func is torch.device and _is_npu(args[0] if args else kwargs.get("type")):
            return func("cpu")
        if func in _TAKE_A_DEVICE_FIRST and args and _is_npu(args[0]):
            args = ("cpu", *args[1:])
        elif func is torch.Tensor.to and len(args) > 1 and _is_npu(args[1]):
            moves, args = True, (args[0], "cpu", *args[2:])
        # On a card a move makes a copy, and scripts rely on that to keep the original from an in-place kernel.
        if func is torch.Tensor.to and moves:
            kwargs["copy"] = True
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return func(*args, **kwargs)


@contextlib.contextmanager
def on_the_cpu() -> Iterator[None]:
    """For this thread. Other modes may come and go meanwhile, so ours is taken out from among them."""
    mode = _Placement()
    torch.overrides._push_mode(mode)
    try:
        yield
    finally:
        stack = [torch.overrides._pop_mode() for _ in torch.overrides._get_current_function_mode_stack()]
        for other in reversed(stack):
            if other is not mode:
                torch.overrides._push_mode(other)


def _in_new_threads(run: Callable[[threading.Thread], None]) -> Callable[[threading.Thread], None]:
    def wrapper(thread: threading.Thread) -> None:
        with on_the_cpu():
            run(thread)

    return wrapper


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)

    def __call__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator("cpu" if _is_npu(device) else device)


def patches() -> Iterator[Patch]:
    yield torch.Tensor, "npu", lambda tensor, *args, **options: tensor.clone()
    yield torch.Tensor, "is_npu", property(lambda tensor: tensor.device.type == "cpu")
    yield torch.Tensor, "pin_memory", lambda tensor, *args, **options: tensor
    yield torch.nn.Module, "npu", lambda module, *args, **options: module
    yield torch, "Generator", _AnyGenerator("Generator", (torch.Generator,), {})
    yield threading.Thread, "run", _in_new_threads(threading.Thread.run)
