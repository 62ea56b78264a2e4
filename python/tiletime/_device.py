"""Simulated devices, and the record of their launches."""

from __future__ import annotations

import base64
import contextlib
import contextvars
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _children, _frameworks, _native
from ._clock import Clock
from ._errors import mark_compiler_error
from ._patches import Patches
from ._results import OperatorCall, Run, read_run

_lock = threading.RLock()
_active: list[Device] = []
"""The devices whose blocks have begun, outermost first. They serve every thread, as a card does."""
_log: _children.Log | None = None
"""Where child processes report their launches, while any device is active."""
_patches = Patches()
_clock = Clock()
_trial: contextvars.ContextVar[Device | None] = contextvars.ContextVar("trial", default=None)


class History:
    """What a series of launches leaves for the next one."""

    def __init__(self) -> None:
        self.card = _native.Card()
        self.unknown: set[Any] = set()
        """What `_unknown` remembers of the outputs that they did not compute."""
        self.assumed: list[str] = []
        """What the host's work has relied on. Each later launch lists it."""

    def assume(self, message: str) -> None:
        if message not in self.assumed:
            self.assumed.append(message)


class Device:
    """While its `with` block lasts, launches run on the simulator. `tiletime.device` makes one."""

    def __init__(
        self,
        chip: _native.Chip | None,
        options: _native.Options,
        on_run: Callable[[Run], None] | None = None,
        *,
        card: bool = False,
        this_thread_only: bool = False,
    ) -> None:
        """`this_thread_only` includes the threads that this one starts."""
        self._runs: list[Run] = []
        self._calls: list[tuple[str, float | None, int]] = []
        """Each call of an operator: its name, its time, and the number of runs before it."""
        self._options = options
        self._wants = options.wants
        self._chip = chip
        self._on_run = on_run
        self._timeline: bool | None = None
        self._keeps_inputs: bool | None = None
        self._card = card
        self._thread = threading.current_thread() if this_thread_only else None
        self._history = History()
        self._id = os.urandom(8).hex()
        self._process: int | None = os.getpid()
        """The process that collects its runs."""

    @property
    def runs(self) -> list[Run]:
        """One entry for each launch in the block, in order: failed ones, and those of inner blocks, of other threads
        and of child processes included."""
        collect()
        return self._runs

    @runs.setter
    def runs(self, runs: list[Run]) -> None:
        collect()
        self._runs, self._calls = runs, []

    @property
    def values(self) -> bool:
        """Whether launches compute all values."""
        return self._options.values

    @property
    def checks(self) -> bool:
        """Whether launches run the sanitizer."""
        return self._options.checks

    def __enter__(self) -> Device:
        global _log
        with _lock:
            if not _active:
                _frameworks.install(self._card)
                _patches.apply([(threading.Thread, "start", _passing_on_devices(threading.Thread.start))])
                _log = _log or _children.Log()
            if self._process is not None:
                self._process = os.getpid()
            _active.append(self)
        return self

    def __exit__(self, kind: object = None, error: object = None, frames: object = None) -> None:
        global _log
        _frameworks.add_cure(error)
        with _lock:
            collect()
            del _active[max(at for at, entered in enumerate(_active) if entered is self)]
            self._history = History()
            if not _active and _log:
                _frameworks.uninstall()
                _patches.undo()
                _log.close()
                _log = None

    def _add_call(self, name: str, time_us: float | None) -> None:
        self._calls.append((name, time_us, len(self._runs)))

    def _steps(self) -> list[Run | OperatorCall]:
        """Its runs and its calls of operators, in order."""
        calls = [(after, OperatorCall(name, time_us)) for name, time_us, after in self._calls]
        steps: list[tuple[int, Run | OperatorCall]] = [*calls, *enumerate(self.runs)]
        return [step for _, step in sorted(steps, key=lambda numbered: numbered[0])]

    def _add(self, run: Run, exported: bytes | None) -> None:
        self._runs.append(run)
        if self._process != os.getpid():
            return
        if exported is not None and self is _active[0]:
            self._options.adopt(run.to_json(), exported)
        if self._on_run:
            self._on_run(run)


