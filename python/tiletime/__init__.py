"""A cycle-approximate simulator of tile NPUs: a kernel's values, its hardware faults and its cycles.

    with tiletime.device("ascend950pr") as npu:
        kernel(a, b, out)  # the framework's ordinary launch
    print(npu.runs[-1])

Importing this package imports no framework, and patches nothing.

PYTEST_DONT_REWRITE: pytest would warn in its workers, which as child processes import this package before it starts.
"""

from ._device import Device, device
from ._errors import KernelFault, UnsupportedError
from ._launch import Kernel, open_kernel, parse_kernel
from ._native import VERSION
from ._results import Assumption, BufferUse, Finding, MemoryUse, PipeUse, Run, Site
from ._sweep import Row, Table, sweep
from ._why import Why

__version__ = VERSION
__all__ = [
    "Assumption",
    "BufferUse",
    "Device",
    "Finding",
    "Kernel",
    "KernelFault",
    "MemoryUse",
    "PipeUse",
    "Row",
    "Run",
    "Site",
    "Table",
    "UnsupportedError",
    "Why",
    "device",
    "open_kernel",
    "parse_kernel",
    "sweep",
]
