"""The README's code runs, beside a model called `model.onnx`, and the manual's links resolve."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bench.models.inputs import astronaut
from shadercache.cli.demo.network import segmentation_network

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_line(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "scripts/test":  # It is what runs this test.
        assert os.access(ROOT / program, os.X_OK)
    else:
        folder = ROOT if "/" in program else Path(sys.executable).parent
        subprocess.run([folder / program, *arguments], check=True, capture_output=True)


@pytest.mark.slow
def test_the_readmes_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(segmentation_network(64, 64).SerializeToString())
    names = {"image": astronaut((1, 3, 64, 64))}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run_line(line)
    assert [mask.shape for mask in names["outputs"].values()] == [(1, 1, 64, 64)]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    """Those that GitHub makes of the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
