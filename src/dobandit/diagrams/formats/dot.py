"""Graphviz's DOT, with the marks and arrows that DAGitty allows in a `digraph`.

pydot is not used, since its time doubles with each nested group.
"""

import re
from typing import Any

from dobandit.diagrams.formats import chains
from dobandit.diagrams.formats.ends import is_invisible
from dobandit.diagrams.formats.grammar import QUOTE_HINT, parse_tree
from dobandit.diagrams.formats.labels import check_distinct, is_generated, without_entities
from dobandit.diagrams.formats.sketch import Sketch

_GRAMMAR = (
    chains.GRAMMAR
    + r"""
start: [STRICT] ("digraph"i | "graph"i) title body
title: _name?
body: _body
_statement: chain | setting | defaults | ";"
defaults: (NODE | EDGE | GRAPH) attributes
_end: nodes | group
nodes: node ("," node)*
node: _name (":" _name)*
group: ("subgraph"i _name?)? _body
_name: WORD | QUOTED | HTML
STRICT: "strict"i
NODE: "node"i
EDGE: "edge"i
GRAPH: "graph"i
WORD: /(?:(?<!\w)-(?=[\d.]))?[\w.\u0300-\u036f]+/
HTML: /<(?!-)(?:[^<>]|<[^<>]*>)*>/
%ignore /\s+/
"""
)


def read(text: str) -> Sketch:
    parts: list[Any] = parse_tree(_GRAMMAR, text, "DOT", QUOTE_HINT).children
    strict, title, body = parts
    graph = "".join(map(chains.name_in, title.children))[: chains.MAX_VALUE]
    statements = chains.Statements(body.children, strict=bool(strict))
    names = {
        node: _label(node, graph, attributes) if is_generated(node) else node
        for node, attributes in statements.nodes.items()
        if "latent" in attributes or not is_invisible(attributes)
    }
    check_distinct(names)
    return statements.sketch(names)


def _label(node: str, graph: str, attributes: chains.Attributes) -> str:
    """The text that Graphviz shows in the node, on one line; or else igraph's `name`, or the id."""
    label = str(attributes.get("label", ""))
    if attributes.get("shape") in {"record", "Mrecord"}:
        label = re.sub(r"(?<!\\)(?:<[^<>]*>|[{|}])", " ", label)
    escapes = {"N": node, "G": graph, "n": " ", "l": " ", "r": " "}
    label = re.sub(r"\\(.)", lambda escape: escapes.get(escape[1], escape[1]), label)
    label = " ".join(without_entities(label).split())
    return label if label not in {"", node} else str(attributes.get("name", "")).strip() or node
