"""The manual's commands run, its transcripts are true, and its links lead somewhere."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from campaign.commands import TOOLS, spvcheck

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("reports/README.md")]

_TRANSCRIPT = re.compile(r"^    \$ spvcheck (.*)\n((?:    (?!\$).*\n)+)", re.MULTILINE)
_COMMAND = re.compile(r"^    spvcheck (\w+ .*)$", re.MULTILINE)
# A template has a capital in place of a value. The tests of campaigns start a scheduler of their own.
_NOT_LITERAL = re.compile(r" [A-Z]+(?: |$)|--scheduler")
_SHORT = ["--cases", "40", "--family", "types", "--jobs", "1"]


def commands(page):
    return [line for line in _COMMAND.findall(page.read_text()) if not _NOT_LITERAL.search(line)]


def arguments(line):
    """A long campaign becomes a short one, and runs on the tests' release."""
    words = shlex.split(line, comments=True)
    if "--time" in words:
        place = words.index("--time")
        words[place : place + 2] = _SHORT
    takes_tools = words[0] in ("fuzz", "check", "reduce", "replay")
    return [*words, *(TOOLS if takes_tools and not {"--mlir", "--mlir-opt"} & set(words) else ())]


@pytest.fixture
def workplace(toolchain, tmp_path, monkeypatch):
    """What the examples take for granted: a build of one's own, earlier findings and some files."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "build/bin").mkdir(parents=True)
    (tmp_path / "build/bin/mlir-opt").symlink_to(toolchain.mlir.tools.opt)
    for finding in sorted(ROOT.glob("reports/in-bounds-*"))[:2]:
        for folder in ("reports", "monday", "nightly/monday"):
            shutil.copytree(finding, tmp_path / folder / finding.name)
    shutil.copy(ROOT / "tests/known_faults/load-i4-vector.mlir", "crash.mlir")
    for folder in (".", "examples"):
        shutil.copytree(ROOT / "docs/examples", folder, dirs_exist_ok=True)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_each_command_runs(page, workplace):
    for line in commands(page):
        done = spvcheck(*arguments(line))
        assert done.returncode in (0, 1), f"spvcheck {line}\n{done.stderr}"


@pytest.mark.parametrize(
    ("line", "shown"), [found for page in PAGES for found in _TRANSCRIPT.findall(page.read_text())]
)
def test_each_transcript_is_what_the_command_prints(line, shown, workplace):
    printed = spvcheck(*arguments(line)).stdout
    lenient = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, lenient), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}
