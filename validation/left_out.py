"""Each family's errors when the constants and the spreads are fitted without it."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import ranges
from cases import ROOT, Case, Prediction, ValidationError, grouped, mean_error
from running import Runner
from tuning import Responses, predict

FILE = ROOT / "left-out.csv"
COLUMNS = ("platform", "family", "case", "time_us", "spread")


@dataclass(frozen=True)
class Unseen:
    """A case's time and the spread of its range, from a fit that never saw its family."""

    prediction: Prediction
    spread: float

    @property
    def holds(self) -> bool:
        return ranges.miss(self.prediction) <= self.spread


def predictions(runner: Runner, responses: Responses, cases: Sequence[Case]) -> list[Prediction]:
    families = grouped(cases, lambda case: case.family)
    if len(families) < 2:
        raise ValidationError("--hold-out needs two families at least")
    unseen = []
    for family, own_cases in families.items():
        own = predict(runner, responses.without(family).best(), own_cases)
        print(f"{family}, left out: {mean_error(own):.1%}", flush=True)
        unseen += own
    print(f"each family left out in turn: {mean_error(unseen):.1%}")
    return unseen


def _rows() -> dict[tuple[str, ...], list[str]]:
    with FILE.open(newline="", encoding="utf-8") as file:
        return {tuple(row[:3]): row[3:] for row in list(csv.reader(file))[1:]}


def write(unseen: Sequence[Prediction]) -> None:
    """Replaces the rows of these cases' platforms, and keeps the others."""
    platforms = {each.case.platform for each in unseen}
    rows = {key: row for key, row in _rows().items() if key[0] not in platforms}
    for family, own in grouped(unseen, lambda each: each.case.family).items():
        spreads = ranges.spreads([each for each in unseen if each.case.family != family])
        for each in own:
            figures = [f"{each.time_us:.3f}", f"{ranges.width(each, spreads):.3f}"]
            rows[each.case.platform, family, each.case.name] = figures
    with FILE.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *([*key, *row] for key, row in rows.items())])


def read(cases: Sequence[Case]) -> list[Unseen]:
    """What was written for these cases; nothing, unless there is a row for each."""
    rows = _rows()
    found = [(case, row) for case in cases if (row := rows.get((case.platform, case.family, case.name)))]
    unseen = [Unseen(Prediction(case, float(time_us)), float(spread)) for case, (time_us, spread) in found]
    return unseen if len(unseen) == len(cases) else []
