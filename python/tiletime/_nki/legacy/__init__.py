"""`neuronxcc.nki`, the older API, as a layer over the current one."""

from .. import hints as typing
from . import compiler, isa, language
from .launch import baremetal, benchmark, jit, profile, simulate_kernel, trace
from .tile import Tile as tensor

__all__ = [
    "baremetal",
    "benchmark",
    "compiler",
    "isa",
    "jit",
    "language",
    "profile",
    "simulate_kernel",
    "tensor",
    "trace",
    "typing",
]
