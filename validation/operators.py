"""Fits the rates of the vendor's operators, and measures the error with each operator left out of the fit.

    python validation/operators.py [--limit PERCENT]

Each row of `ascend/operators.csv` is the median of one operator at one shape, from a profile of a real chip. The
profiles name no part, so each setting gets the part that has its 20 cores and the HBM rate that its large copies show.
A row is warm if a benchmark repeated it ten times or more, or if it is faster than HBM allows. The parts, those rows'
states and the steps counted in each formula were chosen with the times in view. Attention is taken to be
causal, as it has a mask.
"""

from __future__ import annotations

import argparse
import csv
import functools
import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tiletime import _native

CASES = Path(__file__).parent / "ascend" / "operators.csv"
CHIPS = {"benchmark": str(CASES.with_name("910b4_64g.toml")), "training": "ascend910b4"}
Rates = tuple[float, ...]
"""`start_us`, `cycles` and `memory_slowdown`."""
AT_PEAK: Rates = (0.5, 1.0, 1.0)
LEAST: Rates = (0.05, 0.25, 1.0)


@dataclass(frozen=True)
class Case:
    operator: str
    chip: _native.Chip
    work: tuple[str, str, int, int]
    traffic: tuple[int, int, int]
    time_us: float

    @property
    def kind(self) -> str:
        return self.work[0]

    def error(self, rates: Rates | None = None) -> float:
        """With the chip's own rates, unless others are given."""
        return abs((_native.estimate_us(self.chip, self.work, self.traffic, rates) or 0.0) / self.time_us - 1)


def read_cases() -> list[Case]:
    chip = functools.cache(_native.Chip)

    def case(row: dict[str, str]) -> Case:
        work = (row["class"], row["dtype"], int(row["elements"]), int(row["flops"]))
        traffic = (int(row["read"]), int(row["read"]) if row["warm"] else 0, int(row["written"]))
        return Case(row["operator"], chip(CHIPS[row["setting"]]), work, traffic, float(row["time_us"]))

    with CASES.open(newline="", encoding="utf-8") as file:
        return list(map(case, csv.DictReader(file)))


def fit(cases: Sequence[Case]) -> Rates:
    """The rates with the least mean error, by a search along each in turn with ever smaller steps."""

    def loss(rates: Rates) -> float:
        # The second term holds a rate that the cases say nothing about.
        strayed = sum(abs(math.log(rate / first)) for rate, first in zip(rates, AT_PEAK, strict=True))
        return statistics.fmean(case.error(rates) for case in cases) + 0.02 * strayed

    # No measured product or attention is bound by memory, so nothing there would hold that rate.
    rates, free = AT_PEAK, [0, 1] if cases[0].kind in ("product", "attention") else [0, 1, 2]
    for factor in (2.0, 1.4, 1.15, 1.05, 1.02):
        for at in free * 2:
            tried = (max(rates[at] * factor**power, LEAST[at]) for power in (0, -1, 1, -2, 2, -4, 4))
            rates = min(((*rates[:at], value, *rates[at + 1 :]) for value in tried), key=loss)
    return rates


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--limit", type=float, help="fail if the mean error with each operator left out is above this")
    limit, cases, errors = parser.parse_args().limit, read_cases(), []
    print("| Operator | Class | Cases | Error as shipped | Left out |\n|---|---|---|---|---|")
    for operator, kind in dict.fromkeys((case.operator, case.kind) for case in cases):
        own = [case for case in cases if case.operator == operator]
        others = [case for case in cases if case.operator != operator]
        # An operator that is alone in its class gets the rates of plain arithmetic.
        rates = fit([it for it in others if it.kind == kind] or [it for it in others if it.kind == "elementwise"])
        errors.append([case.error(rates) for case in own])
        shipped = statistics.mean(case.error() for case in own)
        print(f"| {operator} | {kind} | {len(own)} | {shipped:.0%} | {statistics.mean(errors[-1]):.0%} |")
    left_out = statistics.mean(error for each in errors for error in each)
    print(f"| All | | {len(cases)} | {statistics.mean(case.error() for case in cases):.0%} | {left_out:.0%} |")
    print(f"\nWith operators weighed equally, left out: {statistics.mean(map(statistics.mean, errors)):.0%}\n")
    for kind in dict.fromkeys(case.kind for case in cases):
        start, cycles, slowdown = fit([case for case in cases if case.kind == kind])
        print(f"{kind} = {{ start_us = {start:.2g}, cycles = {cycles:.3g}, memory_slowdown = {slowdown:.3g} }}")
    return int(limit is not None and 100 * left_out > limit)


if __name__ == "__main__":
    sys.exit(main())
