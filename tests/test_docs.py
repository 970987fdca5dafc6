"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest
from conftest import ROOT, command
from PIL import Image

import pullback as pb

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def has_examples(page):
    return blocks(page, "python") or blocks(page, "console")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^\$ pullback (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        run = command(*shlex.split(line, comments=True))
        assert run.returncode == 0, run.stderr
    exec("\n".join(blocks(page, "python")), {"__name__": "example"})


def test_manifold_files_load(tmp_path):
    Image.new("RGB", (40, 30)).save(tmp_path / "photo.jpg")
    for text in blocks(ROOT / "docs" / "manifolds.md", "toml"):
        (tmp_path / "manifold.toml").write_text(text)
        assert pb.manifolds.load(tmp_path / "manifold.toml").dimension == 2


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
