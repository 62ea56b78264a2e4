"""`nki.jit`: records a kernel for its arguments, launches the recording, and returns its outputs."""

from __future__ import annotations

import copy
import enum
import functools
import inspect
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _arrays, _device, _launch
from .dtypes import FORMATS, PRIVATE_HBM, dtype_name, host_dtype, host_name
from .errors import NkiValidationError
from .grid import NkiGrid
from .language.memory import checked_shape
from .objects import NKIObject
from .shapes import dense_strides
from .target import default_chip, disables_dge
from .tensor import NkiTensor, Storage
from .trace import Place, Target, Trace, active

Self = TypeVar("Self", bound="Kernel")
Edges = Sequence[tuple[str, str | Sequence[str]]]


def _map_leaves(function: Callable[[Any, str], Any], value: Any, name: str) -> Any:
    """`value` with `function` applied to whatever its plain tuples, lists, dictionaries and `NKIObject`s hold.

    What can be changed is copied, so that one core's recording cannot see what the other's did to it.
    """
    if isinstance(value, NKIObject) and hasattr(value, "__dict__") and not isinstance(value, NkiGrid | enum.Enum):
        duplicate = copy.copy(value)
        vars(duplicate).update(_map_leaves(function, vars(value), name))
        return duplicate
    if type(value) is dict:
        return {key: _map_leaves(function, item, f"{name}_{key}") for key, item in value.items()}
    if isinstance(value, tuple) or type(value) is list:
        items = [_map_leaves(function, item, f"{name}_{at}") for at, item in enumerate(value)]
        if type(value) is not list and all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    return function(value, name)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or _arrays.is_torch_tensor(value) or _is_jax_array(value)


def _is_jax_array(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))


class _Arrays:
    """The arrays behind the tensors of one launch."""

    def __init__(self, trace: Trace, site: int) -> None:
        self._trace, self._site = trace, site
        self._given: dict[int, NkiTensor] = {}
        self.arrays: dict[Storage, Any] = {}
        self.like: Any = None
        """An argument, whose kind the outputs take."""

    def argument(self, array: Any, name: str) -> NkiTensor:
        if id(array) not in self._given:
            try:
                shape, dtype = checked_shape(tuple(array.shape) or (1,)), dtype_name(array.dtype)
            except (TypeError, NkiValidationError) as error:
                raise type(error)(f"argument `{name}`: {error}") from None
            tensor = self._given[id(array)] = self._trace.allocate(shape, dtype, PRIVATE_HBM, name, site=self._site)
            host = np.array(array) if _is_jax_array(array) else array
            if isinstance(host, np.ndarray) and (host.dtype.names or FORMATS[dtype].packed):
                host = host.view(host_dtype(dtype))
            self.arrays[tensor.storage] = host if array.shape else host.reshape(1)
            self.like = array if self.like is None else self.like
        return self._given[id(array)]

    def output(self, tensor: NkiTensor) -> NkiTensor:
        storage = tensor.storage
        if storage.on_chip or tensor.indirection or not storage.scope.is_open:
            raise NkiValidationError(f"a kernel returns tensors of its own in HBM, not {tensor}")
        if storage not in self.arrays:
            self.arrays[storage] = _arrays.empty(storage.shape, host_name(storage.dtype), self.like)
            self._trace.outputs.append(storage)
        return tensor

    def value(self, tensor: NkiTensor) -> Any:
        """What a tensor holds, as an array of the kind that went in."""
        storage, array = tensor.storage, self.arrays[tensor.storage]
        if tensor.dtype != storage.dtype:
            array = array.reshape(-1).view(_arrays.empty((0,), host_name(tensor.dtype), array).dtype)
        if tensor.strides != dense_strides(tensor.shape):
            steps = np.ix_(*(stride * np.arange(count) for stride, count in tensor.get_pattern()))
            array = array.reshape(-1)[sum(steps, np.array(tensor.offset))]
        elif tensor.offset or tensor.shape != tuple(array.shape):
            array = array.reshape(-1)[tensor.offset :][: math.prod(tensor.shape)].reshape(tensor.shape)
        return sys.modules["jax"].numpy.asarray(array) if _is_jax_array(self.like) else array

    def by_name(self) -> dict[str, Storage]:
        named: dict[str, Storage] = {}
        for storage in self.arrays:
            named[storage.name if storage.name not in named else f"{storage.name}.{storage.id}"] = storage
        return named


