"""One call of a swept function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .. import _device, _native
from .._device import Device
from .._results import Run
from .._verdict import Verdict, judge
from .table import Row, plain

_STATUSES = {
    Verdict.PASSED: "ok",
    Verdict.UNSUPPORTED: "unsupported",
    Verdict.NOT_COMPILED: "not-compiled",
    Verdict.FAILED: "error",
}


@dataclass(frozen=True)
class Outcome:
    row: Row
    decisive: Run | None = None
    """The launch that failed the call."""
    unreported: list[Run] = field(default_factory=list)
    """The launches that the caller's devices have not seen, as a cluster's worker made them."""


@dataclass(frozen=True)
class Trial:
    function: Callable[..., object]
    parameters: dict[str, object]
    chip: str | None
    settings: dict[str, Any]
    caller: str | None
    """The id of the caller's outermost device, if it has one."""

    def run(self, has_own_process: bool = False) -> Outcome:
        """Without a process of its own, it may share one with other trials on other threads."""
        result, raised, is_seen = None, None, self.caller in (None, _device.outermost_id())
        chip = None if self.chip is None else _native.Chip(self.chip)
        options = _device.command_options().changed(**self.settings)
        with Device(chip, options, this_thread_only=not has_own_process) as npu:
            try:
                result = plain(self.function(**self.parameters))
            except (Exception, SystemExit) as error:
                raised = error
            if has_own_process:
                _device.wait_for_other_threads()
        runs = npu.runs
        judgement = judge(runs, raised)
        status = _STATUSES.get(judgement.verdict) or (judgement.run.status if judgement.run else "fault")
        timed = status == "ok" and bool(runs) and all(run.cycles is not None for run in runs)
        row = Row(
            {},
            runs[-1].chip if runs else self.chip,
            status,
            cycles=sum(run.cycles or 0 for run in runs) if timed else None,
            time_us=sum(run.time_us or 0.0 for run in runs) if timed else None,
            launches=len(runs),
            reason=judgement.reason,
            result=result if isinstance(result, bool | int | float | str) else None,
            unmeasured=any(run.unmeasured for run in runs),
        )
        return Outcome(row, judgement.run, [] if is_seen else runs)

    def crashed(self, reason: str) -> Outcome:
        return Outcome(Row({}, self.chip, "crashed", reason=reason))
