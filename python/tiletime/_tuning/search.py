"""A hill climb over compile-time parameters.

Each parameter in turn is doubled or halved, and a change is kept if it is faster. When no single change helps, one
parameter is doubled while another is halved, which trades one axis of a tile for another in a memory that is full.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from tqdm import tqdm

from .. import _device, _native
from .._errors import KernelFault
from . import Grid, NotTunableError, Setting, Subject, tensors

_MOST_SETTINGS = 40
_STEP = 1.01
"""The least speed-up that the climb follows."""
_WORTHWHILE = 1.05
"""The least that is advised."""
_COUNTS = 4
"""Values up to this are taken to count stages or copies, and also go up and down by one."""


@dataclass(frozen=True)
class _Point:
    setting: Setting
    grid: Grid | None
    time_us: float
    cycles: int


class _BrokenError(Exception):
    """A setting is rejected, faults or gives other values."""


class _Search:
    def __init__(self, subject: Subject, names: Sequence[str], options: _native.Options) -> None:
        self._subject, self._options = subject, options
        self._axes: dict[str, int | None] = {}
        """The axis of a fixed grid that each parameter divides, once that is known."""
        self._barred: set[tuple[str, bool]] = set()
        """The sizes whose change has broken the kernel, each with whether it had grown."""
        self.tried = {tuple(subject.setting.values())}
        self.first, self._expected = self._run(subject.setting, subject.grid)
        self.best = self.first
        inputs = list(tensors.tensors_in(tensors.copied(subject.arguments)))
        if tensors.agree(inputs, self._expected):
            raise NotTunableError("it changes no tensor, so a wrong setting would look right")
        # A parameter that equals an extent is probably the problem's, and has its turn last.
        extents = {extent for array in inputs for extent in array.shape}
        self._names = sorted(names, key=lambda name: subject.setting[name] in extents)

    def _run(self, setting: Setting, grid: Grid | None) -> tuple[_Point, list[NDArray[Any]]]:
        arguments = tensors.copied(self._subject.arguments)
        with _device.trial(self._options) as runs:
            outputs = self._subject.launch(setting, arguments, grid)
        point = _Point(setting, grid, sum(run.time_us or 0 for run in runs), sum(run.cycles or 0 for run in runs))
        return point, list(map(tensors.as_numpy, tensors.tensors_in([arguments, outputs])))

    def climb(self) -> None:
        with tqdm(desc="tuning", unit=" settings", leave=False, disable=None, delay=1) as bar:

            def helps(change: Setting) -> bool:
                bar.update(len(self.tried) - bar.n)
                return self._try(change)

            while len(self.tried) < _MOST_SETTINGS:
                improved = [any(helps({name: value}) for value in self._near(name)) for name in self._names]
                if not any(improved) and not any(map(helps, self._trades())):
                    return

    def _near(self, name: str) -> Iterator[int]:
        value = self.best.setting[name]
        if isinstance(value, bool):
            yield not value
        else:
            halves = [value // 2] if value % 2 == 0 else []
            steps = [value + 1, value - 1] if value <= _COUNTS else []
            yield from filter(None, [value * 2, *halves, *steps])

    def _trades(self) -> Iterator[Setting]:
        setting = self.best.setting
        sizes = [name for name in self._names if setting[name] > _COUNTS]
        for up, down in itertools.permutations(sizes, 2):
            if setting[down] % 2 == 0:
                yield {up: setting[up] * 2, down: setting[down] // 2}

    def _try(self, change: Setting) -> bool:
        """Keep a change if it is right and faster."""
        setting = {**self.best.setting, **change}
        moves = {(name, value > self.best.setting[name]) for name, value in change.items()}
        if tuple(setting.values()) in self.tried or len(self.tried) >= _MOST_SETTINGS or moves & self._barred:
            return False
        self.tried.add(tuple(setting.values()))
        try:
            point = self._with_right_grid(setting, change)
        except _BrokenError:
            if len(change) == 1 and min(self.best.setting[name] for name in change) > _COUNTS:
                self._barred |= moves
            return False
        if point is None or point.time_us * _STEP > self.best.time_us:
            return False
        self.best = point
        return True

    def _with_right_grid(self, setting: Setting, change: Setting) -> _Point | None:
        """Run a setting on the grids that could go with it, and take a right one. None if it does not fit on chip."""
        choices = [None, *range(len(self.best.grid or ()))]
        guesses = [[self._axes[name]] if name in self._axes else choices for name in change]
        right: list[tuple[_Point, dict[str, int | None]]] = []
        for guess in itertools.product(*guesses):
            axes = dict(zip(change, guess, strict=True))
            try:
                point, results = self._run(setting, self._scaled_grid(change, axes))
            except KernelFault as fault:
                if any(finding.code == "capacity" for finding in fault.run.findings):
                    return None
                continue
            except Exception as error:
                raise _BrokenError from error
            if tensors.agree(self._expected, results):
                right.append((point, axes))
                # A grid that is too large is right too, if the kernel masks its accesses.
                if any(axis is not None for axis in guess) or self._shrinks(change):
                    break
        if not right:
            raise _BrokenError
        point, axes = min(right, key=lambda it: it[0].time_us)
        self._axes |= axes
        return point

    def _shrinks(self, change: Setting) -> bool:
        return all(value < self.best.setting[name] for name, value in change.items())

    def _scaled_grid(self, change: Setting, axes: dict[str, int | None]) -> Grid | None:
        if self.best.grid is None:
            return None
        grid = list(self.best.grid)
        for name, axis in axes.items():
            if axis is not None and not isinstance(change[name], bool):
                grid[axis] = -(-grid[axis] * self.best.setting[name] // change[name])
        return tuple(grid)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _describe(search: _Search, names: Sequence[str]) -> dict[str, Any]:
    first, best, others = search.first, search.best, len(search.tried) - 1
    gain = first.time_us / best.time_us
    if gain < _WORTHWHILE:
        return {"message": f"none of {others} nearby settings of {_listed(names)} is both right and 5% faster"}
    changed = {name: value for name, value in best.setting.items() if value != first.setting[name]}
    change = ", ".join(f"{name}={value}" for name, value in changed.items())
    grid = f" on the grid {best.grid}" if best.grid != first.grid else ""
    times = f"{best.time_us:.2f} us against {first.time_us:.2f}"
    message = f"`{change}`{grid} would be {gain:.2f}x faster ({times}), the best of {others} nearby settings"
    return {"message": message, "cycles": best.cycles, "parameters": changed}


def _search(subject: Subject, names: Sequence[str], settings: dict[str, Any]) -> dict[str, Any]:
    # Every setting starts alike, whatever earlier launches have left in L2.
    options = _native.Options(warm=bool(settings["warm"]), **{it: settings[it] for it in ("allow", "deny", "threads")})
    try:
        search = _Search(subject, names, options)
    except NotTunableError as error:
        return {"message": f"not tuned: {error}"}
    except Exception:
        return {"message": "not tuned: it fails on copies of its tensors with other data"}
    search.climb()
    return _describe(search, names)


def advice_for(subject: Subject) -> dict[str, Any]:
    """An entry for a run's `advice`."""
    chip, options = _device.settings(subject.default_chip)
    settings = options.settings()
    names = [name for name in subject.setting if name in (options.tune or [name])]
    if not names:
        return {"message": f"not tuned: its parameters that could be tried are {_listed(subject.setting) or 'none'}"}
    described = [_signature(value) for value in subject.arguments.values()]
    key = repr((chip.name, settings["warm"], names, subject.setting, subject.grid, described))
    found: dict[str, dict[str, Any]] = vars(subject.owner).setdefault("_tuned", {})
    if key not in found:
        found[key] = _search(subject, names, settings)
    return found[key]


def _signature(value: Any) -> object:
    """What must be the same for an earlier search to hold. Floats, such as a learning rate, change no time."""
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return tuple(value.shape), value.dtype
    if isinstance(value, tuple | list):
        return [_signature(part) for part in value]
    return float if isinstance(value, float) else value
