"""Each example names its chips in its first line. A faulty one also names its finding, and marks the line."""

import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples" / "ascendc"


def cases(folder):
    return [
        pytest.param(path, chip, id=f"{path.stem}-{chip}")
        for path in sorted(folder.glob("*.asc"))
        for chip in re.search(r"// chips: (.*)", path.read_text())[1].split()
    ]


@pytest.mark.parametrize(("path", "chip"), cases(EXAMPLES))
def test_an_example_passes_its_own_check(run, path, chip):
    done = run(path, "--chip", chip)
    assert (done.status, done.text.splitlines()[-1]) == (0, "ok"), done.text
    assert done.runs
    assert all(launch["findings"] == [] and launch["cycles"] > 0 for launch in done.runs), done.text


@pytest.mark.parametrize(("path", "chip"), cases(EXAMPLES / "faults"))
def test_a_fault_is_found_on_its_line_and_in_the_authors_terms(run, path, chip):
    text = path.read_text()
    code, words = re.search(r"// expect: ([\w-]+)(?:: (.*))?", text).groups("")
    line = text[: text.index("<- here")].count("\n") + 1
    done = run(path, "--chip", chip)
    assert done.status == 1, done.text
    assert words in done.text
    found = [finding for finding in done.runs[0]["findings"] if finding["code"] == code]
    assert any(site["line"] == line for finding in found for site in finding["sites"]), done.text
    assert "include-" not in done.text
