"""The recording of a launch, and the hand-off that Rust compiles. See `frontends/src/nki/handoff.rs` for the format."""

from __future__ import annotations

import contextlib
import contextvars
import json
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from .._errors import UnsupportedError
from .._native import PARTITIONS as PARTITIONS
from .._native import Recorder
from .dtypes import FORMATS, SHARED_HBM, MemoryRegion, host_name
from .errors import NkiValidationError
from .shapes import Shape, dense_strides, merged
from .sites import PACKAGE, describe, user_line
from .tensor import NkiTensor, Scope, Storage

FORMAT = 1
MAX_AXES = 5
_MAX_INSTRUCTIONS = 1 << 22
"""Python's loops are unrolled, so one that never ends would fill the host's memory."""


class Target(NamedTuple):
    """What a kernel may ask about its chip, from that chip's model."""

    generation: int
    sbuf_bytes: int
    """Those in each partition that a kernel may use."""
    sbuf_alignment: int
    psum_bytes: int
    psum_alignment: int
    psum_bank_bytes: int
    bn_stats_elements: int


class Place(NamedTuple):
    """Which instance of a kernel is being recorded."""

    ids: Shape
    grid: Shape


class Span(NamedTuple):
    """Consecutive records, and how often they use the tensor that they compute."""

    start: int
    end: int
    uses: int


class Core(NamedTuple):
    records: list[str]
    """Each is its numbers, as they stand in a list of JSON."""
    waits: list[tuple[int, int]]
    """Pairs of a record and one that must be complete before it starts."""
    sequences: list[tuple[int, int]]
    """Ranges of records that keep their order."""
    loops: list[dict[str, Any]]
    """The `site` of each loop whose turns are declared independent, and the records at which its `turns` change."""
    reductions: list[tuple[int, int]]
    """Ranges of records that start a sum or add to one, as such turns may."""


class _Numbering(dict[tuple[Any, ...], int]):
    """Numbers its keys in the order in which they are first asked for."""

    def __missing__(self, key: tuple[Any, ...]) -> int:
        return self.setdefault(key, len(self))


