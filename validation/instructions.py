"""Compares the instructions in Trainium's hardware traces with those of our NKI back end, for the same source."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from cases import Case, ValidationError, grouped, our_files, read_cases
from page import RESULTS, table, write_sections
from running import Runner, timeline

Event = Mapping[str, Any]

ENGINES = ("tensor", "scalar", "vector", "gpsimd", "sync")
KINDS = {
    **dict.fromkeys(["matmul", "nc_matmul", "nc_transpose"], "matmul"),
    **dict.fromkeys(["copy", "cast", "tensor_copy"], "copy"),
    **dict.fromkeys(["write", "dma_copy"], "transfer"),
    **{name: name for name in ["tensor_tensor", "tensor_scalar", "tensor_reduce", "activation", "memset"]},
}
"""What a trace and a run call each kind of work. The rest is synchronisation, or a part of one of these."""
HEADER = ("Family", "Case", "Engine", "Kind", "Count", "Median cycles", "Median start, µs")


def work(events: Sequence[Event]) -> dict[str, list[Event]]:
    """A timeline's instructions, by their engine and kind."""
    tracks = {(it["pid"], it["tid"]): it["args"]["name"] for it in events if it["name"] == "thread_name"}
    known = (it for it in events if it["name"] in KINDS and tracks[it["pid"], it["tid"]] in ENGINES)
    instructions = (it for it in known if it.get("cat") == "work" and it["args"]["cycles"])
    return grouped(instructions, lambda it: f"{tracks[it['pid'], it['tid']]} {KINDS[it['name']]}")


def figures(events: Sequence[Event]) -> list[str]:
    if not events:
        return ["0", "none", "none"]
    cycles, start = median(it["args"]["cycles"] for it in events), median(it["ts"] for it in events)
    return [str(len(events)), f"{cycles:.0f}", f"{start:.1f}"]


def rows(runner: Runner, case: Case) -> Iterator[list[str]]:
    """Each cell has the card's figure, and then ours."""
    with tempfile.TemporaryDirectory() as folder:
        trace, source = Path(folder, "run.ntff"), case.source.partition("@")[2]
        trace.write_bytes(subprocess.check_output(["git", "-C", runner.checkouts[case.checkout], "show", source]))
        card, ours = (work(timeline(it, case.chip)) for it in (trace, runner.recording(case, case.chip)))
    for key in sorted(card.keys() | ours.keys()):
        pairs = zip(figures(card.get(key, [])), figures(ours.get(key, [])), strict=True)
        yield [case.family, case.name, *key.split(), *map(" / ".join, pairs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Runner.add_options(parser)
    parser.add_argument("--write", action="store_true", help="update results.md")
    options = parser.parse_args()
    cases = [case for case in read_cases(options.cases or our_files()) if case.source.endswith(".ntff")]
    with Runner.of(options) as runner:
        traced = [case for case in runner.runnable(cases, insist=options.write) if case.checkout]
        text = table(HEADER, [row for case in traced for row in rows(runner, case)])
    print(text)
    if options.write:
        write_sections(RESULTS, {"instructions": text})


if __name__ == "__main__":
    try:
        main()
    except (ValidationError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
