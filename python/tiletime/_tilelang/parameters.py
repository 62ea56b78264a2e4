"""`--tune` for TileLang: the integer arguments of a `tilelang.jit` function.

An eager function takes them with its tensors. A lazy one returns a kernel, which is searched when it is launched.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from .. import _tuning
from .adapter import DEFAULT_CHIP


def _sizes(call: inspect.BoundArguments) -> dict[str, int]:
    return {name: value for name, value in call.arguments.items() if _tuning.is_size(value)}


def _call(jit: Any, arguments: Mapping[str, Any]) -> Any:
    call = jit.signature.bind_partial()
    call.arguments.update(arguments)
    return jit(*call.args, **call.kwargs)


def searching(call_jit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `JITImpl.__call__`."""

    def wrapper(jit: Any, *args: Any, **kwargs: Any) -> Any:
        # TileLang's autotuner passes its own settings under names such as `__tune_params`.
        if not _tuning.is_wanted() or any(name.startswith("__") for name in kwargs):
            return call_jit(jit, *args, **kwargs)
        call = jit.signature.bind(*args, **kwargs)
        call.apply_defaults()
        if jit.initialize_jit_mode(*args, **kwargs) == "lazy":
            kernel = call_jit(jit, *args, **kwargs)
            kernel._made_by = jit, call
            return kernel
        sizes = _sizes(call)
        others = {name: value for name, value in call.arguments.items() if name not in sizes}
        subject = _tuning.Subject(
            jit, DEFAULT_CHIP, sizes, others, lambda setting, arguments, _: _call(jit, {**arguments, **setting})
        )
        with _tuning.advised(subject):
            return call_jit(jit, *args, **kwargs)

    return wrapper


def searching_at_launch(launch: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `JITKernel.__call__`."""

    def wrapper(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        if "_made_by" not in vars(kernel) or not _tuning.is_wanted():
            return launch(kernel, *args, **kwargs)
        jit, call = kernel._made_by

        def relaunch(setting: _tuning.Setting, arguments: Mapping[str, Any], _: object) -> Any:
            return _call(jit, {**call.arguments, **setting})(*arguments["args"], **kwargs)

        with _tuning.advised(_tuning.Subject(kernel, DEFAULT_CHIP, _sizes(call), {"args": args}, relaunch)):
            return launch(kernel, *args, **kwargs)

    return wrapper
