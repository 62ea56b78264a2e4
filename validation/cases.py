"""Measured kernels and their errors. validation/README.md describes the columns of a cases file."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parent
REQUIRED = ("family", "case", "chip", "kernel", "time_us")
SETTINGS = ("checkout", "args", "scale", "warm", "launch", "spreads")
LABELS = ("platform", "series", "quick", "source", "note")
OPTIONAL = (*SETTINGS, *LABELS, "bytes", "flops", "peak_tflops")

ASCEND_C = ".asc"
"""Such a kernel lies in its case's checkout."""

Item = TypeVar("Item")


class ValidationError(Exception):
    """A cases file is malformed, or one of its kernels did not run."""


@dataclass(frozen=True)
class Case:
    """One measurement."""

    platform: str
    family: str
    name: str
    chip: str
    kernel: Path
    checkout: str
    args: tuple[str, ...]
    scale: float
    warm: bool
    launch: str
    spreads: str
    time_us: float
    busy_us: Mapping[str, float]
    bytes: float
    compute_us: float
    series: tuple[str, ...]
    quick: bool
    source: str


@dataclass(frozen=True)
class Prediction:
    """What the simulator makes of a case."""

    case: Case
    time_us: float
    busy_us: Mapping[str, float] = field(default_factory=dict)
    shares: Mapping[str, float] = field(default_factory=dict)
    """Each mechanism's share of the time."""
    unused_memories: frozenset[str] = frozenset()
    instructions: int = 0

    @property
    def error(self) -> float:
        return self.time_us / self.case.time_us - 1


def our_files() -> list[Path]:
    return sorted(ROOT.glob("*/cases.csv"))


def read_cases(paths: Sequence[Path]) -> list[Case]:
    cases = []
    for path in paths:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = csv.DictReader(file, restval="")
            for row in rows:
                try:
                    cases.append(_case(row, path.parent))
                except ValueError as error:
                    raise ValidationError(f"{path}:{rows.line_num}: {error}") from None
    return cases


def _case(row: Mapping[str, str], folder: Path) -> Case:
    def number(column: str, default: float | None = None) -> float:
        if not row.get(column) and default is not None:
            return default
        value = float(row[column])
        if not 0 < value < float("inf"):
            raise ValueError(f"`{column}` must be a positive number")
        return value

    if missing := [column for column in REQUIRED if column not in row]:
        raise ValueError(f"there is no column `{missing[0]}`")
    if not row["kernel"]:
        raise ValueError("the case has no `kernel`")
    if not all(row):
        raise ValueError("a cell has no column name")
    return Case(
        platform=row.get("platform") or row["chip"],
        family=row["family"],
        name=row["case"],
        chip=row["chip"],
        kernel=Path(row["kernel"]) if row["kernel"].endswith(ASCEND_C) else folder / row["kernel"],
        checkout=row.get("checkout", ""),
        args=tuple(row.get("args", "").split()),
        scale=number("scale", 1),
        warm=bool(row.get("warm")),
        launch=row.get("launch", ""),
        spreads=row.get("spreads") or "spread",
        time_us=number("time_us"),
        busy_us={pipe: number(pipe) for pipe in row if pipe not in REQUIRED + OPTIONAL and row[pipe]},
        bytes=number("bytes", 0),
        compute_us=number("flops", 0) / number("peak_tflops", float("inf")) / 1e6,
        series=tuple(row.get("series", "").split()),
        quick=bool(row.get("quick")),
        source=row.get("source", ""),
    )


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def weights(cases: Sequence[Case]) -> list[float]:
    """Weights that sum to 1, and to the same for each family."""
    sizes = Counter(case.family for case in cases)
    return [1 / (len(sizes) * sizes[case.family]) for case in cases]


def mean_error(predictions: Sequence[Prediction]) -> float:
    """The mean absolute error, with families weighed equally."""
    shares = weights([prediction.case for prediction in predictions])
    return sum(share * abs(prediction.error) for share, prediction in zip(shares, predictions, strict=True))
