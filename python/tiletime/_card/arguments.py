"""Rewrites the arguments that a back end in Python cannot serve: pinned memory, and other names for the card.

`"xla"` and `"neuron"` mean the card once NKI is imported, and `"cuda"` after `transfer_to_npu`. Scripts for Trainium
test the type of a tensor's device, so they are told the name by which they last asked for the card.

Scripts also make their outputs with `torch.empty(n).npu()`, so empty tensors on the CPU start undefined too.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from . import aliases, memory
from .memory import CARD

_TAKE_A_DEVICE = (torch.device, torch.Tensor.to, torch._C._nn._parse_to)
_ALLOCATORS = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
_GET_DEVICE = torch.Tensor.device.__get__


class _Alias(str):
    """The card under a type that torch may not know. It is text to torch's native code, and a device to Python."""

    __class__ = torch.device
    index = 0  # type: ignore[assignment]

    @property
    def type(self) -> str:
        return self.partition(":")[0]


class _Rewriting(TorchFunctionMode):  # type: ignore[misc]  # torch's types are not installed with ours.
    shown: _Alias | None = None
    """What the script is told that the card is."""

    def _resolve(self, device: object) -> object:
        kind, colon, index = str(device).partition(":") if isinstance(device, str | torch.device) else ("", "", "")
        if kind not in aliases:
            return device
        _Rewriting.shown = None if kind == "cuda" else _Alias(f"{kind}:0")
        return f"npu{colon}{index}"

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        if not aliases and func not in _ALLOCATORS:
            return func(*args, **kwargs)
        if "device" in kwargs:
            kwargs = kwargs | {"device": self._resolve(kwargs["device"])}
        result = func(*(map(self._resolve, args) if func in _TAKE_A_DEVICE else args), **kwargs)
        is_new = func in _ALLOCATORS and type(result) is torch.Tensor and kwargs.get("out") is None
        if is_new and result.is_cpu and torch._C._has_storage(result) and not torch.compiler.is_compiling():
            return memory.leave_undefined(result)
        if self.shown and (func == _GET_DEVICE or func is torch.device) and result.type == CARD.type:
            # Torch's own code picks its routines by the device, so it is told the truth.
            asker = sys._getframe(1).f_globals.get("__name__", "")
            return result if asker.partition(".")[0] in ("torch", "tiletime") else self.shown
        return result


@contextlib.contextmanager
def rewritten() -> Iterator[None]:
    """For this thread. Other modes may come and go meanwhile, so ours is taken out from among them."""
    mode = _Rewriting()
    torch.overrides._push_mode(mode)
    try:
        yield
    finally:
        stack = [torch.overrides._pop_mode() for _ in torch.overrides._get_current_function_mode_stack()]
        for other in reversed(stack):
            if other is not mode:
                torch.overrides._push_mode(other)
