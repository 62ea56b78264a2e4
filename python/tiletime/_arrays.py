"""NumPy arrays and torch tensors, seen alike. Torch is never imported here: a tensor proves that it is loaded."""

from __future__ import annotations

import importlib
import sys
import types
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _undefined
from ._errors import UnsupportedError

_LIBRARY_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e4m3inf": "float8_e4m3",
    "e5m2": "float8_e5m2",
    "e8m0": "float8_e8m0fnu",
    "e2m1": "float4_e2m1fn",
}
"""What NumPy with ml_dtypes, and for the most part torch, call each of our element types."""

OUR_NAMES = {theirs: ours for ours, theirs in _LIBRARY_NAMES.items()}
_TORCH_FP4_PAIR = "float4_e2m1fn_x2"
_FOUR_BIT = ("e2m1", "e1m2", "i4")
_numpy_types: dict[np.dtype[Any], tuple[str, np.dtype[Any]]] = {}
"""Our name and the type of the cells for each type so far. NumPy is slow to give its own name."""


@dataclass(slots=True)
class HostArray:
    """An argument's memory."""

    cells: NDArray[Any]
    """The same memory with the same strides, as unsigned integers."""
    dtype: str
    shape: tuple[int, ...]
    """In elements of `dtype`, of which a cell may hold two."""
    unpacked: bool
    """Whether each 4-bit element takes a whole cell, as in ml_dtypes."""
    owner: object
    """What keeps the memory alive, whatever view of it is taken."""
    address: int = field(init=False)
    """That of the first element."""
    bounds: tuple[int, int] = field(init=False)
    """The lowest address in use, and one past the highest."""

    def __post_init__(self) -> None:
        self.address, self.bounds = _native.locate(self.cells)

    def gather(self) -> NDArray[Any]:
        """A dense, packed, little-endian copy."""
        dense = np.array(self.cells, dtype=self.cells.dtype.newbyteorder("<"), order="C")
        if not self.unpacked:
            return dense
        nibbles = np.append(dense.ravel() & 0xF, np.zeros(dense.size % 2, np.uint8))
        packed: NDArray[Any] = nibbles[0::2] | nibbles[1::2] << 4
        return packed

    def scatter(self, dense: NDArray[np.uint8]) -> None:
        """Write back the bytes of what `gather` made."""
        if self.unpacked:
            dense = np.stack([dense & 0xF, dense >> 4], axis=-1).ravel()[: self.cells.size]
        self.cells[...] = dense.view(self.cells.dtype.newbyteorder("<")).reshape(self.cells.shape)


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def describe(name: str, value: Any) -> HostArray:
    """See the argument `name` without copying it."""
    if isinstance(value, np.ndarray):
        if value.dtype not in _numpy_types:
            ours, cell = _our_name(name, value.dtype.name), np.dtype(f"u{value.itemsize}")
            _numpy_types[value.dtype] = ours, cell.newbyteorder(">" if value.dtype.byteorder == ">" else "=")
        dtype, cell = _numpy_types[value.dtype]
        return HostArray(np.asarray(value).view(cell), dtype, value.shape, dtype in _FOUR_BIT, root(value))
    if not is_torch_tensor(value):
        raise TypeError(f"`{name}` takes a NumPy array or a torch tensor, but got {type(value).__name__}")
    torch = sys.modules["torch"]
    if value.layout != torch.strided or value.untyped_storage().device.type not in ("cpu", "npu"):
        raise TypeError(f"`{name}` must be a dense tensor on the CPU or on the stand-in card")
    if tiled := getattr(value.untyped_storage(), "_tiled_as", None):
        raise UnsupportedError(f"a kernel's argument in the format {tiled}, as `{name}` is,")
    theirs, shape = str(value.dtype).removeprefix("torch."), tuple(value.shape)
    if theirs == _TORCH_FP4_PAIR:
        theirs, shape = _LIBRARY_NAMES["e2m1"], (*shape[:-1], 2 * shape[-1]) if shape else (2,)
    return HostArray(
        _cells(value, value.element_size()), _our_name(name, theirs), shape, False, value.untyped_storage()
    )


def describe_bytes(tensor: Any) -> HostArray:
    """See the memory of a torch tensor of any type."""
    dtype = OUR_NAMES.get(str(tensor.dtype).removeprefix("torch."), "f32")
    cells = _cells(tensor, min(tensor.element_size(), 8))
    return HostArray(cells, dtype, tuple(tensor.shape), False, tensor.untyped_storage())


def _cells(tensor: Any, width: int) -> NDArray[Any]:
    """`Tensor.numpy` would refuse a tensor on the card, and forbid any other to grow."""
    if tensor.numel() == 0:
        return np.empty(tuple(tensor.shape), f"u{width}")
    strides = tuple(stride * tensor.element_size() for stride in tensor.stride())
    layout = {"data": (tensor.data_ptr(), False), "shape": tuple(tensor.shape), "strides": strides}
    interface = layout | {"typestr": np.dtype(f"u{width}").str, "version": 3}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, storage=tensor.untyped_storage()))


def root(array: NDArray[Any]) -> NDArray[Any]:
    """The last array in the chain of those that this one is a view of."""
    link: object = array
    while link is not None:
        array, link = link if isinstance(link, np.ndarray) else array, getattr(link, "base", None)
    return array


def _our_name(argument: str, theirs: str) -> str:
    if theirs not in OUR_NAMES:
        raise TypeError(f"`{argument}` has elements of type {theirs}, which no chip has")
    return OUR_NAMES[theirs]


def empty(shape: Sequence[int], dtype_name: str, like: Any) -> Any:
    """An undefined output of the same kind as `like`: a torch tensor on its device, or else a NumPy array.

    A type that the library lacks comes as `uint8`, with 4-bit elements packed along the last axis.
    """
    theirs = _LIBRARY_NAMES.get("f32" if dtype_name == "hf32" else dtype_name)
    if theirs is None and dtype_name not in ("hif8", "e1m2"):
        raise ValueError(f"unknown element type `{dtype_name}`")
    if is_torch_tensor(like):
        torch = sys.modules["torch"]
        if dtype_name in _FOUR_BIT:
            shape, theirs = _packed(shape), _TORCH_FP4_PAIR if dtype_name == "e2m1" else None
        dtype = getattr(torch, theirs or "uint8", torch.uint8)
        cell = getattr(torch, f"int{8 * dtype.itemsize}")
        output = torch.empty(tuple(shape), dtype=cell, device=like.device).view(dtype)
        owner = output.untyped_storage()
    elif theirs is None:
        output = owner = np.empty(_packed(shape) if dtype_name in _FOUR_BIT else shape, np.uint8)
    else:
        output = owner = np.empty(shape, numpy_type(theirs))
    _undefined.begin(owner, dtype_name in ("f16", "bf16"))
    return output


def numpy_type(name: str) -> np.dtype[Any]:
    """The type that NumPy or ml_dtypes calls `name`."""
    dtype: np.dtype[Any] = np.dtype(getattr(np, name, None) or getattr(importlib.import_module("ml_dtypes"), name))
    return dtype


def _packed(shape: Sequence[int]) -> tuple[int, ...]:
    if not shape or shape[-1] % 2:
        raise ValueError(
            f"4-bit elements are packed in pairs along the last axis, which the shape {shape} does not allow"
        )
    return (*shape[:-1], shape[-1] // 2)
