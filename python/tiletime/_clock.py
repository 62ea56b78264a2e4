"""Simulated time, which launches and operators advance."""

from __future__ import annotations

import functools
import logging
import math
from dataclasses import dataclass

from ._results import OperatorCall, Run


@dataclass(frozen=True)
class Clock:
    """A moment of simulated time."""

    time_us: float = 0.0
    untimed: int = 0
    """The calls so far that have no time."""
    last_untimed: str = ""

    def after(self, step: Run | OperatorCall) -> Clock:
        if step.time_us is None and isinstance(step, OperatorCall):
            return Clock(self.time_us, self.untimed + 1, step.kernel)
        return Clock(self.time_us + (step.time_us or 0.0), self.untimed, self.last_untimed)

    def microseconds_since(self, start: Clock) -> float:
        """NaN if all that happened meanwhile has no time."""
        if self.untimed == start.untimed:
            return self.time_us - start.time_us
        _warn_of_untimed(self.last_untimed)
        return self.time_us - start.time_us or math.nan


@functools.cache
def _warn_of_untimed(operator: str) -> None:
    logging.getLogger("tiletime").warning("tiletime: a measured time leaves out `%s`, which is not timed", operator)
