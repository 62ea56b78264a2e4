"""The commands, snippets and links of the README and docs/.

`TILETIME_BLESS=1 pytest python/tests/manual` renews the output that the pages show.

A page's listings run in order, in a folder with a copy of `examples/`:

- `sh`: Its `tiletime` commands must succeed.
- `python`: It must run, after the page's file in `python/tests/manual/given`.
- `text`, right after one of those: It is their output, and status 1 is allowed. A first line of `...` stands for the
  summary above the findings, and a last one for all further lines.
- `json`, or a model file in `toml`: It must load.
- Any, under `<!-- from FILE -->`: It is an excerpt of that file, with `...` for gaps.
- Any, under `<!-- not run: WHY -->`: It is not run.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tiletime

ROOT = Path(__file__).resolve().parents[3]
GIVEN = Path(__file__).parent / "given"
PAGES = [ROOT / "README.md", *sorted(page for page in (ROOT / "docs").rglob("*.md") if page.parent.name != "codes")]
BLOCK = re.compile(r"(?:^<!-- (?P<note>[^\n]*) -->\n)?^```(?P<language>\w*)\n(?P<body>.*?)^```\n", re.M | re.S)
COMMAND = re.compile(r"(?:tiletime|cargo run --release --) (.*)")
LOG_LINE = re.compile(r"^[\d :-]+\[TileLang:.*\n", re.M)

each_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: f"{page.parent.name}/{page.stem}".removeprefix(f"{ROOT.name}/")
)


def python(*arguments, may_fail=False):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")
    if missing := re.search(r"ModuleNotFoundError: .*pip install.*", done.stderr):
        pytest.skip(missing[0])
    assert done.returncode == 0 or (may_fail and done.returncode == 1), (arguments, done.stdout, done.stderr)
    return LOG_LINE.sub("", done.stdout)


def run_commands(body, shows_output):
    commands = filter(None, map(COMMAND.match, body.replace("\\\n", "").splitlines()))
    arguments = (shlex.split(command[1], comments=True) for command in commands)
    return "".join(python("-m", "tiletime", *words, may_fail=shows_output) for words in arguments)


def run_snippet(body, page):
    given = next(
        path for path in (GIVEN / f"{page.stem.replace('-', '_')}_page.py", GIVEN / "any_page.py") if path.exists()
    )
    Path("snippet.py").write_text(given.read_text() + body, encoding="utf-8")
    return python(
        *(["-m", "pytest", "-p", "tiletime._pytest", "--tiletime=auto"] if body.startswith("def test_") else []),
        "snippet.py",
    )


def check_excerpt(body, file):
    lines = [line.strip() for line in (ROOT / file).read_text().splitlines()]
    for part in re.split(r"^ *\.\.\.\n", body, flags=re.M):
        assert "\n".join(line.strip() for line in part.splitlines()) in "\n".join(lines), f"not in {file}:\n{part}"


def shortened(printed, shown):
    """A first line of `...` stands for the summary above the findings, and a last one for all further lines."""
    lines, shown = printed.rstrip().splitlines(), shown.splitlines()
    if shown[:1] == ["..."]:
        lines = ["...", *lines[lines.index("") + 1 :]]
    if len(shown) > 1 and shown[-1].strip() == "...":
        lines = [*lines[: len(shown) - 1], shown[-1]]
    return "".join(f"{line.rstrip()}\n" for line in lines)


@each_page
def test_listings_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILETIME_CACHE_DIR", str(tmp_path / "cache"))
    text = page.read_text(encoding="utf-8")
    blocks, renewed = list(BLOCK.finditer(text)), []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        note, language, body = block["note"] or "", block["language"], block["body"]
        output = after if after and after["language"] == "text" and after.start() == block.end() + 1 else None
        printed = None
        if note.startswith("not run: "):
            continue
        if note.startswith("from "):
            check_excerpt(body, note.removeprefix("from "))
        elif language == "sh":
            printed = run_commands(body, output is not None)
        elif language == "python":
            printed = run_snippet(textwrap.dedent(body), page)
        elif language == "json":
            json.loads(body)
        elif language == "toml" and body.startswith("format"):
            Path("chip.toml").write_text(body)
            tiletime.device("chip.toml")
        if output and printed:
            renewed.append((output.span("body"), shortened(printed, output["body"])))
    fresh = text
    for (start, end), printed in reversed(renewed):
        fresh = fresh[:start] + printed + fresh[end:]
    if os.environ.get("TILETIME_BLESS"):
        page.write_text(fresh, encoding="utf-8")
    else:
        assert text == fresh, "to renew the page, run: TILETIME_BLESS=1 pytest python/tests/manual"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_paths_lead_somewhere(page):
    text, broken = page.read_text(encoding="utf-8"), []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text))):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    ours = r"(?<![\w/.-])(?:benches|docs|examples|frontends|isa|models|scripts|sim|traces|validation)/[\w/.*-]*[\w*]"
    paths = re.findall(rf"(?:(?<=[ `])(?:python/tiletime|python/tests|tests/files)/[\w/.*-]*\w|{ours})", text)
    assert broken + [path for path in paths if not any(ROOT.glob(path))] == []


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []


@pytest.mark.parametrize("command", ["run", "replay", "diff"])
def test_the_manual_has_every_option(command):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    options = set(re.findall(r"^ +(--[\w-]+)", python("-m", "tiletime", command, "--help"), re.M))
    assert options
    assert [option for option in options if not re.search(rf"{option}\b", manual)] == []


def test_the_manual_lists_each_public_name():
    page = (ROOT / "docs" / "reference" / "python.md").read_text(encoding="utf-8")
    assert [name for name in tiletime.__all__ if not re.search(rf"`(tiletime\.)?{name}\b", page)] == []


def test_the_manual_stays_short():
    pages = [PAGES[0], *(ROOT / "docs").rglob("*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) <= 25_000
