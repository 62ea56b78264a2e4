"""The result of a launch. docs/results.md defines each field."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from . import _native


@dataclass(frozen=True)
class Site:
    """A source line that takes part in a finding."""

    file: str
    line: int
    label: str = ""


@dataclass(frozen=True)
class Finding:
    """One cause of trouble in a kernel. The first site is the offending one."""

    code: str
    severity: Literal["error", "warning", "advice"]
    message: str
    sites: list[Site] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    help: str | None = None
    count: int = 1


@dataclass(frozen=True)
class PipeUse:
    """How much of a launch one kind of pipe worked, as a mean over the cores where it got any work."""

    busy_cycles: int


@dataclass(frozen=True)
class MemoryUse:
    """How full one kind of memory was, on the core where it was fullest."""

    peak_bytes: int
    capacity_bytes: int


@dataclass(frozen=True)
class BufferUse:
    """A buffer that the kernel's source puts in a memory by name."""

    name: str
    memory: str
    bytes: int
    note: str | None


@dataclass(frozen=True)
class NamedBuffer:
    """What a framework's hook knows of such a buffer."""

    name: str
    memory: str
    bytes: int
    site: Site | None
    life: tuple[int, int]
    """From its making to its last use, in any measure of program order."""
    folded: bool = False


@dataclass(frozen=True)
class Run:
    """The result of one launch. Printing it gives the command's summary."""

    kernel: str
    chip: str
    status: Literal["ok", "fault", "deadlock", "not-compiled", "unsupported"]
    cycles: int | None
    time_us: float | None
    launch_us: float
    blocks: int
    instructions: int
    host_seconds: float = field(compare=False)
    pipes: dict[str, PipeUse] = field(repr=False)
    memories: dict[str, MemoryUse] = field(repr=False)
    buffers: list[BufferUse] = field(repr=False)
    findings: list[Finding]
    printed: list[str] = field(repr=False)
    _results: str = field(repr=False, compare=False)
    _sources: dict[str, str] = field(repr=False, compare=False)

    def to_json(self) -> str:
        """The text that `--json` would write for this launch alone."""
        return self._results

    def to_dict(self) -> dict[str, Any]:
        """This launch's entry in that text."""
        entry: dict[str, Any] = json.loads(self._results)["runs"][0]
        return entry

    def summary(self, colour: bool = False) -> str:
        """Time, pipe use, memory use, and findings with their source lines."""
        return _native.summary(self._results, self._sources, colour).rstrip("\n")

    def __str__(self) -> str:
        return self.summary()


def read_finding(entry: dict[str, Any]) -> Finding:
    """The finding in an entry of a results file."""
    return replace(Finding(**entry), sites=[Site(**at) for at in entry["sites"]])


def read_run(results: str, sources: dict[str, str]) -> Run:
    """The run in the text of a results file. `sources` holds the texts of files that are not on disk."""
    (entry,) = json.loads(results)["runs"]
    plain = ("kernel", "chip", "status", "cycles", "time_us", "launch_us", "blocks", "instructions", "host_seconds")
    return Run(
        **{name: entry[name] for name in plain},
        pipes={name: PipeUse(**use) for name, use in entry["pipes"].items()},
        memories={name: MemoryUse(**use) for name, use in entry["memories"].items()},
        buffers=[BufferUse(**use) for use in entry.get("buffers", [])],
        findings=[read_finding(found) for found in entry["findings"]],
        printed=entry.get("printed", []),
        _results=results,
        _sources=sources,
    )
