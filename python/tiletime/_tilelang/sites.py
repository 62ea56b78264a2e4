"""Source lines: keeping the user's through the compiler, and filling in the ones it drops."""

from __future__ import annotations

import os
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import Any

import tilelang
from tilelang.ir import get_stmt_span, make_span, set_stmt_span, span_to_location
from tvm import tirx

Json = Any
Location = tuple[str, int]

_LIBRARY = os.path.dirname(os.path.abspath(tilelang.__file__)) + os.sep
_SIGNALS = ("tl.ascend_set_flag", "tl.ascend_cross_core_set_flag", "tl.ascend_rls_buf")
_WAITS = ("tl.ascend_wait_flag", "tl.ascend_cross_core_wait_flag", "tl.ascend_get_buf", "tl.ascend_pipe_barrier")
_THREAD_BARRIER = "tirx.tvm_storage_sync"


def _is_users(file: str, line: int) -> bool:
    return line > 0 and not file.startswith(_LIBRARY)


def user_location(span: Any) -> Location | None:
    """The file and line of a span, unless they are TileLang's own."""
    location = span_to_location(span)
    return (str(location[0]), int(location[1])) if location and _is_users(*location) else None


def blame_callers(set_fileline: Callable[..., None]) -> Callable[..., None]:
    """Wrap `Builder.set_fileline` so that TileLang's own macros take the line that called them.

    Macros that run during lowering, as the GEMM ones do, have no such caller. They get no line, and the compiler then
    stamps them with the line of the operation that they expand.
    """

    def wrapper(builder: Any, file: str, line: int, name: str) -> None:
        stack = [*builder.macro_fileline_stack, (file, line, name)]
        file, line = next(((f, n) for f, n, _ in reversed(stack) if _is_users(f, n)), (file, 0))
        set_fileline(builder, file, line, name)

    return wrapper


def leaves(statement: Any) -> list[Any]:
    """The TIR statements within one that hold no others."""
    if isinstance(statement, (tirx.Evaluate, tirx.BufferStore, tirx.Bind)):
        return [statement]
    children = statement.seq if isinstance(statement, tirx.SeqStmt) else []
    children = [*children, *(getattr(statement, key, None) for key in ("block", "body", "then_case", "else_case"))]
    return [leaf for child in children if child is not None for leaf in leaves(child)]


class LineKeeper:
    """Hands the lines of the statements that a pass removed to those that it put in their place."""

    PASSES = (
        "tl.ReducerPlanAndMaterialize",
        "tl.RewriteDualCopy",
        "tl.LegalizeSimdMerging",
        "tl.InsertNd2Nz",
        "tl.AscendInsertOOBPadding",
        "tl.AscendSimdVFLowerParallel",
        "tl.MarkScalarDcacheBypass",
    )

    def __init__(self) -> None:
        self._before: list[Location | None] = []

    @staticmethod
    def _lines(module: Any) -> tuple[list[Any], list[Location | None]]:
        found = [leaf for func in module.functions.values() for leaf in leaves(func.body)]
        return found, [user_location(get_stmt_span(leaf)) for leaf in found]

    def before(self, module: Any) -> None:
        """Note the lines that enter a pass."""
        self._before = self._lines(module)[1]

    def after(self, module: Any) -> None:
        """Stamp the statements that left the pass without a line."""
        statements, lines = self._lines(module)
        if None not in lines:
            return
        for _, old, old_end, new, new_end in SequenceMatcher(None, self._before, lines, autojunk=False).get_opcodes():
            # A statement that was only added, such as a padding fill, belongs to the one before it.
            removed = self._before[old:old_end] or self._before[max(old - 1, 0) : old]
            for at in range(new, new_end if removed else new):
                location = removed[(at - new) * len(removed) // (new_end - new)]
                if lines[at] is None and location:
                    set_stmt_span(statements[at], make_span(*location))


def inner_blocks(statement: Json) -> list[Json]:
    """The lists of statements that an exported statement holds."""
    ((_, fields),) = statement[1].items()
    return [fields[key] for key in ("body", "otherwise") if isinstance(fields, dict) and key in fields]


def _sync_ops(statement: Json) -> set[str] | None:
    """The operations of a statement that only synchronises, or None if it does other work."""
    kind = statement[1]
    if "eval" in kind:
        op = kind["eval"][1].get("call", {}).get("op")
        return {op} if op in (*_SIGNALS, *_WAITS, _THREAD_BARRIER) else None
    if "if" not in kind:
        return None
    inner = [_sync_ops(child) for block in inner_blocks(statement) for child in block]
    return None if None in inner else {op for ops in inner for op in ops or ()}


def _is_function(statement: Json) -> bool:
    return statement[1].get("region", {}).get("kind") in ("simd", "simt")


def _edge_site(statement: Json, last: bool) -> Json:
    """The line of the first or last real work in a statement."""
    if _sync_ops(statement) is not None or "alloc" in statement[1]:
        return None
    inner = [child for block in inner_blocks(statement) for child in block]
    sites = (_edge_site(child, last) for child in (reversed(inner) if last else inner))
    own = statement[0] if _is_function(statement) else None
    return own or next((site for site in sites if site), statement[0])


def _forget_loop_line(block: list[Json], loop: Json, in_function: bool = False) -> None:
    """The compiler stamps the flags and vector functions that it makes with their loop's line, which says little."""
    for statement in block:
        is_vector_work = in_function or _is_function(statement)
        if statement[0] == loop and (is_vector_work or _sync_ops(statement) is not None):
            statement[0] = None
        for inner in inner_blocks(statement):
            _forget_loop_line(inner, loop, is_vector_work)


def fill_sites(block: list[Json], enclosing: Json) -> None:
    """Give a line to each statement that has none: a signal takes the work before it, anything else the work after."""
    before: list[Json] = []
    site = None
    for statement in block:
        before.append(site)
        site = _edge_site(statement, last=True) or site
    after = None
    for statement, previous in zip(reversed(block), reversed(before), strict=True):
        own = _edge_site(statement, last=False)
        if statement[0] is None:
            signals = (_sync_ops(statement) or set()).intersection(_SIGNALS)
            statement[0] = own or (previous or after if signals else after or previous) or enclosing
        after = own or after
        for inner in inner_blocks(statement):
            if "for" in statement[1]:
                _forget_loop_line(inner, statement[0])
            fill_sites(inner, statement[0])
