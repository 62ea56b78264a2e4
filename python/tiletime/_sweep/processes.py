"""Runs each trial in a local process of its own, so that a crash loses no other."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection, wait
from typing import Any

from .trial import Outcome, Trial


def _work(trial: Trial, results: Connection) -> None:
    # Ctrl-C reaches every process of the terminal. The parent ends this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A forked process has none of its parent's OpenMP threads, and would wait for them forever.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    results.send(trial.run(has_own_process=True))


def run(trials: Mapping[int, Trial], workers: int | None) -> Iterator[tuple[int, Outcome]]:
    """Yields each trial's outcome as it ends."""
    # Forking needs no pickling, which kernels and closures do not survive. Only Linux does it safely.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    processors = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    waiting, limit = list(reversed(list(trials))), workers or processors or 1
    running: dict[Any, tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < limit:
                index = waiting.pop()
                reader, writer = context.Pipe(duplex=False)
                process = context.Process(target=_work, args=(trials[index], writer))
                process.start()
                writer.close()
                running[reader] = index, process
            for reader in wait(list(running)):
                index, process = running.pop(reader)
                yield index, _collect(trials[index], reader, process)
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def _collect(trial: Trial, reader: Any, process: Any) -> Outcome:
    try:
        with reader:
            outcome: Outcome = reader.recv()
    except EOFError:
        process.join()
        code = process.exitcode
        return trial.crashed(f"its process ended with {f'signal {-code}' if code < 0 else f'status {code}'}")
    process.join()
    return outcome
