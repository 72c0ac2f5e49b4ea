"""The shape of the package, as docs/development.md gives it."""

import ast
from collections import Counter

from support import ROOT

FILES = sorted((ROOT / "fashionlab").rglob("*.py"))
NODES = {file: list(ast.walk(ast.parse(file.read_text("utf-8")))) for file in FILES}
LAYERS = ["encoders", "data", "training", "plots", "runs", "cli"]


def test_imports_point_one_way():
    for file, nodes in NODES.items():
        if file.parent.name in LAYERS:
            later = LAYERS[LAYERS.index(file.parent.name) + 1 :]
            modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
            assert not {module.split(".")[1] for module in modules if "." in module} & {*later}, (
                file
            )


def test_no_two_files_or_classes_share_a_name():
    names = Counter(file.name for file in FILES if file.name != "__init__.py")
    names.update(n.name for nodes in NODES.values() for n in nodes if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
