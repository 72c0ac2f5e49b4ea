"""The shape of the package, as docs/development.md gives it."""

import ast
from collections import Counter

from support import ROOT

FILES = sorted((ROOT / "fashionlab").rglob("*.py"))
NODES = {file: list(ast.walk(ast.parse(file.read_text("utf-8")))) for file in FILES}
LAYERS = ["encoders", "data", "training", "experiments", "evaluation", "plots", "runs", "cli"]
RANKS = {layer: rank for rank, layer in enumerate(LAYERS, 1)}  # the other modules are below all


def parts_imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[:2] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".")[:2] for alias in node.names)


def test_every_form_of_import_is_seen():
    code = "from fashionlab import cli; from fashionlab.cli.flags import a; import fashionlab.cli.b"
    assert list(parts_imported(ast.walk(ast.parse(code)))) == [["fashionlab", "cli"]] * 3


def test_imports_point_one_way():
    for file, nodes in NODES.items():
        layer = file.relative_to(ROOT / "fashionlab").parts[0].removesuffix(".py")
        for top, *below in parts_imported(nodes):
            assert top not in ("data_prep", "train_multiclass"), file
            if top == "fashionlab" and not layer.startswith("__"):
                assert RANKS.get(below[0], 0) <= RANKS.get(layer, 0), (file, below)


def test_nothing_hooks_into_the_learners_objects():
    for file, nodes in NODES.items():
        names = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
        assert not [name for name in names if name.endswith(("_hook", "__closure__"))], file


def test_no_two_files_or_classes_share_a_name():
    names = Counter(file.name for file in FILES if file.name != "__init__.py")
    names.update(n.name for nodes in NODES.values() for n in nodes if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
