"""Launches follow one another: code stays warm, and L2 keeps what they leave."""

import json
import subprocess
import sys

import numpy as np
import pytest

import tiletime

READ = """tile 1
param n
param count = n / 16384
tensor x: u8[n]
buffer b: u8[16384] in UB
blocks 8
vector { for i in 0..count / 8 { copy b, x[(8 * i + block) * 16384], 16384; barrier MTE2 } }
"""
read = tiletime.parse_kernel(READ)
MIB = 1 << 20


def alone(array, warm):
    with tiletime.device("ascend910b1", warm=warm):
        read(array)
        return read(array)


def test_a_repeat_is_as_fast_as_a_warm_launch_and_other_data_stays_cold():
    x, y = np.zeros((2, MIB), np.uint8)
    with tiletime.device("ascend910b1"):
        first, repeat, other_data = read(x), read(x), read(y)
        other_code = tiletime.parse_kernel(READ.replace("param n", "kernel other; param n"))(x)
    cold, warm = alone(x, False), alone(x, True)
    assert (first.time_us, repeat.time_us) == (cold.time_us, warm.time_us)
    assert warm.cycles < cold.cycles and warm.launch_us < cold.launch_us
    assert (other_data.cycles, other_data.launch_us) == (cold.cycles, warm.launch_us)
    assert (other_code.cycles, other_code.launch_us) == (warm.cycles, cold.launch_us)


def test_l2_keeps_only_what_was_touched_and_the_latest_of_that(tmp_path):
    (tmp_path / "small.toml").write_text('format = 1\nextends = "ascend910b1"\nglobal.l2_capacity = "2 MiB"\n')
    x, y, table = np.zeros(MIB, np.uint8), np.zeros(MIB + MIB // 2, np.uint8), np.zeros(8 * MIB, np.uint8)
    with tiletime.device(tmp_path / "small.toml"):
        runs = [read(x), read(table, count=8), read(x), read(y), read(table, count=8), read(x)]
    cached = [run.to_dict().get("cached_bytes", 0) for run in runs]
    assert cached == [0, 0, MIB, 0, 0, MIB // 2 - 8 * 16384]


@pytest.mark.parametrize(("options", "follows"), [([], True), (["--cold"], False)])
def test_a_recording_replays_each_launch_as_it_followed(tmp_path, options, follows):
    script = f"import numpy, tiletime\nx = numpy.zeros({MIB}, 'u1')\n"
    script += f"for n in (2, 1): tiletime.parse_kernel({READ!r})(x[:len(x) // n])"
    (tmp_path / "s.py").write_text(script)
    times = []
    for command in (["run", "s.py", "--record", "r.tile", *options], ["replay", "r.tile"]):
        subprocess.run([sys.executable, "-m", "tiletime", *command, "--json", "out.json"], cwd=tmp_path, check=True)
        runs = json.loads((tmp_path / "out.json").read_text())["runs"]
        times.append([run["time_us"] for run in runs])
        assert (runs[1].get("warm_code", False), runs[1].get("cached_bytes", 0)) == (follows, follows * MIB // 2)
    assert times[0] == times[1]
