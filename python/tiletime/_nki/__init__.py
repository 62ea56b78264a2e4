"""A compatible `nki`, written from AWS's documentation. It only records: Rust compiles and runs the recording.

While a device is active, this package is what `import nki` gives. See `docs/reference/nki.md`.

Registers and `NkiScalar` hold 32 bits, and wrap. `nl.sin`, `nl.cos` and `nl.tan` take whole turns off their argument
first. An operand made by `.indirect` goes through a tile of its own, except in `tensor_copy`, which costs one more
copy than the hardware needs. These calls run with an `illegal` warning, since only some of AWS's compilers take them:

- `nl.divide`: A product with the reciprocal.
- `nl.mod`, `nl.fmod`, and the division of integers: Several instructions in fp32, exact for whole quotients of
  integers below 2^22.
- `nl.power` with a number as exponent; a function of `nki.language` on tiles of different shapes: As NumPy does.
- `nl.matmul` without `transpose_x`, `nl.rsqrt` of PSUM, `nl.random_seed` of a number: With the missing transpose,
  copy or tile.
- An output in `nl.hbm`; a float given to `memset` of integers; a number in place of a mode; `dst_rmw_op`, `dtype=`,
  `imm=`, and `axis=1` for the last of several axes: What NKI 0.2 meant.
- The known issues of `local_gather`, of `vector_select` on a reinterpreted tensor, and of registers in nested
  run-time loops: What the reference describes.
"""

from . import collectives, isa, language
from . import hints as typing
from .kernel import Kernel, jit, simulate
from .language import types as dtype

__all__ = ["Kernel", "collectives", "dtype", "isa", "jit", "language", "simulate", "typing"]
__version__ = "0.7.0"
"""The release of NKI whose interface this is."""
