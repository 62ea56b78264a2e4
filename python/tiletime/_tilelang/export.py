"""TIR to the JSON hand-off that `frontends/src/tir/handoff.rs` defines.

An expression is `[type, {kind: fields}]` and a statement is `[site, {kind: fields}]`. Variables are numbered, because
TIR names repeat. A node that the hand-off has no form for becomes `unknown`, so it is refused by name later.
"""

from __future__ import annotations

import struct
from typing import Any

from tilelang.contrib.bisheng import normalize_options
from tilelang.ir import get_prim_func_span, get_stmt_span
from tvm import tirx

from .host import dense_strides
from .placement import ACCESS_PTR, Placed, Placement, scope_of
from .sites import Json, Location, fill_sites, user_location

FORMAT = 1

_BINARY = {"Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod", "Min", "Max"}
_BINARY |= {"EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or"}
_REGIONS = {"CUBE": "cube", "VECTOR": "vector", "SIMD_VF": "simd", "SIMT_VF": "simt"}


def _type(node: Any) -> str:
    return str(node.dtype) or "void"


def _integer_notes(annotations: Any) -> dict[str, int]:
    return {str(key): int(value) for key, value in (annotations or {}).items() if isinstance(value, (int, tirx.IntImm))}


class Exporter:
    """Exports the expressions and statements of one function, and collects the tables that they refer to."""

    def __init__(self, placement: Placement) -> None:
        self.vars: list[Json] = []
        self.files: list[str] = []
        self._placement = placement
        self._var_ids: dict[Any, int] = {}
        self._buffer_ids: dict[Any, int] = {}

    def var(self, var: Any) -> int:
        """The number of a variable."""
        if var not in self._var_ids:
            self._var_ids[var] = len(self.vars)
            entry = {"name": str(var.name), "type": _type(var)}
            if entry["type"] == "handle":
                element = getattr(var.type_annotation, "element_type", None)
                entry |= {"scope": scope_of(var), "element": _type(element) if hasattr(element, "dtype") else "void"}
            self.vars.append(entry)
        return self._var_ids[var]

    def site(self, location: Location | None) -> Json:
        """A location as a file number and a line."""
        if location is None:
            return None
        if location[0] not in self.files:
            self.files.append(location[0])
        return [self.files.index(location[0]), location[1]]

    def buffer(self, placed: Placed) -> Json:
        """An entry of the buffer table. Accesses exported after this refer to it."""
        self._buffer_ids[placed.allocation.data] = len(self._buffer_ids)
        (elements,) = placed.allocation.shape
        element = placed.allocation.dtype
        shape = [int(extent) if isinstance(extent, tirx.IntImm) else None for extent in placed.declared.shape]
        return {
            "name": str(placed.declared.name),
            "site": self.site(placed.location),
            "scope": scope_of(placed.allocation.data),
            "element": _type(placed.declared),
            "shape": shape,
            "address": self.expr(placed.address),
            "bytes": self.expr((elements.astype("int64") * (element.bits * element.lanes) + 7) // 8),
            "copies": placed.copies,
            "scale": None if placed.scale is None else str(placed.scale.name),
        }

    def exprs(self, nodes: Any) -> list[Json]:
        """Several expressions."""
        return [self.expr(node) for node in nodes]

    def expr(self, node: Any) -> Json:
        """One expression."""
        return [_type(node), self._expr_kind(node)]

    def _expr_kind(self, node: Any) -> Json:
        kind = type(node).__name__
        if kind in _BINARY:
            return {"binary": [kind.lower(), self.expr(node.a), self.expr(node.b)]}
        match kind:
            case "IntImm":
                return {"int": int(node.value)}
            case "FloatImm":
                return {"float": int.from_bytes(struct.pack("<d", node.value), "little")}
            case "StringImm":
                return {"text": str(node.value)}
            case "Var" | "SizeVar":
                return {"var": self.var(node)}
            case "Not":
                return {"not": self.expr(node.a)}
            case "Cast" | "Broadcast":
                return {kind.lower(): self.expr(node.value)}
            case "Select":
                return {"select": self.exprs((node.condition, node.true_value, node.false_value))}
            case "Ramp":
                return {"ramp": self.exprs((node.base, node.stride))}
            case "Shuffle":
                return {"shuffle": [self.exprs(node.vectors), self.exprs(node.indices)]}
            case "Let":
                return {"let": [self.var(node.var), self.expr(node.value), self.expr(node.body)]}
            case "BufferLoad" if node.predicate is None:
                return {"load": self._element(node)}
            case "Call":
                return self._call(node)
        return {"unknown": kind}

    def _access(self, data: Any, owner: Any, element: Any, index: Any) -> Json:
        buffer = self._buffer_ids.get(data, self._buffer_ids.get(owner))
        return {"base": self.var(data), "buffer": buffer, "element": _type(element), "index": self.expr(index)}

    def _element(self, node: Any) -> Json:
        (index,) = node.indices
        return self._access(node.buffer.data, self._placement.buffer_owner(node.buffer), node.buffer, index)

    def _call(self, node: Any) -> Json:
        op = str(node.op.name if hasattr(node.op, "name") else node.op.name_hint)
        if op == ACCESS_PTR and isinstance(node.args[1], tirx.Var):
            element, data, offset = list(node.args)[:3]
            return {"pointer": self._access(data, self._placement.pointer_owner(node), element, offset)}
        if op == "tirx.address_of" and isinstance(node.args[0], tirx.BufferLoad):
            return {"pointer": self._element(node.args[0])}
        return {"call": {"op": op, "args": self.exprs(node.args), "notes": _integer_notes(node.annotations)}}

    def block(self, node: Any) -> list[Json]:
        """A statement as a flat list of statements."""
        match type(node).__name__:
            case "NoneType" | "DeclBuffer":
                return []
            case "SeqStmt":
                return [statement for part in node.seq for statement in self.block(part)]
            case "SBlockRealize":
                return self.block(node.block)
            case "SBlock" if node.name_hint not in _REGIONS:
                return self.block(node.body)
            case "AttrStmt" if node.attr_key == "tl.assume_requires_runtime_check":
                check = {"assert": {"condition": self.expr(node.node), "message": str(node.value.value)}}
                return [[None, check], *self.block(node.body)]
            case "AttrStmt" if node.attr_key == "pragma_import_c":
                return [[None, {"unknown": "user C (`prelude=`)"}], *self.block(node.body)]
            case "AttrStmt" if node.attr_key != "thread_extent":
                return self.block(node.body)
        return [[self.site(user_location(get_stmt_span(node))), self._statement_kind(node)]]

    def _statement_kind(self, node: Any) -> Json:
        kind = type(node).__name__
        match kind:
            case "Evaluate":
                return {"eval": self.expr(node.value)}
            case "Bind":
                return {"bind": [self.var(node.var), self.expr(node.value)]}
            case "BufferStore" if node.predicate is None:
                return {"store": [self._element(node), self.expr(node.value)]}
            case "AllocBuffer":
                init = node.annotations.get("tl.local_var_init")
                fields = {"var": self.var(node.buffer.data), "element": _type(node.buffer)}
                init = None if init is None else self.expr(tirx.convert(init))
                return {"alloc": fields | {"shape": self.exprs(node.buffer.shape), "init": init}}
            case "For":
                step = None if node.step is None else self.expr(node.step)
                bounds = {"start": self.expr(node.min), "extent": self.expr(node.extent), "step": step}
                return {"for": {"var": self.var(node.loop_var), **bounds, "body": self.block(node.body)}}
            case "While":
                return {"while": {"condition": self.expr(node.condition), "body": self.block(node.body)}}
            case "IfThenElse":
                body, otherwise = self.block(node.then_case), self.block(node.else_case)
                return {"if": {"condition": self.expr(node.condition), "body": body, "otherwise": otherwise}}
            case "AssertStmt":
                message = "".join(str(part.value) for part in node.message_parts)
                return {"assert": {"condition": self.expr(node.condition), "message": message}}
            case "AttrStmt":
                axis = {"axis": str(node.node.thread_tag), "var": self.var(node.node.var)}
                return {"launch": {**axis, "extent": self.expr(node.value), "body": self.block(node.body)}}
            case "SBlock":
                notes = _integer_notes(node.annotations)
                return {"region": {"kind": _REGIONS[node.name_hint], "notes": notes, "body": self.block(node.body)}}
        return {"unknown": f"the TIR node `{kind}`"}


def _fixed_shapes(source: Any) -> dict[str, list[int]]:
    """The shape of each dense tensor parameter whose extents are constants, by name."""
    buffers = list(source.buffer_map.values())
    names = [str(buffer.data.name) for buffer in buffers]
    shapes = {}
    for name, buffer in zip(names, buffers, strict=True):
        is_fixed = all(isinstance(size, tirx.IntImm) for size in (*buffer.shape, *buffer.strides))
        if is_fixed and buffer.dtype.lanes == 1 and names.count(name) == 1:
            shape = [int(extent) for extent in buffer.shape]
            if [int(stride) for stride in buffer.strides] in ([], dense_strides(shape)):
                shapes[name] = shape
    return shapes


def export_kernel(name: str, func: Any, placement: Placement, source: Any, config: dict[str, Any]) -> Json:
    """The hand-off of one device function, which was compiled from the PrimFunc `source` under `config`."""
    exporter = Exporter(placement)
    params = [exporter.var(param) for param in func.params]
    shapes = _fixed_shapes(source)
    # A view such as `T.reshape`'s gives its own name to the parameter's pointer.
    declared = {str(buffer.data.name): str(buffer.name) for buffer in source.buffer_map.values()}
    taken: set[str] = set()
    for entry in exporter.vars:
        if "element" in entry and entry["name"] in shapes:
            entry["shape"] = shapes[entry["name"]]
        if "element" in entry:
            entry["name"] = declared.get(entry["name"], entry["name"])
        while entry["name"] in taken:
            entry["name"] += "_"
        taken.add(entry["name"])
    site = exporter.site(user_location(get_prim_func_span(source)))
    buffers = [exporter.buffer(placed) for placed in placement.buffers(name)]
    body = exporter.block(func.body)
    fill_sites(body, site)
    return {
        "format": FORMAT,
        "name": "".join(name.rsplit("_kernel", 1)),
        "site": site,
        "fast_math": bool(config.get("tl.enable_fast_math", False)),
        "compile_flags": normalize_options(config.get("tl.device_compile_flags")),
        "files": exporter.files,
        "vars": exporter.vars,
        "params": params,
        "buffers": buffers,
        "body": body,
    }


def export_host(func: Any, placement: Placement) -> Json:
    """The host function as it is before its arguments are packed: its signature, and the launches that it makes."""
    exporter = Exporter(placement)
    params = []
    for param in func.params:
        buffer = func.buffer_map.get(param)
        if buffer is None:
            params.append({"name": str(param.name), "var": exporter.var(param), "type": _type(param)})
        else:
            layout = {"shape": exporter.exprs(buffer.shape), "strides": exporter.exprs(buffer.strides)}
            params.append({"name": str(buffer.name), "var": exporter.var(buffer.data), "type": _type(buffer), **layout})
    body = exporter.block(func.body)
    fill_sites(body, exporter.site(user_location(get_prim_func_span(func))))
    return {"params": params, "body": body, "vars": exporter.vars, "files": exporter.files}
