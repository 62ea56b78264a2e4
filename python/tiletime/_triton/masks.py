"""Finds the loads and stores whose masks the compiler does not apply to memory."""

from __future__ import annotations

import re

from .generic import unescape

_HELP = (
    "this mask is not a plain bound such as `i < n`, so the compiler moves the whole tile and selects afterwards: "
    "pad the tensor to whole tiles, or use plain bounds"
)

_ALIAS = re.compile(r'^(#loc\d*) = loc\("([^"]*)":(\d+):(\d+)\)$', re.MULTILINE)
_CALL = re.compile(r"^(#loc\d*) = loc\(callsite\((#loc\d*) at ", re.MULTILINE)


def _places(text: str, ops: str) -> set[tuple[str, str, str]]:
    """The innermost file, line and column of each op that the pattern `ops` names."""
    places = {alias: (file, line, column) for alias, file, line, column in _ALIAS.findall(text)}
    for alias, callee in _CALL.findall(text):
        if callee in places:
            places[alias] = places[callee]
    used = re.findall(rf"\b(?:{ops}) .* loc\((#loc\d*)\)$", text, re.MULTILINE)
    return {places[alias] for alias in used if alias in places}


def help_for_dropped(ttir: str, linalg: str) -> dict[tuple[str, str, int], str]:
    """What to tell of an access out of bounds at each line where a load or store has become a selection."""
    dropped = _places(ttir, r"tt\.load|tt\.store|tt\.atomic_rmw") & _places(linalg, r"arith\.select")
    return {("out-of-bounds", unescape(file), int(line)): _HELP for file, line, _ in dropped}
