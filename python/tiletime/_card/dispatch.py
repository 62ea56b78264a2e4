"""Torch's operators on the card. Each runs its CPU kernel on the same memory.

Only the operators that have a CPU kernel of their own are registered. Torch composes the others from them, as it does
for any back end, so an operator that a library replaces is also replaced inside those.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import _arrays, _undefined, _unknown
from . import estimates, memory, numerics, undefined
from .memory import CARD

_VIEWS = {"view", "as_strided", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "is_set_to", "set_"}
"""These touch no data, so their CPU kernels work on the card's own tensors."""
_ALLOCATORS = {"empty", "empty_strided"}
_COMPOSED_ELSEWHERE = ("_to_copy", "convolution", "convolution_backward")
"""Torch composes these from pinned memory or from a vendor's library, so they run whole."""
_TAKE_HOST_TENSORS = {"_to_copy", "_copy_from", "_ctc_loss", "_ctc_loss_backward"}


def find(name: str) -> Any:
    """The operator that the dispatcher calls `name`, such as `add.Tensor`."""
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
        for item in value:
            yield from tensors_in(item)


def map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
        return (list if isinstance(value, list) else tuple)(map_tensors(function, item) for item in value)
    return function(value) if isinstance(value, torch.Tensor) else value


def pass_on_unknown(inputs: list[Any], outputs: list[Any]) -> None:
    """What is computed from the outputs of a launch without values is unknown too."""
    if _unknown.is_about() and any(_unknown.contains(_arrays.describe_bytes(tensor)) for tensor in inputs):
        for tensor in outputs:
            _unknown.remember(_arrays.describe_bytes(tensor))


