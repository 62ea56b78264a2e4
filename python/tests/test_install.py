"""What a user is told to run when a framework is missing."""

import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tiletime import _installer
from tiletime._triton import importing

PROJECT = (Path(__file__).parents[2] / "pyproject.toml").read_text()


def extra(name):
    return re.findall(r'"(.*?)"', re.search(rf"^{name} = \[(.*)\]", PROJECT, re.MULTILINE)[1])


@pytest.mark.parametrize("framework", ["tilelang", "triton"])
@pytest.mark.parametrize("in_block", [False, True])
def test_a_missing_framework_gives_the_command_that_installs_its_extra(tmp_path, framework, in_block):
    use = f"with tiletime.device(): import {framework}" if in_block else f"import {framework}"
    (script := tmp_path / "script.py").write_text(f"import sys, tiletime\nsys.modules['{framework}'] = None\n{use}\n")
    command = [] if in_block else ["-m", "tiletime", "run"]
    done = subprocess.run([sys.executable, *command, script], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith(f" {' '.join(extra(framework))}\n")


@pytest.mark.parametrize(
    ("has_pip", "uv", "expected"),
    [
        (True, "uv", "PYTHON -m pip uninstall -y old && PYTHON -m pip install 'new>=1'"),
        (False, "uv", "uv pip uninstall --python PYTHON old && uv pip install --python PYTHON 'new>=1'"),
        (False, None, "PYTHON -m ensurepip && PYTHON -m pip uninstall -y old && PYTHON -m pip install 'new>=1'"),
    ],
)
def test_the_command_suits_the_running_interpreter(monkeypatch, has_pip, uv, expected):
    monkeypatch.setattr(sys, "executable", "/my env/python")
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: has_pip or None)
    monkeypatch.setattr(_installer.shutil, "which", lambda _: uv)
    command = _installer.install_command("new>=1", replacing=("old",))
    assert command == expected.replace("PYTHON", shlex.quote("/my env/python"))


def test_a_python_without_triton_wheels_is_named(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    assert "only for Linux and Python 3.10 to 3.14" in importing.cure()
