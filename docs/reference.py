"""Write the manual's two reference pages from docstrings and help texts. Run it with `make reference`.

A member of a class is in the reference if the class's docstring lists it, under Attributes or Methods. Any other
member is internal, whether or not it has an underscore.
"""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

import dobandit
from dobandit.cli.app import app
from dobandit.worlds.proxy import ProxyWorld
from dobandit.worlds.rehearsal import Rehearsal

TOPICS = {
    "Problems": "Problem Range Array Diagram",
    "Running a study": "Agent Decision Recommendation Amendment",
    "Learning from logs": "Log estimate evaluate",
    "Identification": "identify estimators Source Formula",
    "Policies": "CausalPosterior Thompson KLUCB UCB LinUCB Z2Thompson Z2KLUCB",
    "Policies for a proxy": "ProxyTransport BinaryTransport VAETransport",
    "Writing a policy": "Policy Setup compiled",
    "Simulation": "simulate Results World Pool",
    "Errors": "InputError DiagramError ProblemError DataError Conflict StoreError TooLarge NotIdentifiable",
}
# `World` builds these, so users call their methods without ever naming the classes.
KINDS_OF_WORLD = {"Causal worlds": Rehearsal, "Proxy worlds": ProxyWorld}

_NOTICE = "<!-- Written by `make reference`. To change this page, edit the {} in src/dobandit. -->"
_WIDTH = 100  # A longer signature gets a line for each parameter.


class Entry(NamedTuple):
    """A class, function or method that has a heading in the reference."""

    title: str
    target: Any
    is_method: bool = False

    @property
    def sections(self) -> dict[str, str]:
        """The docstring's sections by heading. The opening text is under the empty heading."""
        parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(self.target.__doc__ or ""), flags=re.MULTILINE)
        return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))

    @property
    def parameters(self) -> list[inspect.Parameter] | None:
        """`None` for a class that users receive or subclass, which its docstring shows by having no Parameters."""
        if inspect.isclass(self.target) and "Parameters" not in self.sections:
            return None
        return [own for own in inspect.signature(self.target).parameters.values() if own.name != "self"]


def items(section: str) -> Iterator[tuple[list[str], str]]:
    """Each unindented line's names, with the indented text below it."""
    for names, text in re.findall(r"^(\S.*)((?:\n +.*)*)", section, flags=re.MULTILINE):
        yield names.split(", "), " ".join(text.split())


def names_in(section: str) -> list[str]:
    return [name for names, _ in items(section) for name in names]


def with_methods(title: str, target: Any, prefix: str) -> Iterator[Entry]:
    yield (entry := Entry(title, target))
    for name in names_in(entry.sections.get("Methods", "")):
        yield Entry(f"{prefix}.{name}", getattr(target, name), is_method=True)


def entries(topic: str) -> Iterator[Entry]:
    for name in TOPICS[topic].split():
        yield from with_methods(name, getattr(dobandit, name), name)
        if name == "World":
            for title, kind in KINDS_OF_WORLD.items():
                yield from with_methods(title, kind, "world")


def every_entry() -> list[Entry]:
    return [entry for topic in TOPICS for entry in entries(topic)]


def link(title: str, text: str) -> str:
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"


def linked(text: str, titles: set[str]) -> str:
    """Turn code spans that name an entry, or a page of the manual, into links."""
    text = re.sub(r"`docs/(\w+\.md)`", r"[\1](\1)", text)
    return re.sub(r"`([^`]+)`", lambda span: link(span[1], span[0]) if span[1] in titles else span[0], text)


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (headings, *rows)]
    return "\n".join(
        [f"| {lines[0]} |", "|---" * len(headings) + "|", *(f"| {line} |" for line in lines[1:])]
    )


class _Literal(str):
    """A default that is shown as it would be typed."""

    def __repr__(self) -> str:
        return str(self)


