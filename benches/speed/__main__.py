"""Prints the table of docs/performance.md. `scripts/bench` installs what it needs and runs it."""

import os

# OpenBLAS reads these when NumPy loads it. Without them it takes its best kernel.
for pinned in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.pop(pinned, None)

import argparse

from . import rows
from .measuring import Bench


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of {', '.join(rows.GROUPS)}; all by default")
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="a Python with upstream Triton and SCALE-Sim")
    parser.add_argument("--rounds", type=int, default=7, help="each time is the least of so many")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.groups if name not in rows.GROUPS]:
        parser.error(f"there is no group `{unknown[0]}`")
    bench = Bench(arguments.rounds, arguments.peers)
    print("| Case | Ours | Baseline | Ratio |\n|---|---|---|---|")
    for name in arguments.groups or rows.GROUPS:
        for row in rows.GROUPS[name](bench):
            print(row, flush=True)


main()
