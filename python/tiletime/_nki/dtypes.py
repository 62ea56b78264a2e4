"""NKI's element types, which are strings, and its kinds of memory."""

from __future__ import annotations

import enum
import functools
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays


class Format(NamedTuple):
    """What one of NKI's element types is to the simulator."""

    ours: str
    """The type that instructions step over."""
    itemsize: int
    packed: str | None = None
    """The type of the four values in one element, if it is packed."""


FORMATS = {
    "bool": Format("u8", 1),
    **{f"int{8 * size}": Format(f"i{8 * size}", size) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": Format(f"u{8 * size}", size) for size in (1, 2, 4)},
    "float16": Format("f16", 2),
    "bfloat16": Format("bf16", 2),
    "float32": Format("f32", 4),
    "tfloat32": Format("hf32", 4),
    "float8_e4m3": Format("e4m3inf", 1),
    "float8_e4m3fn": Format("e4m3", 1),
    "float8_e5m2": Format("e5m2", 1),
    "float8_e8m0fnu": Format("e8m0", 1),
    "float8_e4m3fn_x4": Format("u32", 4, "e4m3"),
    "float8_e5m2_x4": Format("u32", 4, "e5m2"),
    "float4_e2m1fn_x4": Format("u16", 2, "e2m1"),
}
ITEMSIZE = {name: format.itemsize for name, format in FORMATS.items()}

_names: dict[object, str] = {**{name: name for name in FORMATS}, "bool_": "bool", bool: "bool"}


def dtype_name(dtype: Any) -> str:
    """NKI's name for an element type of NKI, NumPy or torch."""
    try:
        return _names[dtype]
    except (KeyError, TypeError):
        pass
    numpy_type = isinstance(dtype, type) and issubclass(dtype, np.generic)
    name = np.dtype(dtype).name if numpy_type else str(dtype).removeprefix("torch.")
    if isinstance(dtype, np.dtype) and dtype.names and ITEMSIZE.get(dtype.names[0]) == dtype.itemsize:
        name = dtype.names[0]  # NumPy has no packed types, so a record's one field can name the type.
    if name not in FORMATS:
        raise TypeError(f"{name} is not an element type of NKI")
    _names[dtype] = name
    return name


def host_name(dtype: str) -> str:
    """Our name for the type of the arrays that hold `dtype` outside a kernel."""
    return {"bool": "bool", "tfloat32": "f32"}.get(dtype) or FORMATS[dtype].ours


@functools.cache
def host_dtype(dtype: str) -> np.dtype[Any]:
    """The NumPy type of those arrays."""
    found: np.dtype[Any] = _arrays.empty((0,), host_name(dtype), None).dtype
    return found


def size_of(dtype: Any) -> int:
    """The bytes of one element."""
    return ITEMSIZE[dtype_name(dtype)]


def is_integer(dtype: str) -> bool:
    return "int" in dtype or dtype == "bool"


class MemoryRegion(enum.Enum):
    """Where a tensor lives."""

    sbuf = "sbuf"
    psum = "psum"
    private_hbm = "private_hbm"
    shared_hbm = "shared_hbm"


SBUF, PSUM, PRIVATE_HBM, SHARED_HBM = MemoryRegion


def is_sbuf(buffer: object) -> bool:
    """Whether `buffer` is SBUF."""
    return buffer is SBUF


def is_psum(buffer: object) -> bool:
    """Whether `buffer` is PSUM."""
    return buffer is PSUM


def is_on_chip(buffer: object) -> bool:
    """Whether `buffer` is SBUF or PSUM."""
    return buffer is SBUF or buffer is PSUM


def is_hbm(buffer: object) -> bool:
    """Whether `buffer` is private or shared HBM."""
    return buffer is PRIVATE_HBM or buffer is SHARED_HBM
