"""Tetrad's text format. A name in round brackets is a latent variable."""

import re

from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, quote, suggestion

_SECTION = re.compile(
    r"^[ \t]*((?:graph|ambiguous|underline|dotted)\b[^:\n]*):", re.IGNORECASE | re.MULTILINE
)
_EDGE = re.compile(r"(?:\d+\.\s+)?(\S.*?)\s([<o-]-[>o-])\s(.+)")
_EDGE_NOTES = re.compile(r"(?:\s(?:dd|nl|pd|pl))*(?:\s\[.*)?$")


def read(text: str) -> Sketch:
    _, *parts = _SECTION.split(text)
    sections = {title.lower(): body for title, body in zip(parts[::2], parts[1::2], strict=True)}
    if not {"graph nodes", "graph edges"} <= sections.keys():
        raise DiagramError('A Tetrad file needs the headings "Graph Nodes:" and "Graph Edges:".')
    sketch = Sketch()
    nodes = sections["graph nodes"]
    for entry in filter(None, map(str.strip, re.split(r"[;\n]" if ";" in nodes else r"[,\n]", nodes))):
        latent = entry.startswith("(") and entry.endswith(")")
        sketch.add_node(entry[1:-1] if latent else entry, {"latent": latent})
    for line in filter(str.strip, sections["graph edges"].splitlines()):
        if not (edge := _EDGE.match(" ".join(line.split()))):
            raise DiagramError(f'{quote(line)} is not a Tetrad edge, such as "1. X --> Y".')
        left, right = edge[1], _EDGE_NOTES.sub("", edge[3])
        for name in (left, right):
            if name not in sketch.nodes:
                raise DiagramError(
                    f"An edge names the undeclared {quote(name)} {suggestion(name, sketch.nodes)}."
                )
        sketch.add_edge(left, edge[2], right)
    return sketch
