import json
import shutil
import subprocess
import sys
from pathlib import Path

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


MORE_TESTS = """
import os
import pytest
from tiletime._launch import recording_refusals

def test_rejected():
    with recording_refusals("kernel", "ascend910b4", compiling=True):
        raise ValueError("the tile is too large")

def test_wrapped_refusal():
    raise RuntimeError("in the framework") from tiletime.UnsupportedError("a graph")

def test_skipped():
    pytest.skip("not today")

def test_dies_once():
    if not os.path.exists("died"):
        open("died", "w").close()
        os._exit(9)
"""

CATCHING_HEAD = """
import contextlib, multiprocessing, threading
import pytest, tiletime
from tiletime._launch import recording_refusals

def launch():
    tiletime.parse_kernel("tile 1; vector { set_flag V, MTE2, 0 }")()

def fault():
    with contextlib.suppress(RuntimeError):
        launch()

def refusal(error):
    with contextlib.suppress(Exception), recording_refusals("kernel", "ascend910b4", compiling=True):
        raise error
"""

# Each name starts with the outcome that is wanted.
CATCHING_TESTS = (
    CATCHING_HEAD
    + """
FORK = multiprocessing.get_context("fork")

@pytest.fixture
def faulty_before(): fault()

@pytest.fixture
def faulty_after(): yield; fault()

def test_failed__caught(): fault()
def test_failed__skipped(): fault(); pytest.skip("no kernel")
def test_failed__given_up(): fault(); pytest.xfail("no kernel")
def test_failed__in_a_fixture(faulty_before): pass
def test_failed__in_a_teardown(faulty_after): pass
def test_failed__in_a_thread(): thread = threading.Thread(target=fault); thread.start(); thread.join()
def test_failed__in_a_child(): child = FORK.Process(target=fault); child.start(); child.join()
def test_failed__before_a_refusal(): fault(); raise tiletime.UnsupportedError("a fallback")
def test_failed__after_a_compilers_error(): refusal(ValueError()); assert 1 == 2
def test_failed__after_a_refusal(): refusal(tiletime.UnsupportedError("a graph")); assert 1 == 2
def test_not_modelled__caught(): refusal(tiletime.UnsupportedError("a graph"))
def test_passed__after_a_compilers_error(): refusal(ValueError())

def test_failed__in_an_inner_device():
    with tiletime.device("ascend950pr"): fault()

def test_failed__as_a_card_raises_nothing():
    with pytest.raises(RuntimeError): launch()

def test_passed__as_the_fault_is_expected():
    with pytest.raises(tiletime.KernelFault): launch()

@pytest.mark.xfail(raises=ZeroDivisionError)
def test_failed__as_another_error_was_expected(): fault(); 1 / 0

@pytest.mark.xfail
def test_skipped__as_it_is_marked_to_fail(): fault()
"""
)

NUMBERED_TESTS = """
import pytest

@pytest.mark.parametrize("n", range(100))
def test_number(n):
    pass
"""


