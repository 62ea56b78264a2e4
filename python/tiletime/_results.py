"""The result of a launch. docs/reference/results.md defines each field."""

from __future__ import annotations

import html
import json
import linecache
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from . import _native, _why


@dataclass(frozen=True)
class Site:
    """A source line that takes part in a finding or relies on an assumption."""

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
class Assumption:
    """Something that a launch relied on, and that no document or measurement settles."""

    message: str
    sites: list[Site] = field(default_factory=list)


@dataclass(frozen=True)
class PipeUse:
    """How much of a launch one kind of pipe worked, as a mean over the cores where it got any work."""

    busy_cycles: int
    waiting_cycles: dict[str, int] = field(default_factory=dict)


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
    assumptions: list[Assumption]
    printed: list[str] = field(repr=False)
    _results: str = field(repr=False, compare=False)
    _sources: dict[str, str] = field(repr=False, compare=False)
    _keeper: _native.Keeper | None = field(default=None, repr=False, compare=False)
    _inputs: _why.Inputs | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """A timeline and the kept inputs stay in their process."""
        return vars(self) | {"_keeper": None, "_inputs": None}

    @property
    def unmeasured(self) -> bool:
        """Whether the chip's model has no measurement behind it."""
        return bool(self.to_dict().get("unmeasured"))

    @property
    def time_us_range(self) -> tuple[float, float] | None:
        """Where a card's time is expected to lie, four times in five, if the launch finished."""
        ends = self.to_dict().get("time_us_range")
        return (ends[0], ends[1]) if ends else None

    @property
    def analysis(self) -> dict[str, Any] | None:
        """Where the cycles went, if the launch finished. docs/reference/results.md defines the fields."""
        return self.to_dict().get("analysis")

    @property
    def numerics(self) -> list[dict[str, Any]] | None:
        """What each line lost to overflow and rounding, if the device was made with `numerics=True`."""
        return self.to_dict().get("numerics")

    def why(self, element: str) -> _why.Why:
        """Trace one element of an output, such as `"y[2,99]"`, back to its inputs. The name is the kernel's own."""
        return _why.explain(self._inputs, element, self._sources)

    def report(self) -> str:
        """The page that `--report` would write. It has a timeline if the device kept one."""
        named = [line["file"] for line in (self.analysis or {}).get("lines", [])]
        named += [site.file for finding in self.findings for site in finding.sites]
        named += [site.file for assumption in self.assumptions for site in assumption.sites]
        # A notebook's cells are on no disk, but Python remembers them.
        cells = {file: "".join(linecache.getlines(file)) for file in set(named) if file in linecache.cache}
        return _native.report(self._results, cells | self._sources, self._keeper)

    def _repr_html_(self) -> str:
        page = html.escape(self.report())
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0" srcdoc="{page}"></iframe>'
        )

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


@dataclass(frozen=True)
class OperatorCall:
    """A call of an operator on the stand-in card, whose kernel we do not have."""

    kernel: str
    time_us: float | None
    """An estimate, if there is one."""


def read_finding(entry: dict[str, Any]) -> Finding:
    """The finding in an entry of a results file."""
    return replace(Finding(**entry), sites=[Site(**at) for at in entry["sites"]])


def read_run(
    results: str, sources: dict[str, str], keeper: _native.Keeper | None = None, inputs: _why.Inputs | None = None
) -> Run:
    """The run in the text of a results file. `sources` holds the texts of files that are not on disk."""
    (entry,) = json.loads(results)["runs"]
    plain = ("kernel", "chip", "status", "cycles", "time_us", "launch_us", "blocks", "instructions", "host_seconds")
    return Run(
        **{name: entry[name] for name in plain},
        pipes={name: PipeUse(**use) for name, use in entry["pipes"].items()},
        memories={name: MemoryUse(**use) for name, use in entry["memories"].items()},
        buffers=[BufferUse(**use) for use in entry.get("buffers", [])],
        findings=[read_finding(found) for found in entry["findings"]],
        assumptions=[
            Assumption(made["message"], [Site(**at) for at in made["sites"]]) for made in entry.get("assumptions", [])
        ],
        printed=entry.get("printed", []),
        _results=results,
        _sources=sources,
        _keeper=keeper,
        _inputs=inputs,
    )
