"""The `torch_npu` package."""

from __future__ import annotations

import importlib
from pathlib import Path
from types import ModuleType

from .._provided import package


def modules() -> dict[str, ModuleType]:
    torch = importlib.import_module("torch")
    vendor = importlib.import_module(f"{__package__}.vendor")
    native = package("torch_npu._C", _npu_getCurrentRawStream=lambda device=0: 0)
    contrib = package("torch_npu.contrib")
    contrib.__path__ = [str(Path(__file__).with_name("contrib"))]
    profiler = importlib.import_module(f"{__package__}.profiler")
    version = torch.__version__.partition("+")[0]
    top = package(
        "torch_npu",
        npu=torch.npu,
        _C=native,
        contrib=contrib,
        profiler=profiler,
        __version__=version,
        __getattr__=vendor.find,
        Format=vendor.formats.Format,
        get_npu_format=vendor.formats.get_npu_format,
        float8_e8m0fnu=torch.float8_e8m0fnu,
        float4_e2m1fn_x2=torch.float4_e2m1fn_x2,
    )
    borrowed = {"torch_npu.npu": torch.npu, "torch_npu.profiler": profiler}
    return {part.__name__: part for part in (top, native, contrib)} | borrowed
