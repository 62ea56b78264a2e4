"""The modules of the Neuron SDK that kernels and their scripts import, by their import names."""

from __future__ import annotations

import logging
from types import ModuleType

from .. import _nki
from .._provided import package
from . import collectives, hints, isa, language, legacy, xla


def modules() -> dict[str, ModuleType]:
    vars(logging).setdefault("OFF", logging.CRITICAL + 1)  # `neuronxcc` adds this level, and scripts use it.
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
        "neuronxcc.nki.language.constants": legacy.language.constants,
        "neuronxcc.nki.typing": hints,
        **xla.modules(),
    }
