"""`torch_npu.profiler`. It records launches and operators with their times, and writes the vendor's two tables."""

from __future__ import annotations

import csv
import enum
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from torch.profiler import ProfilerAction, schedule

from .. import _device
from .._results import OperatorCall, Run

__all__ = ["ProfilerAction", "schedule"]

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = enum.Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
ExportType = enum.Enum("ExportType", "Text Db")
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB "
    "MemoryAccess ResourceConflictRatio L2Cache",
)
_ExperimentalConfig = dict

_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)

_Task = tuple[float, Run | OperatorCall]
"""A launch or an operator, with the time at which it starts."""


class profile:
    """Its other options choose details that only a card has."""

    def __init__(
        self,
        *,
        schedule: Callable[[int], Any] | None = None,
        on_trace_ready: Callable[[profile], None] | None = None,
        **options: object,
    ) -> None:
        self._action_at = schedule or (lambda step: ProfilerAction.RECORD)
        self._on_trace_ready = on_trace_ready
        self._listener = _device.listener()
        self._launches: list[_Task] = []
        self._clock = _device.clock()
        self.step_num = 0

    def _end_step(self) -> None:
        for step in self._listener._steps():
            if self._action_at(self.step_num) in _RECORDING and (step.time_us or isinstance(step, OperatorCall)):
                self._launches.append((self._clock.time_us, step))
            self._clock = self._clock.after(step)
        self._listener.runs = []

    def _deliver(self) -> None:
        if self._on_trace_ready and self._launches:
            self._on_trace_ready(self)
        self._launches = []

    def start(self) -> None:
        self._clock = _device.clock()
        self._listener.__enter__()

    def step(self) -> None:
        self._end_step()
        if self._action_at(self.step_num) is ProfilerAction.RECORD_AND_SAVE:
            self._deliver()
        self.step_num += 1

    def stop(self) -> None:
        self._listener.__exit__()
        self._end_step()
        self._deliver()

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        rounded = ([f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in rows)
        csv.writer(file).writerows([header, *rounded])


def _timed(step: Run | OperatorCall) -> str:
    return "no" if step.time_us is None else "simulated" if isinstance(step, Run) else "estimated"


def _write_tables(folder: Path, tasks: list[_Task]) -> None:
    """The column `Timed` is our own. What is not timed has empty cells for its times."""
    details = [(0, it.kernel, it.kernel, at, it.time_us, getattr(it, "blocks", None), _timed(it)) for at, it in tasks]
    header = ["Device_id", "Name", "Type", "Start Time(us)", "Duration(us)", "Block Num", "Timed"]
    _write_table(folder / "kernel_details.csv", header, details)
    by_name: dict[tuple[str, str], list[float]] = {}
    for _, step in tasks:
        by_name.setdefault((step.kernel, _timed(step)), []).append(step.time_us or 0.0)
    totals = [
        (0, name, len(us), *([None] * 4 if timed == "no" else [sum(us), min(us), sum(us) / len(us), max(us)]), timed)
        for (name, timed), us in sorted(by_name.items(), key=lambda entry: -sum(entry[1]))
    ]
    times = [f"{which} Time(us)" for which in ("Total", "Min", "Avg", "Max")]
    _write_table(folder / "op_statistic.csv", ["Device_id", "OP Type", "Count", *times, "Timed"], totals)


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None, worker_name: str | None = None, **options: object
) -> Callable[[profile], None]:
    """Each recording gets a folder of its own in `dir_name`."""

    def write(profiler: profile) -> None:
        parent = Path(dir_name or ".")
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp("_ascend_pt", f"{worker_name or 'tiletime'}_", parent), "ASCEND_PROFILER_OUTPUT")
        folder.mkdir()
        _write_tables(folder, profiler._launches)

    return write
