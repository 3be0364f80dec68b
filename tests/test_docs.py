"""The examples in the manual run, each page from an empty folder.

A `python` block is run, as are the `dobandit` commands of a `sh` block. A block that opens with `title="name"`
is saved under that name. A `text` block must appear in what the block before it printed;
the start of a sentence, which ends in `; ...`, need not have the same numbers.
Where a released manual had other examples, those run too, if git's history is at hand.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
RELEASES = {"0.2.0": "57a1cc3"}


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8").stdout


def without_numbers(text):
    return " ".join(re.sub(r"[\d.]+", "#", text).split())


def examples():
    pages = {page.stem: BLOCK.findall(page.read_text()) for page in PAGES}
    for release, commit in RELEASES.items() if shutil.which("git") else ():
        for path in git("ls-tree", "-r", "--name-only", commit, "README.md", "docs").split():
            blocks = BLOCK.findall(git("show", f"{commit}:{path}")) if path.endswith(".md") else []
            if not set(blocks) <= set(pages.get(Path(path).stem, ())):
                pages[f"{Path(path).stem} of {release}"] = blocks
    return [pytest.param(name, blocks, id=name) for name, blocks in pages.items() if blocks]


@pytest.mark.parametrize(("page", "blocks"), examples())
def test_the_examples_run(page, blocks, cli, capsys, monkeypatch, request):
    if page.startswith("examples"):
        for path in request.getfixturevalue("data").glob("*/*.*"):
            Path(path.name).symlink_to(path)
    # As in a user's script, whose classes reach worker processes without being imported there.
    module, printed = ModuleType("__main__"), ""
    monkeypatch.setitem(sys.modules, "__main__", module)
    for language, title, code in blocks:
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(compile(code, page, "exec"), vars(module))
            printed = capsys.readouterr().out
        elif language == "sh":
            commands = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
            printed = "".join(str(cli(*words[1:])) for words in commands if words[:1] == ["dobandit"])
        elif language == "text" and code.endswith("; ...\n"):
            assert without_numbers(code.removesuffix("...\n")) in without_numbers(printed)
        elif language == "text":
            assert code.strip() in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


def numbers(text):
    return [own.replace(",", "") for own in re.findall(r"(?<![\w.])\d[\d,]*(?:\.\d+)?", text)]


def test_each_figure_is_one_that_its_benchmark_measured():
    sections = {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"): text
        for title, text in re.findall(
            r"(?ms)^## (.*?)$(.*?)(?=^## |\Z)", (ROOT / "benchmarks/results.md").read_text()
        )
    }
    figures = (ROOT / "docs/figures.md").read_text()
    rows = re.findall(r"(?m)^\| \[.*", figures)
    assert len(rows) > 10
    for row in rows:
        measured = [float(own) for name in re.findall(r"#([\w-]+)", row) for own in numbers(sections[name])]
        for shown in numbers(re.sub(r"\[.*?\]\(.*?\)", "", row)):
            half = 0.5 / 10 ** len(shown.partition(".")[2])
            assert any(abs(own - float(shown)) <= half for own in measured), (shown, row)
    headlines = re.findall(r"(?m)^\| (?:Regret|Distance|Error) .*?\|(.*)", (ROOT / "README.md").read_text())
    assert set() < set(numbers(" ".join(headlines))) <= set(numbers(figures))
