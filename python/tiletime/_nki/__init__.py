"""A compatible `nki`, written from AWS's documentation. It only records: Rust compiles and runs the recording.

While a device is active, this package is what `import nki` gives. See `docs/nki.md`.
"""

from . import collectives, isa, language
from . import hints as typing
from .kernel import Kernel, jit, simulate
from .language import types as dtype

__all__ = ["Kernel", "collectives", "dtype", "isa", "jit", "language", "simulate", "typing"]
__version__ = "0.7.0"
"""The release of NKI whose interface this is."""
