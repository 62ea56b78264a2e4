"""Sorts operators into the classes that the chip's model has rates for, and records their estimated times.

- `elementwise`: Fills, copies, casts, gathers, scatters and plain arithmetic.
- `function`: Activations and other transcendental functions, by the steps in their formulas.
- `reduction`: Sums, norms and extremes.
- `normalisation`: Softmax, and layer, group, batch and RMS norms, by the steps in their formulas.
- `product`, `attention`: Matrix products and convolutions; attention, with `scaled_dot_product_attention`.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from .. import _allocations, _arrays, _device
from .._results import OperatorCall
from .chip import current_chip

FILLS = {
    "zero_",
    "fill_",
    "normal_",
    "uniform_",
    "random_",
    "bernoulli_",
    "exponential_",
    "geometric_",
    "log_normal_",
    "cauchy_",
}
"""These overwrite their first operand without reading it."""

_ON_CUBES = ("product", "attention")
_GATHERS = {"index", "index_select", "gather", "take"}
_SCATTERS = {"_index_put_impl", "put", "scatter", "scatter_add", "scatter_reduce", "index_add", "index_copy"}
_STEPS = {
    "function": {
        **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "glu"], 3),
        **dict.fromkeys(["pow", "elu", "softplus", "logit"], 5),
        **dict.fromkeys(["sigmoid", "silu", "log_sigmoid_forward", "logaddexp"], 6),
        **dict.fromkeys(["tanh", "sinh", "cosh"], 8),
        **dict.fromkeys(["gelu", "mish"], 10),
        **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan", "atan2", "erf", "erfc", "erfinv"], 12),
    },
    "normalisation": {
        **dict.fromkeys(["_softmax", "_log_softmax"], 7),
        **dict.fromkeys(["native_layer_norm", "native_group_norm", "native_batch_norm"], 9),
    },
}
"""The vector instructions in each formula as textbooks write it, with a cast to fp32 and one back."""
_NAMES = {
    "elementwise": "copy _to_copy zero fill cat _stack flip roll tril triu where masked_fill arange linspace eye "
    "narrow_copy repeat_interleave threshold threshold_backward abs relu isnan",
    "reduction": "sum nansum mean prod amax amin aminmax max min argmax argmin all any norm linalg_vector_norm dot "
    "var std var_mean std_mean count_nonzero equal",
    "product": "mm bmm addmm baddbmm addmv _int_mm _addmm_activation convolution",
}
_CLASSES = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_CLASSES |= dict.fromkeys(_GATHERS | _SCATTERS, "elementwise")
_CLASSES |= {name: kind for kind, steps in _STEPS.items() for name in steps}
_SHOWN_AS = {"_to_copy": "cast", "_index_put_impl": "index_put", "_local_scalar_dense": "copy to the host"}


@functools.cache
def _class_of(op: Any) -> tuple[str, str | None, int]:
    """An operator's name without its mark for working in place, its class if it has one, and its steps."""
    name = op._opname if op._opname.startswith("__") else op._opname.rstrip("_")
    forward = name if name in _CLASSES else name.removesuffix("_data").removesuffix("_backward")
    kind = _CLASSES.get(forward) or ("elementwise" if torch.Tag.pointwise in op.tags else None)
    return name, kind, _STEPS.get(kind or "", {}).get(forward, 1)


def _flops(name: str, given: dict[str, Any], outputs: list[Any]) -> int:
    if name.startswith("convolution"):
        weight, result = given["weight"], given.get("grad_output", outputs[0])
        positions = given["input"] if given["transposed"] else result
        return int(2 * positions.numel() * weight.shape[1:].numel() * (2 if "grad_output" in given else 1))
    left = next(given[operand] for operand in ("mat1", "batch1", "mat", "self") if operand in given)
    return int(2 * outputs[0].numel() * left.shape[-1])


def record_torch(op: Any, given: dict[str, Any], inputs: list[Any], outputs: list[Any]) -> None:
    """Record a call of one of torch's operators, whose arguments by name are `given`."""
    name, kind, steps = _class_of(op)
    if name in ("resize", "set"):
        return
    if name in ("copy", "_to_copy") and inputs[0].device != outputs[0].device:
        return record(f"copy to the {'host' if outputs[0].is_cpu else 'card'}", None, [], [])
    # A gather reads, and a scatter writes, only as much of its table as its other operands hold.
    if name in _GATHERS:
        inputs, part = inputs[1:], outputs[0].nbytes
    elif name in _SCATTERS and op._opname.endswith("_"):
        inputs, outputs, part = inputs[1:], [], inputs[-1].nbytes
    else:
        part = 0
    flops = _flops(name, given, outputs) if kind == "product" else steps * outputs[0].numel() if outputs else 0
    record(_SHOWN_AS.get(name, name.removeprefix("native").lstrip("_")), kind, inputs, outputs, flops, part)


def _span(tensor: Any) -> tuple[int, int, int]:
    """Its allocation, its offset there, and the bytes that it has. A broadcast repeats them for nothing."""
    held = [extent for extent, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride]
    size = tensor.element_size()
    return (
        _allocations.of(tensor.untyped_storage()).number,
        tensor.storage_offset() * size,
        torch.Size(held).numel() * size,
    )


def record(
    name: str, kind: str | None, inputs: list[Any], outputs: list[Any], flops: int = 0, scattered_bytes: int = 0
) -> None:
    """Record one call of an operator of the class `kind`. Without a class, it is not timed."""
    inputs, outputs = ([tensor for tensor in tensors if not tensor.is_cpu] for tensors in (inputs, outputs))
    time_us = None
    if kind is not None:
        elements = max((tensor.numel() for tensor in (outputs if kind in _ON_CUBES else inputs + outputs)), default=0)
        if not elements:
            return
        dtype = _arrays.OUR_NAMES.get(str((inputs + outputs)[0].dtype).removeprefix("torch."), "f32")
        reads, writes = ([_span(tensor) for tensor in tensors] for tensors in (inputs, outputs))
        chip, options, work = current_chip(), _device.current_options(), (kind, dtype, elements, flops)
        time_us = _device.history().card.operate(chip, options, work, scattered_bytes, reads, writes)
    _device.record_operator(OperatorCall(name, time_us))
