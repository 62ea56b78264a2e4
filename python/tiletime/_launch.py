"""Kernels, and the one path by which every framework launches them."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from . import _device, _native, _tuning, _why
from ._errors import KernelFault, UnsupportedError
from ._results import Assumption, Run, Site, read_run

GRID = ("grid.x", "grid.y", "grid.z")
"""The scalar parameters that hold a Triton kernel's grid. Each defaults to 1."""
_NOTHING_DERIVED = "the host derived no index, size or count from outputs that were not computed"


class Kernel:
    """A verified kernel. `open_kernel` and `parse_kernel` make one."""

    def __init__(self, native: _native.Kernel, sources: dict[str, str]) -> None:
        self._native = native
        self._sources = sources

    @property
    def name(self) -> str:
        """The name that its runs carry."""
        return self._native.name

    @property
    def parameters(self) -> list[str]:
        """The names of its tensors and then of its scalars: the order of positional arguments."""
        return [name for name, _ in self._native.tensors] + self._native.scalars

    def __call__(self, /, *positional: object, **named: object) -> Run:
        """Launch on the active device, or on the kernel's default chip. Tensors are updated in place."""
        return self.launch(self._by_name(positional, named))

    def _by_name(self, positional: Sequence[object], named: dict[str, object]) -> dict[str, object]:
        parameters = self.parameters
        if len(positional) > len(parameters):
            raise TypeError(f"`{self.name}` takes {len(parameters)} arguments, but got {len(positional)}")
        arguments = dict(zip(parameters, positional, strict=False))
        if twice := sorted(arguments.keys() & named.keys()):
            raise TypeError(f"`{self.name}` got `{twice[0]}` twice")
        return arguments | named

    def launch(self, arguments: Mapping[str, object], blocks: int | None = None) -> Run:
        """Launch with arguments by name, and optionally on another number of blocks than the kernel states."""
        return launch(self, arguments, blocks=blocks)

    def __repr__(self) -> str:
        return f"<tiletime.Kernel {self.name}({', '.join(self.parameters)})>"


def open_kernel(path: str | os.PathLike[str], *more: str | os.PathLike[str], **settings: Any) -> Kernel:
    """Load a `.tile` file, TileLang's hand-off (`.json`), Triton's output (`.mlir`) or Ascend C (`.asc`, `.cpp`).

    Ascend C takes further files, and the settings `name`, `include`, `define`, `std` and `auto_sync`. A malformed file
    raises `ValueError`.
    """
    if _native.AscendC.is_source(path):
        from ._ascendc import AscendCKernel

        return AscendCKernel([path, *more], **settings)
    if more or settings:
        raise TypeError("further files and settings are for Ascend C")
    if chip := _native.Kernel.chip_to_compile_for(path):
        from ._triton.files import compile_file

        return Kernel(compile_file(path, _device.settings(chip)[0]), {})
    return Kernel(_native.Kernel.open(path), {})


def parse_kernel(text: str, file: str = "<kernel>") -> Kernel:
    """Load a kernel from text in the `.tile` language. Errors and findings name `file` as its source."""
    return Kernel(_native.Kernel.parse("tile", text, file), {file: text})


def load(
    format: str, text: str, *, chip: str = "ascend910b1", arguments: Sequence[str] | None = None, file: str = "<hivm>"
) -> Kernel:
    """Load a front end's hand-off: `format` is "tilelang", "hivm", "nki" or "tile".

    HIVM and NKI are lowered for the active device's chip, or else for `chip`. `arguments` names HIVM's run-time
    arguments, and `file` the text itself.
    """
    if format == "nki":
        return Kernel(_native.Kernel.from_nki(text, _device.settings(chip)[0]), {})
    if format == "hivm":
        return Kernel(_native.Kernel.from_hivm(text, file, _device.settings(chip)[0], arguments), {file: text})
    return parse_kernel(text) if format == "tile" else Kernel(_native.Kernel.parse(format, text, ""), {})


def launch(
    kernel: Kernel,
    arguments: Mapping[str, object],
    default_chip: str | None = None,
    blocks: int | None = None,
    spent_seconds: float = 0.0,
) -> Run:
    """Run a kernel on arrays and numbers by parameter name, update the arrays in place, and record the run.

    `spent_seconds` is our own earlier work on this launch, which counts in its `host_seconds`.
    """
    from ._binding import Binding  # NumPy is slow to import, and most commands do not need it.

    chip, options = _device.settings(default_chip or kernel._native.default_chip)
    options, keeper = _device.keeping(_tuning.with_advice(options))
    binding = Binding(kernel._native, arguments, options.values)
    assumed = [Assumption(message, []) for message in _assumed_of_the_host(arguments)]
    native = kernel._native.assuming(assumed) if assumed else kernel._native
    inputs = _why.keep(native, chip, binding, blocks, _device.keeps_inputs()) if options.values else None
    results, fates = native.launch(
        chip,
        binding.storages,
        binding.views,
        binding.scalars,
        blocks=blocks,
        options=options,
        card=_device.history().card,
        spent_seconds=spent_seconds,
    )
    run = read_run(results, kernel._sources, keeper, inputs)
    _device.record(run)
    binding.finish(fates)
    __tracebackhide__ = True  # pytest then shows the test's line, and not this function.
    if any(finding.severity == "error" for finding in run.findings):
        raise KernelFault(run)
    if run.status == "unsupported":
        raise UnsupportedError._of(run)
    return run


def _assumed_of_the_host(arguments: Mapping[str, object]) -> Iterator[str]:
    history = _device.history()
    yield from history.assumed
    if history.unknown:
        yield _NOTHING_DERIVED
    on_cpu = {name: value.is_cpu for name, value in arguments.items() if hasattr(value, "is_cpu")}
    if not all(on_cpu.values()):
        for name in filter(on_cpu.get, on_cpu):
            yield f"`{name}`, which is on the CPU, is pinned memory that the card can reach"


class Overflow(NamedTuple):
    """A compiler's account of buffers that do not fit a memory, in bytes."""

    memory: str
    needed: int
    available: int
    tiles: list[tuple[Site, int]]


@contextlib.contextmanager
def recording_refusals(
    kernel: str,
    default_chip: str,
    compiling: bool = False,
    explain: Callable[[Exception], Overflow | None] | None = None,
) -> Iterator[None]:
    """Record what stops `kernel` before it reaches the engine as a run, and let the exception pass.

    That is an `UnsupportedError`, or while `compiling` any exception of the framework's compiler. One that
    `explain` finds an overflow in is raised as a `KernelFault`.
    """
    try:
        yield
    except Exception as error:
        chip, _ = _device.settings(default_chip)
        if isinstance(error, UnsupportedError) and error.run is None:
            error.run = read_run(chip.unsupported(kernel, error.what, error.site), {})
            _device.record(error.run)
        elif compiling:
            overflow = explain(error) if explain else None
            # A failed check in a compiler's C++ puts its stack before the message.
            message = str(error).strip().splitlines()[-1] if overflow else str(error)
            run = read_run(chip.not_compiled(kernel, message, overflow), {})
            _device.record(run)
            if overflow:
                raise KernelFault(run) from None
        raise


def refuse(name: str, what: str, chip: _native.Chip) -> NoReturn:
    """Refuse something other than a kernel, such as an operator. It is recorded as a run, so that it counts even if the
    script catches the error."""
    site = None
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("tiletime", "torch"):
            site = frame.f_code.co_filename, line
            break
    run = read_run(chip.unsupported(name, what, site), {})
    _device.record(run)
    raise UnsupportedError._of(run)
