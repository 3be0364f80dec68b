"""DAGitty, DOT and plain arrow text: three dialects of one language of chains, groups and attributes.

DOT shares this reader, rather than going to pydot, whose time doubles with each nested group.
"""

import re
from itertools import pairwise, product
from typing import Any

from lark import Token

from dobandit.diagrams.formats.grammar import COMMENTS, parse_tree
from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, TooLarge, quote, suggestion

MAX_NESTING = 50

Attributes = dict[str, str]

_SHARED = (
    COMMENTS
    + r"""
chain: _end (ARROW _end)* attributes
attributes: ("[" (setting | flag | ";" | ",")* "]")*
setting: _name "=" _name
flag: _name
_body: "{" _statement* "}"
QUOTED: /"(?:[^"\\]|\\.)*"/s
%ignore /#[^\n]*/
"""
)

_DAGITTY_BODY = r"""
_statement: chain | setting | ";" | ","
_end: node | group
node: _name
group: _body
_name: WORD | QUOTED
WORD: /(?:[\w.'+%&\u0300-\u036f]|\/(?![\/*])|-(?=[\w.]))+/
ARROW: /<-{1,2}[>@]?|@?-{1,2}[>@]|@?--|[→←↔]/
"""

_DAGITTY = _SHARED + _DAGITTY_BODY + "start: WORD _name? group\n%ignore /\\s+/"

# Outside braces a line holds one statement, so a name may hold spaces.
_PLAIN = (
    _SHARED
    + _DAGITTY_BODY
    + r"""
start: line? ((";" | _BREAK) line?)*
line: spaced ("," spaced?)*
spaced: _spaced_end (ARROW _spaced_end)* spaced_attributes -> chain
spaced_attributes: ("[" (setting | flag | ";" | ",")* "]")*
_spaced_end: phrase | braces
phrase: (PHRASE | QUOTED) -> node
braces: "{" (_statement | _BREAK)* "}" -> group
PHRASE: WORD (/[ \t]+/ WORD)*
_BREAK: /\n/
%ignore /[^\S\n]+/
"""
)

_DOT = (
    _SHARED
    + r"""
start: "strict"i? ("digraph"i | "graph"i) _name? group
_statement: chain | setting | defaults | ";"
defaults: (NODE | EDGE | GRAPH) attributes
_end: nodes | group
nodes: node ("," node)*
node: _name (":" _name)*
group: ("subgraph"i _name?)? _body
_name: WORD | QUOTED | HTML
NODE: "node"i
EDGE: "edge"i
GRAPH: "graph"i
WORD: /-?[\w.\u0300-\u036f]+/
HTML: /<(?!-)(?:[^<>]|<[^<>]*>)*>/
ARROW: /<->|->|--/
%ignore /\s+/
"""
)

_QUOTE_HINT = " Put a name with unusual characters in double quotes."
_NOT_PLAIN = {
    r"(?<=\S) +o-+[>o]|<-+o +(?=[\w?])": "this edge is undirected in part. Write -> or <->.",
    r"\A\s*(?:graph|flowchart) +(?:T[DB]|BT|LR|RL)\b": "Mermaid is not read. Remove this line, and any shapes.",
    r"\{(?=[^{}]*,)(?=[^{}]*\w +\w)[^{}]*\}": "in a group, spaces separate names. Put one with a space in quotes.",
}
_FLAGS = [
    "latent",
    "unobserved",
    "hidden",
    "outcome",
    "exposure",
    "adjusted",
    "selected",
    "source",
    "target",
    *"ulaeost",
]
_DOT_DIRECTIONS = {"both": "<->", "back": "<-", "none": "--"}


def read_dagitty(text: str) -> Sketch:
    kind, *_, body = parse_tree(_DAGITTY, text, "DAGitty text", _QUOTE_HINT).children
    sketch = _sketch([body])
    if str(kind).lower() in {"mag", "pag"}:
        raise DiagramError(f"An edge of a {kind} may hide a common cause. Draw a dag, with <-> for each.")
    return sketch


def read_dot(text: str) -> Sketch:
    return _sketch(parse_tree(_DOT, text, "DOT", _QUOTE_HINT).children[-1:])


def read_plain(text: str) -> Sketch:
    unquoted = re.sub(r'"(?:[^"\\]|\\.)*"|#.*|\[[^][]*\]', "?", text)
    for pattern, cause in _NOT_PLAIN.items():
        if found := re.search(pattern, unquoted):
            raise DiagramError(f"{quote(found[0].strip())}: {cause}")
    lines: list[Any] = parse_tree(_PLAIN, text, "arrow text", _QUOTE_HINT).children
    for line in lines:
        has_edge = {len(chain.children) > 2 for chain in line.children}
        if len(has_edge) > 1:
            raise DiagramError(
                'A comma beside an edge is ambiguous. Write "{A B} -> C" for a group, or ";" between statements.'
            )
    return _sketch(lines)


def _sketch(groups: list[Any]) -> Sketch:
    sketch = Sketch()
    for group in groups:
        _visit(sketch, group, {"node": {}, "edge": {}}, depth=0)
    return sketch


def _visit(sketch: Sketch, tree: Any, defaults: dict[str, Attributes], depth: int) -> dict[str, None]:
    """Add a node or a group of statements to the sketch, and return the variables that it mentions."""
    if depth > MAX_NESTING:
        raise TooLarge(f"Groups are nested more than {MAX_NESTING} deep. Write the edges one by one.")
    if tree.data == "node":
        name = _text(tree.children[0])
        if name not in sketch.nodes:
            sketch.add_node(name, defaults["node"])
        return {name: None}
    mentioned: dict[str, None] = {}
    for part in tree.children:
        if isinstance(part, Token) or part.data == "setting":
            continue
        if part.data == "defaults":
            kind = part.children[0].lower()
            defaults = defaults | {kind: defaults.get(kind, {}) | _attributes(part.children[1])}
        elif part.data == "chain":
            mentioned |= _chain(sketch, part.children, defaults, depth)
        else:
            mentioned |= _visit(sketch, part, defaults, depth)
    return mentioned


def _chain(sketch: Sketch, parts: list[Any], defaults: dict[str, Attributes], depth: int) -> dict[str, None]:
    ends = [_visit(sketch, end, defaults, depth + 1) for end in parts[:-1:2]]
    attributes = _attributes(parts[-1])
    if len(ends) == 1:
        for name in ends[0]:
            sketch.add_node(name, attributes)
    attributes = defaults["edge"] | attributes
    if "invis" not in attributes.get("style", ""):  # Invisible edges only steer the layout.
        for arrow, (lefts, rights) in zip(parts[1:-1:2], pairwise(ends), strict=True):
            for left, right in product(lefts, rights):
                sketch.add_edge(left, _DOT_DIRECTIONS.get(attributes.get("dir", ""), str(arrow)), right)
    return {name: None for end in ends for name in end}


def _attributes(tree: Any) -> Attributes:
    for flag in (_text(item.children[0]) for item in tree.children if item.data == "flag"):
        if flag.lower() not in _FLAGS:  # A misspelt "latent" would leave a hidden variable observed.
            raise DiagramError(f"There is no mark {quote(flag)} {suggestion(flag, _FLAGS)}.")
    return {
        _text(item.children[0]): _text(item.children[1]) if item.data == "setting" else "true"
        for item in tree.children
    }


def _text(token: Token) -> str:
    if token.type == "QUOTED":
        return re.sub(r'\\(["\\])|\\\n', lambda escape: escape[1] or "", token[1:-1])
    return str(token)
