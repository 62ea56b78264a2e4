"""Tests through the real clang."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

pytest.importorskip("ziglang")


@pytest.fixture(autouse=True)
def kernel_cache(monkeypatch, tmp_path_factory):
    """Keep out of the user's cache, unless they name one to make reruns faster."""
    if "TILETIME_CACHE_DIR" not in os.environ:
        monkeypatch.setenv("TILETIME_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "kernels"))


@pytest.fixture
def run(tmp_path):
    """`tiletime run` in a folder of its own. The result has `status`, all that it printed as `text`, and `runs`."""

    def command(*arguments):
        results = tmp_path / "results.json"
        results.unlink(missing_ok=True)
        words = [sys.executable, "-m", "tiletime", "run", "--json", results, *arguments]
        done = subprocess.run(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        runs = json.loads(results.read_text())["runs"] if results.exists() else []
        return SimpleNamespace(status=done.returncode, text=done.stdout, runs=runs)

    return command
