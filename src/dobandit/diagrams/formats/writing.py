"""A diagram as DAGitty text, as DOT and as a NetworkX graph. Each reads back to an equal diagram."""

import re
from typing import Any

from dobandit.diagrams.formats.sketch import Outline


def dagitty_statements(diagram: Outline) -> list[str]:
    names = {name: name if re.fullmatch(r"\w+", name, re.ASCII) else _quoted(name) for name in diagram.nodes}
    marks = {name: ",".join(_marks(diagram, name)) for name in diagram.nodes}
    return [
        *(f"{names[name]} [{marks[name]}]" if marks[name] else names[name] for name in diagram.nodes),
        *(f"{names[cause]} -> {names[effect]}" for cause, effect in diagram.directed),
        *(f"{names[one]} <-> {names[other]}" for one, other in diagram.bidirected),
    ]


def dagitty(diagram: Outline) -> str:
    return "\n".join(["dag {", *dagitty_statements(diagram), "}\n"])


def dot(diagram: Outline) -> str:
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


def networkx(diagram: Outline) -> Any:
    import networkx as nx

    graph = nx.MultiDiGraph()
    for name in diagram.nodes:
        graph.add_node(name, hidden=name in diagram.hidden, outcome=name == diagram.outcome)
    graph.add_edges_from(diagram.directed, bidirected=False)
    graph.add_edges_from(diagram.bidirected, bidirected=True)
    return graph


def _marks(diagram: Outline, name: str) -> list[str]:
    marks = {"latent": name in diagram.hidden, "outcome": name == diagram.outcome}
    return [mark for mark, applies in marks.items() if applies]


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
