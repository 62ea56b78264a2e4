"""What the command prints of a script's launches."""

from __future__ import annotations

import os
import sys

from . import _native
from ._results import Run


class Terminal:
    """Standard output as it was when the script began: one that captures its own output finds no summaries in it."""

    def __init__(self, colour: bool) -> None:
        self._stream, self._transcript = sys.stdout, _native.Transcript(colour)
        self.errno: int | None = None
        """Why it could not be written, if it could not."""

    def show(self, run: Run) -> None:
        self._print(self._transcript.launch(run.to_json(), run._sources))

    def close(self, calls: list[tuple[str, float | None, int]], launched: bool) -> None:
        """The standard output of a script that launched nothing stays its own."""
        if launched:
            self._print(self._transcript.close(calls))
        elif sys.stderr:
            print(self._transcript.close(calls).lstrip(), end="", file=sys.stderr)

    def flush(self) -> None:
        self._print("")

    def _print(self, text: str) -> None:
        if self._stream is None or self._stream.closed:
            return
        try:
            encoding = self._stream.encoding
            self._stream.write(text.encode(encoding, "replace").decode(encoding))
            self._stream.flush()
        except OSError as error:
            self.errno = error.errno
            # The launches go on, and Python's own last flush must not fail again.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
