"""Gives each test the verdict of its launches, and tells refused tests from failed ones."""

from __future__ import annotations

import multiprocessing
import sys
import threading
import time
from collections.abc import Generator
from typing import Any

import pytest

from .. import _device
from .._errors import KernelFault
from .._results import Run
from .._verdict import Judgement, Verdict, judge
from .expected import Expectations

NOT_MODELLED = "not modelled"
NOT_COMPILED = "not compiled"
LAUNCHES = "tiletime launches"
"""Names of a report's properties. Those reach the main process under pytest-xdist, and JUnit files too."""
_LATE = "tiletime_late"
_PATIENCE_SECONDS = 10


def property_of(report: pytest.TestReport, name: str) -> Any:
    return dict(getattr(report, "user_properties", ())).get(name)


def _is_at_work(thread: threading.Thread) -> bool:
    """A pool's idle workers, and its manager, only end with the interpreter."""
    frame = sys._current_frames().get(thread.ident or 0)
    modules = (type(thread).__module__, frame.f_globals.get("__name__", "") if frame else "")
    return not thread.daemon and not any(module.startswith("concurrent.futures") for module in modules)


def _is_idle(child: Any) -> bool:
    """Whether a process is a daemon, or belongs to a pool that has no work."""
    pools = getattr(sys.modules.get("concurrent.futures.process"), "_threads_wakeups", ())
    return child.daemon or any(child.pid in pool.processes and not pool.pending_work_items for pool in list(pools))


def _explanation(judgement: Judgement) -> str:
    return f"{judgement.reason}\n\n{judgement.run or ''}".strip()


class Outcomes:
    """Each phase of a test, and the collection of each file, answers for the launches that ended during it."""

    def __init__(self, config: pytest.Config, unjudged: list[Run] | None) -> None:
        """`unjudged` gains each run of the session's device, if there is one."""
        self._config, self._unjudged = config, [] if unjudged is None else unjudged
        self._expectations = None if unjudged is None else Expectations(config)
        self._threads_before = set(threading.enumerate())
        self._launches = 0
        self._late: list[str] = []

    def _judge(self, error: BaseException | None) -> Judgement:
        _device.collect()
        runs = [self._unjudged.pop(0) for _ in range(len(self._unjudged))]
        self._launches += sum(run.status != "not-compiled" for run in runs)
        expected = self._expectations.take() if self._expectations else []
        # A run that another process made is a copy of the one that its error carries.
        return judge([run for run in runs if run not in expected], error)

    def _fails_the_run(self, judgement: Judgement) -> bool:
        is_allowed = judgement.verdict == Verdict.UNSUPPORTED and self._config.option.tiletime_allow_not_modelled
        return judgement.verdict != Verdict.PASSED and not is_allowed

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if self._fails_the_run(judgement := self._judge(None)) and not report.failed:
            report.outcome, report.longrepr = "failed", _explanation(judgement)
        return report

    def pytest_runtest_logstart(self) -> None:
        self._launches = 0

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        raised = call.excinfo.value if call.excinfo else None
        judgement = self._judge(raised if report.failed else None)
        if self._launches:
            report.user_properties.append((LAUNCHES, self._launches))
        if judgement.verdict == Verdict.PASSED:
            return report
        if hasattr(report, "wasxfail"):
            names_its_error = any(marker.kwargs.get("raises") for marker in item.iter_markers("xfail"))
            is_other_fault = judgement.verdict == Verdict.FAULT and not isinstance(raised, KernelFault)
            if not (isinstance(raised, pytest.xfail.Exception) or (names_its_error and is_other_fault)):
                report.outcome = "skipped"  # Its marker says that it fails, and it does.
                return report
            del report.wasxfail
        if judgement.verdict == Verdict.FAULT and not report.failed:
            report.outcome, report.longrepr = "failed", _explanation(judgement)
        elif judgement.verdict == Verdict.FAULT and str(judgement.run) not in str(raised):
            report.longrepr = (
                f"{_explanation(judgement)}\n\nThe test went on, and then failed:\n\n{report.longreprtext}"
            )
        elif judgement.verdict == Verdict.NOT_COMPILED:
            report.user_properties.append((NOT_COMPILED, judgement.reason))
        elif judgement.verdict == Verdict.UNSUPPORTED:
            report.user_properties.append((NOT_MODELLED, judgement.reason))
            if self._fails_the_run(judgement):
                report.outcome, report.longrepr = "failed", judgement.reason
            else:
                path, line, _ = item.reportinfo()
                report.outcome, report.longrepr = "skipped", (str(path), (line or 0) + 1, judgement.reason)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._late += getattr(node, "workeroutput", {}).get(_LATE, [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Judge the launches of threads and processes that the last tests left running."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._expectations and session.exitstatus == pytest.ExitCode.OK and time.monotonic() < deadline:
            children = [child for child in multiprocessing.active_children() if not _is_idle(child)]
            if not children and not any(map(_is_at_work, set(threading.enumerate()) - self._threads_before)):
                break
            time.sleep(0.01)
        if self._fails_the_run(judgement := self._judge(None)):
            self._late.append(_explanation(judgement))
        getattr(self._config, "workeroutput", {})[_LATE] = self._late
        if self._late and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        for outcome, letter in [(NOT_MODELLED, "n"), (NOT_COMPILED, "c")]:
            if property_of(report, outcome):
                return outcome, letter, outcome.upper()
        return None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for outcome, culprit in [(NOT_MODELLED, "tiletime"), (NOT_COMPILED, "the framework")]:
            if reports := terminalreporter.stats.get(outcome):
                terminalreporter.section(f"{outcome} by {culprit}")
                for report in reports:
                    terminalreporter.line(f"{report.nodeid}: {property_of(report, outcome)}")
        if self._late:
            terminalreporter.section("launches that failed after the last test", red=True)
            terminalreporter.line("\n\n".join(self._late))
