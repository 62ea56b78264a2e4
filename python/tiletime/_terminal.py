"""What the command prints of a script's launches."""

from __future__ import annotations

import os
import sys

from ._results import Run


class Terminal:
    """Standard output as it was when the script began: one that captures its own output finds no summaries in it."""

    def __init__(self, colour: bool) -> None:
        self._stream, self._colour = sys.stdout, colour
        self.errno: int | None = None
        """Why it could not be written, if it could not."""

    def show(self, run: Run) -> None:
        self._print(run.summary(self._colour) + "\n")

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
