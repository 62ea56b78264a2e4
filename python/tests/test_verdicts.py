"""A faulty launch fails the command wherever it ran, and the command's options reach it there."""

import json
import os
import signal
import subprocess
import sys

import pytest
from test_launch import RACY, RELAY

HEAD = f"""import multiprocessing, os, subprocess, sys, threading, time
import concurrent.futures as futures
import numpy as np, tiletime
GOOD, RACY = {RELAY!r}, {RACY!r}
SHORT = GOOD.replace("staged, 256", "staged, 224")

def go(text):
    return tiletime.parse_kernel(text)(np.ones(64, np.float32), np.zeros(64, np.float32))

def caught(text):
    try: go(text)
    except RuntimeError: pass

def child(method, *arguments):
    process = multiprocessing.get_context(method).Process(target=caught, args=arguments)
    process.start()
    return process

if __name__ == "__main__":
"""
COMMAND = [sys.executable, "-m", "tiletime"]


@pytest.fixture
def script(tmp_path):
    def run(body, *options, **how):
        (tmp_path / "s.py").write_text(HEAD + "".join(f"    {line}\n" for line in body.splitlines()))
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
        command = [*COMMAND, "run", "s.py", "--json", "out.json", *options]
        done = subprocess.run(command, cwd=tmp_path, text=True, timeout=120, **how)
        return done, json.loads((tmp_path / "out.json").read_text())["runs"]

    return run


PLACES = {
    "forked child": "child('fork', TEXT)",
    "spawned child": "child('spawn', TEXT).join()",
    "subprocess": "subprocess.run([sys.executable, '-c', 'import s; s.caught(s.TEXT)'])",
    "os.fork": "os.wait() if os.fork() else caught(TEXT)",
    "pool not waited for": "pool = futures.ThreadPoolExecutor(1); pool.submit(time.sleep, 0.2); pool.submit(go, TEXT)",
    "exit handler": "import atexit; atexit.register(caught, TEXT)",
    "thread after sys.exit": "threading.Timer(0.2, caught, [TEXT]).start(); sys.exit()",
    "inner device": "with tiletime.device('ascend950pr', timeline=True): caught(TEXT)",
    "sweep": "tiletime.sweep(caught, {'text': [TEXT]})",
    "sweep on processes": "tiletime.sweep(caught, {'text': [TEXT]}, executor=futures.ProcessPoolExecutor(1))",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_launch_counts_wherever_it_runs_with_the_commands_options(script, tmp_path, place):
    files = ["--report", "r.html", "--trace", "t.json", "--record", "r.tile"]
    done, runs = script(PLACES[place].replace("TEXT", "SHORT"), "--deny", "uninit", "--warm", *files)
    assert done.returncode == 1, done.stderr
    assert [(run["status"], run["warm"], run["findings"][0]["code"]) for run in runs] == [("fault", True, "uninit")]
    assert done.stdout.count("relay on ascend950pr") == 1
    assert '"timeline":{' in (tmp_path / "r.html").read_text()
    assert any(event.get("cat") == "work" for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"])
    assert (tmp_path / "r.tile").read_text().count("kernel relay") == 1


@pytest.mark.parametrize("end", ["os._exit(0)", "os.execv(sys.executable, [sys.executable, '-c', ''])"])
@pytest.mark.parametrize(("text", "status"), [("SHORT", 1), ("GOOD", 0)])
def test_an_abrupt_end_keeps_the_verdict(tmp_path, end, text, status):
    (tmp_path / "s.py").write_text(f"{HEAD}    caught({text}); {end}\n")
    done = subprocess.run([*COMMAND, "run", "s.py", "--deny", "uninit"], cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == status, done.stderr


def test_a_childs_recording_replays_and_launch_selects_among_all(script, tmp_path):
    done, runs = script(
        "go(GOOD)\nchild('fork', GOOD.replace('relay', 'second')).join()\ngo(GOOD)",
        "--launch",
        "1",
        "--record",
        "r.tile",
    )
    assert (done.returncode, [run["kernel"] for run in runs]) == (0, ["relay", "second", "relay"])
    replayed = subprocess.run([*COMMAND, "replay", "r.tile"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert replayed.startswith("second on") and "as recorded" in replayed and "relay" not in replayed


def test_a_scripts_own_options_win_but_cannot_allow_what_the_command_denies(script):
    done, runs = script("with tiletime.device(warm=False, allow='uninit'): go(SHORT)", "--warm", "--deny", "uninit")
    assert (done.returncode, "warm" in runs[0]) == (1, False)


def test_a_faulty_row_from_a_journal_still_fails_the_command(script):
    for _ in range(2):
        done, runs = script("tiletime.sweep(caught, {'text': [RACY]}, journal='j')")
        assert (done.returncode, [run["status"] for run in runs]) == (1, ["fault"])


def test_a_caught_refusal_gives_status_3(script):
    loop = "tiletime.parse_kernel('tile 1; tensor n: f32[64]; vector { if load(n[0]) > 0 { print 1 } }')"
    body = "x, y = np.zeros((2, 64), np.float32)\ntiletime.parse_kernel(GOOD)(x, y)\n"
    body += f"try: {loop}(y)\nexcept Exception: pass"
    assert script(body, "--timing-only")[0].returncode == 3


def test_a_script_runs_with_standard_output_closed(script):
    done, runs = script("go(GOOD)", preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr, len(runs)) == (0, "", 1)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_output_that_cannot_be_written_is_an_error(script):
    with open("/dev/full", "w") as full:
        done, runs = script("go(GOOD); go(GOOD)", stdout=full)
        assert subprocess.run([*COMMAND, "chips"], stdout=full, stderr=subprocess.DEVNULL).returncode == 2
    assert (done.returncode, len(runs)) == (2, 2) and "cannot write to standard output" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_draft(tmp_path, number):
    (tmp_path / "s.py").write_text("import time\nprint(flush=True)\ntime.sleep(60)")
    command = [*COMMAND, "run", "s.py", "--record", "r.tile"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        running.stdout.readline()
        during = os.listdir(tmp_path)
        running.send_signal(signal.SIGKILL if signal.getsignal(number) is signal.SIG_IGN else number)
    assert during == os.listdir(tmp_path) == ["s.py"]


def test_an_error_after_a_thousand_warnings_is_still_an_error(tmp_path):
    head = "tile 1\ntensor x: f32[64]\ntensor y: f32[64]\nbuffer b: f32[64] in UB\nbuffer c: f32[64] in UB\n"
    warnings = "copy y, b, 256\ncopy y, b, 256\nbarrier_all\n" * 1100
    kernel = f"{head}vector {{\ncopy b, x, 256\nbarrier_all\n{warnings}copy c, x, 256\ncopy y, c, 256\n}}\n"
    (tmp_path / "k.tile").write_text(kernel)
    done = subprocess.run([*COMMAND, "run", "k.tile"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "1 error, 1,000 warnings" in done.stdout) == (1, True), done.stdout[:200]


def test_after_a_few_launches_each_finding_is_shown_once_for_its_kernel(script):
    done, _ = script("for text in [GOOD] * 6 + [SHORT, RACY] * 3: caught(text)")
    summaries, closing = done.stdout.split("\nin all: ")
    assert (summaries.count("relay on ascend950pr"), summaries.count("error[race]")) == (6, 1)
    assert "12 launches" in closing and closing.count("[uninit]") == 1 and "race" not in closing
