"""Runs the vendor's compiler with no CANN, and ends it at final HIVM.

The vendor's own code chooses every pass and flag. Only the call of `bishengir-compile` is replaced, along with the
questions that the compiler asks about its installation. The result must never reach a real card, so Triton's cache
lies in a folder that lasts as long as this process.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from triton import knobs
from triton.backends.ascend import block_batching, block_batching_worker, compiler, utils
from triton.backends.ascend.block_batching_vendor import classify_vendor_failure
from triton.compiler.compiler import AsmDict, ASTSource
from triton.runtime import cache

from .. import _native
from .._errors import UnsupportedError
from .._patches import Patch
from . import back_end, expressions, grid, tools
from .back_end import Binary, CompilerError
from .importing import VERSION
from .target import current_chip

CANN_VERSION = (9, 2, 0)
"""The toolkit that goes with the wheel. With an older one the compiler picks other library functions."""

_MACHINE_CODE_FLAGS = ("--enable-debug-info", "--save-temps", "--mlir-print-")


@dataclass
class Compilation:
    """What the stages of one compilation tell each other."""

    name: str
    chip: _native.Chip
    source: str = ""
    """Triton's IR before any optimisation."""
    emulates_buffers: bool = False


_lock = threading.RLock()
_current: Compilation | None = None


@contextlib.contextmanager
def compiling(compilation: Compilation) -> Iterator[None]:
    """One thread compiles at a time, as a process cannot be copied while another thread is inside the compiler."""
    global _current
    with _lock:
        outer, _current = _current, compilation
        try:
            yield
        finally:
            _current = outer


def target_chip() -> _native.Chip:
    """The chip that the compiler's questions are about."""
    with _lock:
        return _current.chip if _current else current_chip()


def _noting_source(make_ttir: Callable[..., Any]) -> Callable[..., Any]:
    def stage(module: Any, metadata: dict[str, Any], options: Any) -> Any:
        if options.is_pure_simt:
            raise UnsupportedError('compile_mode="simt_only", which has no HIVM stage,')
        if _current and not _current.source:
            _current.source = str(module)
        return make_ttir(module, metadata, options)

    return stage


def _isolated(to_linalg: Callable[..., Any]) -> Callable[..., Any]:
    def stage(module: Any, metadata: dict[str, Any], options: Any, **choices: Any) -> Any:
        if _current is None:
            return to_linalg(module, metadata, options, **choices)
        # The back end ignores this attribute, and the option is what the vendor's page describes.
        if "hivm.disable_auto_sync" in str(module):
            metadata["disable_auto_inject_block_sync"] = True
        work = lambda: (to_linalg(module, metadata, options, **choices), metadata)  # noqa: E731
        outcome, result = tools.in_process_of_its_own("Triton's adapter", work)
        if outcome.status != 0:
            raise CompilerError(outcome)
        print(end=outcome.log, file=sys.stderr)
        metadata.update(result[1])
        return result[0]

    return stage


def _run_back_end(
    command: Sequence[str], _environment: object, options: Any, metadata: Any, _folder: str, output: str, **kinds: bool
) -> Any:
    assert _current is not None
    _, path, *flags, _, _ = command
    flags = [flag for flag in flags if not flag.startswith(_MACHINE_CODE_FLAGS)]
    try:
        made = back_end.compile_linalg(Path(path).read_text(), _current.source, flags, f"<{_current.name}>")
    except CompilerError as error:
        failure = subprocess.CalledProcessError(error.outcome.status or 1, command, "", error.outcome.log)
        report = metadata.get("block_batching")
        if report and (decline := classify_vendor_failure(failure, report, options, **kinds)):
            return decline
        if error.unplaced:
            error.unplaced += expressions.alias(error.unplaced)
        raise
    made = dataclasses.replace(
        made,
        hivm=grid.alias(metadata) + made.hivm + expressions.alias(made.hivm),
        emulates_buffers=_current.emulates_buffers,
        makes_pointers="tt.int_to_ptr" in _current.source,
    )
    Path(output).write_bytes(made.to_bytes())
    return subprocess.CompletedProcess(command, 0, made.log.encode(), b"")


def _run_worker(command: Sequence[str], _folder: Path, _seconds: float) -> str:
    """The vendor tries block batching in a new interpreter, which would lack these patches."""

    def work() -> None:
        sys.argv = ["worker", command[-1]]
        block_batching_worker._worker()

    with _lock:
        outcome, _ = tools.in_process_of_its_own("Triton's block batching", work)
    if outcome.status != 0:
        kind = "Timeout" if outcome.status is None else "Signal"
        raise block_batching_worker.BatchCompileError(f"{outcome.headline}\n{outcome.log}", kind=kind)
    return outcome.log


def _with_file(hash_source: Callable[[Any], str]) -> Callable[[Any], str]:
    def digest(source: Any) -> str:
        """Triton's key leaves out the kernel's file, which findings name."""
        file = source.fn.fn.__code__.co_filename
        return hashlib.sha256(f"{hash_source(source)} {file!r}".encode()).hexdigest()

    return digest


def _installation_key() -> str:
    emulates = _current is not None and _current.emulates_buffers
    return f"tiletime {target_chip().core_counts} {back_end.environment_flags()} {emulates}"


def _with_hivm(missing: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    return lambda asm, stage: Binary.from_bytes(asm["npubin"]).hivm if stage == "hivm" else missing(asm, stage)


@functools.cache
def _cache_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tiletime-triton-", ignore_cleanup_errors=True)


class _CacheKnobs(type(knobs.cache)):  # type: ignore[misc]  # Triton has no type information.
    """Ignores every setting that would send the cache elsewhere."""

    manager_class = remote_manager_class = None
    dir = ""


def patches() -> Iterator[Patch]:
    _CacheKnobs.dir = _cache_folder().name
    yield knobs.cache, "__class__", _CacheKnobs
    yield utils, "get_cann_version", lambda: CANN_VERSION
    yield compiler, "get_cann_version_file_hash", _installation_key
    # These two hash hundreds of megabytes to learn the release.
    yield cache, "triton_key", lambda: VERSION
    yield compiler, "_batching_backend_revision", lambda _: VERSION
    yield ASTSource, "hash", _with_file(ASTSource.hash)
    yield compiler, "_serialize_module", lambda module, _: str(module)
    yield compiler, "make_ttir", _noting_source(compiler.make_ttir)
    yield compiler, "ttir_to_linalg", _isolated(compiler.ttir_to_linalg)
    yield compiler, "_run_vendor_npubin", _run_back_end
    yield compiler, "rewrite_debug_line", lambda binary, **_: binary
    yield block_batching_worker, "_run_isolated", _run_worker
    # Both would need torch. No stream is ever being captured, and a faster binder saves only the host's time.
    yield block_batching, "_capture_state", lambda: False
    yield block_batching, "_make_warm_binding", lambda *_: None
    yield AsmDict, "__missing__", _with_hivm(AsmDict.__missing__)
