"""Whether a script, a test or a swept function passed. Rust decides; this module tells it how the code ended."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import _native
from ._errors import KernelFault, UnsupportedError, is_compiler_error
from ._native import Verdict
from ._results import Run

__all__ = ["Judgement", "Verdict", "ending_of", "judge"]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    """The cause, on one line."""
    run: Run | None
    """The launch that decided it, if one did."""


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """An error and those that it wraps. One that merely came while another was handled does not wrap that one."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        yield error
        seen.append(error)
        error = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)


def _decisive(error: BaseException | None) -> tuple[Verdict, BaseException | None]:
    for link in _chain(error):
        if isinstance(link, KernelFault):
            return Verdict.FAULT, link
        if isinstance(link, UnsupportedError):
            return Verdict.UNSUPPORTED, link
        if is_compiler_error(link):
            return Verdict.NOT_COMPILED, error
    return Verdict.PASSED if error is None else Verdict.FAILED, error


def ending_of(error: BaseException | None) -> Verdict:
    """What code that raised `error`, or else returned, comes to by itself."""
    return _decisive(error)[0]


def judge(runs: Sequence[Run], error: BaseException | None) -> Judgement:
    """The verdict on code that made `runs`, and then raised `error` or returned."""
    ending, cause = _decisive(error)
    verdict, at = _native.verdict([run.to_json() for run in runs], ending)
    if at is not None:
        cause = KernelFault(runs[at]) if verdict == Verdict.FAULT else UnsupportedError._of(runs[at])
    if isinstance(cause, KernelFault):
        return Judgement(verdict, cause._reason, cause.run)
    if isinstance(cause, UnsupportedError):
        return Judgement(verdict, str(cause), cause.run)
    return Judgement(verdict, "" if cause is None else f"{type(cause).__name__}: {cause}", None)
