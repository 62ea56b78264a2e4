"""The report, in headless Chromium."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tiletime

playwright = pytest.importorskip("playwright.sync_api", reason="the report's tests need Playwright")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the report's tests need Chromium on PATH")

ROOT = Path(__file__).parents[2]
NAME = "</script><b>"
RACY = f"""tile 1
kernel `{NAME}`
tensor x: f32[64]
tensor y: f32[64]
buffer `{NAME}`: f32[64] in UB
vector {{
    copy `{NAME}`, x, 256
    copy y, `{NAME}`, 256
}}
"""


@pytest.fixture(scope="module")
def run():
    with tiletime.device(timeline=True), pytest.raises(tiletime.KernelFault) as fault:
        tiletime.parse_kernel(RACY)(np.ones(64, np.float32), np.ones(64, np.float32))
    return fault.value.run


@pytest.fixture(scope="module")
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        page, errors = browser.new_page(), []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        browser.close()
    assert errors == []


def test_the_page_zooms_links_and_keeps_names_as_text(page, run, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(run.report(), encoding="utf-8")
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-launch]")
    assert page.inner_text("h1") == NAME and NAME in page.inner_text("#findings")
    assert page.locator("b:not(.critical)").count() == 0

    whole = page.inner_text("#range")
    page.click("#zoom-in")
    playwright.expect(page.locator("#range")).not_to_have_text(whole)
    page.click("#fit")
    playwright.expect(page.locator("#range")).to_have_text(whole)

    page.locator("#findings .link").first.click()
    assert f"copy y, `{NAME}`, 256" in page.inner_text(".line.selected")

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != light


def test_the_timeline_says_what_work_waited_for_and_quotes_its_line(page, tmp_path):
    ordered = RACY.replace("    copy y,", "    set_flag MTE2, MTE3, 0; wait_flag MTE2, MTE3, 0\n    copy y,")
    with tiletime.device(timeline=True) as npu:
        tiletime.parse_kernel(ordered)(np.ones(64, np.float32), np.ones(64, np.float32))
    path = tmp_path / "report.html"
    path.write_text(npu.runs[0].report(), encoding="utf-8")
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-launch]")
    canvas = page.locator("#tracks canvas")
    end_of_path = {"x": canvas.bounding_box()["width"] - 20, "y": 28}
    canvas.hover(position=end_of_path)
    tip = page.inner_text("#tip")
    assert "cycles of the critical path" in tip and "cycles for vector 0 MTE2" in tip
    canvas.click(position=end_of_path)
    assert "copy y," in page.inner_text("#chosen")
    playwright.expect(page.locator("#chosen")).to_be_in_viewport()


def test_a_notebook_shows_it_inline(page, run, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text('<meta charset="utf-8">' + run._repr_html_(), encoding="utf-8")
    page.goto(path.as_uri())
    playwright.expect(page.frame_locator("iframe").locator("#tracks canvas")).to_be_visible()
    playwright.expect(page.frame_locator("iframe").locator("h1")).to_have_text(NAME)


def test_a_programs_page_opens_on_its_totals_and_leads_into_a_launch(page, tmp_path):
    texts = [RACY.replace(NAME, name, 1) for name in "aba"]
    launches = f"for text in {texts}: tiletime.parse_kernel(text)(*numpy.ones((2, 64), 'f4'))"
    (tmp_path / "s.py").write_text(f"import numpy, tiletime\n{launches}")
    command = [sys.executable, "-m", "tiletime", "run", "s.py", "--no-checks", "--report", "report.html"]
    subprocess.run(command, cwd=tmp_path, check=True)
    page.goto((tmp_path / "report.html").as_uri())
    rows = page.locator("#totals tbody tr")
    playwright.expect(rows.locator("td:nth-child(-n + 2)")).to_have_text(["a", "2", "b", "1"])
    rows.last.locator(".link").click()
    playwright.expect(page.locator("h1")).to_have_text("b")
    playwright.expect(page.locator("#tracks canvas")).to_be_visible()
    page.select_option("#launch", label="The whole program")
    page.click("#steps canvas", position={"x": 5, "y": 5})
    playwright.expect(page.locator("body")).to_have_attribute("data-launch", "0")

    page.go_back()
    playwright.expect(page.locator("h1")).to_have_text("The whole program")
    page.go_back()
    page.reload()
    playwright.expect(page.locator("h1")).to_have_text("b")
    assert page.input_value("#launch") == "1"


def open_replay(page, folder, *arguments):
    command = [sys.executable, "-m", "tiletime", "replay", *arguments, "--report", "r.html", "--json", "r.json"]
    assert "note:" not in subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    page.goto((folder / "r.html").as_uri())
    page.wait_for_selector("body[data-launch]")
    figures = zip(page.locator("dt").all_inner_texts(), page.locator("dd").all_inner_texts(), strict=True)
    return json.loads((folder / "r.json").read_text())["runs"][0], dict(figures)


def test_a_vendors_trace_says_whose_times_it_shows(page, tmp_path):
    trace = shutil.copy(ROOT / "fuzz/inputs/ascend_trace/seed_microseconds.json", tmp_path / "trace.json")
    run, figures = open_replay(page, tmp_path, trace)
    assert figures["recorded cycles"] == f"{run['cycles']:,}" and "predicted cycles" not in figures
    assert page.inner_text("#timeline-title") == "Timeline, as recorded" and page.is_hidden("#source")

    run, figures = open_replay(page, tmp_path, trace, "--retime")
    both = figures["recorded cycles"], figures["predicted cycles"]
    assert both == (f"{run['recorded_cycles']:,}", f"{run['cycles']:,}")
    assert run["comparison"]["cores"][0]["name"] in page.inner_text("#comparison")
    assert page.locator("#notes li").count() == len(run.get("notes", []))


def test_a_profile_has_a_report(page, tmp_path):
    table = "block_id,sub_block_id,aiv_time(us),aiv_total_cycles,aiv_mte2_time(us)\n0,vector0,2,4000,1\n"
    (tmp_path / "PipeUtilization.csv").write_text(table)
    assert open_replay(page, tmp_path, "PipeUtilization.csv")[1]["recorded cycles"] == "4,000"
    assert page.inner_text("#pipes .row").split() == ["vector.MTE2", "50%"]
