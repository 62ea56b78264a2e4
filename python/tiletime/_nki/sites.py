"""The user's source lines, and the names that they give to tensors."""

from __future__ import annotations

import linecache
import os
import re
import sys
from types import CodeType, FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_ASSIGNED = re.compile(r"\s*(?:\w+\.)*(\w+)\s*(?:\[.*?\]\s*)*(?::[^=]*)?(?:[-+*/]?=(?!=)|\.append\()")


def _user_frame() -> FrameType:
    frame = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back:
        frame = frame.f_back
    return frame


def user_line() -> tuple[str, int]:
    """The innermost line on the stack that is not ours."""
    frame = _user_frame()
    return frame.f_code.co_filename, frame.f_lineno


class Sites:
    """Numbers the lines of one recording."""

    def __init__(self) -> None:
        self.lines: list[tuple[str, int]] = []
        self._numbers: dict[tuple[int, int], int] = {}
        self._codes: list[CodeType] = []
        """Kept alive, so that their ids stay their own. Hashing the code itself, or asking for a line, is slow."""
        self._names: dict[int, str] = {}

    def here(self) -> int:
        """The number of the line that is calling into NKI."""
        frame = _user_frame()
        key = id(frame.f_code), frame.f_lasti
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = len(self.lines)
            self.lines.append((frame.f_code.co_filename, frame.f_lineno))
            self._codes.append(frame.f_code)
        return number

    def assigned_name(self, site: int) -> str:
        """The variable that a line assigns, or else a name made from its number."""
        if site not in self._names:
            file, line = self.lines[site]
            match = _ASSIGNED.match(linecache.getline(file, line))
            self._names[site] = match[1] if match else f"tile_{line}"
        return self._names[site]
