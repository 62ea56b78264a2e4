"""What the builtins of `al` and `bl` share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import triton.language as tl

from ..marks import ATTRIBUTE

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)


def builtin(function: _Function) -> _Function:
    """A function that only a kernel may call. Triton passes it `_builder`."""
    return cast(_Function, tl.core.builtin(function))


def visible(kind: _Class) -> _Class:
    """Lets a kernel use a class and its instances as globals, which Triton allows only for its own language's."""
    kind.__module__ = "triton.language.extra.cann.extension"
    return kind


def plain(value: Any) -> Any:
    """A value without its `constexpr` wrappers."""
    while isinstance(value, tl.constexpr):
        value = value.value
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def mark(builder: Any, *words: object, on: Any = None) -> None:
    """Leave a mark, on a tensor if it takes one."""
    handle = builder.create_splat(builder.get_int64(0), [1]) if on is None else on.handle
    builder.create_annotation(handle, ATTRIBUTE, builder.get_str_attr(" ".join(map(str, words))))


def number_word(builder: Any, what: str, value: Any) -> str:
    """An integer as a word of the next mark. One that is only known at run time goes ahead in a mark of its own."""
    if isinstance(value, int):
        return str(int(value))
    if not isinstance(value, tl.tensor) or value.type.is_block() or not value.dtype.is_int():
        raise TypeError(f"{what} must be an integer, not {value}")
    wide = tl.semantic.cast(value, tl.int64, builder)
    mark(builder, "scalar", on=tl.semantic.splat(wide, [1], builder))
    return "?"
