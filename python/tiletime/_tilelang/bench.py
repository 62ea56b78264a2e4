"""TileLang's `do_bench`, in simulated time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _device
from .._results import Run

_SHARES = {
    "aic": {"mad": "M", "scalar": "S", "mte1": "MTE1", "mte2": "MTE2", "mte3": "MTE3", "fixpipe": "FIX"},
    "aiv": {"vec": "V", "scalar": "S", "mte2": "MTE2", "mte3": "MTE3"},
}
"""The pipe behind each field of a `Profile`."""


class Profile:
    """Some launches together, under the names of TileLang's profile: `aic_mad` is a share of `aic_total_cycles`."""

    def __init__(self, time_us: float, runs: Sequence[Run]) -> None:
        self.dur_us = time_us
        self.dur_ns = self.dur_us * 1000
        for (prefix, shares), core in zip(_SHARES.items(), ("cube", "vector"), strict=True):
            using = [run for run in runs if f"{core}.S" in run.pipes]
            total = sum(run.cycles or 0 for run in using)
            setattr(self, f"{prefix}_total_cycles", total)
            for name, pipe in shares.items():
                busy = sum(run.pipes[f"{core}.{pipe}"].busy_cycles for run in using)
                setattr(self, f"{prefix}_{name}", busy / total if total else 0.0)

    def tflops(self, flops: float) -> float:
        return flops / self._nanoseconds() / 1000

    def gbps(self, bytes: float) -> float:
        return bytes / self._nanoseconds()

    def _nanoseconds(self) -> float:
        """A call that does nothing on the card has no rate."""
        return self.dur_ns or float("nan")

    def __repr__(self) -> str:
        return f"{self.dur_us:.1f}us"


def do_bench(
    fn: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    quantiles: Sequence[float] | None = None,
    backend: str = "event",
    *_arguments: object,
    **_options: object,
) -> Any:
    """The milliseconds of the launches in one call of `fn`, or for `msprof_detail` their profile."""
    time_us, runs = _device.measure(fn)
    if backend == "msprof_detail":
        return Profile(time_us, runs)
    time = time_us / 1000
    return [time] * len(quantiles) if quantiles is not None and len(quantiles) > 1 else time
