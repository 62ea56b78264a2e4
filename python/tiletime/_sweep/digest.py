"""Digests of a swept function and of its parameters, which are the same in every process.

A function's digest covers its bytecode, and whatever that can name: defaults, closures, globals, and the functions,
classes and modules of the user's own that those lead to. An installed package counts by its name and version. Line
numbers and comments do not count, nor does code that the function cannot reach, such as the grid.
"""

from __future__ import annotations

import contextlib
import dis
import hashlib
import logging
import os
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import _native

_INPUT_FILES = (".tile", ".json", ".mlir", ".asc", ".cpp", ".toml", ".npy", ".safetensors")
"""A path with one of these endings stands for the file's contents too."""
_PLAIN = (type(None), bool, int, float, complex, bytes, range, slice, type(...))
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))


class Unconfirmable(Exception):
    """A value does not show its state, so nothing says that it is the same as last time."""


def digest_of_data(value: object) -> str:
    return _Digest(strict=True).of(value)


def digest_of_code(function: object) -> str:
    """What shows no state, such as a lock or an open file, counts by its type."""
    return _Digest(strict=False).of(function)


def _is_installed(module: object) -> bool:
    file = getattr(module, "__file__", None)
    if file is None:
        return getattr(module, "__name__", None) != "__main__"
    return file.startswith(_LIBRARIES) or "-packages" in file


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    for instruction in dis.get_instructions(code):
        yield instruction
        if isinstance(instruction.argval, types.CodeType):
            yield from _instructions(instruction.argval)


def _contents(path: str) -> object:
    if path.endswith(_INPUT_FILES) and os.path.isfile(path):
        with contextlib.suppress(ValueError):
            # A model file may extend others.
            return _native.Chip(path).digest if path.endswith(".toml") else Path(path).read_bytes()
    return None


class _Digest:
    def __init__(self, strict: bool) -> None:
        self._strict, self._hash = strict, hashlib.sha256()
        self._seen: dict[int, tuple[int, object]] = {}
        """What has been added, by id, with its position. Holding it keeps the id from being reused."""

    def of(self, value: object) -> str:
        pending = [value]
        while pending:
            value = pending.pop()
            self._add(type(value).__qualname__)
            if type(value) in _PLAIN:
                self._add(value if isinstance(value, bytes) else repr(value))
            elif type(value) is str:
                self._add(value)
                pending += filter(None, [_contents(value)])
            elif id(value) in self._seen:
                self._add(str(self._seen[id(value)][0]))
            else:
                # Whether equal tuples are one object is an accident.
                if type(value) is not tuple:
                    self._seen[id(value)] = len(self._seen), value
                parts = self._parts(value)
                self._add(str(len(parts)))
                pending += reversed(parts)
        return self._hash.hexdigest()

    def _add(self, data: str | bytes) -> None:
        data = data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data
        self._hash.update(len(data).to_bytes(8, "little"))
        self._hash.update(data)

    def _parts(self, value: Any) -> list[object]:
        if type(value) in (list, tuple):
            return list(value)
        if isinstance(value, dict | types.MappingProxyType):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return [*sorted(_Digest(self._strict).of(item) for item in value)]
        if isinstance(value, os.PathLike):
            return [os.fspath(value)]
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, type):
            module = sys.modules.get(value.__module__)
            if _is_installed(module):
                return [value.__qualname__, module]
            members = [item for item in vars(value).items() if callable(item[1]) or not item[0].startswith("_")]
            return [value.__qualname__, value.__bases__, members]
        if isinstance(value, property | staticmethod | classmethod):
            return [getattr(value, "fget", None) or getattr(value, "__func__", None)]
        return self._instance(value)

    def _module(self, module: types.ModuleType) -> list[object]:
        if _is_installed(module):
            package = sys.modules.get(module.__name__.partition(".")[0])
            return [module.__name__, str(vars(package or module).get("__version__"))]
        return [item for item in vars(module).items() if not item[0].startswith("__")]

    def _function(self, function: types.FunctionType) -> list[object]:
        cells = []
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # It has no value yet.
                cells.append(cell.cell_contents)
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        if module and _is_installed(module):
            # A decorator's wrapper holds the user's function.
            return [function.__qualname__, module, [cell for cell in cells if callable(cell)]]
        steps = list(_instructions(function.__code__))
        code = [(step.opname, None if isinstance(step.argval, types.CodeType) else step.argval) for step in steps]
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        imported = [self._imported(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
        named = [function.__globals__.get(name) for name in dict.fromkeys(names)]
        defaults = [function.__defaults__, function.__kwdefaults__, function.__annotations__]
        return [code, defaults, cells, named, imported]

    @staticmethod
    def _imported(name: str) -> bytes | None:
        """The source of a module of the user's own that a function imports when it runs."""
        files = (Path(folder, *name.split(".")).with_suffix(".py") for folder in sys.path if name)
        return next((file.read_bytes() for file in files if file.is_file()), None)

    def _instance(self, value: Any) -> list[object]:
        import numpy as np  # It is slow to import, and most programs keep no journal.

        from .. import _arrays

        if isinstance(value, _native.Kernel):
            return [value.text()]
        if isinstance(value, logging.Logger | type(os.environ)):
            return []
        if _arrays.is_torch_tensor(value):
            dense = value.detach().cpu().contiguous().view(-1).view(sys.modules["torch"].uint8)
            return [str(value.dtype), tuple(value.shape), value.stride(), dense.numpy().tobytes()]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, value.strides, value.tobytes()]
        if (wrapped := self._wrapped(value)) is not None:
            return wrapped
        try:
            reduced = value.__reduce_ex__(4)
            if isinstance(reduced, str):
                return [reduced]
            return [list(part) if isinstance(part, Iterator) else part for part in reduced]
        except Exception:
            if self._strict:
                raise Unconfirmable from None
            return []

    @staticmethod
    def _wrapped(value: Any) -> list[object] | None:
        """What a framework's decorator holds of the user's. The rest of it is caches, which change as it is used."""
        held: Mapping[str, object] = getattr(value, "__dict__", {})
        is_decorator = _is_installed(sys.modules.get(type(value).__module__)) and type(value).__module__ != "functools"
        functions = [held[name] for name in ("fn", "func", "__wrapped__") if name in held]
        if functions and (is_decorator or "__wrapped__" in held):
            return [functions, [held.get(name) for name in ("configs", "values", "out_idx", "pass_configs", "_grid")]]
        return None
