"""The record of a sweep's finished calls, from which an interrupted one resumes."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from .. import _device, _native
from .._results import read_run
from .digest import Unconfirmable, digest_of_code, digest_of_data
from .table import COLUMNS, Row
from .trial import Outcome, Trial

_HEADER = json.dumps({"tiletime_sweep_journal": 1})


def _keys(trials: Sequence[Trial]) -> list[str | None]:
    """For each call, a digest of all that decides its row; None if a parameter has none."""
    function = digest_of_code(trials[0].function) if trials else None
    chips = {name: _native.Chip(name) if name else _device.chosen_chip() for name in {trial.chip for trial in trials}}
    models = {name: chip and (chip.name, chip.digest) for name, chip in chips.items()}

    def key(trial: Trial) -> str | None:
        settings = trial.settings | {"threads": None}
        parameters = sorted(trial.parameters.items())
        try:
            return digest_of_data([_native.VERSION, function, models[trial.chip], settings, parameters])
        except Unconfirmable:
            return None

    return list(map(key, trials))


class Journal:
    """A line of JSON for each call. Without a path it keeps nothing."""

    def __init__(self, path: str | os.PathLike[str] | None, trials: Sequence[Trial]) -> None:
        """The keys are taken now, as the calls may change the arrays that they are given."""
        self._keys = [] if path is None else _keys(trials)
        self._outcomes: dict[str | None, Outcome] = {}
        self._file: TextIO | None = None
        if path is None:
            return
        text = Path(path).read_text("utf-8", "replace") if os.path.exists(path) else ""
        header, *lines = text.split("\n")
        if text and header.strip() != _HEADER:
            raise ValueError(f"{path} is not the journal of a sweep, or is that of a later release")
        for line in lines:
            try:
                entry = json.loads(line)
                # Columns that an earlier release lacked keep their defaults.
                row = Row({}, **{name: entry[name] for name in COLUMNS if name in entry})
                self._outcomes[entry["key"]] = Outcome(row, read_run(entry["run"], {}) if "run" in entry else None)
            except (ValueError, KeyError, TypeError):
                continue  # A line that an interruption cut short; its call is made again.
        self._file = open(path, "a", encoding="utf-8")  # noqa: SIM115
        self._file.write("" if text else _HEADER)
        self._file.flush()

    def __enter__(self) -> Journal:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file:
            self._file.close()

    def finished(self) -> dict[int, Outcome]:
        """The calls that it has rows for, by their positions."""
        return {index: self._outcomes[key] for index, key in enumerate(self._keys) if key and key in self._outcomes}

    def add(self, index: int, outcome: Outcome) -> None:
        """Keep a row, unless its worker crashed: the next sweep tries that one again."""
        if self._file and self._keys[index] and outcome.row.status != "crashed":
            entry = {"key": self._keys[index]} | {name: getattr(outcome.row, name) for name in COLUMNS}
            entry |= {"run": outcome.decisive.to_json()} if outcome.decisive else {}
            self._file.write("\n" + json.dumps(entry))
            self._file.flush()
