"""Registers the back end with torch, and patches what torch lets only a back end in C++ provide."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import torch
from torch.utils import backend_registration

from .. import _undefined
from .._patches import Patch, Patches

# The other modules make devices of this type as they are imported.
torch.utils.rename_privateuse1_backend("npu")

from . import arguments, autocast, dispatch, memory, npu, recurrent, vendor  # noqa: E402


def _refuse_hccl(*args: object) -> NoReturn:
    vendor.refuse("hccl", "communication between cards (`hccl`)")


@functools.cache
def _register() -> list[Any]:
    """Returns the libraries, which must stay alive. They are torch's native ones, as `torch.library.Library` would not
    let a user's library replace their kernels."""
    backend_registration._setup_privateuseone_for_python_backend("npu", npu)
    library, fallbacks = (torch._C._dispatch_library("IMPL", name, "", __file__, 0) for name in ("aten", "_"))
    dispatch.register(library)
    autocast.register(library, fallbacks)
    recurrent.register(library)
    vendor.register(library)
    if torch.distributed.is_available():
        torch.distributed.Backend.register_backend("hccl", _refuse_hccl, devices=["npu"])
    return [library, fallbacks]


def _made_by(kind: type, make: Callable[..., Any]) -> type:
    """A class that passes for `kind`, and whose instances come from `make`."""

    class Passing(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, kind) if cls is stand_in else super().__instancecheck__(instance)

        def __subclasscheck__(cls, other: type) -> bool:
            return issubclass(other, kind) if cls is stand_in else super().__subclasscheck__(other)

        def __call__(cls, *args: Any, **options: Any) -> Any:
            return make(*args, **options) if cls is stand_in else super().__call__(*args, **options)

    stand_in = type("Meta", (Passing, type(kind)), {})(kind.__name__, (kind,), {})
    return stand_in  # type: ignore[no-any-return]


def _storage_patches() -> Iterator[Patch]:
    """The back end has no allocator, so its storages are made and resized through the CPU's."""
    base = torch._C.StorageBase

    def new(kind: type, *args: Any, device: Any = None, **options: Any) -> Any:
        if device is None or torch.device(device).type != "npu":
            return base.__new__(kind, *args, **options, **({} if device is None else {"device": device}))
        memory.check_index(device)
        storage = memory.storage_for(base.__new__(kind, *args, **options))
        if args and isinstance(args[0], int):
            _undefined.begin(storage, holds_halves=False)
        return storage

    def resize(storage: Any, size: int) -> Any:
        if not hasattr(storage, "_host"):
            return base.resize_(storage, size)
        with _undefined.resizing(storage):
            base.resize_(storage._host, size)
            memory.follow(storage)
        return storage

    yield torch.UntypedStorage, "__new__", staticmethod(new)
    yield torch.UntypedStorage, "new", lambda storage: torch.UntypedStorage(device=storage.device)
    yield torch.UntypedStorage, "resize_", resize


def _patches() -> Iterator[Patch]:
    run = threading.Thread.run

    def run_with_card(thread: threading.Thread) -> None:
        with arguments.rewritten():
            run(thread)

    def generator(device: Any = "cpu") -> Any:
        """The card shares the CPU's kind of generator."""
        return torch._C.Generator("cpu" if torch.device(device).type == "npu" else device)

    yield threading.Thread, "run", run_with_card
    yield torch, "Generator", _made_by(torch.Generator, generator)
    yield torch, "Event", _made_by(torch.Event, npu.Event)
    yield torch.Tensor, "pin_memory", lambda tensor, *args, **options: tensor
    yield torch.Tensor, "record_stream", lambda tensor, stream: None
    yield torch._C, "_accelerator_synchronizeDevice", npu.synchronize
    yield torch._C, "_accelerator_setDeviceIndex", npu.set_device
    yield torch._C, "_accelerator_isAllocatorInitialized", lambda: False
    yield torch._C, "_accelerator_getMemoryInfo", npu.mem_get_info
    yield from _storage_patches()


@contextlib.contextmanager
def plugged_in() -> Iterator[None]:
    _register()
    with Patches() as patches, arguments.rewritten():
        patches.apply(_patches())
        yield


def as_cuda() -> Patches:
    """The patches that make `torch.cuda` and `.cuda()` mean the card."""
    patches, shared = Patches(), [name for name in vars(npu) if name in torch.cuda.__all__ and name != "amp"]
    patches.apply((torch.cuda, name, getattr(npu, name)) for name in shared)
    patches.apply((owner, "cuda", owner.npu) for owner in (torch.Tensor, torch.nn.Module))
    return patches
