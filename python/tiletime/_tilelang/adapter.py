"""The object behind a `JITKernel` that launches on the simulator."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

from tilelang.contrib.bisheng import normalize_options
from tilelang.engine.lower import extrac_params
from tilelang.ir import get_prim_func_span
from tilelang.jit.abi import prepare_tvm_ffi_callee_allocated_outputs
from tilelang.jit.adapter.base import BaseKernelAdapter

from .. import _addresses, _launch
from .._errors import UnsupportedError
from . import cache, capacity
from .compiler import Lowered
from .host import Host
from .signature import Signature
from .sites import Json, user_location

DEFAULT_CHIP = "ascend950pr"


def _makes_pointers(node: Json) -> bool:
    """Whether a part of a hand-off turns an integer into a pointer."""
    match node:
        case ["handle", {"call": {"op": "tirx.reinterpret", "args": [[source, _]]}}] if source != "handle":
            return True
        case list() | dict():
            return any(map(_makes_pointers, node.values() if isinstance(node, dict) else node))
    return False


def _mentions(node: Json, var: int) -> bool:
    if isinstance(node, dict):
        return var in (node.get("var"), node.get("base")) or _mentions(list(node.values()), var)
    return isinstance(node, list) and any(_mentions(child, var) for child in node)


def _with_unused_outputs(lowered: Lowered, outputs: list[int]) -> dict[str, str]:
    """The hand-offs, of which the first names the outputs that the compiler has dropped as no statement uses them."""
    params, handoffs = [lowered.host["params"][at] for at in outputs], dict(lowered.kernels)
    unused = [param["name"] for param in params if not _mentions(lowered.host["body"], param["var"])]
    if unused and handoffs:
        first = next(iter(handoffs))
        handoffs[first] = json.dumps(json.loads(handoffs[first]) | {"unused_outputs": unused})
    return handoffs


def _config(kernel: Any) -> dict[str, Any]:
    """The pass configuration of a `JITKernel`, with its `compile_flags` where TileLang puts them."""
    config = dict(kernel.pass_configs or {})
    if kernel.compile_flags:
        key = "tl.device_compile_flags"
        config[key] = [*normalize_options(config.get(key)), *kernel.compile_flags]
    return config


class _DeviceFunction:
    """One `T.Kernel` of a PrimFunc. It loads at its first launch, so its C can be read even if it is refused."""

    def __init__(self, handoff: str) -> None:
        self._handoff = handoff
        self._kernels: dict[tuple[str, ...], _launch.Kernel] = {}

    @functools.cached_property
    def _interface(self) -> tuple[list[str], bool]:
        """The names of its parameters, and whether they may hold addresses."""
        handoff = json.loads(self._handoff)
        return [handoff["vars"][var]["name"] for var in handoff["params"]], _makes_pointers(handoff["body"])

    def _load(self, *further_tensors: str) -> _launch.Kernel:
        if further_tensors not in self._kernels:
            native = _launch.load("tilelang", self._handoff)._native
            self._kernels[further_tensors] = _launch.Kernel(native.with_tensors(further_tensors), {})
        return self._kernels[further_tensors]

    def launch(self, arguments: list[Any]) -> None:
        names, takes_addresses = self._interface
        named = dict(zip(names, arguments, strict=True))
        if missing := [name for name, value in named.items() if value is None]:
            raise RuntimeError(f"input {missing[0]} is used by the kernel, so it cannot be None")
        if takes_addresses:
            _addresses.launch(self._load, named, DEFAULT_CHIP)
        else:
            _launch.launch(self._load(), named, DEFAULT_CHIP)


class SimulatorAdapter(BaseKernelAdapter):  # type: ignore[misc]  # TileLang has no type information.
    """Compiles the PrimFunc of a `JITKernel`, and runs it when called."""

    def __init__(self, kernel: Any, func: Any, out_idx: list[int] | int | None) -> None:
        self.prim_func = func
        self._name = str(func.attrs["global_symbol"])
        explain = functools.partial(capacity.overflow, func)
        with _launch.recording_refusals(self._name, DEFAULT_CHIP, compiling=True, explain=explain):
            if "pto" in kernel.target.keys:
                raise UnsupportedError('target="pto", unlike target="ascend",', user_location(get_prim_func_span(func)))
            self.lowered = cache.lower(func, kernel.backend_context, _config(kernel))
        _, outputs = prepare_tvm_ffi_callee_allocated_outputs(func, out_idx)
        super().__init__(None, extrac_params(func), outputs)
        self._signature = Signature(self._name, self.lowered.host["params"], self.result_idx)
        handoffs = _with_unused_outputs(self.lowered, self.result_idx)
        self._launchers = {symbol: _DeviceFunction(text).launch for symbol, text in handoffs.items()}

    def _convert_torch_func(self) -> Callable[..., Any]:
        return lambda *arguments: self._call(arguments)

    def _call(self, arguments: tuple[Any, ...]) -> Any:
        host = Host(self.lowered.host)
        with _launch.recording_refusals(self._name, DEFAULT_CHIP):
            outputs = self._signature.bind(host, arguments)
            host.run(self.lowered.host["body"], self._launchers)
        return outputs[0] if len(outputs) == 1 else outputs

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        """The Ascend C that TileLang generated."""
        source = self.lowered.kernel_source
        return source if kernel_only else f"{source}\n\n{self.get_host_source()}"

    def get_host_source(self) -> str:
        """The host function, as TIR: no host code is generated for the simulator."""
        return self.lowered.host_source
