"""The user's source lines, and the names that they give to tensors."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Hashable
from types import CodeType, FrameType

from .names import assigned_name

_PACKAGE = os.path.dirname(__file__) + os.sep
_PLAIN_WHILE = re.compile(r"while\b(?!.*\b(?:not|and|or|if)\b)[^<>=]*(?:[<>]=?|[=!]=)?[^<>=]*:")


class _IsOurs(dict[str, bool]):
    """By a file's name. Each recorded instruction asks about several."""

    def __missing__(self, file: str) -> bool:
        return self.setdefault(file, file.startswith(_PACKAGE))


_is_ours = _IsOurs()


def _user_frame() -> FrameType:
    frame = sys._getframe(2)
    while _is_ours[frame.f_code.co_filename] and frame.f_back:
        frame = frame.f_back
    return frame


def user_line() -> tuple[str, int]:
    """The innermost line on the stack that is not ours."""
    frame = _user_frame()
    return frame.f_code.co_filename, frame.f_lineno


def while_statement() -> Hashable | None:
    """What identifies the `while` that the user's code is at, if its whole condition is one value."""
    frame = _user_frame()
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno, frame.f_globals)
    return (id(frame), frame.f_lineno) if _PLAIN_WHILE.fullmatch(line.partition("#")[0].strip()) else None


class Sites:
    """Numbers the lines of one recording."""

    def __init__(self) -> None:
        self.lines: list[tuple[str, int]] = []
        self._numbers: dict[tuple[int, int], int] = {}
        self._codes: list[CodeType] = []
        """Kept alive, so that their ids stay their own. Hashing the code itself, or asking for a line, is slow."""
        self.names: list[str] = []
        """The variable that each call's result is assigned to, or else a name made from its line's number."""

    def here(self) -> int:
        """The number of the line that is calling into NKI."""
        frame = _user_frame()
        key = id(frame.f_code), frame.f_lasti
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = len(self.lines)
            file, line = frame.f_code.co_filename, frame.f_lineno
            self.lines.append((file, line))
            self.names.append(assigned_name(frame) or f"tile_{line}")
            self._codes.append(frame.f_code)
        return number
