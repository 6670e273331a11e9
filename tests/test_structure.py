"""The rules of docs/architecture.md that the layers alone do not hold."""

import ast
import graphlib
import re
from collections import Counter

from templates import SOURCE, templates

TREES = {
    ".".join(("esquadro", *path.relative_to(SOURCE).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): ast.parse(path.read_text("utf-8"))
    for path in SOURCE.rglob("*.py")
}


def imported(tree):
    """Late imports and those for type checking too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module in TREES:
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in inner)


def test_no_module_imports_itself_through_others():
    graph = {name: set(imported(tree)) for name, tree in TREES.items()}
    assert "esquadro.solving.fast" in graph["esquadro.solving.ladder"]
    graphlib.TopologicalSorter(graph).prepare()


def test_only_the_solver_and_the_model_read_a_solution():
    readers = {
        name.split(".")[1]
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in ("solution", "exponents", "relations")
    }
    assert readers == {"moments", "solving", "rows", "inference", "linear"}


def test_only_the_command_line_spells_a_flag():
    flagged = (
        place for text, place in templates() if re.search(r"(?<!\w)(--[a-z]|-[oxy]\b)", text)
    )
    assert {place for place in flagged if ".py:" in place and not place.startswith("cli")} == set()


def test_a_name_is_that_of_one_class():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []
