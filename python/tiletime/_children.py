"""Carries launches from child processes to the devices of the process that started them.

A tree of processes shares one log. A child appends a line for each launch, which names the devices that it is for, and
each process reads the lines for the devices that it entered itself. The first child that launches makes the file.

A forked child inherits its devices. Any other Python child finds the outermost one in the environment, and joins it as
it starts: `_startup/sitecustomize.py` is on its path.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any

_PARENT = "TILETIME_PARENT"
_STARTUP = os.path.join(os.path.dirname(__file__), "_startup")


class Log:
    """One process's view of the log."""

    def __init__(self, path: str | None = None) -> None:
        self.path = path or os.path.join(tempfile.gettempdir(), f"tiletime-{os.urandom(16).hex()}.log")
        self._maker = None if path else os.getpid()
        self._read = self._size()

    def _size(self) -> int:
        try:
            return os.stat(self.path).st_size
        except FileNotFoundError:
            return 0

    def append(self, message: dict[str, Any]) -> None:
        # The first newline ends whatever a killed child left unfinished.
        line = f"\n{json.dumps(message)}\n".encode()
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(line)

    def has_news(self) -> bool:
        # Mostly there is no file, and an exception would cost more than the rest of this.
        return os.access(self.path, os.F_OK) and self._size() > self._read

    def news(self) -> list[dict[str, Any]]:
        """The messages since the last call, if it has any."""
        messages = []
        with open(self.path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            file.seek(self._read)
            for line in file:
                with contextlib.suppress(ValueError):
                    messages.append(json.loads(line))
            self._read = file.tell()
        return messages

    def close(self) -> None:
        if self._maker == os.getpid():
            with contextlib.suppress(FileNotFoundError):
                os.remove(self.path)


@contextlib.contextmanager
def inviting(invitation: dict[str, Any]) -> Iterator[None]:
    """Python processes that start meanwhile get `invitation`."""
    path = os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")]))
    given = {_PARENT: json.dumps(invitation), "PYTHONPATH": path}
    before = {name: os.environ.get(name) for name in given}
    os.environ.update(given)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def invitation() -> dict[str, Any] | None:
    """What this process's parent left for it."""
    return json.loads(os.environ[_PARENT]) if _PARENT in os.environ else None
