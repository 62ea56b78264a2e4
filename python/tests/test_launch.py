"""Devices, runs and failures, on kernels in the .tile language."""

import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import tiletime

RELAY = """tile 1
kernel relay
param n
tensor x: f32[n]
tensor y: f32[n]
buffer staged: f32[64] in UB
blocks n / 64
vector {
    copy staged, x[block * 64], 256
    set_flag MTE2, MTE3, 0
    wait_flag MTE2, MTE3, 0
    copy y[block * 64], staged, 256
}
"""
RACY = RELAY.replace("set_flag", "# set_flag").replace("wait_flag", "# wait_flag")
BRANCH = 'tile 1\nparam n\ntensor x: f32[n]\nvector {\n if load(x[0]) > 0 { print "positive" }\n}'


def arrays(n=128):
    return np.arange(1, n + 1, dtype=np.float32), np.zeros(n, np.float32)


def test_a_launch_updates_arrays_and_records_its_run():
    x, y = arrays()
    with tiletime.device("Ascend950PR") as npu:
        run = tiletime.parse_kernel(RELAY)(x, y=y)
    np.testing.assert_array_equal(y, x)
    assert npu.runs == [run]
    assert (run.kernel, run.chip, run.status, run.blocks, run.findings) == ("relay", "ascend950pr", "ok", 2, [])
    assert run.time_us == pytest.approx(run.cycles / 1650 + run.launch_us)
    assert run.memories["UB"] == tiletime.MemoryUse(256, 248 * 1024)
    assert 0 < run.pipes["vector.MTE2"].busy_cycles < run.cycles
    assert run.to_dict()["cycles"] == run.cycles
    assert str(run).startswith(f"relay on ascend950pr: {run.cycles:,} cycles")


def test_kernels_and_chips_come_from_files(tmp_path):
    (tmp_path / "k.tile").write_text(RELAY)
    (tmp_path / "big.toml").write_text('format = 1\nextends = "ascend950pr"\nmemories.UB.capacity = "1 MiB"\n')
    x, y = arrays()
    with tiletime.device(tmp_path / "big.toml"):
        run = tiletime.open_kernel(tmp_path / "k.tile").launch({"x": x, "y": y}, blocks=1)
    assert (run.chip, run.memories["UB"].capacity_bytes) == ("big", 1 << 20)
    assert y[:64].all() and not y[64:].any()


def test_inner_devices_inherit_the_chip_and_report_to_outer_ones():
    kernel = tiletime.parse_kernel(RELAY)
    with tiletime.device("ascend910b1") as outer:
        with tiletime.device(checks=False) as inner:
            kernel(*arrays())
        with tiletime.device("ascend950dt"):
            kernel(*arrays())
    kernel(*arrays())
    assert [run.chip for run in outer.runs] == ["ascend910b1", "ascend950dt"]
    assert inner.runs == outer.runs[:1]


def test_an_error_finding_raises_with_its_run_and_source_lines():
    kernel = tiletime.parse_kernel(RACY, "racy.tile")
    with tiletime.device() as npu, pytest.raises(tiletime.KernelFault, match=r"(?s)error\[race\].*copy y\[") as caught:
        kernel(*arrays())
    (run,) = npu.runs
    assert caught.value.run is run and run.status == "fault"
    assert {(site.file, site.line) for site in run.findings[0].sites} == {("racy.tile", 9), ("racy.tile", 12)}
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with tiletime.device(checks=False):
        assert kernel(*arrays()).status == "ok"


def test_outputs_of_a_launch_without_values_stay_unknown_until_rewritten():
    relay, branch = tiletime.parse_kernel(RELAY), tiletime.parse_kernel(BRANCH)
    x, y = arrays()
    with tiletime.device(values=False) as npu:
        timed = relay(x, y)
        assert not y.any()
        assert branch(x).printed == ["positive"]
        with pytest.raises(tiletime.UnsupportedError, match="<kernel>:5") as caught:
            branch(y[:64])
        assert caught.value.run is npu.runs[-1] and caught.value.run.status == "unsupported"
        y[:] = 1
        assert branch(y).printed == ["positive"]
    assert timed.cycles == relay(x, y).cycles


@pytest.mark.parametrize("copy", [np.copy, lambda y: y[:64].copy(), lambda y: np.tile(y, 2), lambda y: 2 * y])
def test_the_hosts_copy_of_an_unknown_array_cannot_decide_a_branch(copy):
    relay, branch = tiletime.parse_kernel(RELAY), tiletime.parse_kernel(BRANCH)
    x, y = arrays()
    with tiletime.device(values=False):
        relay(x, y)
        y = copy(y)
        with pytest.raises(tiletime.UnsupportedError):
            branch(y)
        unrelated = branch(x.copy())
    assert unrelated.printed == ["positive"] and "not computed" in unrelated.assumptions[-1].message


