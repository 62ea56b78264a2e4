"""A pytest plugin for the Triton kernels of vllm-ascend and sgl-kernel-npu: it stands in for their serving frameworks.

Run pytest in a checkout of either. Its own package is imported without the set-up that needs a card or a compiled
library, and a test that calls into vLLM or SGLang skips.
"""

from __future__ import annotations

import importlib.machinery
import sys
import types
from pathlib import Path
from typing import Any

import pytest

_FRAMEWORKS = ("vllm", "sglang", "vllm_ascend.utils", "vllm_ascend.ascend_config", "vllm_ascend.device")
_BARE_PACKAGES = {
    "vllm_ascend": "vllm_ascend",
    "vllm_ascend.ops": "vllm_ascend/ops",
    "sgl_kernel_npu": "python/sgl_kernel_npu/sgl_kernel_npu",
}


class _Absent(type):
    """A name of a framework. It may be imported and derived from, but not called."""

    def __call__(cls, *_arguments: object, **_options: object) -> Any:
        pytest.skip(f"needs the serving framework's `{cls.__name__}`", allow_module_level=True)

    def __getattr__(cls, name: str) -> Any:
        return _supplied(name)


def _register(op_name: str, op_func: object, **_options: object) -> None:
    setattr(sys.modules["torch"].ops.vllm, op_name, op_func)


def _supplied(name: str) -> Any:
    import triton

    helpers = {
        "HAS_TRITON": True,
        "PAD_SLOT_ID": -1,
        "SUPPRESS_LEVEL": 0,
        "triton": triton,
        "tl": triton.language,
        "device_type": "npu",
        "cdiv": triton.cdiv,
        "next_power_of_2": triton.next_power_of_2,
        "enable_custom_op": lambda: False,
        "direct_register_custom_op": _register,
    }
    if name.startswith("__"):
        raise AttributeError(name)
    return helpers[name] if name in helpers else _Absent(name, (), {"__getattr__": lambda _, member: _supplied(member)})


class _Stubs:
    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        is_stub = name in _BARE_PACKAGES or any(f"{name}.".startswith(f"{root}.") for root in _FRAMEWORKS)
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=True) if is_stub else None

    def create_module(self, spec: object) -> None:
        """The default will do."""

    def exec_module(self, module: types.ModuleType) -> None:
        if folder := _BARE_PACKAGES.get(module.__name__):
            module.__path__ = [str(Path(folder).resolve())]
        else:
            vars(module)["__getattr__"] = _supplied


def pytest_collection_finish() -> None:
    """vllm-ascend's own `ops/__init__.py` would have imported these, which register themselves."""
    for file in sorted(Path("vllm_ascend/ops/triton/linearnorm").glob("split_*.py")):
        importlib.import_module(".".join(file.with_suffix("").parts))


sys.meta_path.insert(0, _Stubs())
