"""Teaches Triton's code generator `with al.scope(...)`, and values that are buffers."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from triton.compiler import code_generator
from triton.compiler.code_generator import CodeGenerator, ContainsReturnChecker
from triton.language import semantic

from ..._patches import Patch
from .al import scope
from .bl import buffer, buffer_type
from .building import mark


def _visit_with(generator: Any, node: ast.With) -> None:
    """The body is generated in line, so the names that it assigns escape by themselves."""
    for item in node.items:
        entered = generator.visit(item.context_expr)
        if not isinstance(entered, scope) or item.optional_vars:
            raise generator._unsupported(node, "the only `with` in a kernel is `with al.scope(...):`")
        mark(generator.builder, "begin", entered.core, int(entered.disable_auto_sync))
    generator.visit_compound_statement(node.body)
    for _ in node.items:
        mark(generator.builder, "end")


def scope_patches() -> Iterator[Patch]:
    yield CodeGenerator, "visit_With", _visit_with
    yield ContainsReturnChecker, "visit_With", lambda checker, node: checker._visit_stmts(node.body)


def buffer_patches() -> Iterator[Patch]:
    set_value, mangle, to_tensor = CodeGenerator.set_value, code_generator.mangle_ty, semantic.to_tensor

    def keep_buffers(generator: Any, name: str, value: Any) -> None:
        """Triton rebuilds each argument, result and loop-carried value as a tensor."""
        is_buffer = isinstance(getattr(value, "type", None), buffer_type)
        set_value(generator, name, buffer(value.handle, value.type) if is_buffer else value)

    def pass_buffers(value: Any, *args: Any, **kwargs: Any) -> Any:
        """Triton makes a tensor of whatever a function returns."""
        return value if isinstance(value, buffer) else to_tensor(value, *args, **kwargs)

    yield CodeGenerator, "set_value", keep_buffers
    yield semantic, "to_tensor", pass_buffers
    yield code_generator, "mangle_ty", lambda kind: kind.name if isinstance(kind, buffer_type) else mangle(kind)
