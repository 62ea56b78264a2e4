"""`torch_xla` and `torch_neuronx`, as far as scripts need them to launch kernels. Launches end before they return.

`xla_device()`, `torch_xla.device()`, "xla" and "neuron" are the stand-in card. There is one process, `mark_step` and
`sync` do nothing, `torch_neuronx.trace` returns its function, and `nki_op` makes a custom operator.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import _card
from .._provided import package
from . import legacy


def _torch() -> Any:
    return importlib.import_module("torch")


def _device(*which: object, **options: object) -> Any:
    """The stand-in card if there is one, and else the CPU."""
    return _torch().device("cpu" if _card.device_for_outputs() == "cpu" else "xla")


def _nothing(*args: object, **options: object) -> None:
    """There is never anything to wait for."""


def _always(answer: object) -> Callable[..., object]:
    return lambda *args, **options: answer


def _unchanged(function: Any = None, **options: object) -> Any:
    """A decorator that controls a compiler of graphs."""
    return _unchanged if function is None else function


def _set_rng_state(seed: int, device: object = None) -> None:
    _torch().manual_seed(seed)


def _get_rng_state(device: object = None) -> int:
    return int(_torch().initial_seed())


def _optimizer_step(optimizer: Any, barrier: bool = False, optimizer_args: Any = None, **options: object) -> Any:
    return optimizer.step(**optimizer_args or {})


def _trace(func: Any, example_inputs: object, *args: object, **options: object) -> Any:
    """Nothing is compiled ahead, so the function stands for its trace."""
    return func


def _nki_op(name: str, fn: Any = None, /, *, mutates_args: Any = (), **options: Any) -> Any:
    return _torch().library.custom_op(name, fn, mutates_args=mutates_args, **options)


def modules() -> dict[str, ModuleType]:
    """By their import names. There is one device and one process."""
    _card.aliases.update(("xla", "neuron"))
    ranks = {"global_ordinal": _always(0), "local_ordinal": _always(0), "world_size": _always(1)}
    runtime = package("torch_xla.runtime", device_type=_always("NEURON"), **ranks)
    model = package(
        "torch_xla.core.xla_model",
        xla_device=_device,
        mark_step=_nothing,
        wait_device_ops=_nothing,
        rendezvous=_always(()),
        get_ordinal=_always(0),
        xrt_world_size=_always(1),
        is_master_ordinal=_always(True),
        master_print=print,
        get_rng_state=_get_rng_state,
        set_rng_state=_set_rng_state,
        optimizer_step=_optimizer_step,
    )
    core = package("torch_xla.core", xla_model=model)
    xla = package(
        "torch_xla",
        core=core,
        runtime=runtime,
        device=_device,
        device_count=_always(1),
        sync=_nothing,
        step=contextlib.nullcontext,
        compile=_unchanged,
        manual_seed=_set_rng_state,
    )
    ops = package("torch_neuronx.xla_impl.ops", nki_jit=legacy.jit)
    implementation = package("torch_neuronx.xla_impl", ops=ops)
    neuronx = package(
        "torch_neuronx",
        xla_impl=implementation,
        nki=importlib.import_module(__package__),
        nki_jit=legacy.jit,
        nki_op=_nki_op,
        trace=_trace,
    )
    return {module.__name__: module for module in (xla, core, model, runtime, neuronx, implementation, ops)}
