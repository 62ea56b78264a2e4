"""Runs TileLang's own compiler as far as Ascend C, and hands over what it made."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from tilelang import tvm
from tilelang.engine.lower import lower_with_context

from .export import export_host, export_kernel
from .placement import Placement
from .sites import Json, LineKeeper


@dataclass(frozen=True)
class Lowered:
    """All that launches need of one compiled PrimFunc."""

    host: Json
    kernels: dict[str, str]
    """The hand-off text of each device function, by the symbol that the host function calls."""
    kernel_source: str
    host_source: str


def lower(func: Any, context: Any, config: dict[str, Any]) -> Lowered:
    """Compile a PrimFunc for a resolved backend context under a pass configuration."""
    placement = Placement()
    lines = LineKeeper()
    unpacked: list[Any] = []
    watchers = {
        "tl.AscendLowerTileOp": placement.note_declarations,
        "tl.MergeUBAllocations": placement.note_accesses,
        "tl.MakePackedAPI": unpacked.append,
    }

    class Watcher:
        def run_before_pass(self, module: Any, info: Any) -> None:
            if info.name in watchers:
                watchers[info.name](module)
            if info.name in lines.PASSES:
                lines.before(module)

        def run_after_pass(self, module: Any, info: Any) -> None:
            if info.name in lines.PASSES:
                lines.after(module)

    instruments = [tvm.ir.instrument.pass_instrument(Watcher)()]
    if config.get("tl.enable_dump_ir"):
        instruments.append(tvm.ir.instrument.DumpIR(dump_dir=config.get("tl.dump_ir_path", "./dump_ir")))
    with tvm.transform.PassContext(opt_level=3, config=config, instruments=instruments), context.target:
        artifact = lower_with_context(func, context)

    with tvm.transform.PassContext(opt_level=3, config=config), context.target:
        kernels = {
            str(symbol.name_hint): export_kernel(str(symbol.name_hint), device, placement, func, config)
            for symbol, device in artifact.device_mod.functions.items()
        }
    return Lowered(
        host=export_host(unpacked[-1][func.attrs["global_symbol"]], placement),
        kernels={symbol: json.dumps(kernels[symbol], separators=(",", ":")) for symbol in sorted(kernels)},
        kernel_source=str(artifact.kernel_source),
        host_source=str(artifact.host_mod),
    )
