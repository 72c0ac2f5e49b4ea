"""The manual's snippets, run as printed."""

import re
import shutil

import pytest
from PIL import Image
from support import ROOT, block, process

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def test_the_readmes_loader_needs_only_torch(trained):
    blocked = "import sys; sys.modules.update(fashionlab=None, data_prep=None)\n"
    code = blocked + block("README.md", "load_state_dict")
    assert process("-c", code, cwd=trained.parent).stdout == "Trouser\n"


def test_predicting_from_python(trained, sample, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained, "outputs")
    Image.fromarray(255 - sample.test.images[2].reshape(28, 28)).save("photo.jpg")
    exec(block("docs/predicting.md", ".predict("), {})
    assert capsys.readouterr().out.startswith("Trouser 0.9")
    exec(block("docs/predicting.md", "heat_map"), {})
    assert Image.open("looked.png").width > 500


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', page.read_text("utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
