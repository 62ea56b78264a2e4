"""Holds the vendor's `al` and `bl` to the vendor's pages on `al.scope` and `bl.to_buffer`."""

from __future__ import annotations

import ast
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import triton.language as tl
from triton.compiler import ASTSource, code_generator, make_backend
from triton.extension.buffer.language import core, semantic
from triton.language.extra.cann import extension as al
from triton.runtime import driver

from .._patches import Patch

_CORE_MODES = ("cube", "vector", "SIMD", "SIMT")
_SPACES = ("UB", "L1", "L0A", "L0B", "L0C")
_COMPUTED_MODE = "tiletime.computed_mode"
"""Marks a scope whose `core_mode` was no literal, so that its launches say what they assumed."""
_HOME_OF_SCOPE = "triton.language.extra.ascend"


def _checked_scope(generate: Callable[[Any, ast.With], None]) -> Callable[[Any, ast.With], None]:
    """The vendor's front end reads only literal keywords, and silently drops any other `core_mode`."""

    def wrapper(generator: Any, node: ast.With) -> None:
        call = node.items[0].context_expr
        assert isinstance(call, ast.Call)
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if call.args:
            given["core_mode"] = call.args[0]
        mode = given.get("core_mode")
        if mode is not None and (call.args or not isinstance(mode, ast.Constant)):
            given[_COMPUTED_MODE] = ast.Constant(True)
        for name in given.keys() & {"core_mode", "disable_auto_sync"}:
            given[name] = ast.Constant(value := tl.core._unwrap_if_constexpr(generator.visit(given[name])))
            if name == "core_mode" and value not in _CORE_MODES:
                raise ValueError(f'core_mode must be "cube", "vector", "SIMD" or "SIMT", not {value!r}')
        literal = ast.Call(call.func, [], [ast.keyword(name, value) for name, value in given.items()])
        generate(generator, ast.copy_location(ast.With([ast.withitem(literal)], node.body), node))

    return wrapper


def _shape(value: Any) -> list[int]:
    return [tl.core._unwrap_if_constexpr(extent) for extent in value.shape]


def _checked_to_buffer(to_buffer: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(tensor: Any, space: Any, bound: Any, builder: Any) -> Any:
        given, bound = tl.core._unwrap_if_constexpr(space), tl.core._unwrap_if_constexpr(bound)
        if given is not None and not any(given is getattr(al.ascend_address_space, name) for name in _SPACES):
            given = getattr(given, "real_address_space", given)
            raise ValueError(f"the space must be al.ascend_address_space.UB, L1, L0A, L0B or L0C, not {given!r}")
        if isinstance(bound, core.buffer) and (_shape(bound), bound.dtype) != (_shape(tensor), tensor.dtype):
            raise TypeError(f"a tensor of type {tensor.type} cannot be bound to {bound}")
        return to_buffer(tensor, space, bound, builder)

    return wrapper


def _checked_subview(check: Callable[..., None]) -> Callable[..., None]:
    def wrapper(source: Any, offsets: list[Any], sizes: list[Any], strides: list[Any]) -> None:
        check(source, offsets, sizes, strides)
        for offset, size, extent in zip(offsets, sizes, _shape(source), strict=False):
            if not isinstance(offset, tl.tensor) and int(offset) + int(size) > extent:
                raise ValueError(f"a subview of {int(size)} elements from {int(offset)} leaves a buffer of {extent}")

    return wrapper


def _taking_constants(initialise: Callable[..., None]) -> Callable[..., None]:
    def wrapper(source: Any, *arguments: Any, **named: Any) -> None:
        """The page on `to_buffer` gives the keyword `constexprs` this name."""
        if "constants" in named:
            named["constexprs"] = named.pop("constants")
        initialise(source, *arguments, **named)

    return wrapper


def _completing_options(translate: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(fn: Any, src: Any, context: Any, options: Any, *rest: Any, **named: Any) -> Any:
        """The page on `al.scope` passes an object with fewer options than the front end reads."""
        if not hasattr(options, "sanitize_overflow"):
            defaults = make_backend(driver.active.get_current_target()).parse_options({})
            given = {name: getattr(options, name) for name in dir(options) if not name.startswith("_")}
            options = types.SimpleNamespace(**vars(defaults) | given)
        return translate(fn, src, context, options, *rest, **named)

    return wrapper


def patches() -> Iterator[Patch]:
    dispatch = code_generator.WITH_DISPATCH
    yield code_generator, "WITH_DISPATCH", dispatch | {al.scope: _checked_scope(dispatch[al.scope])}
    yield code_generator, "ast_to_ttir", _completing_options(code_generator.ast_to_ttir)
    yield semantic, "to_buffer", _checked_to_buffer(semantic.to_buffer)
    yield core, "check_subview", _checked_subview(core.check_subview)
    yield ASTSource, "__init__", _taking_constants(ASTSource.__init__)
    sys.modules.setdefault(_HOME_OF_SCOPE, al)
    yield tl.extra, "ascend", sys.modules[_HOME_OF_SCOPE]


def converts_buffers(linalg: str) -> bool:
    """Whether a module has what `bl.to_buffer` leaves."""
    return "bufferization.to_memref" in linalg or "bind_buffer" in linalg


def emulated_buffers() -> Iterator[Patch]:
    """Patches for what the page promises and the back end fails on.

    The back end crashes on `to_tensor(to_buffer(x))`, which becomes `x`. On the 910B it cannot bind, so binding copies.
    """
    to_buffer, to_tensor = semantic.to_buffer, semantic.to_tensor

    def convert(tensor: Any, space: Any, bound: Any, builder: Any) -> Any:
        if isinstance(bound, core.buffer):
            builder.create_copy_buffer(to_buffer(tensor, bound.space, None, builder).handle, bound.handle)
            return bound
        made = to_buffer(tensor, space, bound, builder)
        made.made_from = tensor
        return made

    def read(buffer: Any, writable: Any, builder: Any, target_shape: Any = None) -> Any:
        if (tensor := getattr(buffer, "made_from", None)) is None:
            return to_tensor(buffer, writable, builder, target_shape=target_shape)
        if not target_shape:
            return tensor
        shape = list(tl.core._unwrap_shape(target_shape))
        return tl.tensor(builder.create_reshape(tensor.handle, shape, False), tl.block_type(tensor.dtype, shape))

    yield semantic, "to_buffer", convert
    yield semantic, "to_tensor", read
