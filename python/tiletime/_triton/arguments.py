"""A launch's values, on their way through Triton and out to the simulator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from triton.backends.ascend.launcher import _descriptor_signature, make_tensordesc_arg

from .. import _addresses, _arrays, _native

_ALIGNMENT = 512
"""That of a card's allocations."""

_TORCH_NAMES = {
    **{
        f"{letter}{bits}": f"{word}{bits}" for letter, word in [("i", "int"), ("u", "uint")] for bits in (8, 16, 32, 64)
    },
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"i1": "bool", "u1": "bool", "bf16": "bfloat16", "fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2"},
}
"""What torch and NumPy call the types in Triton's signatures."""


def numpy_sizes() -> dict[np.dtype[Any], int]:
    """The bytes of an element of each type. It imports ml_dtypes, which can take longer than a whole script."""
    return {dtype: dtype.itemsize for dtype in map(_arrays.numpy_type, _TORCH_NAMES.values())}


class _Tensor(np.ndarray[Any, Any]):
    """A NumPy array with the few methods of a torch tensor that Triton's launcher and tuners call."""

    def _offset(self) -> tuple[int, int]:
        start = _native.locate(_arrays.root(self))[0]
        return start, _native.locate(self)[0] - start

    def data_ptr(self) -> int:
        """An address as a card would give it: each allocation is aligned, and no two overlap."""
        start, offset = self._offset()
        return start * _ALIGNMENT + offset

    def storage_offset(self) -> int:
        return self._offset()[1] // self.itemsize

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def element_size(self) -> int:
        return self.itemsize

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> _Tensor:
        return self.copy()

    def copy_(self, source: Any) -> None:
        self[...] = source


class _Swapped(_Tensor):
    """A big-endian array, which passes for one in native order, as Triton knows no other types."""


def for_triton(value: Any) -> Any:
    """What Triton's launcher can specialise on."""
    if isinstance(value, np.ndarray) and not isinstance(value, _Tensor):
        return value.view(_Tensor) if value.dtype.isnative else value.view(value.dtype.newbyteorder(), _Swapped)
    if type(value) is tuple:
        return tuple(map(for_triton, value))
    return value.item() if isinstance(value, np.generic) else value


def accepting_numpy(run: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return run(*map(for_triton, args), **{name: for_triton(value) for name, value in kwargs.items()})

    return wrapper


def _pointer(name: str, value: Any, element: str) -> Any:
    """Triton takes any object with `data_ptr()` as a pointer, and a compiled kernel also takes the address itself."""
    if isinstance(value, _Swapped):
        return value.view(value.dtype.newbyteorder())
    if isinstance(value, np.ndarray) or _arrays.is_torch_tensor(value):
        return value
    dtype = _TORCH_NAMES.get(element.removeprefix("k"), "uint8")
    base: Any = getattr(value, "base", None)
    if isinstance(base, np.ndarray):
        return base.view(_arrays.numpy_type(dtype))
    if _arrays.is_torch_tensor(base) and value.data_ptr() == base.data_ptr():
        return base.view(getattr(sys.modules["torch"], dtype))
    address = value.data_ptr() if hasattr(value, "data_ptr") else value or 0
    if not isinstance(address, int):
        raise TypeError(f"`{name}` takes a pointer, but got {type(value).__name__}")
    return _addresses.memory_at(name, address, dtype, value)


def _flattened(name: str, kind: Any, value: Any, path: tuple[int, ...], constants: Any) -> Iterator[tuple[str, Any]]:
    if kind == "constexpr" or path in constants:
        return
    if isinstance(kind, tuple):
        for at, (part_kind, part) in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{at}]", part_kind, part, (*path, at), constants)
    elif kind.startswith("tensordesc"):
        for at, (part_kind, part) in enumerate(
            zip(_descriptor_signature(kind), make_tensordesc_arg(value), strict=True)
        ):
            yield from _flattened(f"{name}.{at}" if at else name, part_kind, part, (), ())
    elif kind.startswith("*"):
        yield name, _pointer(name, value, kind[1:])
    elif kind in ("u8", "u16", "u32", "u64") and isinstance(value, int) and value >> (int(kind[1:]) - 1) == 1:
        # The compiled kernel's integers have no sign of their own.
        yield name, value - (1 << int(kind[1:]))
    else:
        yield name, value


def by_name(source: Any, values: Sequence[Any]) -> dict[str, Any]:
    """The values that the compiled kernel takes: all but those that became constants, with tuples taken apart."""
    if len(values) != len(source.signature):
        raise TypeError(f"`{source.name}` takes {len(source.signature)} arguments, but got {len(values)}")
    named: dict[str, Any] = {}
    for (key, kind), value in zip(source.signature.items(), values, strict=True):
        name, position = (key, source.fn.arg_names.index(key)) if isinstance(key, str) else (f"arg{key}", key)
        named.update(_flattened(name, kind, value, (position,), getattr(source, "constants", ())))
    return named
