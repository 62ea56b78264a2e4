"""Scores the Ascend models against published tables of single instructions, which are not part of the project."""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean, median

from cases import ValidationError
from page import RESULTS, table, write_sections
from probes import TABLES, Probe, read_rows
from running import simulate

# A run lists the critical path of only so many lines.
BATCH = 200
# The difference between two runs of an instruction, of these lengths, is free of its latency.
FEW, MANY = 4, 20


def time_batch(probes: Sequence[Probe]) -> list[float]:
    """The cycles of probes for one core of one chip, as the lines of one kernel."""
    lines = ["tile 1", "workspace x: u8[1MiB]", f"{probes[0].core} {{"]
    first = len(lines) + 1
    for probe in probes:
        counts = (0, 1) if probe.alone else (FEW, MANY)
        # The turn of a loop would take longer than the shortest instructions.
        lines += ["; ".join([*[probe.code] * count, "barrier_all"]) for count in counts]
    with tempfile.TemporaryDirectory() as folder:
        kernel = Path(folder, "probes.tile")
        kernel.write_text("\n".join([*lines, "}\n"]), encoding="utf-8")
        path = simulate(kernel, probes[0].chip, warm=True)[0]["analysis"]["critical_path"]
    cycles: Counter[int] = Counter()
    for part in path:
        if part["site"] and not part["pipe"].endswith(".S"):
            cycles[part["site"]["line"] - first] += part["cycles"]
    return [(cycles[2 * n + 1] - cycles[2 * n]) / (1 if probe.alone else MANY - FEW) for n, probe in enumerate(probes)]


def errors(probes: Sequence[Probe]) -> Iterator[tuple[Probe, float]]:
    for place in dict.fromkeys((probe.chip, probe.core) for probe in probes):
        together = [probe for probe in probes if (probe.chip, probe.core) == place]
        for start in range(0, len(together), BATCH):
            batch = together[start : start + BATCH]
            yield from ((probe, time / probe.cycles - 1) for probe, time in zip(batch, time_batch(batch), strict=True))


def scores(folder: Path) -> Iterator[list[object]]:
    for name, probes_of in TABLES.items():
        probes = [list(probes_of(row)) for row in read_rows(folder / name)]
        groups: dict[str, list[float]] = {}
        for probe, error in errors([probe for of_row in probes for probe in of_row]):
            groups.setdefault(probe.group, []).append(error)
        title = f"`{Path(name).name}`, {sum(map(bool, probes))} of {len(probes)} rows"
        for group, found in sorted(groups.items()):
            sizes = [abs(error) for error in found]
            yield [
                title,
                group,
                len(found),
                f"{median(sizes):.0%}",
                f"{mean(sizes):.0%}",
                f"{max(found, key=abs):+.0%}",
            ]
            title = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds measured/ and reference/")
    parser.add_argument("--write", action="store_true", help="update results.md")
    options = parser.parse_args()
    text = table(["Table", "Part", "Points", "Median error", "Mean", "Worst"], scores(options.folder))
    print(text)
    if options.write:
        write_sections(RESULTS, {"tables": text})


if __name__ == "__main__":
    try:
        main()
    except (ValidationError, OSError) as error:
        sys.exit(f"error: {error}")
