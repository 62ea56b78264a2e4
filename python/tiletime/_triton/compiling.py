"""`triton.compile`: records a kernel that does not compile as a run, with the faults that say why."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from triton.backends.ascend import block_batching_worker
from triton.compiler import compiler
from triton.compiler.errors import MLIRCompilationError

from .. import _device, _launch
from .._errors import KernelFault, UnsupportedError
from .._patches import Patch, Patches
from .._results import Run, read_run
from . import extensions, toolchain, tools, tuning
from .back_end import CompilerError
from .target import chip_for, current_chip, default_chip
from .toolchain import Compilation


class RejectedFault(KernelFault, MLIRCompilationError):  # type: ignore[misc]  # Triton has no type information.
    """The compiler rejected a kernel for a reason that is a finding. Triton's tuners skip their own error type."""

    def __init__(self, run: Run, message: str = "") -> None:
        RuntimeError.__init__(self, run)
        # The vendor's tuner of UB looks for the compiler's own words.
        self.run, self.stage_name, self.message = run, "tiletime", f"{run}\n{message}".strip()

    def __str__(self) -> str:
        return self.message


def _cause(error: Exception) -> BaseException:
    """Triton wraps whatever a stage raises."""
    ours = isinstance(error.__cause__, CompilerError | UnsupportedError | ValueError)
    return error.__cause__ if isinstance(error, MLIRCompilationError) and ours and error.__cause__ else error


@contextlib.contextmanager
def _recording_failures(name: str, arch: str) -> Iterator[Compilation]:
    with _launch.recording_refusals(name, default_chip()):
        compilation = Compilation(name, chip_for(arch))
        try:
            with toolchain.compiling(compilation):
                yield compilation
        except Exception as error:
            if tools.in_child:
                raise
            cause = _cause(error)
            if isinstance(cause, UnsupportedError):
                raise cause from None
            if isinstance(cause, CompilerError):
                message, results = cause.explain(name, compilation.chip)
            else:
                message, results = "", compilation.chip.not_compiled(name, str(error))
            run = read_run(results, {})
            if not tuning.takes_failure(run, message or error):
                _device.record(run)
            if any(finding.severity == "error" for finding in run.findings):
                raise RejectedFault(run, message) from None
            if message:
                raise MLIRCompilationError("tiletime", f"{message}\n") from None
            raise


def _failed_on_buffers(error: Exception) -> bool:
    cause = _cause(error)
    is_rejected = isinstance(cause, CompilerError) and not cause.unplaced and not tools.in_child
    return is_rejected and extensions.converts_buffers(getattr(cause, "linalg", None) or "")


def _recorded(compile: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(source: Any, target: Any = None, *rest: Any) -> Any:
        name = getattr(source, "name", None) or os.path.basename(source)
        with _recording_failures(name, target.arch if target else "") as compilation:
            try:
                return compile(source, target, *rest)
            except MLIRCompilationError as error:
                if not _failed_on_buffers(error):
                    raise
                compilation.emulates_buffers = True
                with Patches() as patches, contextlib.suppress(Exception):
                    patches.apply(extensions.emulated_buffers())
                    return compile(source, target, *rest)
                raise

    return lambda src, target=None, options=None, _env_vars=None: wrapper(src, target, options, _env_vars)


def _recorded_front_end(freeze: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(backend: Any, source: Any, *rest: Any, **options: Any) -> Any:
        with _recording_failures(source.name, backend.target.arch or current_chip().name):
            return freeze(backend, source, *rest, **options)

    return wrapper


def patches() -> Iterator[Patch]:
    yield compiler, "_compile", _recorded(compiler._compile)
    # Block batching runs the front end before it compiles.
    yield block_batching_worker, "_freeze_source", _recorded_front_end(block_batching_worker._freeze_source)
