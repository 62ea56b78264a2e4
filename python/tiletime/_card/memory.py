"""The card's tensors. Each storage on the card is a second name for the memory of one on the CPU."""

from __future__ import annotations

from typing import Any

import torch

from .. import _undefined

CARD = torch.device("npu", 0)
HALVES = (torch.float16, torch.bfloat16)
_CPU = torch.device("cpu")
CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_SET = torch.ops.aten.set_.source_Storage_storage_offset


def check_index(device: Any) -> None:
    """Refuse any card but the first. `device` is an index, a name or a `torch.device`."""
    index = device if isinstance(device, int | None) else torch.device(device).index
    if index is not None and index > 0:
        raise RuntimeError(f"invalid device index {index}: there is one card, npu:0")


def _naming(host: Any) -> Any:
    return torch._C._construct_storage_from_data_pointer(host.data_ptr(), CARD, host.nbytes())


def storage_for(host: Any) -> Any:
    """A storage on the card, which keeps the CPU's storage `host` alive and has its memory."""
    storage = _naming(host)
    storage._host = host
    return storage


def follow(storage: Any, may_replace: bool = False) -> Any:
    """Catch up with the CPU's storage, which may have been resized. Returns the storage, or else its replacement."""
    if (storage.data_ptr(), storage.nbytes()) == (storage._host.data_ptr(), storage._host.nbytes()):
        return storage
    if hasattr(storage, "_swap_data_ptr_"):
        # Torch swaps storages of different sizes only if one is empty.
        storage._swap_data_ptr_(torch._C._construct_storage_from_data_pointer(0, CARD, 0))
        storage._swap_data_ptr_(_naming(storage._host))
        return storage
    # pip chooses PyTorch 2.11 to go with Triton 3.6. Its operators mostly grow only their empty results.
    if may_replace and not storage.nbytes():
        return storage_for(storage._host)
    raise RuntimeError(f"resizing a storage on the card needs PyTorch 2.13, and this is {torch.__version__}")


def lay_out(tensor: Any, storage: Any, like: Any) -> Any:
    """Make `tensor` the view of `storage` that `like` is of its own."""
    _SET.redispatch(CPU_KEYS, tensor, storage, like.storage_offset(), like.shape, like.stride())
    torch._C._set_conj(tensor, like.is_conj())
    torch._C._set_neg(tensor, like.is_neg())
    return tensor


def on_host(tensor: Any) -> Any:
    """A tensor on the CPU with the memory of one on the card."""
    storage = tensor.untyped_storage()
    if not hasattr(storage, "_host"):
        # Torch's native code has made it, over memory that it keeps alive.
        storage._host = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), _CPU, storage.nbytes())
    return lay_out(torch.empty(0, dtype=tensor.dtype, device="cpu"), storage._host, tensor)


def on_card(host: Any) -> Any:
    """A tensor on the card with the memory of one on the CPU, which nothing else may use."""
    return lay_out(torch._C._acc.create_empty_tensor((0,), host.dtype), storage_for(host.untyped_storage()), host)


def leave_undefined(tensor: Any) -> Any:
    """Have a new tensor hold garbage, which no kernel may use."""
    _undefined.begin(tensor.untyped_storage(), tensor.dtype in HALVES)
    return tensor
