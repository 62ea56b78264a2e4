"""Marks stand for the calls of `al` and `bl` in a front end that lacks their ops.

A mark is an annotation whose text is a few words. It passes through TTIR and linalg untouched and in order, and is
then turned into the op that the vendor's own extension builds.
"""

from __future__ import annotations

import re

from .generic import Op, unescape

ATTRIBUTE = "tiletime.mark"

_WORDS = re.compile(rf'{re.escape(ATTRIBUTE)} = "([^"]*)"')
_SUB_VEC_ID = re.compile(r'tt\.elementwise_inline_asm "sub_vec_id".*?-> i64')
_TO_TENSOR = re.compile(r'%(\w+) = tt\.elementwise_inline_asm "(to_tensor [^"]*)".*?-> tensor<(\w+)>(.*)')
_SCOPE_OPENS = re.compile(r"scope\.scope\s*:\s*\(\)\s*->\s*(.*?)\s*\{\s*$")
_SCOPE_RETURNS = re.compile(r"^\s*scope\.return\b")
_SCOPE_CLOSES = re.compile(r"^\s*\}\s*(\{[^{}]*\})?(.*)")


def words(op: Op) -> list[str]:
    """What an op says, if it is a mark."""
    found = _WORDS.search(op.head)
    return unescape(found[1]).split() if found else []


def open_results(ttir: str) -> str:
    """Calls with a result leave inline assembly, which nothing folds. The adapter needs ops that it knows instead."""
    return _TO_TENSOR.sub(
        rf'%held_\1 = memref.alloc() {{{ATTRIBUTE} = "\2"}} : memref<\3>\4 '
        r"%\1 = bufferization.to_tensor %held_\1 restrict writable : memref<\3>\4",
        _SUB_VEC_ID.sub("hivm.hir.get_sub_block_idx -> i64", ttir),
    )


def mark_scopes(ttir: str) -> str:
    """Printed TTIR with each `scope.scope` as a plain region between two marks. Every line keeps its number."""
    lines, opened, returned = ttir.split("\n"), [], False
    for at, line in enumerate(lines):
        if _SCOPE_OPENS.search(line):
            lines[at] = _SCOPE_OPENS.sub(r"scf.execute_region -> \1 {", line)
            opened.append(at)
        elif opened and _SCOPE_RETURNS.match(line):
            lines[at], returned = _printed(at, "end", "") + _SCOPE_RETURNS.sub("scf.yield", line), True
        elif returned and (closing := _SCOPE_CLOSES.match(line)):
            attributes, location = closing[1] or "", closing[2].partition("//")[0]
            core = re.search(r"tcore_type<(CUBE|VECTOR)>", attributes)
            manual = bool(re.search(r"disable_auto_sync(?!\s*=\s*false)", attributes))
            start, returned = opened.pop(), False
            lines[start] += _printed(start, f"begin {core[1].lower() if core else 'any'} {manual:d}", location)
            lines[at] = "}" + location
    return "\n".join(lines)


def _printed(serial: int, text: str, location: str) -> str:
    value, kind = f"%mark_{serial}", "tensor<1xi64>"
    annotation = f'tt.annotation {value} {{{ATTRIBUTE} = "{text}"}} : {kind}{location}'
    return f" {value} = arith.constant dense<0> : {kind} {annotation} "