class Trace:
    """Everything that one launch has recorded so far."""

    def __init__(self, name: str, target: Target) -> None:
        self.name, self.target = name, target
        self._recorder = Recorder(PACKAGE, NkiTensor, describe, _pattern)
        self._recorder.forms["nothing",] = 0
        self._sites, self.here = self._recorder.sites, self._recorder.here
        self.scopes = [Scope()]
        self.cores: list[Core] = []
        self.records: list[str] = []
        """Those of the core that is being recorded."""
        self.place = Place((), ())
        self.named: dict[str, list[int]] = {}
        self.notes: dict[Hashable, Any] = {}
        """What functions of the language remember between calls, for one instance of the kernel."""
        self.registers = 0
        self.in_sequence = False
        self.open_regions: list[str] = []
        self.is_older_api = self.hoists_loads = False
        self.descriptors = "hwdge"
        self.constants: dict[Storage, Any] = {}
        self.outputs: list[Storage] = []
        """The tensors that the kernel allocated and returns."""
        self.warnings: dict[tuple[str, str, int], str] = {}
        """The help for each code, message and site."""
        self.assumptions: dict[tuple[str, int], None] = {}
        """Each message and site, in order."""
        self.prints: list[tuple[str, NkiTensor]] = []
        self._kinds = _Numbering()
        self._tensors: list[int] = []
        self._shared: list[Storage] = []
        self._shared_taken = 0
        self._droppable: dict[Storage, list[Span]] = {}

    def begin_core(self) -> None:
        self.records, self.named = [], {}
        self.cores.append(Core(self.records, [], [], [], []))

    @contextlib.contextmanager
    def instance(self, place: Place) -> Iterator[None]:
        """Record one run of the kernel's body."""
        self.place, self.notes, self._shared_taken = place, {}, 0
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
        if len(self.scopes) > 1:
            raise NkiValidationError("`break` and `return` cannot leave a run-time loop")
        if self.open_regions:
            raise NkiValidationError(f"the profiler region `{self.open_regions[-1]}` is never closed")
        for storage, spans in self._droppable.items():
            if storage.uses == sum(span.uses for span in spans):
                for span in spans:
                    self.drop(span)
        self._droppable.clear()

    def allocate(
        self,
        shape: Shape,
        dtype: str,
        buffer: MemoryRegion,
        name: str = "",
        address: tuple[int, int] | None = None,
        site: int | None = None,
    ) -> NkiTensor:
        """A new tensor. The instances of a kernel get the same ones in shared HBM, in the order that they ask."""
        if buffer is SHARED_HBM:
            self._shared_taken += 1
            if self._shared_taken <= len(self._shared):
                storage = self._shared[self._shared_taken - 1]
                if (storage.shape, storage.dtype) != (shape, dtype):
                    raise NkiValidationError("every core must allocate the same tensors in shared HBM, in one order")
                return NkiTensor(storage, 0, shape, dense_strides(shape), dtype)
        site = self.here() if site is None else site
        scopes, tensors, line_name = self.scopes, self._tensors, self._sites[site][2]
        storage = Storage(len(tensors), shape, dtype, buffer, name or line_name, scopes[0], site)
        label = storage.name
        if storage.on_chip:
            storage.scope = scopes[-1]
            # Tensors on chip are named after their line, so that all that a line allocates can rotate together.
            label = label if address else line_name
        elif buffer is SHARED_HBM:
            self._shared.append(storage)
        tensors.append(self._kinds[label, buffer._value_, dtype, shape, address, site, len(scopes) - 1])
        return NkiTensor(storage, 0, shape, dense_strides(shape), dtype)

    def record(self, op: str, fields: dict[str, Any], keep_axes: bool = False) -> int:
        """Append an instruction, and return its position. Fields that are `None` are left out."""
        position = len(self.records)
        if position >= _MAX_INSTRUCTIONS:
            raise refusal(f"a kernel that unrolls to more than {_MAX_INSTRUCTIONS} instructions")
        self.records.append(self._recorder.record(op, fields, keep_axes))
        return position

    def parallel_loop(self, site: int | None) -> list[int]:
        """Begin a loop whose turns are declared independent. The caller appends the record at which each ends."""
        turns = [len(self.records)]
        self.cores[-1].loops.append({"site": site, "turns": turns})
        return turns

    def mark_reduction(self, start: int) -> None:
        """Say that the records from `start` on begin a sum or add to one."""
        reductions = self.cores[-1].reductions
        while reductions and reductions[-1][0] >= start:
            reductions.pop()
        reductions.append((start, len(self.records)))

    def drop(self, span: Span) -> None:
        self.records[span.start : span.end] = ["0,0"] * (span.end - span.start)

    def drop_if_unused(self, storage: Storage, span: Span) -> None:
        """Drop records that only compute `storage`, unless something else turns out to use it."""
        self._droppable.setdefault(storage, []).append(span)

    def hand_off(self, arguments: dict[str, Storage]) -> str:
        """The JSON for Rust. `arguments` are the tensors that the launch is given, by their names there."""
        kinds = [
            {
                "name": name,
                "memory": memory,
                "dtype": FORMATS[dtype].ours if memory in ("sbuf", "psum") else host_name(dtype),
                "shape": shape,
                "address": address,
                "site": site,
                "depth": depth,
            }
            for name, memory, dtype, shape, address, site, depth in self._kinds
        ]
        forms = []
        for op, *rest in self._recorder.forms:
            fields = dict(zip(rest[::2], rest[1::2], strict=True))
            views = [field for field, value in fields.items() if value is ...]
            forms.append({"op": op, "views": views, "fields": {f: v for f, v in fields.items() if v is not ...}})
        cores = (_joined({**core._asdict(), "records": None}, "code", core.records) for core in self.cores)
        whole = {
            "format": FORMAT,
            "name": self.name,
            "is_older_api": self.is_older_api,
            "hoists_loads": self.hoists_loads,
            "descriptors": self.descriptors,
            "registers": self.registers,
            "sites": [(file.encode(errors="replace").decode(), line) for file, line, _ in self._sites],
            "kinds": kinds,
            "tensors": self._tensors,
            "arguments": [(name, storage.id) for name, storage in arguments.items()],
            "outputs": [storage.id for storage in self.outputs],
            "layouts": self._recorder.layouts,
            "forms": forms,
            "warnings": [(*key, help) for key, help in self.warnings.items()],
            "assumptions": list(self.assumptions),
        }
        return _joined(whole, "cores", cores)


def _joined(fields: dict[str, Any], name: str, items: Iterable[str]) -> str:
    """The JSON of `fields` and of one more, a list whose items are JSON already."""
    return f'{json.dumps(fields, separators=(",", ":"))[:-1]},"{name}":[{",".join(items)}]}}'


def _pattern(view: NkiTensor, keep_axes: bool) -> tuple[str, list[tuple[int, int]]]:
    storage = view.storage
    if storage.on_chip and max(storage.shape[0], view.shape[0]) > PARTITIONS:
        rows = max(storage.shape[0], view.shape[0])
        raise NkiValidationError(f"`{storage.name}` has {rows} partitions, but the maximum is {PARTITIONS}")
    first = (view.shape[0], 1 if storage.on_chip else view.strides[0])
    rest = list(zip(view.shape[1:], view.strides[1:], strict=True))
    axes = [first, *(rest if keep_axes else merged(view.shape[1:], view.strides[1:]) or [(1, 1)])]
    if len(axes) > MAX_AXES and not (storage.on_chip or keep_axes):
        axes = merged(view.shape, view.strides)
    if len(axes) > MAX_AXES:
        raise NkiValidationError(f"an access pattern has at most {MAX_AXES} axes, but {view} needs {len(axes)}")
    return FORMATS[view.dtype].ours, axes


_current: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)
active = _current.get


def current() -> Trace:
    """The recording that is under way."""
    trace = active()
    if trace is None:
        raise RuntimeError("NKI's functions can only be called inside a kernel: decorate it with @nki.jit")
    return trace


def refusal(what: str) -> UnsupportedError:
    """The error for something valid that is not modelled, at the user's line."""
    return UnsupportedError(what, user_line())