def test_a_launch_with_values_makes_its_own_outputs_known_again():
    relay, branch = tiletime.parse_kernel(RELAY), tiletime.parse_kernel(BRANCH)
    x, y = np.ones(192, np.float32), np.ones(192, np.float32)
    with tiletime.device(values=False):
        relay(x, y)
    relay(x[:64], y[64:128])
    assert branch(y[64:128]).printed == ["positive"]
    for rest in (y[:64], y[128:]):
        with pytest.raises(tiletime.UnsupportedError):
            branch(rest)


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"x": np.zeros(128, np.float16)}, ValueError, "`x` takes f32, but got f16"),
        ({"y": np.zeros(64, np.float32)}, ValueError, r"`y` takes the shape \[128\], but got \[64\]"),
        ({"y": np.zeros((2, 64), np.float32)}, ValueError, "rank 1"),
        ({"x": np.zeros(128, np.complex64)}, TypeError, "complex64"),
        ({"x": [1.0] * 128}, TypeError, "but got list"),
        ({"n": 1.5}, ValueError, "`n` takes i64, but got the float 1.5"),
        ({"n": 1 << 70}, ValueError, "cannot hold"),
        ({"n": "128"}, TypeError, "`n` takes a number"),
        ({"z": 1}, TypeError, "no parameter `z`; it takes x, y, n"),
    ],
)
def test_bad_arguments_are_named(change, kind, message):
    x, y = arrays()
    with tiletime.device() as npu, pytest.raises(kind, match=message):
        tiletime.parse_kernel(RELAY)(**{"x": x, "y": y} | change)
    assert npu.runs == []


def test_bad_kernels_and_chips_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"^k\.tile:2:"):
        tiletime.parse_kernel("tile 1\ntensor x: f33[4]", "k.tile")
    with pytest.raises(FileNotFoundError):
        tiletime.open_kernel(tmp_path / "absent.tile")
    with pytest.raises(ValueError, match="unknown chip `h100`"):
        tiletime.device("h100")


def test_other_threads_run_and_ctrl_c_stops_a_long_launch():
    kernel = tiletime.parse_kernel("tile 1\nblocks 60000\nvector {\n for i in 0..10000000 { barrier MTE2 }\n}")
    interrupter = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with tiletime.device() as npu, pytest.raises(KeyboardInterrupt):
            interrupter.start()
            kernel()
    finally:
        interrupter.cancel()
        signal.signal(signal.SIGINT, previous)
    assert npu.runs == []


def test_a_launch_knows_nothing_of_how_the_last_ones_arguments_overlapped():
    kernel = tiletime.parse_kernel(
        """tile 1
        tensor x: f32[128]
        tensor y: f32[128]
        tensor at: i32[1]
        tensor set: i32[1]
        buffer staged: f32[64] in UB
        vector {
            store set, i32(64)
            copy staged, x[load(at, i32)], 256
            set_flag MTE2, MTE3, 0; wait_flag MTE2, MTE3, 0
            copy y, staged, 256
        }"""
    )
    x, y = np.zeros((2, 128), np.float32)
    apart, shared = np.zeros((2, 1), np.int32), np.full(1, 999, np.int32)
    with tiletime.device(values=False, checks=False):
        kernel(x, y, apart[0].copy(), apart[1].copy())
    # Only if the store is computed does the load stay inside `x`.
    with tiletime.device(values=False, checks=False):
        assert kernel(x, y, shared, shared).status == "ok"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_a_host_without_room_for_the_checks_refuses_the_launch():
    script = f"""
import resource, numpy as np, tiletime
kernel, (x, y) = tiletime.parse_kernel({RELAY!r}), np.empty((2, 1 << 30), np.float32)
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (256 << 20),) * 2)
kernel.launch({{"x": x, "y": y}}, blocks=1)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "ValueError: `relay` needs about 2048 MiB of the host's memory" in done.stderr


def test_no_framework_is_imported_and_nothing_stays_patched():
    script = (
        "import sys; before = list(sys.meta_path); import tiletime\n"
        "with tiletime.device(): pass\n"
        "assert sys.meta_path == before\n"
        "assert not {'tilelang', 'torch', 'triton', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_findings_do_not_depend_on_where_arrays_lie():
    text = "tile 1; tensor a: f32[64]; tensor b: f32[64]; vector { store a[0], 1, bypass; store b[0], 1, bypass }"
    kernel, (low, high) = tiletime.parse_kernel(text), np.zeros((2, 64), np.float32)
    first, second = kernel(low, high).findings, kernel(high, low).findings
    assert len(first) == 2 and first == second