def signature(entry: Entry, parameters: list[inspect.Parameter]) -> str:
    """The call without its annotations, which name internal aliases."""
    plain = [
        own.replace(
            annotation=own.empty,
            default=_Literal(json.dumps(own.default)) if isinstance(own.default, str) else own.default,
        )
        for own in parameters
    ]
    owner, _, method = entry.title.rpartition(".")
    on_instance = "self" in inspect.signature(entry.target).parameters
    name = f"{owner.lower()}.{method}" if on_instance else f"db.{entry.title}"
    listed = str(inspect.Signature(plain))[1:-1]
    if len(name) + len(listed) > _WIDTH:
        listed = "\n" + textwrap.indent(listed.replace(", ", ",\n"), "    ") + ",\n"
    return f"{name}({listed})"


def described(entry: Entry, titles: set[str]) -> Iterator[str]:
    """An entry's blocks of Markdown."""
    yield f"{'####' if entry.is_method else '###'} {entry.title}"
    if (parameters := entry.parameters) is not None:
        yield f"```py\n{signature(entry, parameters)}\n```"
    for heading, text in entry.sections.items():
        match heading:
            case "":
                yield linked(text, titles)
            case "Parameters" | "Attributes" | "Raises":
                rows = [
                    [linked(", ".join(f"`{name}`" for name in names), titles), linked(meaning, titles)]
                    for names, meaning in items(text)
                ]
                yield table([heading, "When" if heading == "Raises" else "Meaning"], rows)
            case "Returns":
                yield f"**Returns:** {linked(text, titles)}"
            case "Methods":
                prefix = "world" if entry.title in KINDS_OF_WORLD else entry.title
                yield "**Methods:** " + ", ".join(
                    link(f"{prefix}.{name}", f"`{name}`") for name in names_in(text)
                )
            case "Examples":
                yield f"```pycon\n{text}\n```"
            case _:
                raise ValueError(
                    f"The docstring of {entry.title} has a section {heading}, which has no layout."
                )


def reference() -> str:
    titles = {entry.title for entry in every_entry()}
    contents = [
        [link(topic, topic), ", ".join(link(name, f"`{name}`") for name in names.split())]
        for topic, names in TOPICS.items()
    ]
    blocks = [
        "# Python reference",
        _NOTICE.format("docstrings"),
        "These are the public names, after `import dobandit as db`. Members that are not listed here are internal,\n"
        "and may change in any release. The command line has [its own page](commands.md).",
        table(["Topic", "Names"], contents),
    ]
    for topic in TOPICS:
        blocks.append(f"## {topic}")
        blocks += (block for entry in entries(topic) for block in described(entry, titles - {entry.title}))
    return "\n\n".join(blocks) + "\n"


def subcommands(parent: click.Context) -> Iterator[click.Context]:
    if isinstance(parent.command, click.Group):
        for name, command in parent.command.commands.items():
            yield (context := click.Context(command, parent, name))
            yield from subcommands(context)


def helped(context: click.Context) -> Iterator[str]:
    """A command's blocks of Markdown."""
    command = context.command
    yield f"## {context.command_path}"
    yield f"```console\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
    yield from (inspect.cleandoc(text) for text in (command.help, command.epilog) if text)
    records = (own.get_help_record(context) for own in command.params if isinstance(own, click.Option))
    rows = [[f"`{flags}`", " ".join(meaning.split())] for flags, meaning in filter(None, records)]
    if rows:
        yield table(["Option", "Meaning"], rows)


def commands() -> str:
    contexts = list(subcommands(click.Context(app, info_name="dobandit")))
    contents = [
        [link(own.command_path, f"`{own.command_path}`"), (own.command.help or "").partition("\n")[0]]
        for own in contexts
    ]
    blocks = [
        "# Command reference",
        _NOTICE.format("commands' help texts"),
        "Each command prints its part of this page with `--help`, and `dobandit --version` prints the release.\n"
        "A `PROBLEM` is a [TOML file](problems.md), a [diagram file](diagrams.md) with flags, or the name of a\n"
        "[built-in world](simulation.md#worlds). A `STORE` is [an SQLite file or a PostgreSQL URL](store.md).\n"
        "Bad input ends a command with the exit status 2. Python has [its own page](reference.md).",
        table(["Command", "Purpose"], contents),
        *(block for context in contexts for block in helped(context)),
    ]
    return "\n\n".join(blocks) + "\n"


PAGES = {
    Path(__file__).with_name("reference.md"): reference,
    Path(__file__).with_name("commands.md"): commands,
}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
