"""DAGitty's first format: a line per variable, a blank line, then adjacency lists or a matrix."""

import re
from itertools import compress
from urllib.parse import unquote

from dobandit.diagrams.formats.sketch import Edge, Sketch
from dobandit.errors import DiagramError, quote, suggestion

_VARIABLE = re.compile(r"(\S+)\s+([EOAU\d]{1,4})(?:\s+@\S+)?")
_STATUS = re.compile(r"[^\s,][ \t]++[EOAU01]{1,3}(?:[ \t]++@\S++)?[ \t]*+$", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")


def is_old(text: str) -> bool:
    """Whether text without arrows gives statuses, as in "x E". Otherwise it lists names that hold spaces."""
    if re.search(r'->|<-|[→←↔"{;]', text):
        return False
    variables, *rest = _BLANK_LINE.split(text.strip(), maxsplit=1)
    first = variables.partition("\n")[0]
    return bool(
        _STATUS.search(variables) if rest else _STATUS.search(first) and _VARIABLE.fullmatch(first.strip())
    )


def read(text: str) -> Sketch:
    variables, *rest = _BLANK_LINE.split(text.strip(), maxsplit=1)
    sketch = Sketch()
    for line in variables.splitlines():
        if not (match := _VARIABLE.fullmatch(line.strip())):
            raise DiagramError(
                f'{quote(line)} is not a variable of DAGitty\'s old format, such as "ad%20spend E @0,1".'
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
        for cause, row in zip(names, rows, strict=True):
            for effect in compress(names, map(int, row)):
                sketch.add_edge(cause, "->", effect)
    else:
        _add_lists(sketch, rows)
    return sketch


def _add_lists(sketch: Sketch, rows: list[list[str]]) -> None:
    """Each row is a cause and its effects. An edge listed in both directions is bidirected."""
    arrows: dict[Edge, None] = {}
    for row in rows:
        for name in row:
            if name not in sketch.nodes:
                raise DiagramError(
                    f"An edge names the undeclared {quote(name)} {suggestion(name, sketch.nodes)}."
                )
    for cause, *effects in filter(None, rows):
        for effect in effects:
            if (effect, cause) in arrows:
                del arrows[effect, cause]
                sketch.add_edge(cause, "<->", effect)
            else:
                arrows[cause, effect] = None
    for cause, effect in arrows:
        sketch.add_edge(cause, "->", effect)
