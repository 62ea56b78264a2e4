"""A stand-in for an Ascend card in PyTorch: the device `npu`, as a PrivateUse1 back end.

Its tensors lie in the host's memory (`memory`), and torch's operators on them run on the CPU (`dispatch`). Each call
advances the simulated clock by an estimate (`estimates`). Torch cannot forget a back end, so the device lasts as long
as the process. Everything else here is undone when the outermost block ends.
"""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_undo = contextlib.ExitStack()
_is_installed = False
aliases: set[str] = set()
"""The other types of device that mean the card."""


@contextlib.contextmanager
def while_importing() -> Iterator[None]:
    """Keep torch from loading an installed `torch_npu`, which would look for a real card."""
    was_set = _AUTOLOAD in os.environ
    os.environ.setdefault(_AUTOLOAD, "0")
    try:
        yield
    finally:
        if not was_set:
            del os.environ[_AUTOLOAD]


def install() -> None:
    global _is_installed
    torch = sys.modules["torch"]
    if torch.__version__ < "2.11":
        warnings.warn(f"tiletime's stand-in card needs PyTorch 2.11 or later, not {torch.__version__}", stacklevel=1)
        return
    from . import backend

    _undo.enter_context(backend.plugged_in())
    _is_installed = True


def answer_to_cuda() -> None:
    """Until the card goes, scripts that were written for CUDA get it too."""
    from . import backend

    _undo.enter_context(backend.as_cuda())
    aliases.add("cuda")


def device_for_outputs() -> str:
    """Where a framework allocates the tensors that it returns."""
    return "npu:0" if _is_installed else "cpu"


def uninstall() -> None:
    global _is_installed
    _is_installed = False
    aliases.clear()
    _undo.close()
