"""Tests through the real Triton-Ascend compiler."""

import os
import runpy
from pathlib import Path

import pytest

import tiletime
from tiletime._triton.importing import import_triton

try:
    import_triton()
except ImportError as error:
    pytest.skip(str(error), allow_module_level=True)

EXAMPLES = Path(__file__).parents[3] / "examples" / "triton"


@pytest.fixture(autouse=True)
def kernel_cache(monkeypatch, tmp_path_factory):
    """Keep out of the user's cache, unless they name one to make reruns faster."""
    if "TILETIME_CACHE_DIR" not in os.environ:
        monkeypatch.setenv("TILETIME_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "kernels"))


@pytest.fixture
def npu():
    with tiletime.device() as device:
        yield device


@pytest.fixture(params=["ascend910b1", "ascend950pr"])
def each_npu(request):
    with tiletime.device(request.param) as device:
        yield device


@pytest.fixture
def example():
    """Loads an example's globals by the name of its script."""
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))
