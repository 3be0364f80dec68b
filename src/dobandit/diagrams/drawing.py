"""A diagram as SVG, in columns from causes to effects (Sugiyama, Tagawa and Toda 1981)."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from itertools import pairwise
from statistics import fmean
from xml.etree.ElementTree import Element, SubElement, tostring

from dobandit.diagrams.formats.sketch import Outline

MAX_DRAWN = 1_000  # variables and edges together

_MOST_PROXIES = 4  # More are drawn as one box.

Point = tuple[float, float]

_HEIGHT, _GAP = 28, 48  # Pixels: of a variable's box, and between columns.
_BOX_ROOM, _EDGE_ROOM = 56, 18  # The height that each takes up in its column.
_INK, _FAINT_INK = "#39424e", "#8a94a1"
_REWARD_FILL, _LEVER_FILL, _PLAIN_FILL = "#fdd9b5", "#cfe6f7", "#eceff2"


def draw(
    diagram: Outline, reward: str | None, manipulable: Collection[str], proxies: Collection[str] = ()
) -> str:
    if len(many := [name for name in diagram.nodes if name in proxies]) > _MOST_PROXIES:
        diagram = _with_one_for(diagram, many)
    svg = Element(
        "svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "13"}
    )
    if len(diagram.nodes) + len(diagram.directed) + len(diagram.bidirected) > MAX_DRAWN or not diagram.nodes:
        svg.attrib |= {"width": "420", "height": "24"}
        SubElement(svg, "text", y="16").text = f"A diagram of {len(diagram.nodes):,} variables is not drawn."
        return tostring(svg, encoding="unicode")
    centres, routes = _layout(diagram)
    marker = {"id": "tip", "viewBox": "0 0 10 10", "refX": "9", "refY": "5", "orient": "auto-start-reverse"}
    tip = SubElement(svg, "marker", marker, markerWidth="6", markerHeight="6")
    SubElement(tip, "path", d="M0 0L10 5L0 10z", fill=_INK)
    pen = {"fill": "none", "stroke": _INK, "stroke-width": "1.2", "marker-end": "url(#tip)"}
    extent = [
        (x + side * _half(stop), y + side * _HEIGHT / 2)
        for stop, (x, y) in centres.items()
        for side in (-1, 1)
    ]

    for route in routes:
        SubElement(svg, "path", pen, d=_path(route, centres))
    for one, other in diagram.bidirected:
        (x1, y1), (x2, y2) = centres[one], centres[other]
        bend = _clear_bend(one, other, {name: centres[name] for name in diagram.nodes})
        extent.append(_between(bend, _between((x1, y1), (x2, y2))))
        dashed = {"stroke-dasharray": "5 4", "marker-start": "url(#tip)", "stroke": _FAINT_INK}
        path = f"M{_at(_rim(one, centres, bend))}Q{_at(bend)} {_at(_rim(other, centres, bend))}"
        SubElement(svg, "path", pen | dashed, d=path)
    for name in diagram.nodes:
        (x, y), half = centres[name], _half(name)
        fill = _REWARD_FILL if name == reward else _LEVER_FILL if name in manipulable else _PLAIN_FILL
        look = {"fill": "#fff", "stroke-dasharray": "4 3"} if name in diagram.hidden else {"fill": fill}
        box = {"x": x - half, "y": y - _HEIGHT / 2, "width": 2 * half, "height": _HEIGHT, "rx": _HEIGHT / 2}
        SubElement(svg, "rect", look | {key: f"{value:.1f}" for key, value in box.items()}, stroke=_INK)
        SubElement(svg, "text", {"text-anchor": "middle"}, x=f"{x:.1f}", y=f"{y + 4.5:.1f}").text = name

    xs, ys = zip(*extent, strict=True)
    width, height = max(xs) - min(xs) + 24, max(ys) - min(ys) + 24
    svg.attrib |= {
        "width": f"{width:.0f}",
        "height": f"{height:.0f}",
        "role": "img",
        "aria-label": "Causal diagram",
    }
    svg.set("viewBox", f"{min(xs) - 12:.0f} {min(ys) - 12:.0f} {width:.0f} {height:.0f}")
    return tostring(svg, encoding="unicode")


def _path(route: list[Hashable], centres: dict[Hashable, Point]) -> str:
    """A curve that is level at each of its stops, which lie clear of the variables."""
    points = [centres[stop] for stop in route]
    if len(route) == 2:
        return f"M{_at(_rim(route[0], centres, points[1]))}L{_at(_rim(route[1], centres, points[0]))}"
    first, last = (
        (_between(points[end], points[near])[0], points[near][1]) for end, near in ((0, 1), (-1, -2))
    )
    path = f"M{_at(_rim(route[0], centres, first))}Q{_at(first)} {_at(points[1])}"
    for left, right in pairwise(points[1:-1]):
        middle = _between(left, right)[0]
        path += f"C{_at((middle, left[1]))} {_at((middle, right[1]))} {_at(right)}"
    return f"{path}Q{_at(last)} {_at(_rim(route[-1], centres, last))}"


def _with_one_for(diagram: Outline, proxies: list[str]) -> Outline:
    names = dict.fromkeys(proxies, f"{proxies[0]} … {proxies[-1]}")
    return diagram._replace(
        nodes=tuple(dict.fromkeys(names.get(name, name) for name in diagram.nodes)),
        directed=tuple(
            dict.fromkeys((cause, names.get(effect, effect)) for cause, effect in diagram.directed)
        ),
    )


def _layout(diagram: Outline) -> tuple[dict[Hashable, Point], list[list[Hashable]]]:
    """Where each variable lies, and each edge's route, which has a stop in every column that it crosses."""
    depth: dict[str, int] = {}
    for name in diagram.nodes:
        depth[name] = max(
            (depth[cause] + 1 for cause, effect in diagram.directed if effect == name), default=0
        )
    for name in reversed(diagram.nodes):  # Causes move up to their first effect.
        depth[name] = min(
            (depth[effect] - 1 for cause, effect in diagram.directed if cause == name), default=depth[name]
        )
    columns: list[list[Hashable]] = [[] for _ in range(max(depth.values()) + 1)]
    for name, column in depth.items():
        columns[column].append(name)
    routes: list[list[Hashable]] = []
    before, after = defaultdict(list), defaultdict(list)
    for cause, effect in diagram.directed:
        crossed = range(depth[cause] + 1, depth[effect])
        for column in crossed:
            columns[column].append((cause, effect, column))
        routes.append([cause, *((cause, effect, column) for column in crossed), effect])
        for left, right in pairwise(routes[-1]):
            before[right].append(left)
            after[left].append(right)

    heights: dict[Hashable, float] = {}
    for sweep in range(9):  # Ordering each column by its neighbours' mean height removes most crossings.
        links = after if sweep % 2 else before
        for stops in reversed(columns) if sweep % 2 else columns:
            stops.sort(
                key=lambda stop: fmean([heights[end] for end in links[stop]] or [heights.get(stop, 0.0)])
            )
            rooms = [_BOX_ROOM if isinstance(stop, str) else _EDGE_ROOM for stop in stops]
            top = -sum(rooms) / 2
            for stop, room in zip(stops, rooms, strict=True):
                heights[stop], top = top + room / 2, top + room
    centres: dict[Hashable, Point] = {}
    x = 0.0
    for stops in columns:
        half = max(map(_half, stops), default=0.0)
        centres |= {stop: (x + half, heights[stop]) for stop in stops}
        x += 2 * half + _GAP
    return centres, routes


