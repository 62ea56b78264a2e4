"""How times and memory are taken."""

from __future__ import annotations

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

import tiletime

from .cases import Case

Timer = Callable[[], float]
"""Does something once, and returns the seconds that it took."""


@dataclass
class Row:
    """One line of the table."""

    case: str
    ours: str
    baseline: str
    ratio: str

    def __str__(self) -> str:
        cells = self.case, self.ours, self.baseline, self.ratio
        return f"| {' | '.join(cells)} |"


def show(seconds: float) -> str:
    if seconds < 1e-4:
        return f"{seconds * 1e9:,.0f} ns"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def against(case: str, ours: float, name: str, baseline: float) -> Row:
    return Row(
        case,
        show(ours),
        f"{name}, {show(baseline)}",
        f"{ours / baseline:.3g}x" if ours < 100 * baseline else f"{ours / baseline:,.0f}x",
    )


def faster(case: str, ours: float, name: str, baseline: float) -> Row:
    return Row(case, show(ours), f"{name}, {show(baseline)}", f"{baseline / ours:,.0f}x faster")


def simulated(case: Case, threads: int = 1, values: bool = True, checks: bool = True) -> Timer:
    """Takes the run's `host_seconds`. The first run's values are held to the case's reference."""
    verified = not values

    def timer() -> float:
        nonlocal verified
        with tiletime.device(case.chip, values, checks, threads=threads) as npu:
            result = case.launch()
        if not verified:
            case.verify(result)
            verified = True
        return npu.runs[-1].host_seconds

    return timer


def per_instruction(case: Case) -> Timer:
    def timer() -> float:
        with tiletime.device(case.chip, threads=1) as npu:
            case.verify(case.launch())
        return npu.runs[-1].host_seconds / npu.runs[-1].instructions

    return timer


def per_launch(case: Case, launches: int = 100) -> Timer:
    """Takes the whole time of the call, with the framework's part."""

    def timer() -> float:
        with tiletime.device(case.chip):
            case.verify(case.launch())
            return timeit.timeit(case.launch, number=launches) / launches

    return timer


def with_numpy(work: Callable[[], object], threads: int = 1) -> Timer:
    def timer() -> float:
        with threadpool_limits(threads):
            start = time.perf_counter()
            work()
            seconds = time.perf_counter() - start
        if threads > 1:
            time.sleep(0.3)  # Its idle threads spin for a while, and would take a core from what comes next.
        return seconds

    return timer


@dataclass
class Bench:
    rounds: int
    peers_python: str

    def least(self, *timers: Timer) -> list[float]:
        """Each timer's best. They take turns, so that all meet the same machine."""
        with threadpool_limits(1):
            rounds = [[timer() for timer in timers] for _ in range(self.rounds)]
        return [min(times) for times in zip(*rounds, strict=True)]

    def peer(self, name: str) -> float:
        """The best time of one of `peers.py`'s baselines."""
        command = [self.peers_python, str(Path(__file__).with_name("peers.py")), name]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def peak_bytes(*arguments: str) -> int:
    """The most memory that the command holds with these arguments."""
    # A child's peak starts at its parent's size, so a small process stands between the two.
    watch = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", watch, sys.executable, "-m", "tiletime", *map(os.fspath, arguments)]
    return int(subprocess.check_output(command)) * (1 if sys.platform == "darwin" else 1024)
