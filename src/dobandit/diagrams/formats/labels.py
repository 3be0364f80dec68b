"""Variables' names, for nodes whose ids are only serial numbers."""

import html
import re
from collections.abc import Mapping

from dobandit.errors import DiagramError, quote

_GENERATED = re.compile(
    r"-?[\d.]+|n\d+|(?i:node_?(?:\d+|0x[\da-f]+)|[\da-f]{32,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
)


def is_generated(node: str) -> bool:
    """Whether an id is such as a program makes up: 7, n7, node7, a hash or a UUID."""
    return bool(_GENERATED.fullmatch(node))


def without_tags(markup: str) -> str:
    return re.sub(r"<[^<>]*>", "", re.sub(r"(?i)<(?:br|/td)\b[^<>]*>", " ", markup))


def without_entities(text: str) -> str:
    """Only entities with their semicolon, since HTML's own rules would change "cut&copy"."""
    return re.sub(r"&#?\w{1,32};", lambda entity: html.unescape(entity[0]), text)


def check_distinct(names: Mapping[str, str]) -> None:
    """`names` gives each node's variable."""
    nodes: dict[str, str] = {}
    for node, name in names.items():
        if nodes.setdefault(name, node) != node:
            raise DiagramError(
                f"The nodes {quote(nodes[name])} and {quote(node)} have the same label, {quote(name)}. "
                "Merge them, or rename one."
            )