def _clear_bend(one: str, other: str, centres: dict[str, Point]) -> Point:
    """The control point of the flattest arc between two variables that passes behind the fewest others."""
    (x1, y1), (x2, y2) = centres.pop(one), centres.pop(other)
    least = 0.1 + 40 / math.dist((x1, y1), (x2, y2))
    bows = [side * (least + 0.15 * step) for step in range(5) for side in (1, -1)]
    halves = {name: _half(name) for name in centres}

    def collisions(bend: Point) -> int:
        arc = [
            (
                (1 - t) ** 2 * x1 + 2 * t * (1 - t) * bend[0] + t**2 * x2,
                (1 - t) ** 2 * y1 + 2 * t * (1 - t) * bend[1] + t**2 * y2,
            )
            for t in (step / 16 for step in range(1, 16))
        ]
        return sum(
            any(abs(x - u) < halves[name] + 6 and abs(y - v) < _HEIGHT / 2 + 6 for u, v in arc)
            for name, (x, y) in centres.items()
        )

    return min(
        (((x1 + x2) / 2 + bow * (y2 - y1), (y1 + y2) / 2 - bow * (x2 - x1)) for bow in bows), key=collisions
    )


def _half(stop: Hashable) -> float:
    """Half the width of a variable's box."""
    if not isinstance(stop, str):
        return 0.0
    return max(_HEIGHT / 2, 10 + sum(3.5 if letter.islower() or letter == " " else 4.5 for letter in stop))


def _rim(name: Hashable, centres: dict[Hashable, Point], towards: Point) -> Point:
    """Where an edge meets a variable's rounded box."""
    (x, y), radius = centres[name], _HEIGHT / 2
    straight = _half(name) - radius
    x += max(-straight, min(straight, towards[0] - x))
    share = (radius + 1) / max(math.dist((x, y), towards), 1.0)
    return x + share * (towards[0] - x), y + share * (towards[1] - y)


def _between(one: Point, other: Point) -> Point:
    return (one[0] + other[0]) / 2, (one[1] + other[1]) / 2


def _at(point: Point) -> str:
    return f"{point[0]:.1f} {point[1]:.1f}"
