"""Runs a function over a grid of parameters and chips."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, as_completed

from .. import _native
from .journal import Journal
from .table import COLUMNS, Row, Table
from .trial import Trial

__all__ = ["Row", "Table", "sweep"]


def sweep(
    function: Callable[..., object],
    grid: Mapping[str, Iterable[object]],
    chips: str | Iterable[str | None] | None = None,
    *,
    values: bool = True,
    checks: bool = True,
    executor: Executor | None = None,
    workers: int | None = None,
    journal: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Table:
    """Call `function(**parameters)` on a simulated device for each combination in `grid`, on each of `chips`.

    The table has a row for each call, in the grid's order, failed ones with their reason. Calls run in up to `workers`
    local processes, or on `executor`. With a `journal` file, a sweep that is run again skips the calls that it has
    finished. The progress bar shows on a terminal unless `progress` says otherwise.
    """
    if taken := sorted(grid.keys() & set(COLUMNS)):
        raise ValueError(f"a parameter cannot be called `{taken[0]}`, which is a column of the table")
    if workers is not None and (workers < 1 or executor is not None):
        raise ValueError("`workers` is a positive number of local processes, and cannot go with an `executor`")
    names = [chips] if chips is None or isinstance(chips, str) else list(chips)
    for name in filter(None, names):
        _native.Chip(name)
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    trials = [Trial(function, point, chip, values, checks) for chip in names for point in points]

    # These are slow to import, and most programs never sweep.
    from tqdm.auto import tqdm

    from . import processes

    with Journal(journal) as log:
        rows = {index: row for index, trial in enumerate(trials) if (row := log.find(trial))}
        waiting = {index: trial for index, trial in enumerate(trials) if index not in rows}
        finished = processes.run(waiting, workers) if executor is None else _run_on(executor, waiting)
        hidden = None if progress is None else not progress
        for index, row in tqdm(finished, total=len(trials), initial=len(rows), unit="config", disable=hidden):
            rows[index] = row
            log.add(trials[index], row)
    return Table([rows[index] for index in range(len(trials))])


def _run_on(executor: Executor, trials: Mapping[int, Trial]) -> Iterator[tuple[int, Row]]:
    futures = {executor.submit(Trial.run, trial): index for index, trial in trials.items()}
    try:
        for future in as_completed(futures):
            index = futures[future]
            try:
                yield index, future.result()
            except Exception as error:
                yield index, trials[index].crashed(f"{type(error).__name__}: {error}")
    finally:
        for future in futures:
            future.cancel()
