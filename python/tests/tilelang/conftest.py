"""Tests through the real TileLang compiler. Each runs inside a `tiletime.device` block."""

import os

import pytest

import tiletime
from tiletime._tilelang.importing import import_tilelang

try:
    import_tilelang()
except ImportError as error:
    pytest.skip(str(error), allow_module_level=True)


@pytest.fixture(autouse=True)
def kernel_cache(monkeypatch, tmp_path):
    """Keep out of the user's cache, unless they name one to make reruns faster."""
    if "TILETIME_CACHE_DIR" not in os.environ:
        monkeypatch.setenv("TILETIME_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def npu():
    with tiletime.device("ascend950pr") as device:
        yield device
