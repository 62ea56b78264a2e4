"""Finds the source text behind each location that Triton gives an op, for the alias that the HIVM front end reads."""

from __future__ import annotations

import ast
import collections
import copy
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from triton.compiler.code_generator import CodeGenerator

from .._patches import Patch
from .tools import quoted

_LOCATION = re.compile(r'("[^"]*"):(\d+):(\d+)')
_WIDTH = 60


class _Expression(NamedTuple):
    node: ast.AST
    statement_line: int
    depth: int
    """How many levels of syntax lie between its statement and it."""
    access: ast.AST | None
    """The call of `load` that it is part of, or of `store` whose pointers it is part of."""


_known: dict[str, dict[tuple[int, int], _Expression]] = collections.defaultdict(dict)
"""By quoted file, line and column."""


def _last_operand(node: ast.AST) -> ast.expr | ast.keyword | None:
    """Triton gives an op the location of the operand that it visited last. It visits keywords before arguments."""
    match node:
        case ast.BinOp(right=last) | ast.AugAssign(value=last) | ast.UnaryOp(operand=last) | ast.Subscript(slice=last):
            return last
        case ast.Compare(comparators=[*_, last]) | ast.BoolOp(values=[*_, last]) | ast.Call(args=[*_, last]):
            return last
        case ast.Call(keywords=keywords, func=function):
            return keywords[-1] if keywords else function
    return None


def _expressions(node: ast.AST, line: int = 0, depth: int = 0, access: ast.AST | None = None) -> Iterator[_Expression]:
    """Inner ones first."""
    match node:
        case ast.stmt():
            line, depth = node.lineno, 0
        case ast.Call(func=ast.Attribute(attr="load")):
            access = node
    for child in ast.iter_child_nodes(node):
        match node:
            case ast.Call(func=ast.Attribute(attr="store"), args=[pointers, *_]) if child is pointers:
                yield from _expressions(child, line, depth + 1, node)
            case _:
                yield from _expressions(child, line, depth + 1, access)
    yield _Expression(node, line, depth, access)


def _short_text(node: ast.AST) -> str:
    """A long expression loses its keyword arguments first, and then its end."""
    if len(text := ast.unparse(node)) <= _WIDTH:
        return text
    node = copy.deepcopy(node)
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and call.keywords:
            call.args, call.keywords = [*call.args, ast.Constant(...)], []
    return textwrap.shorten(ast.unparse(node), _WIDTH, placeholder=" ...")


def _noting(visit_function: Callable[[Any, ast.AST], Any]) -> Callable[[Any, ast.AST], Any]:
    def visit(generator: Any, function: ast.AST) -> Any:
        known, first = _known[quoted(generator.file_name)], generator.begin_line
        for found in _expressions(function):
            if operand := _last_operand(found.node):
                in_file = found._replace(statement_line=first + found.statement_line)
                known[first + operand.lineno, operand.col_offset] = in_file
        return visit_function(generator, function)

    return visit


def alias(module: str) -> str:
    """The line that goes after a module: the expression at each of its locations."""
    entries = []
    for file, line, column in dict.fromkeys(_LOCATION.findall(module)):
        if found := _known.get(file, {}).get((int(line), int(column))):
            texts = ", ".join(quoted(_short_text(node)) for node in (found.node, found.access) if node)
            entries.append(f"[loc({file}:{line}:{column}), {found.statement_line}, {found.depth}, {texts}]")
    return f"#expressions = [{', '.join(entries)}]\n" if entries else ""


def patches() -> Iterator[Patch]:
    yield CodeGenerator, "visit_FunctionDef", _noting(CodeGenerator.visit_FunctionDef)
