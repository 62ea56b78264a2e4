"""The files that AWS's tools save for a launch. Neither can be made without its compiler and a chip."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_INSTEAD = {
    "save_neff_name": "a NEFF; `tiletime run --emit FILE.tile` saves the compiled kernel",
    "save_trace_name": "an NTFF trace; `tiletime run --trace FILE` saves a timeline, and `--report FILE.html` a page",
}


def requested(options: Mapping[str, Any]) -> dict[Path, str]:
    """The files that a decorator's options ask for, each with what there is to say about it."""
    folder = Path(options.get("working_directory") or "")
    return {folder / options[key]: f"tiletime cannot make {it}" for key, it in _INSTEAD.items() if options.get(key)}


def save_placeholders(files: Mapping[Path, str]) -> None:
    """Scripts go on to move these files, so each that is missing is made as a note. A real one is left as it is."""
    for path, note in files.items():
        outcome = "was left as it is" if path.exists() else "holds only this note"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{note}\n")
        print(f"warning: {note}. {path} {outcome}", file=sys.stderr)
