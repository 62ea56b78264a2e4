"""The good examples match NumPy, and each faulty one gives its finding on the line that its comment marks."""

import re
import runpy
from pathlib import Path

import pytest

import tiletime

EXAMPLES = Path(__file__).parents[3] / "examples" / "triton"
CHECKS = [
    (path.stem, check, chip)
    for path in sorted(EXAMPLES.glob("*.py"))
    for check in re.findall(r"^def (check_\w+)", path.read_text(), re.MULTILINE)
    for chip in ["ascend910b1"] * (path.stem != "direct_moves") + ["ascend950pr"]
]
TWINS = [("vector", "check_axpy"), ("matmul", "check_matmul")]


@pytest.mark.parametrize(("script", "check", "chip"), [*CHECKS, ("matmul", "check_silu", "Ascend910_9392")])
def test_good_kernel_matches_numpy(example, script, check, chip):
    with tiletime.device(chip) as npu:
        example(script)[check]()
    (run,) = npu.runs
    assert (run.status, run.chip) == ("ok", chip.lower())
    assert run.cycles > 0


@pytest.mark.parametrize("path", sorted((EXAMPLES / "faults").glob("*.py")), ids=lambda path: path.stem)
def test_faulty_kernel_is_found_at_its_line(each_npu, path):
    marker = re.search(r"# finding: (.*)", text := path.read_text())
    with pytest.raises(tiletime.KernelFault):
        runpy.run_path(str(path), run_name="__main__")
    found = [found for found in each_npu.runs[-1].findings if (found.code, found.severity) == (marker[1], "error")]
    sites = {(site.file, site.line) for finding in found for site in finding.sites}
    assert (str(path), text.count("\n", 0, marker.start()) + 1) in sites


@pytest.mark.parametrize(("script", "check"), TWINS)
def test_kernel_races_without_the_compilers_flags(npu, example, monkeypatch, script, check):
    """The 950's compiler ignores this flag."""
    monkeypatch.setenv("TILETIME_BISHENGIR_FLAGS", "--disable-hivm-auto-inject-sync=true")
    with pytest.raises(tiletime.KernelFault) as fault:
        example(script)[check]()
    assert "race" in {finding.code for finding in fault.value.run.findings}


@pytest.mark.parametrize(("script", "check"), TWINS)
def test_barriers_everywhere_are_clean_and_slower(each_npu, example, script, check):
    launch = example(script)[check]
    launch()
    launch(inject_barrier_all=True)
    flagged, barred = each_npu.runs
    assert barred.status == "ok"
    assert barred.cycles > flagged.cycles


def test_cube_and_vector_scopes_overlap_in_time(each_npu, example):
    for lockstep in (False, True):
        example("scopes")["check_pipelined"](lockstep)
    overlapped, in_turn = each_npu.runs
    assert overlapped.cycles < 0.75 * in_turn.cycles
