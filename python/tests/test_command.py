"""The command as the wheel installs it: scripts, and tensor files that NumPy itself reads and writes."""

import json
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from test_launch import RACY, RELAY

HEAD = f"""import sys, numpy as np, tiletime
good, racy = tiletime.parse_kernel({RELAY!r}), tiletime.parse_kernel({RACY!r})
x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
"""
UNKNOWN = """with tiletime.device(values=False):
    good(x, y)
    tiletime.parse_kernel("tile 1\\ntensor x: f32\\nvector { if load(x[0]) > 0 { print 1 } }")(y)
"""


@pytest.fixture
def command(tmp_path):
    def run(*arguments, program=(sys.executable, "-m", "tiletime")):
        return subprocess.run([*program, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def script(command, tmp_path):
    def run(body, *arguments):
        (tmp_path / "s.py").write_text(HEAD + body)
        done = command("run", "s.py", "--json", "out.json", *arguments)
        written = tmp_path / "out.json"
        return done, json.loads(written.read_text())["runs"] if written.exists() else None

    return run


def test_a_script_runs_as_main_with_its_arguments_and_neighbours(script, tmp_path):
    (tmp_path / "neighbour.py").write_text("NAME = 'next door'")
    body = "import neighbour, os; os.chdir('..')\nprint(__name__, sys.argv, neighbour.NAME); good(x, y); print(y[0])"
    done, runs = script(body, "--chip", "ASCEND950DT", "--", "--json", "é")
    lines = done.stdout.splitlines()
    assert (done.returncode, done.stderr) == (0, "")
    assert lines[0] == "__main__ ['s.py', '--json', 'é'] next door"
    assert lines[1].startswith("relay on ascend950dt:") and lines[-1] == "1.0"
    assert [(run["chip"], run["status"]) for run in runs] == [("ascend950dt", "ok")]


@pytest.mark.parametrize(
    ("body", "status", "statuses", "complaint"),
    [
        ("good(x, y); sys.exit()", 0, ["ok"], ""),
        ("pass", 0, [], "launched no kernel"),
        ("import threading; threading.Timer(0.2, good, (x, y)).start()", 0, ["ok"], ""),
        ("import concurrent.futures as f; p = f.ThreadPoolExecutor(); p.submit(good, x, y).result()", 0, ["ok"], ""),
        ("good(x, y)\nracy(x, y)", 1, ["ok", "fault"], "the script stopped at s.py:5, in the launch of `relay`"),
        ("try: racy(x, y)\nexcept tiletime.KernelFault: good(x, y)", 1, ["fault", "ok"], ""),
        ("good(x, y); assert y[0] == 2, 'off'", 1, ["ok"], "AssertionError: off"),
        ("good(x, y); sys.exit(7)", 1, ["ok"], "exited with status 7"),
        ("def (", 1, None, "SyntaxError"),
        (UNKNOWN, 3, ["ok", "unsupported"], "stopped at s.py:6"),
        ("good(x, y); raise KeyboardInterrupt", 130, ["ok"], "KeyboardInterrupt"),
    ],
)
def test_exit_statuses_and_results(script, body, status, statuses, complaint):
    done, runs = script(body)
    assert done.returncode == status, done.stderr
    assert (runs and [run["status"] for run in runs]) == statuses
    assert complaint in done.stderr and "_command.py" not in done.stderr


def test_options_reach_a_scripts_launches(script):
    done, _ = script("racy(x, y); assert not y.any()", "--timing-only", "--no-checks", "--threads", "2")
    assert done.returncode == 0, done.stderr


def test_the_wheel_installs_the_command(command):
    program = shutil.which("tiletime")
    if program is None:
        pytest.skip("the wheel's command is not on PATH")
    assert "ascend910b1" in command("chips", program=[program]).stdout
    assert command("run", "absent.py", program=[program]).returncode == 2


@pytest.mark.parametrize(
    ("ours", "dtype"),
    [("f32", ">f4"), ("f16", "<f2"), ("bf16", ml_dtypes.bfloat16), ("e2m1", ml_dtypes.float4_e2m1fn)],
)
def test_npy_files_agree_with_numpy(command, tmp_path, ours, dtype):
    x = np.asfortranarray((np.arange(64).reshape(2, 4, 8) % 5).astype(dtype))
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "k.tile").write_text(f"tile 1\nparam n\ntensor x: {ours}[2, n, 8]\nvector {{ print n }}")
    done = command("run", "k.tile", "--arg", "x=x.npy", "--save", "x=y.npy")
    assert done.returncode == 0 and done.stdout.startswith("4\n"), done.stderr
    saved = np.load(tmp_path / "y.npy")
    np.testing.assert_array_equal(saved.view(dtype) if saved.dtype.kind == "V" else saved, x)
