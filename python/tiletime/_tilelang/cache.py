"""The key under which a lowered kernel is kept on disk."""

from __future__ import annotations

from typing import Any

import tilelang
from tilelang import tvm
from tilelang.ir import get_buffer_span, get_prim_func_span, get_stmt_span, span_to_location
from tvm import tirx

from .._cache import cached
from . import compiler
from .compiler import Lowered


def _locations(func: Any) -> list[Any]:
    """Serialised TIR leaves its spans out, yet a kernel that moved in its file must report its new lines."""
    spans = [get_prim_func_span(func)]

    def note(node: Any) -> None:
        if isinstance(node, tirx.Stmt):
            spans.append(get_stmt_span(node))
        if isinstance(node, tirx.SBlock):
            spans.extend(get_buffer_span(buffer) for buffer in node.alloc_buffers)

    tirx.stmt_functor.post_order_visit(func.body, note)
    return [span_to_location(span) for span in spans]


def lower(func: Any, context: Any, config: dict[str, Any]) -> Lowered:
    """`compiler.lower`, or what it gave last time."""
    settings = sorted((str(getattr(key, "value", key)), str(value)) for key, value in config.items())
    key = [tilelang.__version__, settings, str(context.target), tvm.ir.save_json(func), _locations(func)]
    refresh = bool(config.get("tl.enable_dump_ir"))
    return Lowered(**cached("tilelang", key, lambda: vars(compiler.lower(func, context, config)), refresh))
