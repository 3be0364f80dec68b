"""Tell the formats apart by how they begin, and hand each to its reader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

from dobandit.diagrams.formats.ends import add_drawn_edge
from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, InputError, TooLarge, prefixed

MAX_CHARACTERS = 16_000_000

_PREAMBLE = re.compile(r"(?:\s+|(?:#|//|https?://)[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_GAP = r"(?:\s++|(?:#|//)[^\n]*+|/\*(?s:.*?)\*/)*+"
_TITLE = _GAP + r'(?:"(?:[^"\\]|\\.)*+"|<[^<>]*+>|[\w.]++)?' + _GAP + r"\{"
_GML_HEADER = r'(?:creator|version|comment)\s++(?:"[^"]*+")?+(?:(?!\bgraph\b)[^\n])*+'
_OPENINGS = {
    "dagitty": r"(?:strict\s+)?(?:dag|pdag|mag|pag)\b" + _TITLE,
    "dot": r"(?:strict\s+)?(?:di)?graph\b" + _TITLE,
    "gml": rf"(?:{_GML_HEADER}{_GAP})*+graph{_GAP}\[{_GAP}\w++(?:\s*+\[|\s++[^]=,;])",
    "tetrad": r"(?:[^\n]*\n){0,5}\s*graph nodes:",
    "bif": r"(?:network|variable)\s[^{;<>→←↔]*\{",
}


@contextmanager
def text_of(path: str | PathLike[str]) -> Iterator[str]:
    """A file's text. Any refusal of its content gains the file's name."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected the path of a file, not {path!r}.")
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    with prefixed(str(path)):
        _check_length(text)
        yield text


def format_of(text: str) -> str | None:
    start = _content_start(text)
    return next(
        (name for name, opening in _OPENINGS.items() if re.compile(opening, re.I).match(text, start)), None
    )


def parse(text: str) -> Sketch:
    if not isinstance(text, str):
        raise DiagramError(
            f"Expected a diagram as text, not {type(text).__name__}. For a file, use Diagram.read."
        )
    _check_length(text)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    start = _content_start(text)
    sketch = _read("\n" * text.count("\n", 0, start) + text[start:])  # Messages keep their line numbers.
    if not sketch.nodes:
        raise DiagramError('The diagram has no variables. Write edges such as "X -> Y".')
    return sketch


def from_networkx(graph: Any) -> Sketch:
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise DiagramError(f"Expected a NetworkX graph, not {type(graph).__name__}.")
    sketch = Sketch()
    latents = set(getattr(graph, "latents", ()))  # Where pgmpy's graphs keep their hidden variables.
    for node, attributes in graph.nodes(data=True):
        sketch.add_node(str(node), {**attributes, "latent": True} if node in latents else attributes)
    if len(sketch.nodes) < len(graph):
        raise DiagramError("Two nodes have the same name once written as text.")
    for left, right, attributes in graph.edges(data=True):
        if not graph.is_directed():  # It does not keep the order of an edge's ends.
            attributes = {"bidirected": attributes.get("bidirected")}
        add_drawn_edge(sketch, str(left), "->" if graph.is_directed() else "--", str(right), attributes)
    return sketch


def _read(text: str) -> Sketch:
    from dobandit.diagrams.formats import arrows, bif, dot, gml, old_dagitty, tetrad

    match format_of(text):
        case "dagitty":
            return arrows.read_dagitty(text)
        case "dot":
            return dot.read(text)
        case "gml":
            return gml.read(text)
        case "tetrad":
            return tetrad.read(text)
        case "bif":
            return bif.read(text).sketch
    return old_dagitty.read(text) if old_dagitty.is_old(text) else arrows.read_plain(text)


def _content_start(text: str) -> int:
    """Where the comments end, and the address that people paste above a diagram from dagitty.net."""
    preamble = _PREAMBLE.match(text)
    return preamble.end() if preamble else 0


def _check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(
            f"The text is longer than {MAX_CHARACTERS:,} characters. Keep only the reward's causes."
        )
