"""Makes the device `npu` mean the CPU, and follows tensors on to the card and off it."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .._patches import Patch
from . import operators, residence
from .residence import CardDevice

card_types = {"npu", "xla", "neuron"}
"""The types of device that mean the card."""
_DEVICE = re.compile(r"(\w+)(:\d+)?")
_ANSWERS_ON_CARD: dict[object, Callable[[], object]] = {
    torch.Tensor.device.__get__: CardDevice,
    torch.Tensor.is_cpu.__get__: lambda: False,
    torch.Tensor.get_device: lambda: 0,
}
_BACKWARD_PASSES = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_this_thread = threading.local()


def _is_npu(device: object) -> bool:
    """A bare index means the accelerator."""
    if type(device) in (int, CardDevice):
        return True
    named = _DEVICE.fullmatch(device) if isinstance(device, str) else None
    if named is None or named[1] not in card_types:
        return False
    CardDevice.type = "npu" if named[1] == "cuda" else named[1]
    return True


def _move(tensor: Any, *args: Any, **options: Any) -> Any:
    """`Tensor.to`. A move on to the card or off it makes a copy, which keeps the original from an in-place kernel."""
    was_on_card = residence.holds(tensor)
    target = options.get("device", args[0] if args else None)
    if isinstance(target, torch.Tensor):
        ends_on_card = residence.holds(target)
    elif not isinstance(target, str | int | torch.device):
        ends_on_card = was_on_card
    elif (ends_on_card := _is_npu(target)) and "device" in options:
        options["device"] = "cpu"
    elif ends_on_card:
        args = ("cpu", *args[1:])
    moved = tensor.to(*args, **options)
    if ends_on_card != was_on_card and moved is tensor:
        moved = tensor.clone()
    if ends_on_card:
        residence.admit(residence.storages_in([moved]))
    return moved


def _assign(tensor: Any, where: Any, number: float) -> None:
    """The card casts a number that the tensor's type cannot hold, where the CPU refuses it."""
    try:
        tensor[where] = number
    except RuntimeError:
        tensor[where] = torch.tensor(number, device="cpu").to(tensor.dtype)


def _operate(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """New tensors are on the device that is asked for, or else where the operands are."""
    operands = list(residence.storages_in([*args, *kwargs.values()]))
    if kwargs.get("device") is None:
        on_card = residence.holds_any(operands) or residence.is_made_on_card_by_default(func)
    elif on_card := _is_npu(kwargs["device"]):
        kwargs["device"] = "cpu"
    if kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    if func in _BACKWARD_PASSES:
        _this_thread.has_gradients_on_card = on_card
    result = operators.call(func, args, kwargs)
    if on_card:
        residence.admit(made for made in residence.storages_in([result]) if all(made is not old for old in operands))
    return result


class _Placement(TorchFunctionMode):  # type: ignore[misc]  # torch's types are not installed with ours.
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in _ANSWERS_ON_CARD:
            # Torch's own code picks its routines by the device, so it is told the truth.
            asker = sys._getframe(1).f_globals.get("__name__", "")
            is_told = asker.partition(".")[0] != "torch" and residence.holds(args[0])
            return _ANSWERS_ON_CARD[func]() if is_told else func(*args)
        if func in (torch.as_tensor, torch.asarray) and args and kwargs.get("device") is not None:
            device = kwargs.pop("device")
            return _move(_operate(func, args, kwargs), device)
        if func is torch.Tensor.type_as and len(args) == 2:
            return _move(*args)
        if func is torch.device and _is_npu(args[0] if args else kwargs.get("type", kwargs.get("device"))):
            return CardDevice()
        if func is torch._C._nn._parse_to and _is_npu(args[0] if args else kwargs.get("device")):
            kwargs.pop("device", None)
            return CardDevice(), *func("cpu", *args[1:], **kwargs)[1:]
        if func is torch.Tensor.to:
            return _move(*args, **kwargs)
        if func is torch.Tensor.cpu:
            return _move(args[0], "cpu", **kwargs)
        if func is torch.Tensor.__setitem__ and type(args[2]) in (int, float) and residence.holds(args[0]):
            return _assign(*args)
        return _operate(func, args, kwargs)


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


def _in_backward_passes(apply: Callable[..., Any]) -> Callable[..., Any]:
    """A mode is off during the calls that it handles, and a user's `backward` runs inside one of those."""

    def wrapper(context: object, *gradients: object) -> Any:
        if getattr(_this_thread, "has_gradients_on_card", False):
            residence.admit(residence.storages_in(gradients))
        with on_the_cpu():
            return apply(context, *gradients)

    return wrapper


def _with_cpu_for_npu(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the functions that take a type of device by name."""

    def rename(value: object) -> object:
        return "cpu" if isinstance(value, str) and value in card_types else value

    @functools.wraps(function)
    def wrapper(*args: object, **options: object) -> Any:
        return function(*map(rename, args), **{name: rename(value) for name, value in options.items()})

    return wrapper


def _loading_on_to_card(load: Callable[..., Any]) -> Callable[..., Any]:
    def admit(storage: Any, location: str) -> Any:
        residence.admit([storage])
        return storage

    @functools.wraps(load)
    def wrapper(file: object, map_location: object = None, *args: object, **options: object) -> Any:
        return load(file, admit if _is_npu(map_location) else map_location, *args, **options)

    return wrapper


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)

    def __call__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator("cpu" if _is_npu(device) else device)


def patches() -> Iterator[Patch]:
    yield torch.Tensor, "npu", lambda tensor, *args, **options: tensor.to(CardDevice())
    yield torch.Tensor, "is_npu", property(residence.holds)
    yield torch.Tensor, "pin_memory", lambda tensor, *args, **options: tensor
    yield torch.Tensor, "record_stream", lambda tensor, stream: None
    yield torch.nn.Module, "npu", lambda module, *args, **options: module.to("npu")
    yield torch, "Generator", _AnyGenerator("Generator", (torch.Generator,), {})
    wrappers: list[Patch] = [
        (threading.Thread, "run", _in_new_threads),
        (torch.autograd.function.BackwardCFunction, "apply", _in_backward_passes),
        (torch.autocast, "__init__", _with_cpu_for_npu),
        (torch, "load", _loading_on_to_card),
        (torch, "is_autocast_enabled", _with_cpu_for_npu),
        (torch, "get_autocast_dtype", _with_cpu_for_npu),
    ]
    for owner, name, wrap in wrappers:
        yield owner, name, wrap(getattr(owner, name))
