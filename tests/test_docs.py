"""Run the `sh` and `python` blocks of every page, in order, beside a copy of corpora/."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate_reference import GENERATORS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read_examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(read_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, cli, full):
    if page.name in ("plots-and-reports.md", "scaling.md") and not full:
        pytest.skip("draws every plot, or starts a cluster: set TEXTSOM_FULL=1")
    shutil.copytree(ROOT / "corpora", tmp_path / "corpora")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    names = {"__name__": "example"}
    for language, block in read_examples(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif "<<" in block:
            subprocess.run(block, shell=True, check=True)
        else:
            for line in block.replace("\\\n", " ").splitlines():
                words = shlex.split(line, comments=True)
                if words[:1] == ["textsom"] and not {"|", "<", ">"} & {*words}:
                    cli(*words[1:])  # in-process, to avoid interpreter start-up
                else:
                    subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "corpora/README.md"], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_links_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("file_name", GENERATORS)
def test_generated_reference_is_current(file_name):
    is_current = (ROOT / "docs" / file_name).read_text("utf-8") == GENERATORS[file_name]()
    assert is_current, f"docs/{file_name} is stale: run `python docs/generate_reference.py`"
