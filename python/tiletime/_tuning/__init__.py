"""`--tune`: compiles and times nearby values of a kernel's compile-time parameters, and advises the best.

A framework's hook describes a launch as a `Subject`, and makes the real launch inside `advised`. The search runs
first, on copies of the tensors and out of sight of every device. Nothing says which parameters are tile sizes and
which are the problem's, so a setting counts only if it runs clean and computes what the original does.
"""

from __future__ import annotations

import contextlib
import contextvars
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .. import _device, _native

Setting = Mapping[str, int]
Grid = tuple[int, ...]

_NO_SUBJECT = {"message": "not tuned: that needs a Triton launch or a `tilelang.jit` function, outside an autotuner"}
_advice = contextvars.ContextVar[list[dict[str, Any]]]("advice")
"""What the search found, until a launch takes it."""


class NotTunableError(Exception):
    """Why a launch's variants cannot be compared."""


@dataclass(frozen=True)
class Subject:
    """A launch that can be made again with other parameters."""

    owner: object
    """The user's function, which remembers what was found for it."""
    default_chip: str
    setting: Setting
    """The compile-time parameters that are integers or switches."""
    arguments: Mapping[Any, Any]
    """All other arguments."""
    launch: Callable[[Setting, Mapping[Any, Any], Grid | None], object]
    """Launches with a setting, arguments and a grid, and returns any outputs that the framework made."""
    grid: Grid | None = None
    """The grid, if the script has computed it and it will not follow the parameters by itself."""


def is_wanted() -> bool:
    return _device.current_options().tune is not None


def is_size(value: object) -> bool:
    return type(value) is int and value > 0


@contextlib.contextmanager
def advised(subject: Subject) -> Iterator[None]:
    """Search, and have the next launch open its advice with the result."""
    from .search import advice_for  # NumPy is slow to import, and most commands do not need it.

    token = _advice.set([advice_for(subject)])
    try:
        yield
    finally:
        _advice.reset(token)


def with_advice(options: _native.Options) -> _native.Options:
    """The options of a launch that begins now."""
    if options.tune is None:
        return options
    waiting = _advice.get([_NO_SUBJECT])
    return options.with_advice(json.dumps(waiting.pop())) if waiting else options
