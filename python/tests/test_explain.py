"""Each page of `tiletime explain` has a kernel with that finding, and one with none."""

import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

CODES = sorted(page.stem for page in (Path(__file__).parents[2] / "docs" / "codes").glob("*.md"))


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "tiletime", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("code", CODES)
def test_examples_show_the_fault_and_its_repair(code, tmp_path, monkeypatch):
    monkeypatch.setenv("TILETIME_CACHE_DIR", str(tmp_path))
    found = []
    for language, source in re.findall(r"```(\w+)\n(.*?)```", command("explain", code).stdout, re.DOTALL):
        if "import triton" in source and not any(importlib.metadata.distributions(name="triton-ascend")):
            pytest.skip("Triton-Ascend is not installed")
        (path := tmp_path / f"kernel.{'py' if language == 'python' else language}").write_text(source)
        asked = {"needless-sync": ["--needless-sync"], "nan": ["--trap-nan"]}.get(code, [])
        done = command("run", path, "--json", tmp_path / "results.json", *asked)
        assert done.returncode in (0, 1), done.stderr
        (run,) = json.loads((tmp_path / "results.json").read_text())["runs"]
        found.append({finding["code"] for finding in run["findings"] if finding["severity"] != "advice" or asked})
    assert found == [{code}, set()]


def test_an_unknown_code_lists_the_known_ones():
    done = command("explain", "rase")
    assert (done.returncode, all(code in done.stderr for code in CODES)) == (2, True)


@pytest.mark.parametrize(
    ("options", "status", "shown"),
    [([], 0, "warning[flag]"), (["--deny", "flag"], 1, "error[flag]"), (["--allow", "race,flag"], 0, "no findings")],
)
def test_codes_can_be_allowed_and_denied(tmp_path, options, status, shown):
    (path := tmp_path / "kernel.tile").write_text("tile 1; cube { set_cross block, FIX, 0 }; vector x2 { }")
    done = command("run", path, *options)
    assert (done.returncode, shown in done.stdout) == (status, True), done.stdout + done.stderr


def test_an_instruction_is_listed_and_described_with_its_defaults_and_choices():
    assert {"copy", "mmad", "nc_matmul"} <= {
        line.split()[0] for line in command("explain", "instructions").stdout.splitlines()
    }
    assert re.search(r"^  atomic=none .* One of none, add, max, min\.$", command("explain", "copy").stdout, re.M)
    assert "did you mean `mmad`?" in command("explain", "mmat").stderr
