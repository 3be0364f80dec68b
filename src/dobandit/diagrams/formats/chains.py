"""The statements that DOT, DAGitty and arrow text share: chains of nodes and groups, with attributes.

Defaults, subgraphs and repeated edges follow graphviz.org/doc/info/lang.html.
"""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Any, NamedTuple
from unicodedata import normalize

from lark import Token

from dobandit.diagrams.formats.ends import EDGE_KEYS, add_drawn_edge, is_invisible
from dobandit.diagrams.formats.grammar import COMMENTS
from dobandit.diagrams.formats.labels import without_tags
from dobandit.diagrams.formats.marks import marks_in
from dobandit.diagrams.formats.sketch import Sketch, check_size
from dobandit.errors import DiagramError, TooLarge, quote, suggestion

MAX_NESTING = 50
MAX_VALUE = 1_000  # A default is read again for each node and edge, so a long one is cut.

GRAMMAR = (
    COMMENTS
    + r"""
chain: _end (ARROW _end)* attributes
attributes: ("[" (setting | flag | ";" | ",")* "]")*
setting: _name "=" _name
flag: _name
_body: "{" _statement* "}"
STRING: /"(?:[^"\\]|\\.)*"/s
QUOTED: STRING (/\s*\+\s*/ STRING)*
ARROW: /<-{1,2}[>@]?|@?-{1,2}[>@]|@?--|[→←↔]/
%ignore /#[^\n]*/
"""
)

Attributes = dict[str, object]

_KEYS = EDGE_KEYS | {"key", "label", "name", "shape"}
_FLAGS = ["latent", "unobserved", "hidden", "outcome", "exposure", "adjusted", "selected", "source", "target"]
_FLAGS += list("ulaeost")  # DAGitty also takes the initials of its own flags.
# DAGitty's other spellings. With a value such as "_blank" or 0.5, they are some other attribute.
_SYNONYMS = {"u": "latent", "l": "latent", "o": "outcome", "target": "outcome", "s": "selected"}
_YES_OR_NO = {"true", "yes", "1", "false", "no", "0"}


class Link(NamedTuple):
    left: str
    arrow: str
    right: str
    attributes: Attributes


@dataclass
class _Group:
    """A subgraph. One with a name keeps its members and defaults when it is opened again."""

    members: dict[str, None] = field(default_factory=dict)
    defaults: dict[str, Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}})
    named: dict[str, "_Group"] = field(default_factory=dict)


