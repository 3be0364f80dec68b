"""The examples in the manual run, each page from an empty folder.

A `python` block is run, as are the `dobandit` commands of a `sh` block. A block that opens with `title="name"`
is saved under that name. A `text` block must appear in what the block before it printed.
"""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.stem
)
def test_the_examples_run(page, cli, capsys, monkeypatch, request):
    if page.stem == "examples":
        for path in request.getfixturevalue("data").glob("*/*.*"):
            Path(path.name).symlink_to(path)
    module, printed = ModuleType("example"), ""
    monkeypatch.setitem(sys.modules, "example", module)
    for language, title, code in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
            printed = capsys.readouterr().out
        elif language == "sh":
            commands = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
            printed = "".join(str(cli(*words[1:])) for words in commands if words[:1] == ["dobandit"])
        elif language == "text":
            assert code.strip() in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
