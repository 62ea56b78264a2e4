"""The generated parts of pages."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

from cases import ROOT, ValidationError

MANUAL = ROOT.parent / "docs" / "accuracy.md"
RESULTS = ROOT / "results.md"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(escape(str(cell), quote=False).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def write_sections(path: Path, sections: Mapping[str, str]) -> None:
    """Replaces what stands between the comments `name` and `/name`, for each name."""
    page = path.read_text(encoding="utf-8")
    for name, text in sections.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        if start not in page or end not in page:
            raise ValidationError(f"{path} lacks {start} or {end}")
        page = f"{page.partition(start)[0]}{start}\n{text}\n{end}{page.partition(end)[2]}"
    path.write_text(page, encoding="utf-8")
