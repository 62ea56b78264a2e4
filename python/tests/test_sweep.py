import contextlib
import csv
import io
import json
import multiprocessing
import os
import runpy
import shutil
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tiletime

RELAY = """tile 1
param TILE = 1024
tensor x: u8[512KiB]
buffer staged: u8[TILE] in UB
vector { for at in 0..512KiB step TILE { copy staged, x + at, TILE; barrier MTE2 } }
"""
TILES = [4096, 65536, 524288]


def relay(tile):
    if tile == "crash":
        os._exit(7)
    tiletime.parse_kernel(RELAY)(x=np.zeros(512 * 1024, np.uint8), TILE=tile)
    return f"=tile {tile}"


def alone(tile, chip="ascend950pr"):
    with tiletime.device(chip) as npu:
        relay(tile)
    return npu.runs[0].cycles


def test_rows_follow_the_grid_and_keep_failures_with_their_reason():
    chips = ["ascend950pr", "ascend910b1"]
    table = tiletime.sweep(relay, {"tile": [*TILES, "crash", "text"]}, chips)
    assert [(row.chip, row.status) for row in table] == [
        (chip, status) for chip in chips for status in ("ok", "ok", "fault", "crashed", "error")
    ]
    assert [row.cycles for row in table if row.cycles] == [alone(tile, chip) for chip in chips for tile in TILES[:2]]
    assert "capacity: UB needs 524288 bytes" in table.rows[2].reason
    assert "status 7" in table.rows[3].reason
    assert table.best().parameters == {"tile": 65536}


def test_threads_of_an_executor_do_not_see_each_others_launches():
    with ThreadPoolExecutor(4) as pool:
        table = tiletime.sweep(relay, {"tile": TILES[:2] * 4}, executor=pool)
    assert [row.cycles for row in table] == [alone(tile) for tile in TILES[:2]] * 4


def test_a_dask_cluster_runs_a_sweep_and_survives_a_crash():
    distributed = pytest.importorskip("distributed", reason="Dask is not installed")
    source = RELAY

    def on_worker(tile):
        if tile == "crash":
            os._exit(7)
        tiletime.parse_kernel(source)(x=np.zeros(512 * 1024, np.uint8), TILE=tile)

    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        table = tiletime.sweep(on_worker, {"tile": [4096, 65536]}, executor=client.get_executor(pure=False))
        crashed = tiletime.sweep(on_worker, {"tile": ["crash"]}, executor=client.get_executor(pure=False))
        # Dask cannot close a cluster while it restarts the worker that crashed.
        client.wait_for_workers(1, timeout=60)
    assert [row.cycles for row in table] == [alone(4096), alone(65536)]
    assert [row.status for row in crashed] == ["crashed"]


def test_calls_that_are_lost_with_anothers_worker_are_made_again():
    class SharedWorker(Executor):
        """The first two calls die together, and after them only the guilty one."""

        calls = 0

        def submit(self, run, trial):
            self.calls, future = self.calls + 1, Future()
            if self.calls <= 2 or trial.parameters["tile"] == "crash":
                future.set_exception(RuntimeError("the worker died"))
            else:
                future.set_result(run(trial))
            return future

    table = tiletime.sweep(relay, {"tile": ["crash", *TILES[:2]]}, executor=SharedWorker())
    assert [row.status for row in table] == ["crashed", "ok", "ok"]


def test_numpy_scalars_stay_numbers_and_a_chip_may_be_a_path(tmp_path):
    model = tmp_path / "mine.toml"
    model.write_text('format = 1\nextends = "ascend950pr"\n')
    table = tiletime.sweep(lambda n: np.float32(n) / 4, {"n": np.arange(2, 3)}, model)
    (row,) = json.loads(table.to_json())["rows"]
    assert (row["n"], row["result"]) == (2, 0.5)


def test_a_sweep_resumes_from_its_journal(tmp_path):
    journal, calls = tmp_path / "sweep.jsonl", tmp_path / "calls"

    def logged(tile):
        with calls.open("a") as file:
            file.write(f"{tile}\n")
        return relay(tile)

    first = tiletime.sweep(logged, {"tile": TILES[:2]}, journal=journal, workers=1)
    journal.write_bytes(journal.read_bytes()[:-9])
    again = tiletime.sweep(logged, {"tile": TILES}, journal=journal, workers=1)
    assert calls.read_text().split() == ["4096", "65536", "65536", "524288"]
    assert again.rows[:2] == first.rows
    with pytest.raises(ValueError, match="not the journal"):
        tiletime.sweep(logged, {"tile": TILES}, journal=calls)


