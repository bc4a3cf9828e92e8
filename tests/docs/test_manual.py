"""The manual's commands parse, its transcripts are true, and its links lead somewhere.

A `console` block is a transcript: it is run, and `...` in it matches any text. Commands in other blocks are
only parsed.
"""

import argparse
import doctest
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from campaign.commands import PATIENCE, TOOLS, spvcheck

from spvcheck.campaign.folder import read_findings, write_finding
from spvcheck.cli import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("reports/README.md")]

_CONSOLE = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
_STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_COMMAND = re.compile(r"^(?:\$ |    )?spvcheck (.*)$", re.MULTILINE)
_CODE = re.compile(r"^```\w*\n(?s:.*?)^```|^    spvcheck .*$", re.MULTILINE)
_SECONDS = re.compile(r"\b[\d.]+ ?s\b")
_PATCH_LEVEL = re.compile(r"\b(\d+)\.\d+\.\d+\b")
_FEW_CASES = "6"


def name(page):
    return str(page.relative_to(ROOT))


def commands(page):
    return _COMMAND.findall("\n".join(_CODE.findall(page.read_text())))


def transcript(page):
    return _STEP.findall("".join(_CONSOLE.findall(page.read_text())))


def parser_of(command):
    parser = argparse.ArgumentParser(prog=f"spvcheck {command}", allow_abbrev=False)
    import_module(f"spvcheck.cli.{command}").add_arguments(parser)
    parser.add_argument("--json", action="store_true")  # `main` adds it to every command.
    return parser


def run(line):
    """Campaigns are cut short, and a command that names no compiler gets the tests' release."""
    program, *words = shlex.split(line)
    if program != "spvcheck":
        start = [sys.executable, "-m", "pytest"] if program == "pytest" else [program]
        return subprocess.run([*start, *words], capture_output=True, text=True, timeout=PATIENCE)
    if "--cases" in words:
        words[words.index("--cases") + 1] = _FEW_CASES
    if words[0] in ("check", "prove") and {"--mlir", "--mlir-opt"}.isdisjoint(words):
        words += TOOLS
    return spvcheck(*words)


def expected(line, shown):
    """Leaves out what depends on the machine, and of a campaign all that depends on the seed."""
    if line.startswith(("spvcheck fuzz", "spvcheck merge")):
        return f"...Report: {shlex.split(line)[-1]}/index.html\n"
    return _PATCH_LEVEL.sub(r"\1...", _SECONDS.sub("...", shown))


def supply_findings(line):
    """The published copy stands in for a finding that a campaign may or may not have hit."""
    for folder, finding in re.findall(r"([\w/]*(?:findings|reports))/([\w-]+)", line):
        (published,) = read_findings([ROOT / "reports" / finding])
        write_finding(Path(folder, finding), next(one for one in published.examples if one.id == finding))


@pytest.fixture
def workplace(toolchain, tmp_path, monkeypatch):
    """What the examples take for granted: the example files, a build of one's own, and its base."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    (tmp_path / "build/bin").mkdir(parents=True)
    (tmp_path / "build/bin/mlir-opt").symlink_to(toolchain.mlir.tools.opt)
    (tmp_path / "base").mkdir()
    (tmp_path / "base/mlir-opt").symlink_to(toolchain.mlir.tools.opt)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=name)
def test_each_command_parses(page):
    for line in commands(page):
        command, *words = shlex.split(line, comments=True)
        parser_of(command).parse_intermixed_args(words)


@pytest.mark.parametrize("page", [page for page in PAGES if transcript(page)], ids=name)
def test_each_transcript_is_what_the_commands_print(page, workplace):
    lenient = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for line, shown in transcript(page):
        supply_findings(line)
        done = run(line)
        said = f"{line}\n{done.stdout}{done.stderr}"
        assert done.returncode in (0, 1), said
        assert doctest.OutputChecker().check_output(expected(line, shown), done.stdout, lenient), said


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_is_documented(command):
    options = set(re.findall(r"--[a-z-]+", parser_of(command).format_usage()))
    assert options
    assert options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/cli.md").read_text()))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", _CODE.sub("", target.read_text()), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
