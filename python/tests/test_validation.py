"""The error against real chips, and the tool that fits a model."""

import subprocess
import sys
from pathlib import Path

import pytest
import tomllib

VALIDATION = Path(__file__).parents[2] / "validation"


def tool(name, *arguments):
    return subprocess.run([sys.executable, VALIDATION / name, *arguments], capture_output=True, text=True)


def test_the_quick_cases_stay_near_their_measurements():
    done = tool("report.py", "--quick", "--limit", "12")
    assert done.returncode == 0, done.stdout + done.stderr


def small_loads(folder, time_us):
    """One core makes 8192 requests of 128 bytes, which all go to HBM."""
    cases = folder / "cases.csv"
    kernel = VALIDATION / "ascend" / "load_ub.tile"
    cases.write_text(f"family,case,chip,kernel,args,time_us\nf,c,ascend950pr,{kernel},M=128 N=4096 CORES=1,{time_us}\n")
    return cases


def test_the_fit_finds_the_constant_behind_a_time(tmp_path):
    cases, model = small_loads(tmp_path, 8192 * 14 / 1650 + 1), tmp_path / "fitted.toml"
    assert "above 2.0%" in tool("report.py", cases, "--limit", "2").stderr
    done = tool("fit.py", cases, "--chip", "ascend950pr", "--tune", "paths.GM.UB.*", "--out", model)
    assert done.returncode == 0, done.stderr
    value, _ = tomllib.loads(model.read_text())["paths"]["GM"]["UB"]["miss_interval"]
    assert value == pytest.approx(14, rel=0.02)
    assert tool("report.py", cases, "--model", model, "--limit", "2").returncode == 0


def test_a_bad_case_names_its_line(tmp_path):
    done = tool("report.py", small_loads(tmp_path, 0))
    assert done.returncode == 1
    assert "cases.csv:2: `time_us` must be a positive number" in done.stderr
