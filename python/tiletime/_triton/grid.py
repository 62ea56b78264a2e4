"""Writes down how the vendor's launcher changes a grid, in the form that the HIVM front end reads."""

from __future__ import annotations

import types
from collections.abc import Iterator, Mapping
from typing import Any

from triton.backends.ascend import launcher
from triton.backends.ascend.driver import NPUUtils


def _steps(spec: Any) -> Iterator[tuple[str, int, int]]:
    """The kind, axis and factor of each, as `prepareGrid` in the wheel's `launcher_args.h` takes them."""
    if spec.grid_contract_version:
        yield "merge", spec.batch_axis, spec.batch_factor
    if spec.flags & launcher.IAT:
        yield "merge", 1, 64 if spec.flags & launcher.IAT64 else 16
    if spec.flags & launcher.PTSM:
        yield "merge", 0, 4 if spec.flags & launcher.IAT else 64
        yield "fill", 0, spec.physical_blocks
    if spec.flags & launcher.ATOMIC_REMOVE:
        yield "cap", 0, spec.coalesce_factor
    elif spec.coalesce_factor > 1:
        yield "merge" if spec.flags & launcher.COALESCE_CEIL else "divide", spec.coalesce_axis, spec.coalesce_factor


def alias(metadata: Mapping[str, Any]) -> str:
    """The line that goes before the kernel's module; empty if the grid is launched as it is given."""
    spec = launcher.make_launch_spec(types.SimpleNamespace(**metadata), NPUUtils())
    takes_two = spec.flags & (launcher.IAT | launcher.PTSM | launcher.DOT_ROW | launcher.ATOMIC_REMOVE)
    original = 3 if spec.grid_contract_version else 2 if takes_two else 0
    steps = ", ".join(f'{{kind = "{kind}", axis = {axis}, factor = {factor}}}' for kind, axis, factor in _steps(spec))
    return f"#launch_grid = {{original = {original}, steps = [{steps}]}}\n" if steps else ""
