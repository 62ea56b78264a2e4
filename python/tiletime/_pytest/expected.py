"""Faults that a test expects, with `pytest.raises(tiletime.KernelFault)`."""

from __future__ import annotations

import functools
from typing import Any

import pytest

from .._errors import KernelFault, UnsupportedError
from .._patches import Patches
from .._results import Run


class Expectations:
    """A test that names one of our errors asserts what the simulator finds, and passes if it is right. A broader type
    does not count, since a card raises nothing for a race; except where the compiler rejects the kernel, as it would
    there."""

    def __init__(self, config: pytest.Config) -> None:
        self._made: list[tuple[bool, Any]] = []
        """Whether each call named one of our errors, and what it returned."""
        patches, raises = Patches(), pytest.raises

        @functools.wraps(raises)
        def noting(*args: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            expected = args[0] if args else options.get("expected_exception")
            kinds = expected if isinstance(expected, tuple) else (expected,)
            self._made.append((KernelFault in kinds or UnsupportedError in kinds, raises(*args, **options)))
            return self._made[-1][1]

        patches.apply([(pytest, "raises", noting)])
        config.add_cleanup(patches.undo)

    def take(self) -> list[Run]:
        """The runs whose errors were expected since the last call."""
        runs = []
        while self._made:
            is_named, context = self._made.pop()
            # `ExceptionInfo.value` asserts that something was raised.
            _, error, _ = getattr(getattr(context, "excinfo", context), "_excinfo", None) or (None, None, None)
            run = error.run if isinstance(error, KernelFault | UnsupportedError) else None
            if run and (is_named or run.status == "not-compiled"):
                runs.append(run)
        return runs
