"""A whole model on the stand-in card, with a Triton kernel among torch's operators."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "torch" / "language_model.py"


def test_a_small_model_gives_the_cpus_tokens_and_a_table(tmp_path):
    if not all(map(importlib.util.find_spec, ["torch", "transformers"])):
        pytest.skip("this needs PyTorch and transformers")
    command = [sys.executable, "-m", "tiletime", "run", EXAMPLE, "--json", tmp_path / "out.json", "--", "--random"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "the card gives the CPU's tokens" in done.stdout, done.stdout + done.stderr
    totals = {
        row["name"]: (row["calls"], row["timed"]) for row in json.loads((tmp_path / "out.json").read_text())["totals"]
    }
    # Four steps, each with two layers and the head.
    assert totals["rms_norm"] == (4 * (2 * 2 + 1), "simulated")
    assert totals["mm"] == (4 * (2 * 7 + 1), "estimated")