def device(
    chip: str | os.PathLike[str] | None = None,
    values: bool | None = None,
    checks: bool | None = None,
    *,
    allow: Iterable[str] = (),
    deny: Iterable[str] = (),
    needless_sync: bool | None = None,
    numerics: bool | None = None,
    timeline: bool | None = None,
    keep_inputs: bool | None = None,
    threads: int | None = None,
    warm: bool | None = None,
    tune: bool | Iterable[str] = False,
) -> Device:
    """A simulated chip, for a `with` block.

    `chip` is a built-in name or the path of a model file. Without one, launches use the chip of the block around this
    one, or else their framework's default. `values=False` computes only what addresses and branches need, and leaves
    outputs untouched. `checks=False` skips the sanitizer. Findings with a code in `allow` are not reported, and those
    with one in `deny` are errors. `needless_sync=True` also looks for barriers and flags that order nothing.
    `timeline` says whether runs keep their events for `Run.report`; by default they do in a notebook. `threads` is the
    most host threads that a launch uses; by default, one for each core. No result depends on it.
    `numerics=True` counts what each line loses to overflow and rounding, in `Run.numerics`. `keep_inputs` says whether
    runs keep a copy of their inputs for `Run.why`; by default recent launches do, up to 2 MiB each.
    Launches follow one another, and the first is cold. `warm=True` times each as a repeat, with its code and tensors in
    L2, and `warm=False` each as the first. `tune=True` compiles and times nearby values of compile-time parameters,
    and opens each run's advice with the best; it may also list the parameters.

    Under `tiletime run` and `pytest --tiletime`, an option that is not given is the command's.
    """
    if threads is not None and threads < 1:
        raise ValueError(f"`threads` must be at least 1, not {threads}")
    options = command_options().changed(
        values=values,
        checks=checks,
        allow=_names(allow),
        deny=_names(deny),
        needless_sync=needless_sync,
        numerics=numerics,
        threads=threads,
        warm=warm,
        tune=None if tune is False else [] if tune is True else _names(tune),
    )
    npu = Device(None if chip is None else _native.Chip(os.fspath(chip)), options)
    npu._timeline, npu._keeps_inputs = timeline, keep_inputs
    return npu


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@functools.cache
def _built_in(name: str) -> _native.Chip:
    return _native.Chip(name)


def _passing_on_devices(start: Callable[[threading.Thread], None]) -> Callable[[threading.Thread], None]:
    @functools.wraps(start)
    def wrapper(thread: threading.Thread) -> None:
        vars(thread)["_tiletime_devices"] = [entered._id for entered in _serving()]
        start(thread)

    return wrapper


def _serving() -> list[Device]:
    """A thread that native code started, such as autograd's, works for whichever thread waits for it."""
    if alone := _trial.get():
        return [alone]
    devices = _active.copy()
    for entered in devices:
        if entered._thread is not None:
            break
    else:
        return devices
    thread = threading.current_thread()
    inherited, is_native = vars(thread).get("_tiletime_devices", ()), isinstance(thread, threading._DummyThread)
    return [it for it in devices if it._thread in (None, thread) or it._id in inherited or is_native]


def _unlock_after_fork() -> None:
    """Another thread may have held the lock, and the child has no such thread."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_unlock_after_fork)


def command_options() -> _native.Options:
    """The options of `tiletime run` or `pytest --tiletime`, or else the defaults."""
    with _lock:
        return _active[0]._options if _active and _active[0]._card else _native.Options()


def current_options() -> _native.Options:
    devices = _serving()
    return devices[-1]._options if devices else _native.Options()


def chosen_chip() -> _native.Chip | None:
    """That of the innermost device that names one."""
    for entered in reversed(_serving()):
        if entered._chip:
            return entered._chip
    return None


def keeps_inputs() -> bool | None:
    """What the innermost device that has an opinion says."""
    return next((it._keeps_inputs for it in reversed(_serving()) if it._keeps_inputs is not None), None)


def settings(default_chip: str) -> tuple[_native.Chip, _native.Options]:
    """The chip and the options for a launch that begins now."""
    return chosen_chip() or _built_in(default_chip), current_options()


def history() -> History:
    """What the launches before this one have left."""
    devices = _serving()
    return devices[-1]._history if devices else History()


def keeping(options: _native.Options) -> tuple[_native.Options, _native.Keeper | None]:
    """The options for a launch that begins now, with a keeper if it cannot simply feed the command's files."""
    with _lock:
        collect()  # The files number launches in their order.
        chosen = [entered._timeline for entered in _active if entered._timeline is not None]
        keeps_timeline = chosen[-1] if chosen else "ipykernel" in sys.modules
        is_child = bool(_active) and _active[0]._process != os.getpid()
        timeline, recording = _active[0]._wants if _active else (False, False)
    if keeps_timeline or (is_child and (timeline or recording)):
        return options.keeping(keeps_timeline or timeline, recording)
    return options, None


