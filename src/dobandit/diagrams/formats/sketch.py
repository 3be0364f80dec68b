"""A diagram as plain lists: what a reader has found in a file, and what a writer is given."""

from collections.abc import Mapping
from typing import NamedTuple

from dobandit.diagrams.formats.marks import marks_in
from dobandit.errors import DiagramError, TooLarge, quote

Edge = tuple[str, str]

MAX_VARIABLES = 5_000
MAX_EDGES = 200_000

DIRECTIONS = {
    **dict.fromkeys(["->", "-->", "→"], "forward"),
    **dict.fromkeys(["<-", "<--", "←"], "back"),
    **dict.fromkeys(["<->", "<-->", "↔"], "both"),
}


def check_size(variables: int, edges: int) -> None:
    if variables > MAX_VARIABLES or edges > MAX_EDGES:
        raise TooLarge(
            f"A diagram may have at most {MAX_VARIABLES:,} variables and {MAX_EDGES:,} edges. "
            "Keep only the reward and its causes."
        )


class Outline(NamedTuple):
    """A checked diagram, as it is written and drawn. `nodes` has causes before their effects."""

    nodes: tuple[str, ...]
    directed: tuple[Edge, ...]
    bidirected: tuple[Edge, ...]
    hidden: tuple[str, ...]
    outcome: str | None


class Sketch:
    def __init__(self) -> None:
        self.nodes: dict[str, None] = {}
        self.directed: list[Edge] = []
        self.bidirected: list[Edge] = []
        self.hidden: list[str] = []
        self.outcomes: list[str] = []
        self.levels: dict[str, tuple[str, ...]] = {}

    def add_node(self, name: str, attributes: Mapping[str, object]) -> None:
        self.nodes[name] = None
        check_size(len(self.nodes), 0)
        marks = marks_in(attributes)
        if marks.get("selected"):
            raise DiagramError(
                f"{quote(name)} is marked as selected, and selection bias is not modelled. "
                "Remove the mark, and draw the dependence that it causes as bidirected edges."
            )
        if marks.get("latent"):
            self.hidden.append(name)
        if marks.get("outcome"):
            self.outcomes.append(name)

    def add_edge(self, left: str, arrow: str, right: str) -> None:
        check_size(0, len(self.directed) + len(self.bidirected) + 1)
        match DIRECTIONS.get(arrow):
            case "forward":
                self.directed.append((left, right))
            case "back":
                self.directed.append((right, left))
            case "both":
                self.bidirected.append((left, right))
            case _:
                raise DiagramError(
                    f"The edge {left} {arrow} {right} is undirected, at least in part. "
                    "Give it a direction, or write <-> for a hidden common cause."
                )
