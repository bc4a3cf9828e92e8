"""Names in the source have one meaning each, and only an op's entry tells ops apart by name."""

import ast
from collections import Counter
from pathlib import Path

from spvcheck.semantics.ops import ENTRIES

ROOT = Path(__file__).parents[2]
FILES = {
    path.resolve()
    for folder in ("spvcheck", "oracles", "strategies")
    for path in (ROOT / folder).rglob("*.py")
}
TREES = {path: ast.parse(path.read_text()) for path in FILES}


def repeated(names):
    return sorted(name for name, count in Counter(names).items() if count > 1)


def compared_op_names(tree):
    comparisons = (node for node in ast.walk(tree) if isinstance(node, ast.Compare | ast.MatchValue))
    constants = (one for node in comparisons for one in ast.walk(node) if isinstance(one, ast.Constant))
    return {one.value for one in constants if one.value in ENTRIES}


def test_no_two_modules_share_a_name():
    assert repeated(path.name for path in FILES if path.stem not in ("__init__", "__main__")) == []


def test_no_two_classes_share_a_name():
    classes = (node for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert repeated(node.name.lstrip("_") for node in classes) == []


def test_a_comparison_with_an_op_s_name_is_seen():
    assert compared_op_names(ast.parse("op.name in ('scf.for', 'x') and make('scf.if')")) == {"scf.for"}


def test_only_entries_and_migrations_compare_op_names():
    others = {
        path: tree for path, tree in TREES.items() if path.parent.name != "ops" and "format1" not in path.name
    }
    assert {path.name: names for path, tree in others.items() if (names := compared_op_names(tree))} == {}
