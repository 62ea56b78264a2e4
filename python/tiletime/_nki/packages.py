"""The modules of the Neuron SDK that kernels and their scripts import, by their import names."""

from __future__ import annotations

import contextlib
import importlib
from types import ModuleType
from typing import Any

from .. import _nki
from .._provided import package
from . import collectives, hints, isa, language, legacy


def _cpu(*which: object, **options: object) -> Any:
    """Launches take tensors from the CPU's memory, so that stands for the XLA device."""
    return importlib.import_module("torch").device("cpu")


def _nothing(*args: object, **options: object) -> None:
    """Launches end before they return, so there is never anything to wait for."""


def modules() -> dict[str, ModuleType]:
    model = package("torch_xla.core.xla_model", xla_device=_cpu, mark_step=_nothing, wait_device_ops=_nothing)
    core = package("torch_xla.core", xla_model=model)
    return {
        "nki": _nki,
        "nki.collectives": collectives,
        "nki.dtype": language.types,
        "nki.isa": isa,
        "nki.isa.constants": isa.constants,
        "nki.language": language,
        "nki.typing": hints,
        "neuronxcc": package("neuronxcc", nki=legacy),
        "neuronxcc.nki": legacy,
        "neuronxcc.nki.compiler": legacy.compiler,
        "neuronxcc.nki.isa": legacy.isa,
        "neuronxcc.nki.isa.constants": isa.constants,
        "neuronxcc.nki.language": legacy.language,
        "neuronxcc.nki.typing": hints,
        "torch_neuronx": package("torch_neuronx", nki_jit=legacy.jit),
        "torch_xla": package("torch_xla", core=core, device=_cpu, sync=_nothing, step=contextlib.nullcontext),
        "torch_xla.core": core,
        "torch_xla.core.xla_model": model,
    }
