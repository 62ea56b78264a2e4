"""Runs cases on the simulator. A script goes through its compiler once, and is replayed from then on."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cases import ASCEND_C, Case, Prediction, ValidationError

RECORDING = ".tile.gz"
POLICY = "neuron.compiler."
"""The constants that start so shape an NKI kernel's recording, and not its replay."""
SETTINGS = {"false": "0", "true": "1"}
WITH_PYTHON = [sys.executable, "-m", "tiletime"]


def _tiletime(*arguments: str, command: Sequence[str] = ()) -> str:
    command = command or shlex.split(os.environ.get("TILETIME", "")) or WITH_PYTHON
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValidationError(f"tiletime {shlex.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@cache
def constants(chip: str) -> dict[str, tuple[float, str]]:
    """Each number and flag of a chip's model, with its citation."""
    found = {}
    for line in _tiletime("chips", chip).splitlines():
        name, value, citation = [*line.split(maxsplit=2), "", "", ""][:3]
        try:
            found[name] = float(SETTINGS.get(value, value)), citation
        except ValueError:
            continue
    return found


def constant(chip: str, name: str) -> float:
    if name not in constants(chip):
        raise ValidationError(f"{chip} has no number `{name}`")
    return constants(chip)[name][0]


def _options(chip: str, warm: bool) -> list[str]:
    return ["--chip", chip, "--timing-only", "--no-checks", "--warm" if warm else "--cold"]


def simulate(kernel: Path, chip: str, args: Sequence[str] = (), warm: bool = False) -> list[dict[str, Any]]:
    """The runs of a kernel file or of a recording."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run.json")
        if kernel.name.endswith(RECORDING):
            _tiletime("replay", str(kernel), "--chip", chip, "--no-checks", "--advice=never", "--json", str(out))
        else:
            _tiletime("run", str(kernel), *_options(chip, warm), "--json", str(out), *(f"--arg={arg}" for arg in args))
        runs: list[dict[str, Any]] = json.loads(out.read_text())["runs"]
    return runs


def timeline(recording: Path, chip: str) -> list[dict[str, Any]]:
    """The events of a recording, or of a vendor's trace."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "trace.json")
        _tiletime("replay", str(recording), "--chip", chip, "--advice=never", "--trace", str(out))
        events: list[dict[str, Any]] = json.loads(out.read_text())["traceEvents"]
    return events


def _prediction(case: Case, chip: str, runs: Sequence[Mapping[str, Any]]) -> Prediction:
    """A case's time is that of all its launches."""
    time_us, used = 0.0, set[str]()
    busy_us = defaultdict[str, float](float)
    mechanism_us = defaultdict[str, float](float)
    for run in runs:
        own_us = case.scale * (run["time_us"] - run["launch_us"])
        launch_us = constant(chip, case.launch) if case.launch else run["launch_us"]
        time_us += own_us + launch_us
        for pipe, use in run["pipes"].items():
            busy_us[pipe] += own_us * use["busy_cycles"] / max(run["cycles"], 1)
        for part in run.get("uncertainty", []):
            is_launch = part["mechanism"] == "launch"
            mechanism_us[part["mechanism"]] += launch_us if is_launch else case.scale * part["time_us"]
        used |= {name for name, use in run["memories"].items() if use["peak_bytes"]}
    shares = {mechanism: us / time_us for mechanism, us in mechanism_us.items()}
    unused = frozenset(runs[0]["memories"]) - used
    return Prediction(case, time_us, busy_us, shares, unused, sum(run["instructions"] for run in runs))


def roofline(case: Case) -> Prediction:
    """The longer of the times for the case's bytes at HBM's rate and its products at the peak rate."""
    return Prediction(case, max(case.bytes / constant(case.chip, "global.hbm_gb_per_s") / 1e3, case.compute_us))


@dataclass(frozen=True)
class Runner:
    """Where others' sources and our recordings lie, and how many cases run at once."""

    checkouts: Mapping[str, str]
    recordings: Path
    jobs: int

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("cases", nargs="*", type=Path, help="cases files; the default is all of ours")
        add("--checkout", action="append", default=[], metavar="NAME=FOLDER", help="where another project's source is")
        add("--recordings", type=Path, metavar="FOLDER", help="keep scripts' recordings here, and use those found")
        add("--jobs", type=int, help="how many cases run at once; the default is one for each processor")

    @staticmethod
    @contextmanager
    def of(options: argparse.Namespace) -> Iterator["Runner"]:
        checkouts = {name: folder for name, _, folder in (word.partition("=") for word in options.checkout)}
        if missing := [name for name, folder in checkouts.items() if not (folder and Path(folder).is_dir())]:
            raise ValidationError(f"--checkout {missing[0]} names no folder")
        with tempfile.TemporaryDirectory() as scratch:
            recordings = options.recordings or Path(scratch)
            recordings.mkdir(parents=True, exist_ok=True)
            yield Runner(checkouts, recordings, max(options.jobs or os.cpu_count() or 1, 1))

    def runnable(self, cases: Sequence[Case], insist: bool = False) -> list[Case]:
        """The cases whose checkout is there, if they need one."""
        lacking = Counter(case.checkout for case in cases if case.checkout and case.checkout not in self.checkouts)
        for name, count in lacking.items():
            if insist:
                raise ValidationError(f"{count} cases need --checkout {name}=FOLDER")
            print(f"skipped: {count} cases need --checkout {name}=FOLDER", file=sys.stderr)
        return [case for case in cases if case.checkout not in lacking]

    def recording(self, case: Case, model: str) -> Path:
        """That of a case's script or program, which is run only if there is none yet."""
        is_ascend_c = case.kernel.suffix == ASCEND_C
        script = Path(self.checkouts.get(case.checkout, ""), case.kernel) if is_ascend_c else case.kernel
        policies = [(name, value) for name, (value, _) in constants(model).items() if name.startswith(POLICY)]
        key = hashlib.sha256(script.read_bytes() + repr((case.args, case.chip, case.warm, *policies)).encode())
        recording = self.recordings / f"{script.stem}-{key.hexdigest()[:16]}{RECORDING}"
        if not recording.exists():
            # A run that fails must leave nothing that a later one would take for a whole recording.
            with tempfile.TemporaryDirectory(dir=self.recordings) as folder:
                draft = Path(folder, recording.name)
                options = [*_options(model if policies else case.chip, case.warm), "--advice=never"]
                if is_ascend_c:
                    # Its `main()` checks the results, so they are needed.
                    options.remove("--timing-only")
                else:
                    options += ["--", self.checkouts[case.checkout]] if case.checkout else ["--"]
                _tiletime("run", str(script), "--record", str(draft), *options, *case.args, command=WITH_PYTHON)
                if not draft.exists():
                    raise ValidationError(f"{script} launched no kernel")
                draft.replace(recording)
        return recording

    def predict(self, cases: Sequence[Case], models: Mapping[str, str]) -> list[Prediction]:
        """Runs each runnable case on the model that stands in for its chip, or else on that chip."""

        def run(case: Case) -> Prediction:
            chip = models.get(case.chip, case.chip)
            kernel = case.kernel if case.kernel.suffix == ".tile" else self.recording(case, chip)
            return _prediction(case, chip, simulate(kernel, chip, case.args, case.warm))

        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(run, cases))
