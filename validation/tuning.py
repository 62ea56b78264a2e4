"""Tunes a model's constants to measured kernels.

A round measures how each case's time responds to each constant, and then finds the values that would leave the least
mean absolute error, with families weighed equally. A weak pull holds each constant to its *start*: the value that
documents give it, or with which its mechanism does nothing. So a constant that the cases say nothing about goes back to
its start, and the result does not depend on cases that an earlier fit has seen.
"""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from cases import Case, Prediction, weights
from numpy.typing import NDArray
from running import Runner, constants

Array = NDArray[np.float64]

START = re.compile(r"^fitted.*\bstarts at (\d+(?:\.\d+)?)")
"""In a citation, this marks a constant that was fitted to the cases."""
PROBE = 0.1
"""How far a constant is moved to measure the responses, in its units."""
PULL = 0.002
"""The mean error that it costs to be one unit from a start."""
NOISE = 0.02
"""Errors below this count as squares, which keeps the reweighting finite."""


@dataclass(frozen=True)
class Constant:
    """A number that some chips share."""

    name: str
    chips: frozenset[str]
    built_in: float
    start: float

    @property
    def unit(self) -> float:
        return max(self.built_in, self.start) or 1

    @property
    def least(self) -> float:
        if self.name.endswith(("_slowdown", "_speedup")):
            return 1
        return self.unit / 4 if "_per_s" in self.name or "_per_cycle" in self.name else 0

    def may_affect(self, now: Prediction) -> bool:
        """The path to a memory that a case leaves empty cannot matter to it."""
        return now.case.chip in self.chips and now.unused_memories.isdisjoint(self.name.split("."))


def tunable(chips: set[str], patterns: Sequence[str]) -> list[Constant]:
    """The constants that match a pattern; without patterns, all that were fitted to the cases."""
    sharing: dict[tuple[str, float, str], set[str]] = {}
    for chip in sorted(chips):
        for name, (value, citation) in constants(chip).items():
            if any(fnmatchcase(name, pattern) for pattern in patterns) if patterns else START.match(citation):
                sharing.setdefault((name, value, citation), set()).add(chip)
    return [
        Constant(name, frozenset(own), value, float(start[1]) if (start := START.match(citation)) else value)
        for (name, value, citation), own in sharing.items()
    ]


def model_text(chip: str, values: Mapping[Constant, float], spreads: Mapping[str, float]) -> str:
    base = str(Path(chip).resolve()) if Path(chip).is_file() else chip
    lines = ["format = 1", f"extends = {json.dumps(base, ensure_ascii=False)}"]
    own = {constant: value for constant, value in values.items() if chip in constant.chips}
    lines += [f'{it.name} = [{value:.4g}, "fitted: own, starts at {it.start:g}"]' for it, value in own.items()]
    lines += [f'spread.{name} = [{width:.2f}, "fitted: own"]' for name, width in spreads.items()]
    return "\n".join([*lines, 'sources.own = "The measured kernels given to validation/fit.py"', ""])


def predict(runner: Runner, values: Mapping[Constant, float], cases: Sequence[Case]) -> list[Prediction]:
    with tempfile.TemporaryDirectory() as folder:
        models = {chip: str(Path(folder, f"{at}.toml")) for at, chip in enumerate({case.chip for case in cases})}
        for chip, path in models.items():
            Path(path).write_text(model_text(chip, values, {}), encoding="utf-8")
        return runner.predict(cases, models)


def _ratios(predictions: Sequence[Prediction]) -> Array:
    return np.array([1 + prediction.error for prediction in predictions], dtype=np.float64)


@dataclass(frozen=True)
class Responses:
    """The cases' times near some values of the constants, as a linear function of those."""

    values: Mapping[Constant, float]
    now: Sequence[Prediction]
    slopes: Array
    """For each case and constant: what one unit more adds to the ratio of predicted to measured time."""

    @staticmethod
    def measure(runner: Runner, values: Mapping[Constant, float], now: Sequence[Prediction]) -> "Responses":
        slopes = np.zeros((len(now), len(values)))
        for column, (constant, value) in enumerate(values.items()):
            rows = [row for row, each in enumerate(now) if constant.may_affect(each)]
            moved = {**values, constant: value + PROBE * constant.unit}
            probed = predict(runner, moved, [now[row].case for row in rows])
            slopes[rows, column] = (_ratios(probed) - _ratios(now)[rows]) / PROBE
        return Responses(values, now, slopes)

    def without(self, family: str) -> "Responses":
        kept = [row for row, each in enumerate(self.now) if each.case.family != family]
        return Responses(self.values, [self.now[row] for row in kept], self.slopes[kept])

    def best(self) -> dict[Constant, float]:
        """By iteratively reweighted least squares, from the starts. A constant that passes its limit stays there."""
        units, starts, least = (
            np.array([getattr(it, name) for it in self.values], float) for name in ("unit", "start", "least")
        )
        at_start = _ratios(self.now) - 1 + self.slopes @ ((starts - list(self.values.values())) / units)
        shares = np.array(weights([prediction.case for prediction in self.now]))
        moves, free = np.zeros(len(units)), np.ones(len(units), bool)
        for turn in range(100):
            errors = at_start + self.slopes @ moves
            weighted = self.slopes[:, free].T * (shares / np.maximum(np.abs(errors), NOISE))
            fixed = at_start + self.slopes[:, ~free] @ moves[~free]
            system = weighted @ self.slopes[:, free] + 2 * PULL * np.eye(int(free.sum()))
            moves[free] = np.linalg.solve(system, -weighted @ fixed)
            if turn % 10 == 9:
                free &= starts + moves * units >= least
                moves = np.maximum(moves, (least - starts) / units)
        return dict(zip(self.values, map(float, starts + moves * units), strict=True))
