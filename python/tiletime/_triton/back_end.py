"""Takes linalg through `bishengir-compile` to final HIVM, and keeps the result in the kernel cache."""

from __future__ import annotations

import dataclasses
import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from .. import _native
from .._cache import cached
from . import tools
from .importing import VERSION

_DUMP_HEADER = "// -----// IR Dump Before "
_MODULE_START, _MODULE_END = '\n"builtin.module"', "\n})"
_MAGIC = b"\x7fELF"
"""The vendor's block batching rejects a binary that starts otherwise."""
_REVIEWED_OPS = ("bufferization.to_memref", "memref.alloc", "tt.assert")
"""What makes Triton's unoptimised IR worth reading."""


class CompilerError(RuntimeError):
    """A stage of the compiler rejected a kernel, crashed or hung."""

    def __init__(self, outcome: tools.Outcome, linalg: str | None = None, unplaced: str | None = None) -> None:
        super().__init__(outcome.headline)
        self.outcome, self.linalg, self.unplaced = outcome, linalg, unplaced

    def explain(self, kernel: str, chip: _native.Chip) -> tuple[str, str]:
        """The whole message, and the results of a launch that did not compile."""
        stages = _native.Stages(self.outcome.log, linalg=self.linalg, unplaced=self.unplaced)
        return stages.rejection(self.outcome.headline, kernel, chip)


@dataclass(frozen=True)
class Binary:
    """What takes the place of a kernel's machine code. Its modules are in MLIR's generic form."""

    hivm: str
    log: str = ""
    linalg: str | None = None
    source: str | None = None
    emulates_buffers: bool = False
    makes_pointers: bool = False
    """Whether the kernel casts integers to pointers."""

    def to_bytes(self) -> bytes:
        return _MAGIC + json.dumps(dataclasses.asdict(self)).encode()

    @staticmethod
    def from_bytes(data: bytes) -> Binary:
        return Binary(**json.loads(data.removeprefix(_MAGIC)))

    def load(
        self, chip: _native.Chip, file: str, arguments: Sequence[str] | None = None, further_tensors: Sequence[str] = ()
    ) -> _native.Kernel:
        stages = _native.Stages(self.log, self.source, self.linalg)
        return stages.kernel(self.hivm, file, chip, arguments, further_tensors, self.emulates_buffers)


def environment_flags() -> list[str]:
    """Flags for the back end that the environment asks for."""
    flags = os.environ.get("TILETIME_BISHENGIR_FLAGS")
    return shlex.split(flags) if flags else []


def generic_form(text: str, file: str) -> str:
    reprinted = tools.reprint(text, file)
    if reprinted.status != 0:
        raise CompilerError(reprinted)
    return reprinted.log


def _has_dump(output: bytearray) -> bool:
    end = output.find(_MODULE_END.encode())
    return end >= 0 and output.find(b"\n", end + 1) >= 0


def _split(output: str) -> tuple[str, list[str]]:
    """The compiler's messages, and the modules that it dumped between them."""
    messages, *dumps = output.split(_DUMP_HEADER)
    modules = []
    for dump in dumps:
        module, end, rest = dump[dump.find(_MODULE_START) + 1 :].partition(_MODULE_END)
        last_line, _, after = rest.partition("\n")
        modules += [f"{module}{end}{last_line}\n"] if end else []
        messages += after
    return messages, modules


def _dump_before(stage: str, linalg: str, flags: Sequence[str], file: str, first: bool) -> tuple[tools.Outcome, str]:
    """The first or the last module that reaches a pass; empty if none does."""
    dump = ["--mlir-disable-threading", f"--mlir-print-ir-before={stage}", *tools.GENERIC_FORM, "-o", "kernel"]
    outcome = tools.run("bishengir-compile", linalg, [*flags, *dump], file, lambda output: first and _has_dump(output))
    messages, modules = _split(outcome.log)
    return dataclasses.replace(outcome, log=messages), modules[0 if first else -1] if modules else ""


def compile_linalg(linalg: str, source: str, flags: Sequence[str], file: str) -> Binary:
    """`source` is Triton's unoptimised IR. `file` names the text, for the ops in it that have no location."""
    # A flag from the environment replaces the option of the same meaning.
    replaced = {flag.partition("=")[0] for flag in environment_flags()}
    flags = [flag for flag in flags if flag.partition("=")[0] not in replaced] + environment_flags()
    source = source if any(op in source for op in _REVIEWED_OPS) else ""

    def make() -> dict[str, object]:
        # For want of the machine-code stage it would go on to fail, and then try again with weaker options.
        outcome, hivm = _dump_before("convert-hivm-to-std", linalg, flags, file, first=True)
        if outcome.status is None:
            raise CompilerError(outcome)
        reprinted = tools.reprint(linalg, file)
        entry = dataclasses.asdict(outcome) | {"hivm": hivm, "linalg": None if reprinted.status else reprinted.log}
        if hivm:
            return entry | {"source": generic_form(source, file) if source else None}
        if " overflow, requires " in outcome.log:
            return entry | {"unplaced": _dump_before("hivm-plan-memory", linalg, flags, file, first=False)[1] or None}
        if outcome.status == -9:
            # The host ran out of memory, or someone ended the process: the next try may do better.
            raise CompilerError(outcome)
        return entry

    made = cached(
        "triton", [VERSION, linalg, source, flags, file], make, os.environ.get("TRITON_ALWAYS_COMPILE") == "1"
    )
    if not made["hivm"]:
        outcome = tools.Outcome(made["program"], made["status"], made["log"])
        raise CompilerError(outcome, made["linalg"], made.get("unplaced"))
    return Binary(made["hivm"], made["log"], made["linalg"], made["source"])
