"""Tunes a model's constants to measured kernels.

A round measures how each case's time responds to each constant, and then finds the values that would leave the least
mean absolute error, with families weighed equally. A pull holds each constant to its *start*: firmly to a value that
documents give it, and weakly to one with which its mechanism does nothing. So a constant that the cases say nothing
about goes back to its start, and the result does not depend on cases that an earlier fit has seen.

A *switch* changes times in jumps, so it has only two settings: its start, and its built-in value. Flags, sizes and the
policies of NKI's back end are switches.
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
from running import POLICY, SETTINGS, Runner, constants

Array = NDArray[np.float64]

START = re.compile(r"^fitted.*\b(starts at|switched from) (\d+(?:\.\d+)?|true|false)")
"""In a citation, this marks a constant that was fitted to the cases."""
PROBE = 0.1
"""How far a constant is moved to measure the responses, in its units."""
PULL = 0.0002
"""The mean error that it costs to be one unit from a start at which a mechanism does nothing."""
FIRM_PULL = 0.002
"""The same for any other start."""
NOISE = 0.02
"""Errors below this count as squares, which keeps the reweighting finite."""
OUTLIER = 0.15
"""A case that stays further off than this lacks a mechanism, so it counts less and bends no constant."""
ENGINES = ("vector", "scalar", "vector.V", "cube.MTE1")
"""Where the busy times of these are published, they are fitted too. No stall counts towards them."""
ENGINE_WEIGHT = 0.25
"""That of such a busy time, beside its case's total time."""


@dataclass(frozen=True)
class Constant:
    """A number that some chips share."""

    name: str
    chips: frozenset[str]
    built_in: float
    start: float
    is_switch: bool = False
    is_flag: bool = False

    @staticmethod
    def cited(name: str, chips: frozenset[str], value: float, citation: str) -> "Constant":
        verb, start = found.groups() if (found := START.match(citation)) else ("", str(value))
        is_switch = verb == "switched from" or name.startswith(POLICY)
        return Constant(name, chips, value, float(SETTINGS.get(start, start)), is_switch, start in SETTINGS)

    def entry(self, value: float) -> str:
        """Its line in a model file."""
        now, start = (json.dumps(bool(it)) if self.is_flag else f"{it:.6g}" for it in (value, self.start))
        return f'{self.name} = [{now}, "fitted: own, {"switched from" if self.is_switch else "starts at"} {start}"]'

    @property
    def unit(self) -> float:
        return max(self.built_in, self.start) or 1

    @property
    def least(self) -> float:
        if self.name.endswith(("_slowdown", "_speedup", "_conflict")):
            return 1
        return self.unit / 4 if "_per_s" in self.name or "_per_cycle" in self.name else 0

    @property
    def pull(self) -> float:
        return PULL if self.is_switch or self.start in (0, 1) else FIRM_PULL

    def probe(self, value: float) -> float:
        """Where it is moved from `value`, to measure the responses."""
        if self.is_switch:
            return self.start + self.built_in - value
        return value + PROBE * self.unit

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
    found = [Constant.cited(name, frozenset(own), value, citation) for (name, value, citation), own in sharing.items()]
    return [each for each in found if not each.is_switch or each.start != each.built_in]


def model_text(chip: str, values: Mapping[Constant, float], spreads: Mapping[str, float]) -> str:
    base = str(Path(chip).resolve()) if Path(chip).is_file() else chip
    lines = ["format = 1", f"extends = {json.dumps(base, ensure_ascii=False)}"]
    lines += [constant.entry(value) for constant, value in values.items() if chip in constant.chips]
    lines += [f'{name} = [{width:.2f}, "fitted: own"]' for name, width in spreads.items()]
    return "\n".join([*lines, 'sources.own = "The measured kernels given to validation/fit.py"', ""])


def predict(runner: Runner, values: Mapping[Constant, float], cases: Sequence[Case]) -> list[Prediction]:
    with tempfile.TemporaryDirectory() as folder:
        models = {chip: str(Path(folder, f"{at}.toml")) for at, chip in enumerate({case.chip for case in cases})}
        for chip, path in models.items():
            Path(path).write_text(model_text(chip, values, {}), encoding="utf-8")
        return runner.predict(cases, models)


def _ratios(predictions: Sequence[Prediction]) -> Array:
    """Predicted over measured time, of each case and then of its engines; 1 where none is published."""

    def busy(each: Prediction, engine: str) -> float:
        return each.busy_us.get(engine, 0) / each.case.busy_us[engine] if engine in each.case.busy_us else 1

    rows = [[1 + each.error, *(busy(each, engine) for engine in ENGINES)] for each in predictions]
    return np.array(rows, dtype=np.float64).reshape(-1, 1 + len(ENGINES))


@dataclass(frozen=True)
class Responses:
    """The cases' times near some values of the constants, as a linear function of those."""

    values: Mapping[Constant, float]
    now: Sequence[Prediction]
    slopes: Array
    """For each case, each of its ratios and each constant: what one unit more of the constant adds to the ratio."""

    @staticmethod
    def measure(runner: Runner, values: Mapping[Constant, float], now: Sequence[Prediction]) -> "Responses":
        slopes = np.zeros((*_ratios(now).shape, len(values)))
        for column, (constant, value) in enumerate(values.items()):
            rows = [row for row, each in enumerate(now) if constant.may_affect(each)]
            moved = constant.probe(value)
            probed = predict(runner, {**values, constant: moved}, [now[row].case for row in rows])
            slopes[rows, :, column] = (_ratios(probed) - _ratios(now)[rows]) * constant.unit / (moved - value)
        return Responses(values, now, slopes)

    def without(self, family: str) -> "Responses":
        kept = [row for row, each in enumerate(self.now) if each.case.family != family]
        return Responses(self.values, [self.now[row] for row in kept], self.slopes[kept])

    def best(self) -> dict[Constant, float]:
        """By iteratively reweighted least squares, from the starts. A constant that passes its limit stays there."""
        units, starts, least, built_in, pulls = (
            np.array([getattr(it, name) for it in self.values], float)
            for name in ("unit", "start", "least", "built_in", "pull")
        )
        is_switch, slopes = np.array([it.is_switch for it in self.values]), self.slopes.reshape(-1, len(units))
        at_start = _ratios(self.now).ravel() - 1 + slopes @ ((starts - list(self.values.values())) / units)
        shares = np.outer(weights([each.case for each in self.now]), [1, *[ENGINE_WEIGHT] * len(ENGINES)]).ravel()
        moves, free, whole = np.zeros(len(units)), np.ones(len(units), bool), (built_in - starts) / units
        for turn in range(100):
            errors = at_start + slopes @ moves
            trust = 1 / (1 + (errors / OUTLIER) ** 2) if turn >= 30 else 1
            weighted = slopes[:, free].T * (trust * shares / np.maximum(np.abs(errors), NOISE))
            fixed = at_start + slopes[:, ~free] @ moves[~free]
            system = weighted @ slopes[:, free] + 2 * np.diag(pulls[free])
            moves[free] = np.linalg.solve(system, -weighted @ fixed)
            if turn % 10 == 9:
                free &= starts + moves * units >= least
                moves = np.maximum(moves, (least - starts) / units)
            if turn == 49:
                free &= ~is_switch
                moves[is_switch] = (whole * (np.abs(moves - whole) < np.abs(moves)))[is_switch]
        return dict(zip(self.values, map(float, np.round(starts + moves * units, 9)), strict=True))