def test_the_rows_of_a_journal_without_digests_are_run_again(tmp_path):
    journal = shutil.copy(Path(__file__).parents[2] / "tests/stored/v1/sweep_journal.jsonl", tmp_path)
    table = tiletime.sweep(relay, {"tile": TILES}, "ascend950pr", journal=journal)
    assert [row.result for row in table] == ["=tile 4096", "=tile 65536", None]


SWEPT = """
import numpy as np, tiletime
SCALE, WEIGHTS = 2, np.zeros(5000)
def helper(a): return a.sum() + 1
def swept(a, extra={"b", "c"}):
    open("calls", "a").write(".")
    tiletime.open_kernel("k.tile")()
    return helper(a) * SCALE + WEIGHTS.sum()
given = np.zeros(5000)
with tiletime.device(deny=[]):
    tiletime.sweep(swept, {"a": [given]}, "mine.toml", journal="journal")
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "calls"),
    [
        ("s.py", "def helper", "# A comment.\nUNUSED = 1\ndef helper", 1),
        ("s.py", "* SCALE", "/ SCALE", 2),
        ("s.py", "+ 1", "+ 3", 2),
        ("s.py", "= 2,", "= 3,", 2),
        ("s.py", "with tiletime", "WEIGHTS[2000] = 7\nwith tiletime", 2),
        ("s.py", "with tiletime", "given[2000] = 7\nwith tiletime", 2),
        ("s.py", "deny=[]", "deny=['uninit']", 2),
        ("k.tile", "barrier V", "barrier MTE2", 2),
        ("mine.toml", "1000", "2000", 2),
    ],
)
def test_a_journal_answers_only_while_nothing_that_matters_has_changed(tmp_path, monkeypatch, file, old, new, calls):
    monkeypatch.chdir(tmp_path)
    model = 'format = 1\nextends = "ascend950pr"\nclock_mhz = 1000\n'
    texts = {"s.py": SWEPT, "k.tile": "tile 1; vector { barrier V }", "mine.toml": model}
    for changed in (texts, {file: texts[file].replace(old, new)}):
        for name, text in changed.items():
            Path(name).write_text(text)
        runpy.run_path("s.py", run_name="__main__")
    assert Path("calls").read_text() == "." * calls


def test_a_call_whose_parameter_shows_no_state_is_always_made(tmp_path):
    grid = {"lock": [threading.Lock()]}
    first, second = (tiletime.sweep(lambda lock: os.getpid(), grid, journal=tmp_path / "j").rows[0] for _ in range(2))
    assert first.result != second.result


def caught(where):
    def launch():
        with contextlib.suppress(RuntimeError):
            relay(524288)

    worker = {"thread": threading.Thread, "child": multiprocessing.get_context("fork").Process}.get(where)
    if worker is None:
        return launch()
    running = worker(target=launch)
    running.start()
    running.join()


@pytest.mark.parametrize("pool", [None, ThreadPoolExecutor])
def test_a_fault_that_the_function_caught_fails_its_row(pool):
    with pool(1) if pool else contextlib.nullcontext() as executor, tiletime.device() as npu:
        table = tiletime.sweep(caught, {"where": ["here", "thread", "child"]}, executor=executor)
    assert [row.status for row in table] == [run.status for run in npu.runs] == ["fault"] * 3


def test_tables_are_written_with_text_kept_as_text():
    table = tiletime.sweep(relay, {"tile": [4096]})
    (record,) = csv.DictReader(io.StringIO(table.to_csv()))
    assert (record["tile"], record["cycles"], record["result"]) == ("4096", str(alone(4096)), "'=tile 4096")
    assert json.loads(table.to_json())["rows"][0]["result"] == "=tile 4096"
    pytest.importorskip("pandas", reason="pandas is not installed")
    assert table.to_pandas()["cycles"].tolist() == [alone(4096)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"grid": {"chip": [1]}}, "column"),
        ({"grid": {}, "chips": "ascend1"}, "ascend1"),
        ({"grid": {"tile": "64"}}, r"list of values for `tile`, such as \['64'\]"),
        ({"grid": {"tile": 64}}, "list of values"),
        ({"grid": {}, "workers": 0}, "workers"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        tiletime.sweep(relay, **arguments)