class Kernel:
    """A function that runs on the chip. `kernel[2]` runs it on two cores."""

    is_older_api = False
    hoists_loads = False
    """Whether this API's compiler moves loads and other work out of loops."""
    descriptors = "hwdge"
    """How it prefers to have the descriptors of transfers built."""

    def __init__(self, function: Callable[..., Any], platform_target: str | None = None) -> None:
        if not callable(function):
            raise TypeError(f"a kernel is made from a function, not from {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.func, self._platform_target = function, platform_target
        self._compiler_flags = ""
        self._grid: Any = None
        self._edges: Edges = ()

    def __getitem__(self: Self, grid: Any) -> Self:
        chosen = copy.copy(self)
        chosen._grid = grid
        chosen.places()
        return chosen

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        return self if owner is None else functools.partial(self, owner)

    def with_schedule(self: Self, edges: Edges) -> Self:
        """This kernel with more dependencies: pairs of an instruction's name and those that it waits for."""
        chosen = copy.copy(self)
        chosen._edges = [*self._edges, *edges]
        return chosen

    def places(self) -> list[list[Place]]:
        """The instances that each core runs."""
        grid = self._grid[0] if isinstance(self._grid, tuple) and len(self._grid) == 1 else self._grid
        cores = os.environ.get("NEURON_LOGICAL_NC_CONFIG", "1") if grid is None else grid
        if str(cores) not in ("1", "2"):
            raise NkiValidationError(f"a kernel runs on 1 or 2 cores, not on {cores}")
        return [[Place((), ())]] if str(cores) == "1" else [[Place((core,), (2,))] for core in range(2)]

    def wrap(self, tensor: NkiTensor) -> Any:
        """An argument as the kernel sees it."""
        return tensor

    def unwrap(self, value: Any) -> Any:
        """The tensor behind something that the kernel returned, if it is one."""
        return value

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if active():
            if self.is_older_api and self._grid:
                raise NkiValidationError("a kernel that another kernel calls cannot have a grid")
            return self.func(*args, **kwargs)
        started = time.perf_counter()
        name, fallback = getattr(self.func, "__name__", "kernel"), default_chip(self._platform_target)
        chip, options = _device.settings(fallback)
        bound = inspect.signature(self.func).bind(*args, **kwargs)
        with _launch.recording_refusals(name, fallback):
            trace = Trace(name, Target(**chip.nki_target()))
        trace.is_older_api, trace.hoists_loads = self.is_older_api, self.hoists_loads
        trace.descriptors = "none" if disables_dge(self._compiler_flags) else self.descriptors
        arrays = _Arrays(trace, trace.here())
        if os.environ.get("NEURON_RT_STOCHASTIC_ROUNDING_EN") == "1":
            message = "results round to nearest even, although NEURON_RT_STOCHASTIC_ROUNDING_EN is set"
            trace.assumptions[message, trace.here()] = None
        try:
            with _launch.recording_refusals(name, fallback, compiling=True):
                result = self._record(trace, arrays, bound)
                named = arrays.by_name()
                compiled = _launch.load("nki", trace.hand_off(named), chip=fallback)
        finally:
            for scope in trace.scopes:
                scope.is_open = False
        given = {name: arrays.arrays[storage] for name, storage in named.items()}
        _launch.launch(compiled, given, fallback, spent_seconds=time.perf_counter() - started)
        for prefix, tensor in trace.prints if options.values else ():
            print(prefix, arrays.value(tensor), sep="\n")
        return _map_leaves(lambda leaf, _: arrays.value(leaf) if isinstance(leaf, NkiTensor) else leaf, result, "")

    def _record(self, trace: Trace, arrays: _Arrays, bound: inspect.BoundArguments) -> Any:
        def argument(value: Any, name: str) -> Any:
            return self.wrap(arrays.argument(value, name)) if _is_array(value) else value

        def output(value: Any, _: str) -> Any:
            value = self.unwrap(value)
            if not isinstance(value, NkiTensor):
                return value
            if value.buffer is PRIVATE_HBM and value.storage not in arrays.arrays and not self.is_older_api:
                message = "AWS's current compiler does not take an output in `nl.hbm` or `nl.private_hbm`"
                trace.warnings["illegal", message, value.storage.site] = "allocate it in `nl.shared_hbm`"
            return arrays.output(value)

        given, results = dict(bound.arguments), []
        for places in self.places():
            trace.begin_core()
            instances = trace.parallel_loop(None) if len(places) > 1 else []
            for place in places:
                bound.arguments.update({name: _map_leaves(argument, value, name) for name, value in given.items()})
                with trace.instance(place):
                    results.append(self.func(*bound.args, **bound.kwargs))
                instances.append(len(trace.records))
            trace.cores[-1].waits.extend(_named_waits(trace.named, self._edges))
        arrays.arrays.update(trace.constants)
        for _, tensor in trace.prints:
            arrays.output(tensor)
        return _map_leaves(output, results[0], "")


def _named_waits(named: dict[str, list[int]], edges: Edges) -> Iterator[tuple[int, int]]:
    def position(name: str) -> int:
        if len(named.get(name, ())) != 1:
            raise NkiValidationError(
                f"`with_schedule` needs one instruction named `{name}`, but there are {len(named.get(name, ()))}"
            )
        return named[name][0]

    for later, earlier in edges:
        names: Iterable[str] = [earlier] if isinstance(earlier, str) else earlier
        yield from ((position(later), position(name)) for name in names)


def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Make a function a kernel. Of the options for AWS's compiler, only `platform_target` has a meaning here."""
    if fn is None:
        return functools.partial(jit, **options)
    return fn if isinstance(fn, Kernel) else Kernel(fn, options.get("platform_target"))


def simulate(kernel: Callable[..., Any]) -> Any:
    """The kernel itself, since every launch is simulated."""
    return jit(kernel)
