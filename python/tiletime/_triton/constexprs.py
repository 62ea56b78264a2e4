"""`--tune` for Triton: the constexprs that are integers, and the launch option `multibuffer`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .. import _tuning
from . import tuning
from .arguments import for_triton
from .target import default_chip


def searching(run: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `JITFunction.run`."""

    def wrapper(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        if warmup or tuning.is_trying() or not _tuning.is_wanted():
            return run(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        given = {param.name: param.default for param in kernel.params if param.has_default}
        given |= dict(zip(kernel.arg_names, args, strict=False)) | kwargs
        constexprs = {param.name: given.get(param.name) for param in kernel.params if param.is_constexpr}
        values: dict[str, Any] = {name: getattr(value, "value", value) for name, value in constexprs.items()}
        setting = {name: value for name, value in values.items() if _tuning.is_size(value)}
        setting["multibuffer"] = given.get("multibuffer") is not False

        def launch(setting: _tuning.Setting, others: Mapping[str, Any], fixed: _tuning.Grid | None) -> None:
            arguments = {name: for_triton(value) for name, value in others.items()}
            run(kernel, grid=fixed or grid, warmup=False, **arguments, **setting)

        others = {name: value for name, value in given.items() if name not in setting}
        fixed = None if callable(grid) else tuple(map(int, grid))
        with _tuning.advised(_tuning.Subject(kernel, default_chip(), setting, others, launch, fixed)):
            return run(kernel, *args, grid=grid, warmup=warmup, **kwargs)

    return wrapper
