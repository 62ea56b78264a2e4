"""Enough of MLIR's generic form to move ops about. It reads the compiler's printout, which has one op a line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .._results import Site

SPACES = {"UB": "ub", "L1": "cbuf", "L0A": "ca", "L0B": "cb", "L0C": "cc"}
"""HIVM's name of each on-chip memory."""

_HEAD = re.compile(r'(?:(%\w+)(?::\d+)? = )?"?([\w.]*)')
_VALUE = re.compile(r"%\w+(?:#\d+)?")
_STRING = re.compile(r'"[^"]*"')
_PLACE = re.compile(r'"([^"]*)":(\d+):\d+')


def unescape(text: str) -> str:
    """The text of a string literal."""
    escape = rb"\\([0-9A-F]{2}|\\)"
    return os.fsdecode(re.sub(escape, lambda at: b"\\" if at[1] == b"\\" else bytes([int(at[1], 16)]), text.encode()))


@dataclass(eq=False)
class Op:
    """One op. The labels of its blocks and the bounds between its regions are ops with no name."""

    head: str
    body: list[Op] = field(default_factory=list)
    tail: str = ""
    """The line that closes its regions, if it has any."""

    @property
    def name(self) -> str:
        return found[2] if (found := _HEAD.match(self.head)) else ""

    @property
    def result(self) -> str | None:
        return found[1] if (found := _HEAD.match(self.head)) else None

    @property
    def operands(self) -> list[str]:
        values = _VALUE.findall(_STRING.sub("", self.head)) if self.name else []
        return values[1:] if self.result else values

    @property
    def location(self) -> str:
        """Its `loc(...)`, with a space before it."""
        _, opening, rest = (self.tail or self.head).partition(" loc(")
        return opening + rest

    @property
    def places(self) -> list[str]:
        """Each file, line and column in its location, as text."""
        return [place[0] for place in _PLACE.finditer(self.location)]

    @property
    def types(self) -> tuple[str, str]:
        """The text of its operands' types, and of its results'."""
        signature = (self.tail or self.head).removesuffix(self.location).rpartition(" : (")[2]
        operands, _, results = signature.rpartition(") -> ")
        return operands, results

    def sites(self, label: str = "") -> list[Site]:
        """Its line in the user's source, if it has one."""
        places = [(unescape(file), int(line)) for file, line in _PLACE.findall(self.location)]
        own = [place for place in places if not re.search(r"/triton/(language|triton_patch)/", place[0])]
        return [Site(file, line, label) for file, line in (own or places)[:1]]

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in the order of the text."""
        yield self
        for inner in self.body:
            yield from inner.walk()

    def uses(self) -> set[str]:
        """The `result` of each op whose values it reads, at any depth."""
        return {value.partition("#")[0] for op in self.walk() for value in op.operands}

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.head, *map(str, self.body), self.tail]))


def parse(text: str) -> Op:
    """The module in a printout."""
    opened = [Op("")]
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line.startswith("})"):
            opened.pop().tail = line
            continue
        opened[-1].body.append(Op(line))
        if line.endswith("({"):
            opened.append(opened[-1].body[-1])
    return next(op for op in opened[0].body if op.name == "builtin.module")
