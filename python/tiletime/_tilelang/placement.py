"""Which on-chip buffer each access belongs to, and where memory planning put it.

`MergeUBAllocations` turns every buffer into an offset in one arena for each memory. Nothing here changes the code that
the compiler emits: accesses are recognised afterwards by parts that the passes carry over untouched.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tilelang import tvm
from tilelang.ascend import pipeline, transform
from tilelang.backend.pass_pipeline.pipeline_utils import should_disable_shared_memory_reuse
from tilelang.ir import get_buffer_span, make_span, set_buffer_span, span_to_location
from tvm import tirx

from .sites import Location, user_location

ACCESS_PTR = "tirx.tvm_access_ptr"


def scope_of(var: Any) -> str:
    """The storage scope of a pointer variable, without the suffix that only says how it was allocated."""
    scope = str(getattr(var.type_annotation, "storage_scope", "") or "global")
    return scope.removesuffix(".dyn")


def _is_on_chip(var: Any) -> bool:
    return scope_of(var).startswith("shared")


def _nodes(statement: Any) -> list[Any]:
    found: list[Any] = []
    tirx.stmt_functor.post_order_visit(statement, found.append)
    return found


@dataclass(eq=False)
class Placed:
    """One on-chip buffer as the user declared it, and its place."""

    allocation: Any
    declared: Any
    location: Location | None
    copies: int
    scale: Any
    address: Any


class Placement:
    """Watches a compilation, then answers questions about its final TIR."""

    def __init__(self) -> None:
        self._declared: dict[str, list[Any]] = {}
        self._copies: dict[Any, int] = {}
        self._scales: dict[Any, Any] = {}
        self._unmerged: Any = None
        self._owners: dict[Any, Any] = {}

    def note_declarations(self, module: Any) -> None:
        """Record shapes, copies and scale handles, from the module that enters `AscendLowerTileOp`."""
        nodes = [node for func in module.functions.values() for node in _nodes(func.body)]
        blocks = [node for node in nodes if isinstance(node, tirx.SBlock)]
        buffers = [buffer for block in blocks for buffer in block.alloc_buffers]
        for buffer in buffers:
            self._declared.setdefault(buffer.data.name, []).append(buffer)
        by_data = {buffer.data: buffer for buffer in buffers}
        for block in blocks:
            for scale, data in block.annotations.get("tl.l0_sf_bindings", {}).items():
                self._scales[data] = by_data.get(scale)
        for node in nodes:
            if isinstance(node, tirx.AttrStmt) and node.attr_key == "tl.buffer_version":
                self._copies.update((data, int(count)) for data, count in node.node.items())

    def note_accesses(self, module: Any) -> None:
        """Record the owner of each access, from the module that enters `MergeUBAllocations`."""
        self._unmerged = module
        for func in module.functions.values():
            for node in _nodes(func.body):
                if isinstance(node, tirx.Call) and getattr(node.op, "name", "") == ACCESS_PTR:
                    element, data = node.args[0], node.args[1]
                    if self._owners.setdefault(element, data) is not None and not self._owners[element].same_as(data):
                        self._owners[element] = None
                elif isinstance(node, (tirx.BufferLoad, tirx.BufferStore)) and _is_on_chip(node.buffer.data):
                    # A fresh span object with the same line: copies of the buffer share it.
                    span = make_span(*(span_to_location(get_buffer_span(node.buffer)) or ("", 0)))
                    set_buffer_span(node.buffer, span)
                    self._owners[span] = node.buffer.data

    def pointer_owner(self, access_ptr: Any) -> Any:
        """The data variable, from before planning, of the buffer that a pointer points into."""
        return self._owners.get(access_ptr.args[0])

    def buffer_owner(self, buffer: Any) -> Any:
        """The data variable, from before planning, of the buffer behind a load or store."""
        return self._owners.get(get_buffer_span(buffer))

    def buffers(self, kernel: str) -> list[Placed]:
        """The on-chip buffers of one kernel. Call it under the pass configuration that compiled the kernel."""
        func = self._unmerged[kernel]
        allocations = [
            node.buffer
            for node in _nodes(func.body)
            if isinstance(node, tirx.AllocBuffer) and _is_on_chip(node.buffer.data)
        ]
        allocations = list({buffer.data: buffer for buffer in allocations}.values())
        addresses = _planned_addresses(func, allocations)
        return [self._place(buffer, address) for buffer, address in zip(allocations, addresses, strict=True)]

    def _place(self, allocation: Any, address: Any) -> Placed:
        location = user_location(get_buffer_span(allocation))
        # Lowering may replace a data variable, so its name and line stand in for its identity.
        namesakes = self._declared.get(allocation.data.name, [])
        same = [buffer for buffer in namesakes if buffer.data.same_as(allocation.data)]
        same = same or [buffer for buffer in namesakes if user_location(get_buffer_span(buffer)) == location]
        declared = next(iter(same or namesakes), allocation)
        return Placed(
            allocation=allocation,
            declared=declared,
            location=user_location(get_buffer_span(declared)) or location,
            copies=self._copies.get(declared.data, 1),
            scale=self._scales.get(declared.data),
            address=address,
        )


def _planned_addresses(func: Any, allocations: list[Any]) -> list[Any]:
    """Plan a copy of the kernel that ends with a byte pointer to each buffer, and read where those point."""
    byte = tirx.type_annotation("uint8")
    pointers = [tirx.tvm_access_ptr(byte, buffer.data, 0, 1, 1) for buffer in allocations]
    probe = tirx.Evaluate(tirx.call_extern("int32", "probe", *pointers))
    module = tvm.IRModule({"probed": func.with_body(tirx.SeqStmt([func.body, probe]))})
    plan = transform.MergeUBAllocations(
        align_bytes=pipeline._MERGE_UB_ALIGNMENT, disable_reuse=should_disable_shared_memory_reuse()
    )
    planned = plan(module)["probed"].body.seq[-1].value
    analyzer = tvm.arith.Analyzer()
    return [analyzer.simplify(pointer.args[2]) for pointer in list(planned.args)[1:]]
