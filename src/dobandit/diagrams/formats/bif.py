"""The Bayesian Interchange Format: a diagram with levels and a table for each variable."""

import math
from itertools import product
from typing import Any, NamedTuple

from dobandit.diagrams.formats.grammar import COMMENTS, parse_tree
from dobandit.diagrams.formats.sketch import Sketch
from dobandit.errors import DiagramError, TooLarge, listing, quote, suggestion

MAX_CELLS = 10_000_000
ROUNDING = 0.02  # How far from 1 a row that was rounded for print may sum.

_GRAMMAR = (
    COMMENTS
    + r"""
start: (_network | variable | probability)*
_network: "network" names "{" _PROPERTY* "}"
variable: "variable" NAME "{" _PROPERTY* "type" "discrete" "[" NAME "]" "{" names "}" ";" _PROPERTY* "}"
probability: "probability" "(" names ")" "{" (_PROPERTY | row | table | default)* "}"
row: "(" names ")" NUMBERS ";"
table: "table" NUMBERS ";"
default: "default" NUMBERS ";"
names: (NAME | "," | "|")*
NAME: /"[^"\n]*"|(?!\/[\/*])[^\s,;|(){}\[\]"]+/
NUMBERS: /[-+.\d][-+.\deE,\s]*/
_PROPERTY: /property\b(?:"[^"\n]*"|[^;"])*;/
%ignore /\s+/
"""
)


class Network(NamedTuple):
    """`rows[name]` holds the variable's chances for each setting of its parents, the last changing fastest."""

    sketch: Sketch
    parents: dict[str, tuple[str, ...]]
    rows: dict[str, list[list[float]]]


def read(text: str) -> Network:
    blocks: list[Any] = parse_tree(_GRAMMAR, text, "BIF").children
    network = Network(Sketch(), {}, {})
    levels = network.sketch.levels
    for name, count, names in (block.children for block in blocks if block.data == "variable"):
        name, values = name.strip('"'), _names(names)
        if name in levels:
            raise DiagramError(f"The variable {quote(name)} is declared twice.")
        if not values or count != str(len(values)) or len(set(values)) != len(values):
            raise DiagramError(
                f"{quote(name)} should have {count} different levels, but has {listing(values)}."
            )
        levels[name] = values
        network.sketch.add_node(name, {})
    cells = 0
    for heading, *entries in (block.children for block in blocks if block.data == "probability"):
        family = _names(heading)
        for name in family or [""]:
            if name not in levels:
                raise DiagramError(f"A table names the undeclared {quote(name)} {suggestion(name, levels)}.")
        child, parents = family[0], family[1:]
        if child in network.rows or len(set(parents)) < len(parents):
            raise DiagramError(f"{quote(child)} has two tables, or the same parent twice.")
        cells += math.prod(len(levels[name]) for name in family)
        if cells > MAX_CELLS:
            raise TooLarge(f"The tables pass {MAX_CELLS:,} entries at {quote(child)}. Give it fewer parents.")
        network.parents[child] = parents
        network.rows[child] = _rows(child, len(levels[child]), [levels[name] for name in parents], entries)
        for parent in parents:
            network.sketch.add_edge(parent, "->", child)
    if missing := [name for name in levels if name not in network.rows]:
        raise DiagramError(f"There is no probability table for {listing(missing)}.")
    return network


def _names(tree: Any) -> tuple[str, ...]:
    return tuple(token.strip('"') for token in tree.children)


def _rows(
    child: str, width: int, parent_levels: list[tuple[str, ...]], entries: list[Any]
) -> list[list[float]]:
    rows: dict[tuple[str, ...], list[float] | None] = dict.fromkeys(product(*parent_levels))
    default = None
    for entry in entries:
        where = f"Line {entry.children[-1].line}, in the table of {quote(child)}"
        try:
            numbers = [float(word) for word in entry.children[-1].replace(",", " ").split()]
        except ValueError as error:
            raise DiagramError(f"{where}: {error}.") from None
        expected = width * len(rows) if entry.data == "table" else width
        if len(numbers) != expected:
            raise DiagramError(f"{where}: expected {expected} numbers, but found {len(numbers)}.")
        if entry.data == "default" and default:
            raise DiagramError(f"{where}: there is a default already. Keep one.")
        if entry.data == "table" and any(rows.values()):
            raise DiagramError(f"{where}: these numbers would replace those above. Keep one or the other.")
        if entry.data == "default":
            default = _chances(numbers, where)
        elif entry.data == "table":  # Here the child's level changes slowest.
            rows = {labels: _chances(numbers[index :: len(rows)], where) for index, labels in enumerate(rows)}
        elif (labels := _names(entry.children[0])) in rows and rows[labels] is None:
            rows[labels] = _chances(numbers, where)
        else:
            raise DiagramError(
                f"{where}: the row ({listing(labels)}) is repeated, or is not its parents' levels."
            )
    complete = []
    for labels, row in rows.items():
        if (row := row or default) is None:
            raise DiagramError(f"The table of {quote(child)} has no row for ({listing(labels)}).")
        complete.append(row)
    return complete


def _chances(numbers: list[float], where: str) -> list[float]:
    total = sum(numbers)
    if min(numbers) < 0 or not abs(total - 1) <= ROUNDING:
        raise DiagramError(
            f"{where}: the chances {listing(numbers)} must sum to 1, and none may be negative."
        )
    return [number / total for number in numbers]
