"""DAGitty's first format: a line per variable, a blank line, then adjacency lists or a matrix."""

import re
from urllib.parse import unquote

from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, quote, suggestion

VARIABLE = re.compile(r"([^\s<>{};]+)[ \t]+([EOAU01]{1,3})(?:[ \t]+@\S+)?[ \t]*$", re.MULTILINE)


def read(text: str) -> Sketch:
    variables, *rest = re.split(r"\n\s*\n", text.strip(), maxsplit=1)
    sketch = Sketch()
    for line in variables.splitlines():
        if not (match := VARIABLE.match(line.strip())):
            raise DiagramError(
                f'{quote(line)} is not a variable of DAGitty\'s old format, such as "x E @0,1".'
            )
        sketch.add_node(unquote(match[1]), {"latent": "U" in match[2], "outcome": "O" in match[2]})
    names = list(sketch.nodes)
    lines = [line.split() for line in "".join(rest).splitlines() if line.strip()]
    rows = [[unquote(word) for word in line if not word.startswith("@")] for line in lines]
    cells = {word for row in rows for word in row}
    if "0" in cells and cells <= {"0", "1"} and not cells <= set(names):
        if len(rows) != len(names) or any(len(row) != len(names) for row in rows):
            raise DiagramError(
                f"The adjacency matrix must have {len(names)} rows and columns, one per variable."
            )
        rows = [
            [cause, *(effect for effect, cell in zip(names, row, strict=True) if cell == "1")]
            for cause, row in zip(names, rows, strict=True)
        ]
    for row in rows:
        for name in row:
            if name not in sketch.nodes:
                raise DiagramError(f"An edge names the undeclared {quote(name)} {suggestion(name, names)}.")
        for effect in row[1:]:
            sketch.add_edge(row[0], "->", effect)
    return sketch
