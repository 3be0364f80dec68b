"""A diagram as DAGitty text, as DOT and as a NetworkX graph. Each reads back to an equal diagram."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dobandit.diagrams.diagram import Diagram


def dagitty_statements(diagram: Diagram) -> list[str]:
    names = {name: name if re.fullmatch(r"\w+", name, re.ASCII) else _quoted(name) for name in diagram.nodes}
    marks = {name: ",".join(_marks(diagram, name)) for name in diagram.nodes}
    return [
        *(f"{names[name]} [{marks[name]}]" if marks[name] else names[name] for name in diagram.nodes),
        *(f"{names[cause]} -> {names[effect]}" for cause, effect in diagram.directed),
        *(f"{names[one]} <-> {names[other]}" for one, other in diagram.bidirected),
    ]


def dagitty(diagram: Diagram) -> str:
    return "\n".join(["dag {", *dagitty_statements(diagram), "}\n"])


def dot(diagram: Diagram) -> str:
    styles = {"latent": "latent=true, style=dashed", "outcome": "outcome=true, peripheries=2"}
    lines = ["digraph {"]
    for name in diagram.nodes:
        style = ", ".join(styles[mark] for mark in _marks(diagram, name))
        lines.append(f"  {_quoted(name)} [{style}];" if style else f"  {_quoted(name)};")
    lines += [f"  {_quoted(cause)} -> {_quoted(effect)};" for cause, effect in diagram.directed]
    lines += [
        f"  {_quoted(one)} -> {_quoted(other)} [dir=both, style=dashed, constraint=false];"
        for one, other in diagram.bidirected
    ]
    return "\n".join([*lines, "}\n"])


def networkx(diagram: Diagram) -> Any:
    import networkx as nx

    graph = nx.MultiDiGraph()
    for name in diagram.nodes:
        graph.add_node(name, hidden=name in diagram.hidden, outcome=name == diagram.outcome)
    graph.add_edges_from(diagram.directed, bidirected=False)
    graph.add_edges_from(diagram.bidirected, bidirected=True)
    return graph


def _marks(diagram: Diagram, name: str) -> list[str]:
    return ["latent"] * (name in diagram.hidden) + ["outcome"] * (name == diagram.outcome)


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
