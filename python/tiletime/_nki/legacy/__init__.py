"""`neuronxcc.nki`, the older API, as a layer over the current one.

- In `affine_range` and `sequential_range`, `mod_alloc` keeps the `base_addr` of the first turn.
- A tile that is used after the turn that made it gets a warning, and a tile has no truth value.
- An index from `arange` or `mgrid` may be divided, as in `f // 3` or `f % 4`, if an access pattern can follow it.
- A transpose on Vector is split into blocks of 32 x 32.
- Any free axes can be reduced. Operands are copied out of PSUM for engines that cannot read it.
- `t[...] = nisa.op(...)` computes straight into `t`.
- `nl.zeros(buffer=nl.psum)` followed by `+=` of a matmul starts a sum, and fills nothing.
- Each entry of the block axes before `par_dim` is a tile with a life of its own. An access cannot span several.
"""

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