class Statements:
    """The nodes and edges of a parsed text, each with the attributes that it has in the end."""

    def __init__(self, trees: list[Any], *, strict: bool = False) -> None:
        self.nodes: dict[str, Attributes] = {}
        self._links: dict[Hashable, Link] = {}
        self._spellings: dict[str, str] = {}
        self._strict = strict
        self._open = [_Group()]
        self._expanded = 0
        for tree in trees:
            self._statement(tree)

    def sketch(self, names: Mapping[str, str]) -> Sketch:
        """`names` gives the variables of those nodes that do not go by their ids."""
        sketch = Sketch()
        spacers = set()
        for node, attributes in self.nodes.items():
            if is_invisible(attributes) and "latent" not in attributes:
                spacers.add(node)
            else:
                sketch.add_node(names.get(node, node), attributes)
        for left, arrow, right, attributes in self._links.values():
            if (unseen := spacers & {left, right}) and not is_invisible(attributes):
                raise DiagramError(
                    f"{quote(min(unseen))} is invisible, but has a visible edge. "
                    "Give it latent=true if it is hidden, or else latent=false."
                )
            add_drawn_edge(sketch, names.get(left, left), arrow, names.get(right, right), attributes)
        return sketch

    def _statement(self, tree: Any) -> None:
        if tree.data == "chain":
            self._chain(tree.children)
        elif tree.data == "setting":
            _refuse_marks(attributes_in([tree]), "a graph")
        elif (kind := tree.children[0].lower()) == "graph":
            _refuse_marks(attributes_in(tree.children[1].children), "a graph")
        else:
            self._open[-1].defaults[kind] |= attributes_in(tree.children[1].children)
            _refuse_marks(self._open[-1].defaults["edge"], "edges")

    def _chain(self, parts: list[Any]) -> None:
        ends = [self._members(end) for end in parts[:-1:2]]
        attributes = attributes_in(parts[-1].children)
        if len(ends) > 1:
            _refuse_marks(attributes, "an edge")
        elif parts[0].data != "group":
            for node in ends[0]:
                self.nodes[node] |= attributes
        elif marks := marks_in(attributes):
            self._expand(len(ends[0]))
            for node in ends[0]:
                self.nodes[node] |= marks
        for arrow, (lefts, rights) in zip(parts[1:-1:2], pairwise(ends), strict=True):
            if lefts and rights:
                self._expand(len(lefts) * len(rights))
                defaults = self._defaults("edge")
                for left, right in product(lefts, rights):
                    self._link(Link(left, str(arrow), right, attributes), defaults)

    def _members(self, tree: Any) -> dict[str, None]:
        if tree.data != "group":
            nodes = tree.children if tree.data == "nodes" else [tree]
            return {self._node(node.children[0]): None for node in nodes}
        if len(self._open) > MAX_NESTING:
            raise TooLarge(f"Groups are nested more than {MAX_NESTING} deep. Write the edges one by one.")
        group, statements = _Group(), tree.children
        if statements and isinstance(statements[0], Token):
            group, statements = self._open[-1].named.setdefault(name_in(statements[0]), group), statements[1:]
        self._open.append(group)
        for statement in statements:
            self._statement(statement)
        return self._open.pop().members

    def _node(self, token: Token) -> str:
        node = name_in(token)
        first = self._spellings.setdefault(normalize("NFC", node), node)
        if token.type != "QUOTED":  # An accent may be a character of its own. Only quotes keep that apart.
            node = first
        if node not in self.nodes:
            self.nodes[node] = self._defaults("node")
            check_size(len(self.nodes), 0)
        for group in self._open:
            group.members[node] = None
        return node

    def _link(self, link: Link, defaults: Attributes) -> None:
        """A statement changes an earlier edge if the graph is strict, or if both give the same key."""
        ends = frozenset((link.left, link.right)) if link.arrow == "--" else (link.left, link.right)
        key = link.attributes.get("key")
        serial = len(self._links)  # It sets an edge without a key apart from all others.
        identity = ends, link.arrow, None if self._strict else (serial if key is None else key)
        if (earlier := self._links.get(identity)) is None:
            self._links[identity] = link._replace(attributes=defaults | link.attributes)
        elif key in (None, earlier.attributes.get("key")):
            earlier.attributes.update(link.attributes)
        else:  # Graphviz drops such an edge, except in a subgraph.
            raise DiagramError(
                f"A strict graph has two edges from {quote(link.left)} to {quote(link.right)} with different keys. "
                'Remove "strict" to keep both.'
            )

    def _defaults(self, kind: str) -> Attributes:
        return {key: value for group in self._open for key, value in group.defaults[kind].items()}

    def _expand(self, count: int) -> None:
        """A short statement about groups can stand for very many."""
        self._expanded += count
        check_size(0, self._expanded)


def attributes_in(items: list[Any]) -> Attributes:
    """The flags and settings that can bear on the diagram, with each mark under one name."""
    stated: Attributes = {}
    for item in items:
        key = name_in(item.children[0])
        if item.data == "flag" and key.lower() not in _FLAGS:
            # A misspelt "latent" would leave a hidden variable observed.
            raise DiagramError(f"There is no mark {quote(key)} {suggestion(key, _FLAGS)}.")
        value = "true" if item.data == "flag" else _value(item.children[1])[:MAX_VALUE]
        stated[_SYNONYMS.get(key.lower(), key) if value.lower() in _YES_OR_NO else key] = value
    kept = {key: value for key, value in stated.items() if key in _KEYS or key.lower() in EDGE_KEYS}
    return kept | marks_in(stated)


def name_in(token: Token) -> str:
    if token.type == "HTML":
        return token[1:-1]
    if token.type == "QUOTED":
        return _value(token).replace("\\\\", "\\")
    if token.startswith("'") or not re.search(r"\w", token):
        raise DiagramError(
            f"Line {token.line}: {quote(str(token))} is not a name. Put the whole name in double quotes."
        )
    return token.replace("\N{NO-BREAK SPACE}", " ")


def _value(token: Token) -> str:
    r"""The text with escapes such as \N and \\ left in it, since labels give them a meaning."""
    if token.type == "HTML":
        return without_tags(token[1:-1])
    if token.type != "QUOTED":
        return str(token)
    joined = "".join(re.findall(r'(?s)"((?:[^"\\]|\\.)*)"', token))
    return re.sub(r"(?s)\\(.)", lambda escape: {'"': '"', "\n": ""}.get(escape[1], escape[0]), joined)


def _refuse_marks(attributes: Attributes, owner: str) -> None:
    for mark, raised in marks_in(attributes).items():
        if raised:
            raise DiagramError(
                f"The mark {quote(mark)} is on {owner}. Give it to a variable on its own, as in U [{mark}]."
            )
