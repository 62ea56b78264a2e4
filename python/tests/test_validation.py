"""The error against real chips, and the tool that fits a model."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import tomllib

VALIDATION = Path(__file__).parents[2] / "validation"


def tool(name, *arguments):
    return subprocess.run([sys.executable, VALIDATION / name, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(("folder", "limit"), [("ascend", "8"), ("tilelang", "8"), ("triton", "20")])
def test_the_quick_cases_stay_near_their_measurements(folder, limit):
    if folder != "ascend" and not find_spec(folder):
        pytest.skip(f"{folder} is not installed")
    done = tool("report.py", VALIDATION / folder / "cases.csv", "--quick", "--limit", limit)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_case_gets_its_checkout_or_is_skipped(tmp_path):
    (tmp_path / "k.py").write_text("import sys; sys.exit(f'the script was given {sys.argv[1:]}')")
    cases = tmp_path / "cases.csv"
    cases.write_text("family,case,chip,checkout,kernel,args,time_us\nf,c,trn2,theirs,k.py,7,1\n")
    assert "skipped: 1 cases need --checkout theirs=FOLDER" in tool("report.py", cases).stderr
    assert f"given {[str(tmp_path), '7']}" in tool("report.py", cases, "--checkout", f"theirs={tmp_path}").stderr


def small_loads(folder, time_us):
    """One core makes 8192 requests of 128 bytes, which all go to HBM."""
    cases = folder / "cases.csv"
    kernel = VALIDATION / "ascend" / "load_ub.tile"
    cases.write_text(f"family,case,chip,kernel,args,time_us\nf,c,ascend950pr,{kernel},M=128 N=4096 CORES=1,{time_us}\n")
    return cases


def test_the_fit_finds_the_constant_behind_a_time(tmp_path):
    cases, model = small_loads(tmp_path, 8192 * 14 / 1650 + 1), tmp_path / "fitted.toml"
    assert "above 2.0%" in tool("report.py", cases, "--limit", "2").stderr
    done = tool("fit.py", cases, "--chip", "ascend950pr", "--tune", "*.UB.miss_interval", "--out", model)
    assert done.returncode == 0, done.stderr
    value, _ = tomllib.loads(model.read_text())["paths"]["GM"]["UB"]["miss_interval"]
    assert value == pytest.approx(14, rel=0.02)
    assert tool("report.py", cases, "--model", model, "--limit", "2").returncode == 0


def test_a_bad_case_names_its_line(tmp_path):
    done = tool("report.py", small_loads(tmp_path, 0))
    assert done.returncode == 1
    assert "cases.csv:2: `time_us` must be a positive number" in done.stderr


def sized_loads(folder, *rows, chip="ascend950pr"):
    """Each row is a family, the rows to load, a time, and a series."""
    cases = folder / "cases.csv"
    kernel = VALIDATION / "ascend" / "load_ub.tile"
    lines = [f"{f},{m},{chip},{kernel},M={m} N=4096 CORES=1,{us},{of}" for f, m, us, of in rows]
    cases.write_text("\n".join(["family,case,chip,kernel,args,time_us,series", *lines]))
    return cases


def test_a_step_agrees_only_in_its_direction_and_near_its_size(tmp_path):
    # The model's time doubles at each step.
    steps = [("f", rows, us, "steps") for rows, us in [(64, 20), (128, 40), (256, 30), (512, 36)]]
    lines = tool("report.py", sized_loads(tmp_path, *steps)).stdout.splitlines()
    for step, verdict in [("64 | 128 | +100%", "yes"), ("128 | 256 | -25%", "**no**"), ("256 | 512 | +20%", "**no**")]:
        assert any(f"| {step} |" in line and line.endswith(f"| {verdict} |") for line in lines)


def left_out(cases, chip, *options):
    options = "--chip", chip, "--rounds", "1", "--out", cases.with_name("fitted.toml"), "--hold-out", *options
    lines = tool("fit.py", cases, *options).stdout.splitlines()
    return [float(line.split(": ")[1].rstrip("%")) for line in lines if ", left out" in line]


def test_a_left_out_family_learns_only_from_the_others(tmp_path):
    # The first family's time asks for 10 cycles a request, and the second's for 8.
    times = [("f", 128, 8192 * 10 / 1650 + 1, ""), ("g", 128, 8192 * 8 / 1650 + 1, "")]
    errors = left_out(sized_loads(tmp_path, *times), "ascend950pr", "--tune", "*.UB.miss_interval")
    assert errors == pytest.approx([20, 25], abs=2)
    assert 0.2 <= tomllib.loads((tmp_path / "fitted.toml").read_text())["spread"]["hbm"][0] <= 0.3


def test_a_constant_that_only_the_left_out_family_teaches_goes_back_to_its_start(tmp_path):
    model = tmp_path / "own.toml"
    constant = 'paths.GM.UB.miss_interval = [20, "fitted: a test, starts at 10"]'
    model.write_text(f'format = 1\nextends = "ascend950pr"\n{constant}\n')
    cases = sized_loads(tmp_path, ("loads", 128, 8192 * 20 / 1650 + 1, ""), chip=model)
    (tmp_path / "idle.tile").write_text("tile 1\nvector { barrier_all }")
    cases.write_text(f"{cases.read_text()}\nidle,c,{model},idle.tile,,1,")
    assert left_out(cases, model, "--tune", "*.UB.miss_interval")[0] == pytest.approx(50, abs=2)


def test_estimates_of_operators_stay_near_their_measurements_with_each_left_out():
    done = tool("operators.py", "--limit", "20")
    assert done.returncode == 0, done.stdout + done.stderr
    (shipped,) = (line.split("|")[4] for line in done.stdout.splitlines() if line.startswith("| All"))
    assert float(shipped.strip(" %")) <= 20
