"""Checks `al.scope`, which the compiler does not.

The back end puts all of a scope on its core and silently drops what that core cannot do. Without scopes it sends each
op to the core that can. So scopes are passed on only where every one of them holds just its own core's work.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._results import Finding
from .generic import Op
from .marks import words

_DOTS = ("linalg.matmul", "linalg.batch_matmul")
_COMPUTING = ("arith.", "math.", "mathExt.", "linalg.", "hfusion.")
_ON_THE_WAY = ("arith.constant", "arith.truncf", "linalg.fill", "linalg.transpose")
"""What the cube core's own moves do besides."""
_PURE = ("arith.", "math.", "affine.", "tensor.empty", "linalg.fill", "memref.reinterpret_cast", "memref.subview")
_STORES = ("bufferization.materialize_in_destination", "memref.store", "hivm.hir.store", "hfusion.store")


@dataclass
class _Scope:
    core: str
    is_manual: bool
    begin: Op
    end: Op
    parent: Op
    inside: list[Op]
    """All its ops, at any depth."""
    own: list[Op]
    """Those of them that no scope within it holds."""


def _is_mark(op: Op, kind: str) -> bool:
    return words(op)[:1] == [kind]


def _find(module: Op) -> list[_Scope]:
    scopes: list[_Scope] = []
    opened: list[_Scope] = []
    parents = {op: parent for parent in module.walk() for op in parent.body}
    for op in module.walk():
        if _is_mark(op, "begin"):
            _, core, manual = words(op)
            scopes.append(_Scope(core, manual == "1", op, op, parents[op], [], []))
            opened.append(scopes[-1])
        elif opened and _is_mark(op, "end"):
            opened.pop().end = op
        else:
            for scope in opened:
                scope.inside.append(op)
            for scope in [scope for scope in opened if scope.core != "any"][-1:]:
                scope.own.append(op)
    return scopes


def _needs_vector(op: Op) -> bool:
    return op.name.startswith(_COMPUTING) and op.name not in _DOTS + _ON_THE_WAY and "tensor<" in op.types[1]


def _misplaced(scope: _Scope, has_dot: bool) -> Iterator[Finding]:
    if scope.core == "cube":
        work, other = "element-wise work", "vector"
        strays = [op for op in scope.own if _needs_vector(op)]
        strays = strays or [op for op in scope.own if not has_dot and op.name in ("memref.copy", *_STORES)]
    else:
        work, other, strays = "a `tl.dot`", "cube", [op for op in scope.own if op.name in _DOTS]
    if strays:
        sites = strays[0].sites(f"runs on the {other} core") + scope.begin.sites(f"the {scope.core} scope")
        notes = ["the kernel was compiled without its scopes; with them the compiler can drop this work"] * has_dot
        message = f"{work} in a {scope.core} scope runs on the {other} core"
        yield Finding("scope", "warning", message, sites, notes, f"move it to the {other} scope")


def _repeated(scopes: list[_Scope]) -> Iterator[Finding]:
    for core in ("cube", "vector"):
        # An unrolled loop repeats a scope that the source has once.
        marks = list({scope.begin.location: scope.begin for scope in scopes if scope.core == core}.values())
        if len(marks) > 1:
            sites = marks[1].sites(f"a second {core} scope") + marks[0].sites("the first")
            message = f"the kernel has {len(marks)} {core} scopes, and the vendor allows one"
            yield Finding("scope", "warning", message, sites, help="merge them")


def _enclose(scope: _Scope) -> bool:
    """Put the scope's ops into a `scope.scope`, unless that would need results, which can crash the back end.

    Marks do not stop common subexpressions from merging, so what later code shares with it first moves in front.
    """
    body = scope.parent.body
    if scope.end is scope.begin or scope.end not in body:
        return False
    start, stop = body.index(scope.begin), body.index(scope.end)
    inside, needed = body[start + 1 : stop], {value for op in body[stop + 1 :] for value in op.uses()}
    shared: list[Op] = []
    for op in reversed(inside):
        if op.result in needed:
            needed |= op.uses()
            shared.insert(0, op)
    if not all(op.name for op in inside) or not all(op.name.startswith(_PURE) for op in shared):
        return False
    attributes = f"{{hivm.tcore_type = #hivm.tcore_type<{scope.core.upper()}>, noinline}}"
    kept = [op for op in inside if op not in shared]
    closing = Op(f'"scope.return"() : () -> (){scope.begin.location}')
    enclosed = Op('"scope.scope"() ({', [*kept, closing], f"}}) {attributes} : () -> (){scope.begin.location}")
    body[start : stop + 1] = [*shared, enclosed]
    return True


class Scopes:
    """The scopes that are marked in a module."""

    def __init__(self, module: Op) -> None:
        self._module, found = module, _find(module)
        self._scopes = [scope for scope in found if scope.core != "any"]
        has_dot = any(op.name in _DOTS for op in module.walk())
        misplaced = [finding for scope in self._scopes for finding in _misplaced(scope, has_dot)]
        self.findings = list({str(finding): finding for finding in misplaced}.values()) + list(_repeated(self._scopes))
        self.disable_auto_sync = any(scope.is_manual for scope in found)
        is_nested = any(len(scope.own) != len(scope.inside) for scope in self._scopes)
        self._are_sound = has_dot and not misplaced and not is_nested

    def _unmarked(self, op: Op) -> Op:
        body = [self._unmarked(inner) for inner in op.body if not words(inner)]
        return Op(op.head, body, op.tail)

    def forms(self) -> list[Op]:
        """The module for the back end, and what to fall back on if that fails."""
        flat = self._unmarked(self._module)
        if self._scopes and self._are_sound and all(map(_enclose, self._scopes)):
            return [self._unmarked(self._module), flat]
        return [flat]


def lost_work(linalg: Op, hivm: str) -> list[Finding]:
    """An error for each store in a scope of which final HIVM has no trace."""
    definitions = {op.result: op for op in linalg.walk() if op.result}

    def may_be_product(value: str) -> bool:
        """The store of a product becomes a fixpipe, which takes the location of the dot."""
        op = definitions.get(value.partition("#")[0])
        if op and op.name in ("arith.truncf", "tensor.extract_slice", "linalg.transpose"):
            return may_be_product(op.operands[0])
        return op is None or any(inner.name in _DOTS for inner in op.walk())

    inside = (op for scope in linalg.walk() if scope.name == "scope.scope" for op in scope.walk())
    stores = {op.location: op for op in inside if op.name in _STORES and not may_be_product(op.operands[0])}
    return [
        Finding(
            "scope",
            "error",
            "the compiler lost a store: no core runs it",
            store.sites("missing from the compiled kernel"),
            help="keep dots and their loads in the cube scope and all else in the vector scope, or use no scopes",
        )
        for store in stores.values()
        if store.places and not any(f"{place}{end}" in hivm for place in store.places for end in ") ,]")
    ]
