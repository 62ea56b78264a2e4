"""The outermost device, which `tiletime run` and `pytest --tiletime` put around a whole program."""

from __future__ import annotations

import atexit
import contextlib
import os
from collections.abc import Callable, Iterator

from . import _children, _device, _native
from ._device import Device
from ._results import Run

_parent = contextlib.ExitStack()
"""Holds the device of the parent process, if this one has joined it."""


@contextlib.contextmanager
def session(chip: str | None, options: _native.Options, on_run: Callable[[Run], None]) -> Iterator[Device]:
    """A device with the stand-in card. Its options reach the program's own devices, sweeps and child processes."""
    _parent.close()  # A session that another one started comes to a verdict of its own.
    with Device(_native.Chip(chip) if chip else None, options, on_run, card=True) as device:
        place = os.path.abspath(chip) if chip and os.path.isfile(chip) else chip
        with _children.inviting({"chip": place, "settings": options.settings(), **_device.address_of(device)}):
            yield device


def join_parent() -> None:
    """Have this process's launches count in the session that started it."""
    if given := _children.invitation():
        chip = _native.Chip(given["chip"]) if given["chip"] else None
        _parent.enter_context(_device.stand_in_for(given, chip, _native.Options(**given["settings"])))
        atexit.register(_parent.close)
