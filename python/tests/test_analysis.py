"""The analysis, the trace and `diff`, through the command."""

import collections
import json
import pathlib
import random
import subprocess
import sys

import pytest

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples" / "tile"
SINGLE = (EXAMPLES / "double_buffer.tile").read_text().replace("const STAGES = 2", "const STAGES = 1")


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "tiletime", *map(str, arguments)], capture_output=True, text=True)


def run(folder, text, *options, name="k"):
    """The kernel's entry in the results, and the events of its trace."""
    kernel, results, trace = (folder / f"{name}.{extension}" for extension in ("tile", "json", "trace"))
    kernel.write_text(text)
    done = command("run", kernel, "--timing-only", "--no-checks", "--json", results, "--trace", trace, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    events = json.loads(trace.read_text())["traceEvents"] if trace.exists() else None
    return json.loads(results.read_text())["runs"][0], events


def random_kernel(seed, turns):
    dice, body = random.Random(seed), []
    for _ in range(dice.randint(4, 12)):
        size, (first, second) = 32 * dice.randint(1, 64), dice.sample(["S", "V", "MTE2", "MTE3"], 2)
        flag = [f"set_flag {first}, {second}, 0", f"wait_flag {first}, {second}, 0"]
        moves = [[f"copy u, x[{dice.randrange(512)}], {size}"], [f"copy x, u, {size}"]]
        body += dice.choice([*moves, *moves, flag, flag, [f"barrier {dice.choice(['MTE2', 'MTE3'])}"]])
    head = ["tile 1", "tensor x: f32[1024]", "buffer u: f32[512] in UB", f"blocks {dice.choice([1, 3, 70])}"]
    return "\n".join([*head, "vector {", f"for t in 0..{turns} {{", *body, "}", "}"])


# The long runs pass the point at which the path is first folded.
@pytest.mark.parametrize(("seed", "turns"), [(seed, 50 if seed < 4 else 3) for seed in range(10)])
def test_the_path_and_each_pipe_add_up_to_the_cycles(tmp_path, seed, turns):
    result, events = run(tmp_path, random_kernel(seed, turns))
    cycles, analysis = result["cycles"], result["analysis"]
    assert sum(part["cycles"] for part in analysis["critical_path"]) == cycles
    for pipe in result["pipes"].values():
        assert pipe["busy_cycles"] + sum(pipe.get("waiting_cycles", {}).values()) == cycles

    # The trace's path comes from a walk back over all events, and not from the fold.
    walked, pieces = collections.Counter(), collections.Counter()
    for event in events:
        if event.get("cat") == "critical" and "source" in event["args"]:
            line = int(event["args"]["source"].rsplit(":", 1)[1])
            walked[line] += event["dur"] * 1650
            pieces[line] += 1
    for line in analysis["lines"]:
        rounding = 3 + 1.65 * pieces[line["line"]]
        assert line["critical_cycles"] == pytest.approx(walked[line["line"]], abs=rounding)


def test_the_trace_keeps_the_formats_rules(tmp_path):
    _, events = run(tmp_path, (EXAMPLES / "cube_to_vector.tile").read_text())
    threads = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    ends = collections.defaultdict(int)
    for event in sorted((event for event in events if event.get("dur")), key=lambda event: event["ts"]):
        thread, start = (event["pid"], event["tid"]), round(event["ts"] * 1000)
        assert thread in threads and start >= ends[thread], event
        ends[thread] = start + round(event["dur"] * 1000)
    sets = {event["bind_id"]: event["ts"] for event in events if event.get("flow_out")}
    waits = [event for event in events if event.get("flow_in")]
    assert waits and all(sets[wait["bind_id"]] <= wait["ts"] for wait in waits)
    assert {"HBM", "L2", "UB in use", "L1 in use"} <= {event["name"] for event in events if event["ph"] == "C"}


def test_advice_on_buffers_quotes_what_the_change_gains(tmp_path):
    before, _ = run(tmp_path, SINGLE, "--advice", "always")
    after, _ = run(tmp_path, (EXAMPLES / "double_buffer.tile").read_text())
    assert before["analysis"]["advice"][0]["cycles"] == pytest.approx(after["cycles"], rel=0.01)
    untimed = run(tmp_path, SINGLE, "--advice", "never")[0]["analysis"]["advice"]
    assert not any(piece["cycles"] or "buffer" in piece["message"] for piece in untimed)


def test_diff_fails_only_above_its_limit(tmp_path):
    fast, _ = run(tmp_path, (EXAMPLES / "double_buffer.tile").read_text())
    (tmp_path / "k.json").rename(tmp_path / "fast.json")
    slow, _ = run(tmp_path, SINGLE)
    files, growth = (tmp_path / "fast.json", tmp_path / "k.json"), 100 * (slow["cycles"] / fast["cycles"] - 1)
    shown = command("diff", *files)
    assert shown.returncode == 0 and f"+{growth:.1f}%" in shown.stdout and "k.tile:" in shown.stdout
    assert command("diff", *files, "--fail-above", growth - 0.1).returncode == 1
    assert command("diff", *files, "--fail-above", growth + 0.1).returncode == 0
    assert command("diff", *files[::-1], "--fail-above", 0).returncode == 0
    assert command("diff", files[0], tmp_path / "k.tile").returncode == 2


def test_launches_are_selected(tmp_path):
    for options in ("--launch", 1), ("--kernel", "no"):
        assert run(tmp_path, SINGLE, *options)[1] is None
    _, events = run(tmp_path, SINGLE, "--launch", 0)
    assert sum(event.get("cat") == "launch" for event in events) == 1


def test_the_range_adds_the_spreads_of_the_mechanisms_on_the_path(tmp_path):
    model = tmp_path / "own.toml"
    spreads = "spread = { launch = 0.5, matmul = 0.1, scalar = 0, sync = 0, block_start = 0 }"
    model.write_text(f'format = 1\nextends = "ascend950pr"\nlaunch_us = 2\nclock_mhz = 512\n{spreads}\n')
    # Each product takes 512 cycles at the documented rate, which is 1 us.
    text = "tile 1\ncube { for t in 0..98 { mmad L0C, L0A, L0B, 128, 128, 128, f16, f16 } }"
    result, _ = run(tmp_path, text, "--chip", model)
    high = 100 + 2 * 0.5 + 98 * 0.1
    assert result["time_us_range"] == pytest.approx([100 * 100 / high, high], rel=0.02)
    summary = command("run", tmp_path / "k.tile", "--no-checks", "--chip", model).stdout
    assert "us on a card; the widest doubt is matrix products\n" in summary


def test_a_mechanism_that_no_measurement_exercises_widens_the_range(tmp_path):
    buffers = "buffer a: f32[1, 512] in SBUF\nbuffer p: f32[1, 512] in PSUM"
    text = f"tile 1\n{buffers}\nneuron {{ for t in 0..50 {{ nc_matmul p, a[0..1, 0..1], a }} }}"
    measured, unmeasured = (run(tmp_path, text, "--chip", chip)[0] for chip in ("trn2", "trn3"))
    assert unmeasured["time_us_range"][1] == pytest.approx(1.6 * unmeasured["time_us"])
    assert measured["time_us_range"][1] < 1.5 * measured["time_us"]
    summary = command("run", tmp_path / "k.tile", "--chip", "trn3").stdout
    assert "matrix products, which limits no measured kernel of this kind" in summary


def test_a_warm_launch_reads_from_l2_and_replays_so(tmp_path):
    text = "tile 1\ntensor x: u8[48, 64KiB]\nblocks 48\nvector { copy UB, x[block], 64KiB }"
    recording, replayed = tmp_path / "warm.tile", tmp_path / "replayed.json"
    cold, _ = run(tmp_path, text, "--chip", "ascend910b1")
    warm, _ = run(tmp_path, text, "--chip", "ascend910b1", "--warm", "--record", recording)
    assert (cold["analysis"]["rates"]["HBM"]["total"], "HBM" in warm["analysis"]["rates"]) == (48 << 16, False)
    assert (cold.get("warm"), warm["warm"]) == (None, True)
    assert cold["launch_us"] - warm["launch_us"] == pytest.approx(6.2)
    assert "with warm launch" in command("replay", recording, "--json", replayed).stdout
    assert json.loads(replayed.read_text())["runs"][0]["time_us"] == warm["time_us"]


@pytest.mark.parametrize("file", ["nki/paged_sum.py", "nki/faults/unstarted_sum.py", "tile/gemm.tile"])
def test_the_verdict_agrees_with_the_parts_of_the_path(tmp_path, file):
    command("run", EXAMPLES.parent / file, "--json", tmp_path / "out.json")
    for result in json.loads((tmp_path / "out.json").read_text())["runs"]:
        analysis, totals, at_work = result["analysis"], collections.Counter(), collections.Counter()
        for part in analysis["critical_path"]:
            totals[part["counts_as"]] += part["cycles"]
            at_work[part["pipe"]] += part["cycles"] * (part["counts_as"] == part["pipe"])
        assert analysis["bound"] in (totals.most_common(1)[0][0], "HBM", "L2")
        # These kernels move and multiply data nearly all the time.
        assert at_work.total() > 0.75 * result["cycles"]
