"""The torch operators that the card computes in its own way. All tensors here are on the CPU."""

from __future__ import annotations

from typing import Any

import torch

from .. import _native

_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm"}
_HALVES = (torch.float16, torch.bfloat16)
_FUNCTIONS = {"exp": _native.exp, "log": _native.ln}


def call(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Any operator. Whatever is unusual about a call, a mistake included, is left to torch."""
    name = op._opname
    if name in _PRODUCTS:
        return _product(op, args, kwargs)
    if name in ("nll_loss_forward", "_log_softmax") and args[0].dtype in _HALVES and not kwargs:
        # The CPU would keep their sums in 16 bits.
        wide = [value.float() if getattr(value, "dtype", None) in _HALVES else value for value in args]
        made = op(*wide)
        return tuple(it.to(args[0].dtype) for it in made) if isinstance(made, tuple) else made.to(args[0].dtype)
    if name == "fill_" and type(args[1]) in (int, float):
        return _fill(*args)
    if name in ("uniform_", "normal_") and not (args[0].is_floating_point() or args[0].is_complex()):
        # The card draws floats and casts them, where the CPU has no kernel.
        return args[0].copy_(op(args[0].float(), *args[1:], **kwargs))
    if name == "floor_divide" and not kwargs and torch.result_type(*args) == torch.bool:
        return op(*(torch.as_tensor(value).byte() for value in args)).bool()
    is_ours = name.rstrip("_") in _FUNCTIONS and args[0].dtype == torch.float32 and args[0].numel()
    # On a card, torch and a kernel use the same instruction, and tests compare their results bit for bit.
    ours = _FUNCTIONS[name.rstrip("_")](args[0].detach().clone().numpy().tobytes()) if is_ours else None
    result = op(*args, **kwargs)
    return result.copy_(torch.frombuffer(ours, dtype=torch.float32).view(result.shape)) if ours else result


def _product(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """16-bit tensors are summed in fp32 as on a card. Most CPUs are also many times faster that way."""
    out, factors = kwargs.get("out"), {name: value for name, value in kwargs.items() if name != "out"}
    dtypes = {getattr(value, "dtype", type(value)) for value in (*args, out) if value is not None}
    if dtypes not in ({torch.float16}, {torch.bfloat16}):
        return op(*args, **kwargs)
    result = op.overloadpacket(*(value.float() for value in args), **factors).to(*dtypes)
    return result if out is None else out.resize_(result.shape).copy_(result)


def _fill(tensor: Any, number: float) -> Any:
    """The card casts a number that the tensor's type cannot hold, where the CPU refuses it."""
    try:
        return tensor.fill_(number)
    except RuntimeError:
        return tensor.fill_(torch.tensor(number, device="cpu").to(tensor.dtype))
