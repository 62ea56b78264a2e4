"""Follows undefined memory through torch's operators, element by element.

A copy, a cast or an element-wise result is undefined where an operand is. Any other operator runs again with several
fillings in place of the undefined elements, and the results that change are undefined. So `cat`, `where`, a gather or a
sum passes on just what it uses, with no rule for each.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _arrays, _device, _undefined
from . import memory

Mask = NDArray[np.bool_] | None
"""The undefined elements of a tensor, if it has any."""

_FILLINGS = (0x00, 0x7F, 0x80, 0xFF, None)
"""As every byte of an element, these make zero, large and small numbers of both signs, and a NaN. `None` is noise,
which changes the order of the elements too."""
_SELECTING = {"where", "masked_fill", "mul", "bitwise_and", "logical_and"}
"""Element-wise operators in which one operand can decide the result."""
_WRITING_PARTS = {"_index_put_impl_", "index_copy_", "index_fill_", "masked_fill_", "scatter_", "put_"}
_WRITING_UNDECLARED = {"native_batch_norm"}
"""These change operands that their schemas do not mark, so they cannot be repeated."""


def mask_of(tensor: Any) -> Mask:
    is_followed = tensor.numel() and _undefined.is_followed(tensor.untyped_storage())
    return _undefined.read_elements(_arrays.describe_bytes(tensor)) if is_followed else None


def mark(tensor: Any, mask: Mask) -> None:
    """Take the mask of a tensor that has just been written."""
    if tensor.numel() and (mask is not None or not _shows_writes(tensor)):
        _undefined.write_elements(_arrays.describe_bytes(tensor), mask)


def _shows_writes(tensor: Any) -> bool:
    """Whether its bytes tell which elements have been written. They are judged by words, or by 16-bit floats."""
    storage, is_narrow = tensor.untyped_storage(), tensor.element_size() < 4 and tensor.dtype not in memory.HALVES
    return not _undefined.is_followed(storage) or (_undefined.is_fresh(storage) and not is_narrow)


@contextlib.contextmanager
def marked_afterwards(tensors: Iterable[Any]) -> Iterator[None]:
    """Writes to these tensors define nothing by themselves, where that would take in their neighbours."""
    with contextlib.ExitStack() as stack:
        for tensor in tensors:
            if tensor.numel() and not _shows_writes(tensor):
                stack.enter_context(_undefined.unchanged(_arrays.describe_bytes(tensor)))
        yield


def lose_track() -> None:
    _device.history().assume("no argument depends on what PyTorch has computed from undefined memory")


class Flow:
    """What one call of an operator does with undefined elements. It is made before the call changes any operand."""

    def __init__(self, op: Any, given: dict[str, Any], inputs: list[Any], trial: Callable[..., list[Any]]) -> None:
        """`trial` repeats the call with stand-ins for some inputs, by `id`, and returns its outputs."""
        name = op._opname
        self._masks: list[Mask] = []
        only_writes = name in _WRITING_PARTS and not given.get("accumulate") and "reduce" not in given
        # A table that is filled row by row is not searched at each call, as the writes show in its bytes.
        self._is_exact = not (only_writes and _shows_writes(given["self"]))
        if not self._is_exact and all(mask_of(it) is None for it in inputs if it is not given["self"]):
            return
        found = [(tensor, mask) for tensor in inputs if (mask := mask_of(tensor)) is not None]
        self._is_exact = True
        if not found:
            return
        if name == "_to_copy" or (torch.Tag.pointwise in op.tags and name.rstrip("_") not in _SELECTING):
            self._masks = [functools.reduce(np.logical_or, (mask for _, mask in found))] * len(op._schema.returns)
        elif torch.Tag.nondeterministic_seeded not in op.tags and name not in _WRITING_UNDECLARED:
            self._masks = _changing(trial, found)
        if not self._masks:
            lose_track()

    def mark(self, outputs: list[Any]) -> None:
        for at, tensor in enumerate(outputs if self._is_exact else ()):
            mark(tensor, self._masks[at] if at < len(self._masks) else None)


def _filled(tensor: Any, mask: NDArray[np.bool_], byte: int | None) -> Any:
    filled = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    cells = _arrays.describe_bytes(filled).cells
    noise = np.random.default_rng(0).bytes(cells.nbytes) if byte is None else bytes([byte]) * cells.itemsize
    filling = (np.frombuffer(noise, np.uint8) & (1 if tensor.dtype == torch.bool else 0xFF)).view(cells.dtype)
    filling = filling.reshape(cells.shape if byte is None else ())
    cells[...] = np.where(mask, filling, _arrays.describe_bytes(tensor).cells)
    return filled


def _changing(trial: Callable[..., list[Any]], found: Iterable[tuple[Any, NDArray[np.bool_]]]) -> list[Mask]:
    """The elements of each output that depend on the filling. Empty if the call's course or its shapes do."""
    try:
        runs = [trial({id(tensor): _filled(tensor, mask, byte) for tensor, mask in found}) for byte in _FILLINGS]
    except (RuntimeError, IndexError):
        return []
    masks: list[Mask] = []
    for versions in zip(*runs, strict=True):
        first, *others = (_arrays.describe_bytes(version).cells for version in versions)
        if any(other.shape != first.shape for other in others):
            return []
        mask = np.asarray(functools.reduce(np.logical_or, (other != first for other in others)))
        masks.append(mask if mask.any() else None)
    return masks
