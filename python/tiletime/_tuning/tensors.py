"""The tensors on which settings are tried, and the comparison of what two settings leave in them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .. import _arrays
from . import NotTunableError

_ALIGNMENT = 512
"""Compilers specialise on addresses, so a copy lies as far past a multiple of this as its original."""
_ROUNDINGS = 16
"""The units of the last place, at a tensor's largest value, by which another order of summation may differ."""
_TIGHTEST, _LOOSEST = 1e-4, 1 / 32
"""Bounds on that, as shares of the largest value."""


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray) or _arrays.is_torch_tensor(value)


def tensors_in(value: Any) -> Iterator[Any]:
    if _is_tensor(value):
        yield value
    elif isinstance(value, tuple | list | Mapping):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(part)
    elif hasattr(value, "data_ptr") or _is_tensor(getattr(value, "base", None)):
        raise NotTunableError(f"an argument of type {type(value).__name__} cannot be copied")


def as_numpy(tensor: Any) -> NDArray[Any]:
    """The same memory."""
    if isinstance(tensor, np.ndarray):
        return np.asarray(tensor)
    name = str(tensor.dtype).removeprefix("torch.")
    if name not in _arrays.OUR_NAMES:
        raise NotTunableError(f"a tensor of {name} cannot be copied")
    return _arrays.describe_bytes(tensor).cells.view(_arrays.numpy_type(name))


def _is_float(array: NDArray[Any]) -> bool:
    return "float" in array.dtype.name


def _stirred(array: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """Data on which a mistake shows. It would not on zeros, nor in an output that holds its result already.

    Floats keep their signs and about their sizes. Integers may be indices, and stay as they are.
    """
    if not _is_float(array) or array.size == 0:
        return array
    values, noise = array.astype(np.float32), random.random(array.shape, np.float32)
    is_blank = np.isnan(values) | (not values.any())
    return np.where(is_blank, noise, values * (1 - noise / 2)).astype(array.dtype)


def copied(arguments: Mapping[Any, Any]) -> dict[Any, Any]:
    """The arguments with NumPy copies of their tensors, which keep their strides and share what the originals share.

    Every call gives the same data.
    """
    allocations: dict[int, list[tuple[Any, _arrays.HostArray]]] = {}
    for tensor in tensors_in(arguments):
        seen = _arrays.describe("an argument", tensor)
        owner: Any = seen.owner
        start = owner.__array_interface__["data"][0] if isinstance(owner, np.ndarray) else owner.data_ptr()
        allocations.setdefault(start, []).append((tensor, seen))
    copies, random = {}, np.random.default_rng(0)
    for start, views in allocations.items():
        low = min(seen.bounds[0] for _, seen in views)
        low -= (low - start) % _ALIGNMENT
        memory = np.zeros(max(seen.bounds[1] for _, seen in views) - low, np.uint8)
        for tensor, seen in views:
            original = as_numpy(tensor)
            copy = np.ndarray(original.shape, original.dtype, memory, seen.address - low, original.strides)
            copy[...] = _stirred(original, random)
            copies[id(tensor)] = copy

    def replaced(value: Any) -> Any:
        return type(value)(map(replaced, value)) if type(value) in (tuple, list) else copies.get(id(value), value)

    return {key: replaced(value) for key, value in arguments.items()}


def agree(expected: list[NDArray[Any]], got: list[NDArray[Any]]) -> bool:
    return len(expected) == len(got) and all(map(_agree, expected, got))


def _agree(expected: NDArray[Any], got: NDArray[Any]) -> bool:
    if (expected.shape, expected.dtype) != (got.shape, got.dtype):
        return False
    if expected.tobytes() == got.tobytes():
        return True
    if not _is_float(expected):
        return False
    step = float(ml_dtypes.finfo(expected.dtype).eps)  # type: ignore[no-untyped-call]
    tolerance = min(max(_ROUNDINGS * step, _TIGHTEST), _LOOSEST)
    expected, got = expected.astype(np.float32), got.astype(np.float32)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(got, expected, rtol=0, atol=tolerance * largest, equal_nan=True)
