"""A launch's values, on their way through Triton and out to the simulator."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from triton import TensorWrapper
from triton.compiler import ASTSource

from .. import _arrays


class _Tensor(np.ndarray[Any, Any]):
    """A NumPy array with the few methods of a torch tensor that Triton's launcher and autotuner call."""

    def data_ptr(self) -> int:
        """A card's allocations are aligned, so only the offset into one decides how a kernel is specialised."""
        array = _arrays.describe("an argument", self)
        return array.address - int(np.asarray(array.owner).__array_interface__["data"][0])

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> _Tensor:
        return self.copy()

    def copy_(self, source: Any) -> None:
        self[...] = source


def for_triton(value: Any) -> Any:
    """What Triton's launcher can specialise on."""
    if isinstance(value, np.ndarray):
        return value.view(_Tensor)
    return value.item() if isinstance(value, np.generic) else value


def _for_simulator(value: Any, kind: str) -> Any:
    if isinstance(value, TensorWrapper):
        theirs = str(value.dtype).removeprefix("torch.")
        theirs = {"fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2", "bf16": "bfloat16"}.get(theirs, theirs)
        return value.base.view(getattr(sys.modules["torch"], theirs.replace("fp", "float")))
    # The compiled kernel's integers have no sign of their own.
    if kind in ("u8", "u16", "u32", "u64") and isinstance(value, int) and value >> (int(kind[1:]) - 1) == 1:
        return value - (1 << int(kind[1:]))
    return value


def by_name(source: Any, values: Sequence[Any]) -> dict[str, Any]:
    """The values that the compiled kernel takes: all but those that became constants."""
    if not isinstance(source, ASTSource):
        return {f"arg{at}": value for at, value in enumerate(values)}
    if len(values) != len(source.signature):
        raise TypeError(f"`{source.name}` takes {len(source.signature)} arguments, but got {len(values)}")
    given = zip(source.signature.items(), values, strict=True)
    return {str(name): _for_simulator(value, kind) for (name, kind), value in given if name not in source.constants}
