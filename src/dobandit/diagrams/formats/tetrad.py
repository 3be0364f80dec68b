"""Tetrad's text format. A name in round brackets is latent, and one in square brackets is selected on."""

import re
from unicodedata import normalize

from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, quote, suggestion

_SECTION = re.compile(
    r"^[ \t]*((?:graph|ambiguous|underline|dotted)\b[^:\n<>\[]*):", re.IGNORECASE | re.MULTILINE
)
_EDGE = re.compile(r"(?:\d+\.\s+)?(\S.*?)\s([<o-]-[>o-])\s(.+)")
_BOOTSTRAP = re.compile(r"\[([^][]*)\]: ?[\d.,Ee-]+;?")  # Such as [X --> Y dd nl]:0.8;
_PROPERTIES = {"dd", "pd", "nl", "pl"}  # Definitely or possibly direct; no or possibly a latent confounder.
_MARKS = {"()": "latent", "[]": "selected"}


def read(text: str) -> Sketch:
    _, *parts = _SECTION.split(text)
    titles = [title.lower() for title in parts[::2]]
    if titles.count("graph nodes") != 1 or titles.count("graph edges") != 1:
        raise DiagramError('A Tetrad file needs the headings "Graph Nodes:" and "Graph Edges:", once each.')
    sections = dict(zip(titles, parts[1::2], strict=True))
    sketch = Sketch()
    nodes = sections["graph nodes"]
    for entry in filter(None, map(str.strip, re.split(r"[;\n]" if ";" in nodes else r"[,\n]", nodes))):
        if mark := _MARKS.get(entry[0] + entry[-1]):
            sketch.add_node(entry[1:-1], {mark: True})
        else:
            sketch.add_node(entry, {})
    names = {_folded(name): name for name in sketch.nodes}
    for line in filter(str.strip, sections["graph edges"].splitlines()):
        _add_edge(sketch, names, _folded(line))
    return sketch


def _folded(text: str) -> str:
    """Text without the differences that cannot be seen: in spaces, and in how an accent is stored."""
    return normalize("NFC", " ".join(text.split()))


def _add_edge(sketch: Sketch, names: dict[str, str], line: str) -> None:
    if not (edge := _EDGE.match(_BOOTSTRAP.sub("", line).strip())):
        raise DiagramError(f'{quote(line)} is not a Tetrad edge, such as "1. X --> Y".')
    left, arrow, words = edge[1], edge[2], edge[3].split()
    properties = set()
    if edge[3] not in names:
        while len(words) > 1 and words[-1] in _PROPERTIES:
            properties.add(words.pop())
    right = " ".join(words)
    for name in (left, right):
        if name not in names:
            raise DiagramError(f"An edge names the undeclared {quote(name)} {suggestion(name, names)}.")
    sketch.add_edge(names[left], arrow, names[right])
    resampled = any(note.endswith(" pl") or " pl " in note for note in _BOOTSTRAP.findall(line))
    if "pl" in properties or (resampled and "nl" not in properties):
        sketch.add_edge(names[left], "<->", names[right])
