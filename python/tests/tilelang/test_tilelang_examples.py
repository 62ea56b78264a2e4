"""The good examples match NumPy, and each faulty one gives its finding on the line that its comment marks."""

import contextlib
import re
import runpy
from pathlib import Path

import pytest

import tiletime

EXAMPLES = Path(__file__).parents[3] / "examples" / "tilelang"
CHECKS = [
    (path.name, check)
    for path in sorted(EXAMPLES.glob("*.py"))
    for check in re.findall(r"^def (check_\w+)", path.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize(("script", "check"), CHECKS)
def test_good_kernel_matches_numpy(npu, script, check):
    runpy.run_path(str(EXAMPLES / script))[check]()
    assert npu.runs
    for run in npu.runs:
        assert run.status == "ok"
        assert run.cycles > 0


@pytest.mark.parametrize("path", sorted((EXAMPLES / "faults").glob("*.py")), ids=lambda path: path.stem)
def test_faulty_kernel_is_found_at_its_line(npu, path):
    marker = re.search(r"# finding( on the next line)?: (.*)", text := path.read_text())
    line = text.count("\n", 0, marker.start()) + (2 if marker[1] else 1)
    is_warning = path.stem == "mx_operand_alignment"
    with contextlib.nullcontext() if is_warning else pytest.raises(tiletime.KernelFault):
        runpy.run_path(str(path), run_name="__main__")
    found = [finding for finding in npu.runs[-1].findings if finding.code in marker[2].split(" or ")]
    assert {finding.severity for finding in found} == {"warning" if is_warning else "error"}
    sites = {(site.file, site.line) for finding in found for site in finding.sites}
    assert (str(path), line) in sites
    assert {file for file, _ in sites} == {str(path)}
