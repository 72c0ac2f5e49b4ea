"""The manual's snippets, run as printed."""

import re
import shutil

import pytest
from PIL import Image
from support import ROOT, run


def snippet(page):
    return re.search(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1]


def test_the_readmes_loader_needs_only_torch(trained):
    blocked = "import sys; sys.modules.update(fashionlab=None, data_prep=None)\n"
    assert run("-c", blocked + snippet("README.md"), cwd=trained.parent).stdout == "Trouser\n"


def test_predicting_from_python(trained, sample, tmp_path):
    shutil.copytree(trained, tmp_path / "outputs")
    Image.fromarray(255 - sample.test.images[2].reshape(28, 28)).save(tmp_path / "photo.jpg")
    assert run("-c", snippet("docs/predicting.md"), cwd=tmp_path).stdout.startswith("Trouser 0.9")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!http)([^)"#]+)', page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
