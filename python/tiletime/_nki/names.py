"""The variables to which a kernel's source assigns its tensors."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
from types import CodeType, FrameType

Position = tuple[int, int]
"""A line and a column."""
Assignment = tuple[Position, Position, str]
"""The start and the end of an expression, and the variable that receives it."""


def _variable(target: ast.expr) -> str | None:
    while isinstance(target, ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else target.attr if isinstance(target, ast.Attribute) else None


def _pairs(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """The targets of a statement or expression, each with its value."""
    match node:
        case ast.Assign([ast.Tuple(targets), *_], ast.Tuple(values)):
            return list(zip(targets, values, strict=False))
        case ast.Assign([target, *_], value) | ast.AugAssign(target, _, value) | ast.NamedExpr(target, value):
            return [(target, value)]
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.Call(ast.Attribute(target, "append"), [value]):
            return [(target, value)]
    return []


@functools.lru_cache(maxsize=64)
def _assignments(source: str) -> dict[int, list[Assignment]]:
    """By each line that they span, the outermost first."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return {}
    found: dict[int, list[Assignment]] = {}
    for target, value in itertools.chain.from_iterable(map(_pairs, ast.walk(tree))):
        start, end = (value.lineno, value.col_offset), (value.end_lineno or 0, value.end_col_offset or 0)
        if name := _variable(target):
            for line in range(start[0], end[0] + 1):
                found.setdefault(line, []).append((start, end, name))
    return found


@functools.lru_cache(maxsize=256)
def _study(code: CodeType, file: str) -> tuple[dict[int, list[Assignment]], list[tuple[int | None, ...]]]:
    """The assignments of some code's file, and where each of its instructions is there. Python 3.10 does not say."""
    return _assignments("".join(linecache.getlines(file))), list(getattr(code, "co_positions", list)())


def assigned_name(frame: FrameType) -> str | None:
    """The variable that receives the result of the call that `frame` is making, if any does."""
    linecache.lazycache(frame.f_code.co_filename, frame.f_globals)
    assignments, positions = _study(frame.f_code, frame.f_code.co_filename)
    candidates, at = assignments.get(frame.f_lineno, []), frame.f_lasti // 2
    match positions[at : at + 1]:
        case [(int(first), int(last), int(left), int(right))]:
            candidates = [found for found in candidates if found[0] <= (first, left) and (last, right) <= found[1]]
            return candidates[-1][2] if candidates else None
    return candidates[0][2] if len(candidates) == 1 else None