def run_pytest(folder, *options, tests=TESTS):
    (folder / "test_kernels.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-p", "tiletime._pytest", "-q", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("workers", [[], ["--numprocesses=2"]])
def test_faults_fail_and_refusals_are_counted_apart(tmp_path, workers):
    done = run_pytest(tmp_path, "--tiletime=Ascend910B4", *workers)
    assert "1 failed, 2 passed, 1 not modelled" in done.stdout, done.stdout + done.stderr
    assert "error[flag]: V-to-MTE2 flag 0 is left set" in done.stdout
    assert "test_beyond_the_model: a collective is not modelled" in done.stdout


def test_a_code_and_what_is_not_modelled_can_be_allowed(tmp_path):
    for options, status in [([], 1), (["--tiletime-allow-not-modelled"], 0)]:
        done = run_pytest(tmp_path, "--tiletime=ascend910b4", "--tiletime-allow=flag", *options)
        assert (done.returncode, "3 passed, 1 not modelled" in done.stdout) == (status, True), done.stdout


def test_the_verdict_comes_from_the_launches_whatever_the_test_caught(tmp_path):
    run_pytest(tmp_path, "--tiletime=auto", "--tiletime-journal=journal", tests=CATCHING_TESTS)
    entries = map(json.loads, (tmp_path / "journal").read_text().splitlines()[1:])
    outcomes = {entry["test"].partition("::test_")[2]: entry["outcome"] for entry in entries}
    assert len(outcomes) == CATCHING_TESTS.count("def test_")
    assert outcomes == {name: name.partition("__")[0].replace("_", " ") for name in outcomes}


@pytest.mark.parametrize(
    ("code", "options"),
    [("fault()", []), ("def test_leaves_a_thread(): threading.Timer(0.5, fault).start()", ["--numprocesses=1"])],
)
def test_a_fault_outside_every_test_fails_the_run(tmp_path, code, options):
    tests = f"{CATCHING_HEAD}\n{code}\ndef test_clean(): pass"
    done = run_pytest(tmp_path, "--tiletime=auto", *options, tests=tests)
    assert done.returncode != 0 and "error[flag]" in done.stdout, done.stdout


def test_an_unknown_chip_is_a_usage_error(tmp_path):
    done = run_pytest(tmp_path, "--tiletime=ascend1")
    assert (done.returncode, "ascend1" in done.stderr) == (pytest.ExitCode.USAGE_ERROR, True)


@pytest.mark.parametrize("workers", [[], ["--numprocesses=1"]])
def test_a_journal_counts_across_runs_and_outlives_a_crash(tmp_path, workers):
    def run():
        options = ["--tiletime=ascend910b4", "--tiletime-journal=outcomes.jsonl", *workers]
        done = run_pytest(tmp_path, *options, tests=TESTS + MORE_TESTS)
        entries = map(json.loads, (tmp_path / "outcomes.jsonl").read_text().splitlines()[1:])
        return done, {entry["test"].partition("::")[2]: entry for entry in entries}

    _, entries = run()
    assert entries["test_dies_once"]["outcome"] == "failed"
    assert "error[flag]" in entries["test_faulty"]["cause"]
    done, _ = run()
    assert "1 failed, 1 passed, 1 skipped" in done.stdout, done.stdout + done.stderr
    assert "8 tests: 3 passed, 1 failed, 2 not modelled, 1 not compiled, 1 skipped" in done.stdout
    assert "2 of them reached a launch: 1 passed, 1 failed" in done.stdout


def test_a_journal_of_version_1_is_resumed(tmp_path):
    journal = shutil.copy(Path(__file__).parents[2] / "tests/stored/v1/test_journal.jsonl", tmp_path)
    done = run_pytest(tmp_path, "--tiletime=auto", f"--tiletime-journal={journal}", "-k", "clean or faulty")
    assert "1 failed, 3 deselected" in done.stdout, done.stdout


def test_a_kernel_that_does_not_compile_fails_the_run(tmp_path):
    done = run_pytest(tmp_path, "--tiletime=auto", "-k", "rejected", tests=TESTS + MORE_TESTS)
    assert (done.returncode, "1 not compiled" in done.stdout) == (1, True), done.stdout
    assert "test_rejected: ValueError: the tile is too large" in done.stdout


def test_another_file_is_not_taken_for_a_journal(tmp_path):
    done = run_pytest(tmp_path, "--tiletime-journal=test_kernels.py")
    assert (done.returncode, (tmp_path / "test_kernels.py").read_text()) == (pytest.ExitCode.USAGE_ERROR, TESTS)


def test_a_sample_is_seeded_and_holds_the_smaller_ones(tmp_path):
    def sample(size):
        options = [f"--tiletime-sample={size}", "--collect-only", "-k", "not 7"]
        return {line for line in run_pytest(tmp_path, *options, tests=NUMBERED_TESTS).stdout.split() if "::" in line}

    small, large, other = sample("5"), sample("20:0"), sample("20:1")
    assert (len(small), len(large), len(other)) == (5, 20, 20)
    assert small < large != other
