"""The scripts of examples/nki, as a user runs them."""

import itertools
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tiletime

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "nki"


def scripts(folder):
    return pytest.mark.parametrize("script", sorted(folder.glob("*.py")), ids=lambda path: path.stem)


@scripts(EXAMPLES)
def test_an_example_matches_its_reference_and_has_no_finding(script, npu, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert npu.runs
    assert all(run.status == "ok" and run.cycles > 0 and not run.findings for run in npu.runs)


@scripts(EXAMPLES / "faults")
def test_a_fault_is_found_on_its_line(script, tmp_path):
    marks = (re.search(r"# (error|warning): (\S+)", text) for text in script.read_text().splitlines())
    [(line, mark)] = [(line, mark) for line, mark in enumerate(marks, 1) if mark]
    results = tmp_path / "results.json"
    command = [sys.executable, "-m", "tiletime", "run", str(script), "--json", str(results)]
    assert subprocess.run(command, capture_output=True).returncode == (mark[1] == "error")
    [run] = json.loads(results.read_text())["runs"]
    found = [finding for finding in run["findings"] if (finding["severity"], finding["code"]) == mark.groups()]
    assert {"file": str(script), "line": line} in [
        {"file": site["file"], "line": site["line"]} for finding in found for site in finding["sites"]
    ]


def test_the_four_matmuls_take_their_measured_times():
    """The times are those of AWS's tutorial kernels on a Trn2, from yahavb/trainium-agent-labs at 3704662."""
    measured = {"tiled": 1258.6, "hoisted": 1093.2, "blocked": 1019.6, "fully_blocked": 905.8}
    a, b = np.zeros((2, 2048, 2048), np.float32)
    with tiletime.device("trn2", values=False, checks=False) as npu:
        kernels = runpy.run_path(str(EXAMPLES / "matmul.py"))
        for name in measured:
            kernels[name](a, b)
    times = [run.time_us for run in npu.runs]
    assert times == pytest.approx(list(measured.values()), rel=0.15)
    assert all(slower > faster for slower, faster in itertools.pairwise(times))
