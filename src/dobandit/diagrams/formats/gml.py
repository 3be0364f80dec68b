"""GML, as NetworkX, igraph, Gephi and yEd write it.

NetworkX's parser is not used. Without `directed 1` it forgets which end of an edge is the source, and it refuses
igraph's `Inf` and two edges between the same nodes.
"""

from typing import Any

from lark import Token

from dobandit.diagrams.formats.ends import add_drawn_edge, arrow_with
from dobandit.diagrams.formats.grammar import parse_tree
from dobandit.diagrams.formats.labels import check_distinct, is_generated, without_entities, without_tags
from dobandit.diagrams.formats.marks import answer
from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, quote, suggestion

_GRAMMAR = r"""
start: _pair*
_pair: KEY (VALUE | list)
list: "[" _pair* "]"
KEY: /[^\W\d]\w*/
VALUE: /"[^"]*"|[^\s\[\]"#]+/
%ignore /\s+|#[^\n]*/
"""

_ONCE = {"id", "label", "source", "target", "directed"}
_ARROWS = {"last": "->", "first": "<-", "both": "<->", "none": "--"}
_POINTED = {"standard", "delta", "white_delta", "short", "plain"}


class _List:
    """What stands between two square brackets: values by key, and the lists inside."""

    def __init__(self, tree: Any) -> None:
        self.values: dict[str, str] = {}
        self._lists: dict[str, list[Any]] = {}
        for token, value in zip(tree.children[::2], tree.children[1::2], strict=True):
            key = token.lower()
            if not isinstance(value, Token):
                self._lists.setdefault(key, []).append(value)
            elif key in _ONCE and key in self.values:
                raise DiagramError(f"Line {token.line}: {quote(key)} is given twice. Keep one.")
            else:
                self.values[key] = without_entities(value.strip('"'))

    def lists(self, key: str) -> list["_List"]:
        return [_List(tree) for tree in self._lists.get(key, [])]

    def inner(self, key: str) -> dict[str, str]:
        """The values in the lists under a key. The first list prevails."""
        return {name: value for part in reversed(self.lists(key)) for name, value in part.values.items()}

    def required(self, key: str, owner: str) -> str:
        if key not in self.values:
            raise DiagramError(f"A GML {owner} has no {quote(key)}.")
        return self.values[key]


def read(text: str) -> Sketch:
    graphs = _List(parse_tree(_GRAMMAR, text, "GML")).lists("graph")
    if len(graphs) != 1 or any(node.lists("graph") for node in graphs[0].lists("node")):
        raise DiagramError("A GML file must hold one graph, with no other beside it or inside a node.")
    sketch = Sketch()
    names, groups = _add_nodes(sketch, graphs[0].lists("node"))
    directed = answer("directed", graphs[0].values.get("directed"))
    edges = graphs[0].lists("edge")
    drawn = [_drawn(edge.inner("graphics")) for edge in edges]
    has_arrows = any(drawn)
    for edge, arrow in zip(edges, drawn, strict=True):
        ends = [edge.required(key, "edge") for key in ("source", "target")]
        for end in ends:
            if end in groups:
                raise DiagramError(f"An edge ends at the group {quote(groups[end])}. Join it to the members.")
            if end not in names:
                raise DiagramError(f"An edge names the undeclared id {quote(end)} {suggestion(end, names)}.")
        if arrow is None and has_arrows and edge.lists("graphics"):
            arrow = "--"  # yEd writes nothing for an end without an arrow.
        left, right = (names[end] for end in ends)
        if not (arrow or directed or edge.values.keys() & {"directed", "bidirected", "dir"}):
            raise DiagramError(
                f'The edge {left} -- {right} is undirected, since the graph lacks "directed 1". '
                "Add that if each edge goes from its source to its target."
            )
        add_drawn_edge(sketch, left, arrow or ("->" if directed else "--"), right, edge.values)
    return sketch


def _add_nodes(sketch: Sketch, nodes: list[_List]) -> tuple[dict[str, str], dict[str, str]]:
    """The names, by id, of the variables and of the boxes that yEd draws around groups of them."""
    names: dict[str, str] = {}
    groups: dict[str, str] = {}
    for node in nodes:
        identifier = node.required("id", "node")
        if identifier in names or identifier in groups:
            raise DiagramError(f"Two GML nodes have the id {quote(identifier)}.")
        if answer("isGroup", node.values.get("isgroup")):
            groups[identifier] = _name(identifier, node)
        else:
            names[identifier] = _name(identifier, node)
            sketch.add_node(names[identifier], node.values)
    check_distinct(names)
    return names, groups


def _name(identifier: str, node: _List) -> str:
    labels = [node.values.get("label", "")]
    if is_generated(identifier):
        labels += [node.values.get("name", ""), node.inner("labelgraphics").get("text", "")]
    label = next(filter(str.strip, labels), identifier)
    if label.startswith("<html>"):
        label = without_entities(without_tags(label)).strip()
    return " ".join(map(str.strip, label.strip().split("\n"))) if "\n" in label else label


def _drawn(graphics: dict[str, str]) -> str | None:
    """The arrow that an edge's graphics show, if they speak of one."""
    if graphics.get("source_arrow", "0") != "0":
        raise DiagramError("Cytoscape's source_arrow is not read. Reverse the edge, or give it bidirected 1.")
    if not graphics.keys() & {"arrow", "sourcearrow", "targetarrow"}:
        return None
    if (arrow := _ARROWS.get(graphics.get("arrow", "none"))) is None:
        raise DiagramError(
            f"There is no arrow {quote(graphics['arrow'])} {suggestion(graphics['arrow'], _ARROWS)}."
        )
    source = graphics.get("sourcearrow", "standard" if "<" in arrow else "none")
    target = graphics.get("targetarrow", "standard" if ">" in arrow else "none")
    for shape in sorted({source, target} - _POINTED - {"none"}):
        if "circle" in shape or "none" not in (source, target):
            raise DiagramError(
                f"An edge ends in {quote(shape)}, which leaves it undirected in part. Use standard or none."
            )
    return arrow_with(source != "none", target != "none")
