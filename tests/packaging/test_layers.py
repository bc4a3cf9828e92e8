"""Imports go the ways that the table in docs/architecture.md allows."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOR_ALL = {"errors", "records", "version"}


def layers():
    """For each package of the table: its folder, and the packages that it may import."""
    rows = re.findall(
        r"^\| `((?:spvcheck/)?(\w+))/` \| .* \| (.+) \|$", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    found = {}
    for folder, name, allowed in rows:
        found[name] = folder, set(found if allowed == "all of the above" else allowed.split(", "))
    return found


def imported(source):
    """The packages of spvcheck that a text imports, inside functions too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("spvcheck.")}


def test_every_form_of_import_is_seen():
    source = (
        "import spvcheck.cli.fuzz\nfrom spvcheck import families\ndef f(): from spvcheck.ir.types import I1"
    )
    assert imported(source) == {"cli", "families", "ir"}


def test_the_table_has_every_package():
    assert set(layers()) == {path.parent.name for path in ROOT.glob("spvcheck/*/__init__.py")}


@pytest.mark.parametrize("name", layers())
def test_a_package_imports_only_what_it_may(name):
    folder, allowed = layers()[name]
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    beyond = {str(file): imported(file.read_text()) - allowed - FOR_ALL - {name} for file in files}
    assert not {file: packages for file, packages in beyond.items() if packages}
