"""The `tiletime` command. Rust parses its arguments and writes its files; this module runs its scripts."""

from __future__ import annotations

import atexit
import functools
import os
import signal
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass

from . import _device, _frameworks, _native
from ._errors import KernelFault, UnsupportedError
from ._session import session
from ._terminal import Terminal
from ._verdict import Verdict, ending_of, judge


@dataclass(frozen=True)
class End:
    """How a script ended."""

    ending: Verdict | None
    """Its own fate, whatever its runs found, or None after Ctrl-C."""
    runs: list[str]
    calls: list[tuple[str, float | None, int]]
    output_errno: int | None


def main() -> int:
    """Run the command line, and return the exit status."""
    # If a standard stream is closed, the next file that is opened would get what is printed.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    # Python's own handler would wait for Rust to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["tiletime", *sys.argv[1:]], _run_script, _compile_file)


def _compile_file(path: str, chip: _native.Chip) -> _native.Kernel | str:
    """The kernel in an `.mlir` file that needs the compiler, or the results that say why there is none."""
    from ._triton.back_end import CompilerError
    from ._triton.files import compile_file

    name = os.path.splitext(os.path.basename(path))[0]
    try:
        return compile_file(path, chip)
    except CompilerError as error:
        return error.explain(name, chip)[1]
    except UnsupportedError as error:
        return chip.unsupported(name, error.what, error.site)


def _run_script(path: str, arguments: list[str], chip: str | None, options: _native.Options, colour: bool) -> End:
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    terminal, process = Terminal(colour), os.getpid()
    with session(chip, options, terminal.show) as npu:
        ending: Verdict | None = Verdict.PASSED
        _guard_abrupt_ends(npu, terminal)
        for stage in (functools.partial(_execute, path, arguments), _wind_down):
            try:
                stage()
            except BaseException as error:
                terminal.flush()
                ending = _explain(error)
            if ending is None:
                break
        terminal.flush()
        if os.getpid() != process:
            # A child of `os.fork` has come to the script's end. The files are its parent's to write.
            os._exit(ending != Verdict.PASSED)
    terminal.close(npu._calls, launched=bool(npu.runs))
    return End(ending, [run.to_json() for run in npu.runs], npu._calls, terminal.errno)


def _guard_abrupt_ends(npu: _device.Device, terminal: Terminal) -> None:
    """`os._exit` and `os.exec*` leave no time for a verdict, so a launch that has failed decides the status there."""
    process, leave = os.getpid(), os._exit

    def guarded(end: Callable[..., object], *arguments: object, **options: object) -> None:
        if os.getpid() == process:
            _device.collect()
            terminal.flush()
            if status := judge(npu.runs, None).verdict.status:
                leave(status)
        end(*arguments, **options)

    for name in ("_exit", "execv", "execve"):
        setattr(os, name, functools.partial(guarded, getattr(os, name)))


def _execute(path: str, arguments: list[str]) -> None:
    """Do what `python path arguments` does."""
    module = types.ModuleType("__main__")
    module.__file__ = os.path.abspath(path)
    sys.modules["__main__"], sys.argv = module, [path, *arguments]
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    with open(path, "rb") as file:
        code = compile(file.read(), module.__file__, "exec", dont_inherit=True)
    exec(code, vars(module))


def _wind_down() -> None:
    """Do what Python does at its end, as threads, pools, child processes and exit handlers may still launch."""
    _device.wait_for_other_threads()
    atexit._run_exitfuncs()


def _explain(error: BaseException) -> Verdict | None:
    """Say why a script stopped, and return its ending."""
    if isinstance(error, SystemExit):
        if error.code in (None, 0):
            return Verdict.PASSED
        print(
            f"the script exited with status {error.code}" if isinstance(error.code, int) else error.code,
            file=sys.stderr,
        )
        return Verdict.FAILED
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    if isinstance(error, KernelFault | UnsupportedError) and error.run:
        # Its summary is on the screen already, so only the script's own line is news.
        own = [frame for frame in traceback.extract_tb(frames) if frame.filename == os.path.abspath(sys.argv[0])]
        where = f" at {sys.argv[0]}:{own[-1].lineno}" if own else ""
        print(f"the script stopped{where}, in the launch of `{error.run.kernel}`", file=sys.stderr)
    else:
        _frameworks.add_cure(error)
        traceback.print_exception(type(error), error, frames)
    return None if isinstance(error, KeyboardInterrupt) else ending_of(error)