def record(run: Run) -> None:
    """Add a run to every device that serves this thread, in whichever process it was entered."""
    global _clock
    # A hook records a kernel that did not compile while it handles the compiler's error.
    if run.status == "not-compiled" and (error := sys.exc_info()[1]):
        mark_compiler_error(error)
    with _lock:
        collect()
        _clock = _clock if in_trial() else _clock.after(run)
        devices = list(dict.fromkeys(_serving()))
        exported = run._keeper.export() if run._keeper and devices and any(devices[0]._wants) else None
        for entered in devices:
            entered._add(run, exported)
        kept = exported and base64.b64encode(exported).decode()
        _tell_parents(devices, results=run.to_json(), sources=run._sources, kept=kept)


def record_operator(call: OperatorCall) -> None:
    global _clock
    with _lock:
        _clock = _clock.after(call)
        devices = list(dict.fromkeys(_serving()))
        for entered in devices:
            entered._add_call(call.kernel, call.time_us)
        _tell_parents(devices, call=[call.kernel, call.time_us])


def _tell_parents(devices: list[Device], **message: object) -> None:
    if _log and (ids := [entered._id for entered in devices if entered._process != os.getpid()]):
        _log.append({"devices": ids, **message})


def collect() -> None:
    """Add the runs that child processes have reported to the devices of this one."""
    with _lock:
        if not (_log and _log.has_news()):
            return
        ours = [entered for entered in dict.fromkeys(_active) if entered._process == os.getpid()]
        for message in _log.news() if ours else ():
            devices = [entered for entered in ours if entered._id in message["devices"]]
            if "call" in message:
                for entered in devices:
                    entered._add_call(*message["call"])
            elif devices:
                run = read_run(message["results"], message["sources"])
                for entered in devices:
                    entered._add(run, message["kept"] and base64.b64decode(message["kept"]))


def wait_for_other_threads() -> None:
    """Do what Python does first at its end, as threads and pools may still launch. No pool takes work afterwards."""
    threading._shutdown()  # type: ignore[attr-defined]


def outermost_id() -> str | None:
    """Two processes that give the same answer report to the same device."""
    return next((entered._id for entered in _serving()), None)


def address_of(entered: Device) -> dict[str, Any]:
    """What another process needs to report to an active device."""
    return {"id": entered._id, "wants": entered._wants, "log": _log and _log.path}


def stand_in_for(address: dict[str, Any], chip: _native.Chip | None, options: _native.Options) -> Device:
    """An outermost device with the card, whose runs go to the device of another process."""
    global _log
    _log, remote = _children.Log(address["log"]), Device(chip, options, card=True)
    remote._id, remote._wants, remote._process = address["id"], tuple(address["wants"]), None
    return remote


def clock() -> Clock:
    """The simulated time of all launches and operators so far."""
    return _clock


def listener() -> Device:
    """A device that sees this thread's launches, and changes nothing about them."""
    npu = Device(None, current_options(), this_thread_only=True)
    npu._history = history()
    return npu


@contextlib.contextmanager
def trial(options: _native.Options) -> Iterator[list[Run]]:
    """Give the runs of launches that the user did not ask for. No device, file or clock learns of them."""
    alone = Device(chosen_chip(), options)
    token = _trial.set(alone)
    try:
        yield alone._runs
    finally:
        _trial.reset(token)


def in_trial() -> bool:
    return _trial.get() is not None


def measure(call: Callable[[], object]) -> tuple[float, list[Run]]:
    """The microseconds and the launches of one `call`, for a benchmark helper to report. Those helpers clear L2 before
    each call, so one call from a cold card will do."""
    with Device(None, current_options(), this_thread_only=True) as npu:
        call()
    return functools.reduce(Clock.after, npu._steps(), Clock()).microseconds_since(Clock()), npu.runs