class _Operator:
    """One overload of one of torch's operators. Its schema is read at its first call."""

    def __init__(self, name: str) -> None:
        self._name, self._base = name, name.partition(".")[0]

    @functools.cached_property
    def _op(self) -> Any:
        return find(self._name)

    @functools.cached_property
    def _parameters(self) -> dict[str, Any]:
        return {parameter.name: parameter for parameter in self._op._schema.arguments}

    @functools.cached_property
    def _written(self) -> set[str]:
        return {name for name, it in self._parameters.items() if it.alias_info and it.alias_info.is_write}

    def _for_host(self, name: str, value: Any, given: dict[str, Any], aliases: dict[int, Any]) -> Any:
        def alias(tensor: Any) -> Any:
            if tensor.device == CARD:
                host = memory.on_host(tensor)
                aliases[id(host)] = host, tensor
                return host
            is_scalar = tensor.dim() == 0 and name not in self._written
            if not (is_scalar or self._base in _TAKE_HOST_TENSORS or (name == "indices" and isinstance(value, list))):
                raise RuntimeError(
                    f"Expected all tensors to be on the same device, but found at least two devices, {CARD} and "
                    f"{tensor.device}! (when checking argument `{name}` of `{self._base}`)"
                )
            return tensor

        if isinstance(value, torch.device):
            memory.check_index(value)
            return torch.device("cpu")
        if name in ("pin_memory", "non_blocking"):
            return False
        # Torch unwraps a number that it had wrapped as a tensor, and few operators take it back.
        is_wrapped = isinstance(value, int | float | complex) and self._parameters[name].type.kind() == "TensorType"
        if is_wrapped and not torch._C._should_allow_numbers_as_tensors(self._base):
            peer = next((other for other in given.values() if isinstance(other, torch.Tensor)), value)
            return torch.tensor(value, dtype=torch.result_type(peer, value), device="cpu")
        return map_tensors(alias, value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            if self._base in _VIEWS and (len(args) > 1 or self._base != "set_"):
                return self._op.redispatch(memory.CPU_KEYS, *args, **kwargs)
            given = dict(zip(self._parameters, args, strict=False)) | kwargs
            if self._base == "resize_":
                with _undefined.resizing(args[0].untyped_storage(), args[0].dtype in memory.HALVES):
                    return self._call(given, len(args))
            if self._base in _ALLOCATORS:
                return memory.leave_undefined(self._call(given, len(args)))
            return self._compute(given, len(args))

    def _compute(self, given: dict[str, Any], positional: int) -> Any:
        inputs = list(tensors_in([value for name, value in given.items() if not self._overwrites(name)]))
        flow = undefined.Flow(self._op, given, inputs, functools.partial(self._trial, given, positional))
        with undefined.marked_afterwards(self._outputs(given, None)):
            result = self._call(given, positional)
        outputs = self._outputs(given, result)
        flow.mark(outputs)
        pass_on_unknown(inputs, outputs)
        estimates.record_torch(self._op, given, inputs, outputs)
        return result

    def _outputs(self, given: dict[str, Any], result: Any) -> list[Any]:
        return list(tensors_in([value for name, value in given.items() if name in self._written] or [result]))

    def _trial(self, given: dict[str, Any], positional: int, stand_ins: dict[int, Any]) -> list[Any]:
        """The outputs of a call that leaves its operands as they are."""

        def operand(name: str, tensor: Any) -> Any:
            host = stand_ins.get(id(tensor), memory.on_host(tensor) if tensor.device == CARD else tensor)
            host = host.clone() if name in self._written else host
            return memory.on_card(host) if tensor.device == CARD else host

        copies = {name: map_tensors(functools.partial(operand, name), value) for name, value in given.items()}
        return self._outputs(copies, self._call(copies, positional))

    def _call(self, given: dict[str, Any], positional: int) -> Any:
        aliases: dict[int, Any] = {}
        hosted = [(name, self._for_host(name, value, given, aliases)) for name, value in given.items()]
        made = numerics.call(self._op, [value for _, value in hosted[:positional]], dict(hosted[positional:]))
        written = list(tensors_in([value for name, value in hosted if name in self._written]))
        for host, tensor in (aliases[id(host)] for host in written if id(host) in aliases):
            _keep_up(tensor, host)
        stays_on_host = given.get("device") is not None and given["device"].type == "cpu"

        def for_caller(host: Any) -> Any:
            if id(host) in aliases:
                return aliases[id(host)][1]
            return host if stays_on_host or any(host is other for other in written) else memory.on_card(host)

        return map_tensors(for_caller, made)

    def _overwrites(self, name: str) -> bool:
        is_filled = name == "self" and self._base in estimates.FILLS
        return name in self._written and (self._parameters[name].kwarg_only or is_filled)


def _keep_up(tensor: Any, host: Any) -> None:
    """Give a tensor on the card the size or the storage that an operator has given its alias."""
    storage = tensor.untyped_storage()
    if host.untyped_storage() is not storage._host:
        memory.lay_out(tensor, memory.storage_for(host.untyped_storage()), host)
    elif (tensor.shape, tensor.stride()) != (host.shape, host.stride()):
        memory.lay_out(tensor, memory.follow(storage, may_replace=True), host)


def _copy(source: Any, destination: Any, non_blocking: bool = False) -> Any:
    with torch._C.DisableTorchFunction():
        to, data = (memory.on_host(it) if it.device == CARD else it for it in (destination, source))
        mask = undefined.mask_of(source)
        # The card reads a view whole before it writes over it, where the CPU would smear a shift.
        is_shared = to.untyped_storage().data_ptr() == data.untyped_storage().data_ptr()
        with undefined.marked_afterwards([destination]):
            to.copy_(data.clone() if is_shared else data)
        undefined.mark(destination, mask)
        pass_on_unknown([source], [destination])
        estimates.record_torch(torch.ops.aten.copy_.default, {}, [source], [destination])
    return destination


def register(library: Any) -> None:
    with_cpu_kernels = torch._C._dispatch_get_registrations_for_dispatch_key("CPU")
    names = {name.removeprefix("aten::") for name in with_cpu_kernels if name.startswith("aten::")}
    for name in sorted(names.union(_COMPOSED_ELSEWHERE)):
        library.impl(name, "PrivateUse1", _Operator(name), False)
    library.impl("_copy_from", "PrivateUse1", _copy, False)
    # Torch would resolve such a view by copying it, without end.
    for lazy_view in "Conjugate", "Negative":
        library.impl("_copy_from", lazy_view, torch.library.fallthrough_kernel, False)
    library.impl("record_stream", "PrivateUse1", lambda tensor, stream: None, False)
