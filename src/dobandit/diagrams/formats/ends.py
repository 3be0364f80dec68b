"""What an edge's attributes say about its two ends. Most are Graphviz's: graphviz.org/docs/attrs."""

import re
from collections.abc import Mapping

from dobandit.diagrams.formats.marks import answer, bare
from dobandit.diagrams.formats.sketch import DIRECTIONS, Sketch
from dobandit.errors import DiagramError, quote, suggestion

EDGE_KEYS = {"dir", "arrowhead", "arrowtail", "style", "lhead", "ltail", "bidirected", "directed"}

_DRAWN = {"forward": ["arrowhead"], "back": ["arrowtail"], "both": ["arrowtail", "arrowhead"], "none": []}
_POINTED = r"(?:none|o?[lr]?(?:normal|vee)){1,4}|open|halfopen|empty"
_SHAPES = r"(?:o?[lr]?(?:box|crow|i?curve|diamond|dot|inv|none|normal|tee|vee)){1,4}|ediamond|invempty"


def add_drawn_edge(
    sketch: Sketch, left: str, arrow: str, right: str, attributes: Mapping[str, object]
) -> None:
    """Add the edge as it would be drawn, which may differ from the `arrow` that it is written with."""
    stated = {key: bare(value) for key, value in attributes.items() if str(key).lower() in EDGE_KEYS}
    try:
        if is_invisible(stated):
            return
        arrow = _drawn(arrow, stated) if stated else arrow
    except DiagramError as error:
        raise DiagramError(f"The edge between {quote(left)} and {quote(right)}: {error}") from None
    sketch.add_edge(left, arrow, right)


def is_invisible(attributes: Mapping[str, object]) -> bool:
    """What is invisible only steers the layout."""
    style = str(attributes.get("style", ""))
    if "invis" in style.lower() and "invis" not in style:
        raise DiagramError(f"Graphviz ignores the style {quote(style)}. Write it in lower case.")
    return "invis" in style


def _drawn(arrow: str, stated: dict[str, str]) -> str:
    for key, value in stated.items():
        if not key.islower():
            raise DiagramError(f"{quote(key)} has no effect in capitals. Write {quote(key.lower())}.")
        if key in {"lhead", "ltail"} and value:
            raise DiagramError(f"{key} draws it to a whole cluster. Write a -> {{b c}} for several edges.")
    if answer("bidirected", stated.get("bidirected")):
        return "<->"
    if (directed := answer("directed", stated.get("directed"))) is not None and arrow in {"->", "--"}:
        arrow = "->" if directed else "--"
    written = "none" if arrow == "--" else DIRECTIONS.get(arrow)
    if written is None:
        return arrow
    direction = stated.get("dir") or written
    if direction not in _DRAWN:
        raise DiagramError(f"there is no dir {quote(direction)} {suggestion(direction, _DRAWN)}.")
    if direction == "forward" and written != "none":
        direction = written
    shapes = {end: stated.get(end) or "normal" for end in _DRAWN[direction]}
    if "dir" not in stated and "dot" in stated.get("arrowtail", ""):
        shapes["arrowtail"] = stated["arrowtail"]  # Not drawn without a dir, but it is the mark of a PAG.
    return _arrow({end: shape for end, shape in shapes.items() if shape.replace("none", "")})


def _arrow(shapes: dict[str, str]) -> str:
    """The arrow with these shapes at its ends. A lone shape, such as a bar for inhibition, is at the effect."""
    for end, shape in shapes.items():
        if re.fullmatch(_POINTED, shape):
            continue
        if not re.fullmatch(_SHAPES, shape):
            raise DiagramError(f"Graphviz has no {end} {quote(shape)}. Write normal or none.")
        if "dot" in shape:
            raise DiagramError(
                f"the circle {end}={shape} leaves it undirected in part. Write normal or none."
            )
        if len(shapes) == 2:
            raise DiagramError(f"{end}={shape} may be a head or a tail. Write normal or none.")
    return arrow_with("arrowtail" in shapes, "arrowhead" in shapes)


def arrow_with(head_at_left: bool, head_at_right: bool) -> str:
    if head_at_left:
        return "<->" if head_at_right else "<-"
    return "->" if head_at_right else "--"
