"""No source module imports itself, however indirectly."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def sources():
    found = {}
    for folder in ("spvcheck", "oracles", "strategies"):
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            name = ".".join(parts).removeprefix("spvcheck.")
            found[f"spvcheck.{name}".removesuffix(".__init__")] = path.read_text()
    return found


def circle(sources):
    """Modules that import each other in a circle, if there are any. Every import statement counts."""
    graph = {name: set() for name in sources}
    for name, source in sources.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {member if member in sources else node.module for member in members}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


@pytest.mark.parametrize(
    "back", ["import p.a", "def f():\n from p import a", "if TYPE_CHECKING:\n from p.a import A"]
)
def test_a_circle_is_found(back):
    assert set(circle({"p": "", "p.a": "from p.b import B", "p.b": back})) == {"p.a", "p.b"}


def test_the_source_has_no_circle():
    modules = sources()
    assert {"spvcheck", "spvcheck.oracles.verdict", "spvcheck.families.types"} <= set(modules)
    assert circle(modules) == []
