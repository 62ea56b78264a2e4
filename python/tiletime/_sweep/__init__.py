"""Runs a function over a grid of parameters and chips."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, as_completed
from dataclasses import replace

from .. import _device, _native
from .journal import Journal
from .table import COLUMNS, Row, Table
from .trial import Outcome, Trial

__all__ = ["Row", "Table", "sweep"]

_Chip = str | os.PathLike[str] | None


def sweep(
    function: Callable[..., object],
    grid: Mapping[str, Iterable[object]],
    chips: _Chip | Iterable[_Chip] = None,
    *,
    values: bool | None = None,
    checks: bool | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    journal: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Table:
    """Call `function(**parameters)` on a simulated device for each combination in `grid`, on each of `chips`.

    The table has a row for each call, in the grid's order, failed ones with their reason. Calls run in up to `workers`
    local processes, or on `executor`. With a `journal` file, a sweep that is run again skips the calls that it has
    finished and that nothing has changed for. The progress bar shows on a terminal unless `progress` says otherwise.
    Options that are not given are those of the device or the command around the sweep.
    """
    if taken := sorted(grid.keys() & set(COLUMNS)):
        raise ValueError(f"a parameter cannot be called `{taken[0]}`, which is a column of the table")
    if workers is not None and (workers < 1 or executor is not None):
        raise ValueError("`workers` is a positive number of local processes, and cannot go with an `executor`")
    for key, choices in grid.items():
        if isinstance(choices, str | bytes) or not isinstance(choices, Iterable):
            raise ValueError(f"the grid needs a list of values for `{key}`, such as [{choices!r}]")
    listed = [chips] if chips is None or isinstance(chips, str | os.PathLike) else chips
    names = [None if chip is None else os.fspath(chip) for chip in listed]
    for name in filter(None, names):
        _native.Chip(name)
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    settings, caller = (
        _device.current_options().changed(values=values, checks=checks).settings(),
        _device.outermost_id(),
    )
    trials = [Trial(function, point, chip, settings, caller) for chip in names for point in points]

    # These are slow to import, and most programs never sweep.
    from tqdm.auto import tqdm

    from . import processes

    with Journal(journal, trials) as log:
        outcomes = log.finished()
        # A call that failed in an earlier sweep still fails the program around this one.
        for run in filter(None, (outcome.decisive for outcome in outcomes.values())):
            _device.record(run)
        waiting = {index: trial for index, trial in enumerate(trials) if index not in outcomes}
        finished = processes.run(waiting, workers) if executor is None else _run_on(executor, waiting)
        hidden = None if progress is None else not progress
        for index, outcome in tqdm(finished, total=len(trials), initial=len(outcomes), unit="config", disable=hidden):
            outcomes[index] = outcome
            log.add(index, outcome)
            _device.collect()
            for run in outcome.unreported:
                _device.record(run)
    return Table([replace(outcomes[index].row, parameters=trial.parameters) for index, trial in enumerate(trials)])


def _run_on(executor: Executor, trials: Mapping[int, Trial]) -> Iterator[tuple[int, Outcome]]:
    lost = {}
    for index, outcome in _attempt(executor, trials):
        if outcome.row.status == "crashed":
            lost[index] = outcome
        else:
            yield index, outcome
    # A worker that dies takes all its calls with it. Made one at a time, only the guilty ones fail again.
    for index, outcome in sorted(lost.items()):
        try:
            yield from _attempt(executor, {index: trials[index]}) if len(lost) > 1 else [(index, outcome)]
        except BrokenExecutor:
            yield index, outcome


def _attempt(executor: Executor, trials: Mapping[int, Trial]) -> Iterator[tuple[int, Outcome]]:
    futures = {executor.submit(Trial.run, trial): index for index, trial in trials.items()}
    try:
        for future in as_completed(futures):
            index = futures[future]
            try:
                outcome = future.result()
            except Exception as error:
                outcome = trials[index].crashed(f"{type(error).__name__}: {error}")
            yield index, outcome
    finally:
        for future in futures:
            future.cancel()
