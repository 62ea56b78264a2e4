"""The user's source lines, and the names that they give to tensors."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Hashable
from types import FrameType

from .._native import user_frame
from .names import assigned_name

PACKAGE = os.path.dirname(__file__) + os.sep
_PLAIN_WHILE = re.compile(r"while\b(?!.*\b(?:not|and|or|if)\b)[^<>=]*(?:[<>]=?|[=!]=)?[^<>=]*:")


def user_line() -> tuple[str, int]:
    """The innermost line on the stack that is not ours."""
    frame = user_frame(PACKAGE)
    return frame.f_code.co_filename, frame.f_lineno


def while_statement() -> Hashable | None:
    """What identifies the `while` that the user's code is at, if its whole condition is one value."""
    frame = user_frame(PACKAGE)
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno, frame.f_globals)
    return (id(frame), frame.f_lineno) if _PLAIN_WHILE.fullmatch(line.partition("#")[0].strip()) else None


def describe(frame: FrameType) -> tuple[str, int, str]:
    """A call's file and line, and the variable that takes its result, or else a name made from the line's number."""
    return frame.f_code.co_filename, frame.f_lineno, assigned_name(frame) or f"tile_{frame.f_lineno}"
