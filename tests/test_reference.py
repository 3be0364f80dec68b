"""The reference pages are current, and the docstrings behind them agree with the code."""

import doctest
import inspect
import re

import pytest

import dobandit as db
from docs.reference import PAGES, TOPICS, every_entry, link, names_in

ENTRIES = every_entry()


def each(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.title)


def having(section):
    return [entry for entry in ENTRIES if section in entry.sections]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_page_is_up_to_date(path):
    is_current = path.read_text(encoding="utf-8") == PAGES[path]()
    assert is_current, "Run make reference."


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_each_link_within_the_page_leads_to_one_heading(path):
    page = PAGES[path]()
    headings = [link(title, "") for title in re.findall(r"^#+ (.*)", page, flags=re.MULTILINE)]
    assert [own for own in re.findall(r"\]\(#.*?\)", page) if headings.count(f"[{own}") != 1] == []


def test_every_public_name_has_one_topic():
    assert sorted(" ".join(TOPICS.values()).split()) == sorted(db.__all__)


@each(ENTRIES)
def test_the_docstring_opens_with_a_line_of_summary(entry):
    """The signature that a dataclass or a named tuple gets in place of a docstring has no full stop."""
    assert re.fullmatch(r".+\.", entry.sections[""].partition("\n\n")[0])


@each([entry for entry in ENTRIES if entry.parameters])
def test_the_documented_parameters_are_those_of_the_signature(entry):
    stated = [str(own.replace(annotation=own.empty, default=own.empty)) for own in entry.parameters]
    if "Parameters" in entry.sections:
        assert names_in(entry.sections["Parameters"]) == stated
    else:
        assert [name for name in stated if f"`{name}`" not in entry.sections[""]] == []


@each([entry for entry in ENTRIES if entry.parameters == []])
def test_a_call_without_parameters_documents_none(entry):
    assert "Parameters" not in entry.sections


@each([entry for entry in ENTRIES if entry.parameters is None and not issubclass(entry.target, Exception)])
def test_a_class_that_holds_anything_documents_it(entry):
    assert entry.sections.keys() & {"Attributes", "Methods"} or not inspect.signature(entry.target).parameters


@each(having("Attributes"))
def test_the_documented_attributes_exist(entry):
    declared = {name for base in entry.target.__mro__ for name in inspect.get_annotations(base)}
    assigned = re.findall(r"self\.(\w+)", inspect.getsource(entry.target))
    assert set(names_in(entry.sections["Attributes"])) <= {*dir(entry.target), *declared, *assigned}


@each(having("Examples"))
def test_the_example_gives_what_it_shows(entry):
    example = doctest.DocTestParser().get_doctest(entry.sections["Examples"], {}, entry.title, None, None)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)
