import subprocess
import sys

import pytest

TESTS = """
import tiletime

def launch(body):
    tiletime.parse_kernel("tile 1\\nvector {\\n" + body + "\\n}", "kernel.tile")()

def test_clean(tiletime_runs):
    launch("barrier V")
    assert [run.chip for run in tiletime_runs] == ["ascend910b4"]

def test_runs_are_this_tests_own(tiletime_runs):
    assert tiletime_runs == []

def test_faulty():
    launch("set_flag V, MTE2, 0")

def test_beyond_the_model():
    raise tiletime.UnsupportedError("a collective")
"""


def run_pytest(folder, *options):
    (folder / "test_kernels.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "tiletime._pytest", "-q", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("workers", [[], ["--numprocesses=2"]])
def test_faults_fail_and_refusals_are_counted_apart(tmp_path, workers):
    done = run_pytest(tmp_path, "--tiletime=Ascend910B4", *workers)
    assert "1 failed, 2 passed, 1 not modelled" in done.stdout, done.stdout + done.stderr
    assert "error[flag]: V-to-MTE2 flag 0 is left set" in done.stdout
    assert "test_beyond_the_model: a collective is not modelled" in done.stdout


def test_a_code_can_be_allowed(tmp_path):
    done = run_pytest(tmp_path, "--tiletime=ascend910b4", "--tiletime-allow=flag")
    assert (done.returncode, "3 passed, 1 not modelled" in done.stdout) == (0, True), done.stdout


def test_an_unknown_chip_is_a_usage_error(tmp_path):
    done = run_pytest(tmp_path, "--tiletime=ascend1")
    assert (done.returncode, "ascend1" in done.stderr) == (pytest.ExitCode.USAGE_ERROR, True)
