"""The pytest plugin: with `--tiletime=CHIP`, tests that were written for a card run on the simulator."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

from .. import _native
from .._device import Device, History
from .._results import Run
from .._session import session
from .journal import Journal
from .outcomes import Outcomes
from .sample import Sample

_DEVICE = pytest.StashKey[Device]()
_UNJUDGED = pytest.StashKey[list[Run]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tiletime")
    group.addoption(
        "--tiletime", metavar="CHIP", help="launch kernels on this simulated chip; `auto` for each framework's default"
    )
    for verb, effect in [("allow", "do not report findings with this code"), ("deny", "treat this code as an error")]:
        group.addoption(f"--tiletime-{verb}", metavar="CODE", action="append", default=[], help=effect)
    group.addoption(
        "--tiletime-allow-not-modelled",
        action="store_true",
        help="do not fail the run for tests that use something that is not modelled",
    )
    group.addoption("--tiletime-sample", metavar="N[:SEED]", help="run a seeded random sample of N of the tests")
    group.addoption(
        "--tiletime-journal", metavar="PATH", help="keep each test's outcome here, and leave out those that have passed"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may import a framework, or ask whether there is a card."""
    _plug_in(early_config, early_config.known_args_namespace)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    _plug_in(config, config.option)
    config.pluginmanager.register(Outcomes(config, config.stash.get(_UNJUDGED, None)))
    if config.option.tiletime_sample is not None:
        config.pluginmanager.register(Sample(config.option.tiletime_sample))
    if config.option.tiletime_journal is not None:
        config.pluginmanager.register(Journal(config, config.option.tiletime_journal))


def _plug_in(config: pytest.Config, given: Any) -> None:
    if given.tiletime is None or _DEVICE in config.stash:
        return
    stack, unjudged = contextlib.ExitStack(), config.stash.setdefault(_UNJUDGED, [])
    try:
        chip = None if given.tiletime == "auto" else given.tiletime
        options = _native.Options(allow=given.tiletime_allow, deny=given.tiletime_deny)
        config.stash[_DEVICE] = stack.enter_context(session(chip, options, unjudged.append))
    except (ValueError, OSError) as error:
        raise pytest.UsageError(f"--tiletime: {error}") from None
    config.add_cleanup(stack.close)


def pytest_report_header(config: pytest.Config) -> str | None:
    return f"tiletime {_native.VERSION}: {config.option.tiletime}" if _DEVICE in config.stash else None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if device := item.config.stash.get(_DEVICE, None):
        device.runs, device._history = [], History()


@pytest.fixture
def tiletime_runs(request: pytest.FixtureRequest) -> Iterator[list[Run]]:
    """The runs of this test's launches so far. Without `--tiletime`, the test gets a device of its own."""
    if device := request.config.stash.get(_DEVICE, None):
        yield device.runs
        return
    with Device(None, _native.Options()) as device:
        yield device.runs
