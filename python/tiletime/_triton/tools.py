"""Runs the compiler's programs and passes. They can crash or hang, so each gets a process and a time limit."""

from __future__ import annotations

import contextlib
import faulthandler
import math
import os
import pickle
import resource
import selectors
import signal
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from .importing import folder

GENERIC_FORM = ("--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope")

_DEFAULT_SECONDS = 120.0
_MAX_SECONDS = 1e6
_INPUT = "tiletime-input.mlir"

in_child = False
"""Whether this process is one that `in_process_of_its_own` made."""


@dataclass(frozen=True)
class Outcome:
    """How one of the compiler's processes ended."""

    program: str
    status: int | None
    """The exit status, minus the signal that ended it, or `None` if it ran out of time."""
    log: str

    @property
    def headline(self) -> str:
        """The first line of an error about it."""
        if self.status is None:
            limit = "TILETIME_COMPILE_TIMEOUT sets the limit"
            return f"{self.program} did not finish in {_time_limit():g} s and was stopped; {limit}"
        if self.status < 0:
            cause = signal.strsignal(-self.status)
            return f"{self.program} crashed ({cause}). That is a fault of the compiler; try another form."
        return f"{self.program} rejected the kernel:"


def _time_limit() -> float:
    text = os.environ.get("TILETIME_COMPILE_TIMEOUT") or str(_DEFAULT_SECONDS)
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise ValueError(f"TILETIME_COMPILE_TIMEOUT must be a number of seconds above 0, not `{text}`")
    return min(seconds, _MAX_SECONDS)


def _read(pipe: int, is_enough: Callable[[bytearray], bool] = lambda _: False) -> tuple[str, bool]:
    """What a pipe gives until it closes or that is enough, and whether this was within the time limit."""
    deadline, data = time.monotonic() + _time_limit(), bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while in_time := time.monotonic() < deadline and bool(selector.select(deadline - time.monotonic())):
            data += (chunk := os.read(pipe, 1 << 16))
            if not chunk or is_enough(data):
                break
    return data.decode(errors="replace"), in_time


def quoted(text: str) -> str:
    """A string as MLIR prints it."""
    data = os.fsencode(text).replace(b"\\", b"\\\\")
    return '"' + "".join(chr(byte) if 32 <= byte < 127 and byte != ord('"') else f"\\{byte:02X}" for byte in data) + '"'


def program_path(name: str) -> str:
    return str(folder() / "backends" / "ascend" / "bishengir" / "bin" / name)


def run(
    name: str, text: str, flags: Sequence[str], file: str, is_enough: Callable[[bytearray], bool] = lambda _: False
) -> Outcome:
    """Run a program of the back end on `text`, and stop it once its output `is_enough`.

    Ops without a location of their own get their place in `text`, under the name `file`.
    """
    with tempfile.TemporaryDirectory(prefix="tiletime-") as scratch:
        with open(os.path.join(scratch, _INPUT), "w", encoding="utf-8") as copy:
            copy.write(text)
        with subprocess.Popen(
            [program_path(name), _INPUT, *flags],
            cwd=scratch,
            # Without a PATH it does not go on to machine code where CANN is installed.
            env=os.environ | {"PATH": scratch, "TMPDIR": scratch, "LLVM_DISABLE_SYMBOLIZATION": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout is not None
            stop = True
            try:
                log, in_time = _read(process.stdout.fileno(), is_enough)
                stop = not in_time or is_enough(bytearray(log.encode()))
            finally:
                if stop:
                    process.kill()
    log = log.replace(quoted(_INPUT), quoted(file)).replace(_INPUT, file)
    return Outcome(name, process.returncode if in_time else None, log)


def reprint(text: str, file: str, flags: Sequence[str] = GENERIC_FORM) -> Outcome:
    """The same module in another form, with a location on each op."""
    return run("bishengir-opt", text, flags, file)


def _serve(work: Callable[[], object], log: int, result: int) -> NoReturn:
    global in_child
    in_child, status = True, 1
    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with open(log, "w", buffering=1) as printed, contextlib.redirect_stdout(printed):
            with contextlib.redirect_stderr(printed), open(result, "wb") as file:
                pickle.dump(work(), file)
            status = 0
    except Exception as error:
        os.write(2, f"error: {error}\n".encode())
    finally:
        os._exit(status)


def in_process_of_its_own(name: str, work: Callable[[], object]) -> tuple[Outcome, Any]:
    """Call passes that are linked into Triton, in a copy of this process. Also gives their result, if they have one."""
    with tempfile.TemporaryFile() as result:
        reading, writing = os.pipe()
        with warnings.catch_warnings():
            # The child uses only the compiler, and callers hold the lock that keeps other threads out of that.
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
        if child == 0:
            _serve(work, writing, result.fileno())
        os.close(writing)
        in_time = False
        try:
            log, in_time = _read(reading)
        finally:
            os.close(reading)
            if not in_time:
                os.kill(child, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        result.seek(0)
        return Outcome(name, status if in_time else None, log), pickle.load(result) if status == 0 else None
