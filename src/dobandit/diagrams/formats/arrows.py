"""DAGitty text, and plain arrow text: the same statements without `dag { }`, whose names may hold spaces."""

import re
from typing import Any

from dobandit.diagrams.formats import chains
from dobandit.diagrams.formats.grammar import QUOTE_HINT, parse_tree
from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, quote

_SHARED = (
    chains.GRAMMAR
    + r"""
_statement: chain | setting | ";" | ","
_end: node | group
node: _name
group: _body
_name: WORD | QUOTED
WORD: /(?:[\w.'+%&\u0300-\u036f]|\/(?![\/*])|-(?=[\w.]))+/
"""
)

_DAGITTY = _SHARED + 'start: "strict"i? WORD _name? group\n%ignore /\\s+/'

# Outside braces a line holds one statement, so a name may hold spaces.
_PLAIN = (
    _SHARED
    + r"""
start: line? ((";" | _BREAK) line?)*
line: spaced ("," spaced?)*
spaced: _spaced_end (ARROW _spaced_end)* spaced_attributes -> chain
spaced_attributes: ("[" (setting | flag | ";" | ",")* "]")*
_spaced_end: phrase | braces
phrase: (PHRASE | QUOTED) -> node
braces: "{" (_statement | _BREAK)* "}" -> group
PHRASE: WORD (/[ \t\u00a0]+/ WORD)*
_BREAK: /\n/
%ignore /[^\S\n]+/
"""
)

# Other notations, which the grammars would take for names. Quoted text has become "?" by then.
_UNDIRECTED = "this edge is undirected in part. Write -> or <->."
_NOT_DAGITTY = {
    r"(?<=[\w?]) +(?:o-+[>o]|<?-+o) +(?=[\w?])": _UNDIRECTED,
    r"\bsubgraph\b\s*+[\w?]*+\s*+\{": "only DOT has subgraphs. Write the braces alone, or begin with digraph.",
}
_NOT_PLAIN = _NOT_DAGITTY | {
    r"(?<=[^\s;,{]) +o-+[>o]|<-+o +(?=[\w?])": _UNDIRECTED,
    r"\A\s*(?:graph|flowchart) +(?:T[DB]|BT|LR|RL)\b": "Mermaid is not read. Remove this line, and any shapes.",
    r"\A\s*<(?:\?xml|graphml|BIF)\b": "XML is not read. Save the diagram as GML, DOT or BIF.",
    r"(?m)^[ \t]*\d+\. +\w+": "this line is numbered. Remove the number, or put the name in quotes.",
    r"\{(?=[^{}]*,)(?=[^{}]*\w +\w)[^{}]*\}": "in a group, spaces separate names. Put one with a space in quotes.",
}
_NOT_NAMES = re.compile(r'"(?:[^"\\]|\\.)*+"?|\[[^][]*\]|(?:#|//)[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


def read_dagitty(text: str) -> Sketch:
    _refuse(_NOT_DAGITTY, text)
    parts: list[Any] = parse_tree(_DAGITTY, text, "DAGitty text", QUOTE_HINT).children
    kind, *_, body = parts
    sketch = _sketch(body.children)
    if str(kind).lower() in {"mag", "pag"}:
        raise DiagramError(f"An edge of a {kind} may hide a common cause. Draw a dag, with <-> for each.")
    return sketch


def read_plain(text: str) -> Sketch:
    _refuse(_NOT_PLAIN, text)
    lines: list[Any] = parse_tree(_PLAIN, text, "arrow text", QUOTE_HINT).children
    for line in lines:
        has_edge = {len(chain.children) > 2 for chain in line.children}
        if len(has_edge) > 1:
            raise DiagramError(
                'A comma beside an edge is ambiguous. Write "{A B} -> C" for a group, or ";" between statements.'
            )
    statements = [chain for line in lines for chain in line.children]
    sketch = _sketch(statements)
    _refuse_split_names(statements, sketch)
    return sketch


def _refuse_split_names(statements: list[Any], sketch: Sketch) -> None:
    """Beside a variable "Blood fat", the group `{Blood fat}` is hardly meant as two others."""
    spaced = [name for name in sketch.nodes if " " in name and set(name.split()) <= sketch.nodes.keys()]
    for group in (group for own in statements if spaced for group in own.find_data("group")):
        words = " ".join(group.scan_values(lambda token: True))
        if name := next((name for name in spaced if f" {name} " in f" {words} "), None):
            raise DiagramError(f"In a group, spaces separate names. Put {quote(name)} in quotes there.")


def _refuse(notations: dict[str, str], text: str) -> None:
    unquoted = _NOT_NAMES.sub(lambda part: "?" if part[0][0] in '"[' else "", text)
    for pattern, cause in notations.items():
        if found := re.search(pattern, unquoted):
            raise DiagramError(f"{quote(found[0].strip())}: {cause}")


def _sketch(statements: list[Any]) -> Sketch:
    for statement in statements:
        for tree in statement.find_data("chain"):
            _read_keyword(tree)
    return chains.Statements(statements).sketch({})


def _read_keyword(chain: Any) -> None:
    """`graph [bb=...]` is about the drawing. Without settings, or with a mark or a position, it is a variable."""
    first, *_, attributes = chain.children
    if len(chain.children) > 2 or first.data != "node" or first.children[0] not in {"graph", "node", "edge"}:
        return
    items, keyword = attributes.children, first.children[0]
    if not items or any(item.data == "flag" or item.children[0] == "pos" for item in items):
        return
    if keyword != "graph":
        raise DiagramError(
            f"Line {keyword.line}: only DOT has defaults such as {keyword} [...]. "
            f"Write digraph {{ }} around the text, or put {quote(str(keyword))} in quotes if it is a variable."
        )
    chain.data, chain.children = "defaults", [keyword, attributes]
