"""A regression's terms, in groups that each have a prior scale, and which of them a regression gets."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, product
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints, Singles
from dobandit.errors import TooLarge
from dobandit.models.regressions.bases import (
    ABSENT,
    BROAD,
    CURVED,
    EACH,
    EXTRA,
    FINE,
    MOST_CONTRASTS,
    Basis,
    Levels,
)
from dobandit.models.regressions.waves import Waves

MAX_TERMS = 2_000
"""A fit takes time in the square of its terms for each row, and in their cube for each solution."""

# Typical standard deviations of a group's effect, in logits, logs, or standard deviations of the variable.
_CONSTANT = 3.0
_CONFUSED = 6.0  # Far wider, so that what was only seen says next to nothing about what setting would do.
_ALONE = {BROAD: 0.5, CURVED: 0.3, FINE: 0.1, EXTRA: 1.0, ABSENT: 0.5}
_TOGETHER = 0.45  # of all the interactions of one kind
_MOST_PAIRED = 800  # terms, past which no more pairs are added
_MOST_INTERACTING = 12  # Pairs among more inputs than this, not counting given ones, are too many to learn.
_MOST_DENSE = 100  # A table with more cells than this is `Cells`.
_MOST_CELLS = 1_000_000  # A larger table's cells share slots.
_MOST_TABLES = 24  # Each one costs a pass over the rows.
_LARGEST_WHOLE = 5_000  # cells of the table of all labels. No study fills a larger one.

Features = Mapping[int, Singles]
"""An input's, by band."""

Part = tuple[int, int]
"""An input, and one of its bands."""


class Input(NamedTuple):
    basis: Basis
    given: bool
    """Whether it is known before the action, as a context is."""
    absent: bool
    """Whether its being unknown may say something."""
    confused: bool = False
    """Whether it is a lever's natural value, which equals another input wherever it is known."""


class Group(NamedTuple):
    """The products of one feature from each part."""

    parts: tuple[Part, ...]
    scale: float
    unidentified: bool = False
    """Whether the rows may be unable to tell it from other terms, so that they must not shrink it."""


class Cells(NamedTuple):
    """An effect for each cell of a large table of labels, or a slope on a number in each."""

    labels: tuple[int, ...]
    slope: int | None
    size: int
    scale: float
    unidentified: bool


@dataclass
class Terms:
    """Each term is a feature of the given inputs times one of the others, so many contexts can meet many actions."""

    inputs: tuple[Input, ...]
    groups: tuple[Group, ...]
    cells: tuple[Cells, ...]
    waves: Waves | None = None
    """A last group, which is of all the inputs together."""

    def __post_init__(self) -> None:
        self._blocks: list[dict[tuple[Part, ...], range]] = [{}, {}]
        self.side_widths, spots = [0, 0], []
        for group in self.groups:
            own = []
            for given, blocks in enumerate(self._blocks):
                parts = tuple(part for part in group.parts if self.inputs[part[0]].given == given)
                if parts not in blocks:
                    start = self.side_widths[given]
                    self.side_widths[given] += width(self.inputs, parts)
                    blocks[parts] = range(start, self.side_widths[given])
                own.append(blocks[parts])
            spots.append(list(product(*own)))
        waves = [] if self.waves is None else [len(self.waves.heights)]
        self.sizes = np.array([*map(len, spots), *waves])
        self.scales = np.array([group.scale for group in self.groups] + [1.0] * len(waves))
        self.breadth = self.side_widths[False] + sum(waves)
        """The features that are worked out for each setting."""
        self._ends = self.sizes.cumsum()
        self.spots = np.concatenate(spots).T
        """For each term, its feature of the other inputs, and its feature of the given ones."""
        self.bands: list[dict[int, set[int]]] = [{}, {}]
        for index, band in {part for group in self.groups for part in group.parts}:
            self.bands[self.inputs[index].given].setdefault(index, set()).add(band)

    def places(self, group: int) -> slice:
        return slice(int(self._ends[group] - self.sizes[group]), int(self._ends[group]))

    def side(self, given: bool, values: Sequence[Floats], shape: tuple[int, ...]) -> Singles:
        """[feature, *shape]. Each input's values must broadcast to that shape."""
        features = {
            index: self.inputs[index].basis.features(values[index], bands)
            for index, bands in self.bands[given].items()
        }
        found = np.empty((self.side_widths[given], *shape), dtype=np.float32)
        for parts, place in self._blocks[given].items():
            block: Any = features[parts[0][0]][parts[0][1]] if parts else np.float32(1)
            for index, band in parts[1:]:
                block = block[:, None] * features[index][band]
                block = block.reshape(len(block) * block.shape[1], *block.shape[2:])
            found[place.start : place.stop] = block
        return found

    def given_side(self, features: Mapping[int, Features], contexts: int) -> Singles:
        """The same for the given inputs, from their features. Its few steps suit few values, as in one decision."""
        places, (first, *later) = self._given_factors
        stack = np.ones((1 + sum(map(len, places.values())), contexts), dtype=np.float32)
        for (index, band), place in places.items():
            stack[place.start : place.stop] = features[index][band]
        found = stack.take(first, axis=0)
        for factors in later:
            found *= stack.take(factors, axis=0)
        return found

    @cached_property
    def _given_factors(self) -> tuple[dict[Part, range], Ints]:
        """Where each part's features lie in a stack that starts with a 1; and [factor, product] in that stack."""
        blocks, places, start = self._blocks[True], {}, 1
        for part in dict.fromkeys(chain(*blocks)):
            places[part] = range(start, start + width(self.inputs, [part]))
            start = places[part].stop
        depth = max(*map(len, blocks), 1)
        padded = ([*map(places.__getitem__, parts), *[range(1)] * (depth - len(parts))] for parts in blocks)
        return places, np.array([own for factors in padded for own in product(*factors)]).T

    def design(self, values: Floats) -> Singles:
        """[term, row], from [input, row]."""
        others, given = (self.side(side, list(values), values.shape[1:]) for side in (False, True))
        design = others.take(self.spots[0], axis=0)
        design *= given.take(self.spots[1], axis=0)
        return design if self.waves is None else np.concatenate([design, self.waves.features(list(values))])

    @property
    def is_process(self) -> bool:
        """Whether the waves stand in for all the groups whose scales would be learned."""
        return self.waves is not None and all(group.unidentified for group in self.groups)

    def slots(self, cells: Cells, values: Sequence[Floats]) -> tuple[Ints, Floats | float]:
        """Each row's cell, and what its effect is multiplied by."""
        slots = np.zeros((), dtype=np.int64)
        for index in cells.labels:
            basis = self.inputs[index].basis
            assert isinstance(basis, Levels)
            slots = (slots * (basis.size + 1) + basis.codes(values[index])) % cells.size
        if cells.slope is None:
            return slots, 1.0
        return slots, self.inputs[cells.slope].basis.features(values[cells.slope], {BROAD})[BROAD][0]


def width(inputs: Sequence[Input], parts: Sequence[Part]) -> int:
    bases = ((inputs[index].basis, band) for index, band in parts)
    return math.prod(
        1 if band == ABSENT else basis.size if band == EACH else basis.widths()[band] for basis, band in bases
    )


def choose_terms(
    inputs: Sequence[Input], budget: int, interactions: bool = True, strength: float = 1.0
) -> Terms:
    """Each input alone and the pairs that can change a decision; then, within the budget, finer terms.

    `strength` multiplies the typical scale of every effect.
    """
    groups, cells, used = [Group((), _CONSTANT, unidentified=True)], list[Cells](), 1
    labels = [index for index, own in enumerate(inputs) if own.basis.size > 1]
    numbers = [index for index, own in enumerate(inputs) if not own.basis.size]

    def add(candidates: Collection[tuple[Part, ...]], room: int, together: float = _TOGETHER) -> None:
        nonlocal used
        for parts in candidates:
            if used + (terms := width(inputs, parts)) <= room:
                scale = alone(inputs, *parts[0]) if len(parts) == 1 else together / len(candidates) ** 0.5
                groups.append(
                    Group(parts, strength * scale, any(inputs[index].confused for index, _ in parts))
                )
                used += terms

    def add_cells(own: Sequence[int], slope: int | None, scale: float) -> None:
        size = min(math.prod(inputs[index].basis.size + 1 for index in own), _MOST_CELLS)
        cells.append(
            Cells(tuple(own), slope, size, strength * scale, any(inputs[index].confused for index in own))
        )

    singles = [(part,) for index in (*labels, *numbers) for part in _main_parts(inputs, index)]
    if (needed := sum(width(inputs, parts) for parts in singles)) >= MAX_TERMS:
        raise TooLarge(
            f"One variable's {len(inputs):,} causes need {needed:,} terms, and the limit is {MAX_TERMS:,}. "
            "Leave out the least important ones, or group their levels."
        )
    add(singles, MAX_TERMS)
    for index in labels:
        if inputs[index].confused and inputs[index].basis.size <= MOST_CONTRASTS:
            groups.append(Group(((index, EACH),), _CONFUSED, unidentified=True))
        if inputs[index].basis.size > MOST_CONTRASTS:
            add_cells([index], None, _CONFUSED if inputs[index].confused else _ALONE[BROAD])
    add([((index, CURVED),) for index in numbers], max(budget, _MOST_PAIRED // 2))
    if interactions:
        deciding, large = _pairs(inputs, [*labels, *numbers], given=False)
        add(deciding, _MOST_PAIRED)
        for pair in large[:_MOST_TABLES]:
            slope = next((index for index in pair if index in numbers), None)
            add_cells([index for index in pair if index != slope], slope, _TOGETHER / (1 + len(large)) ** 0.5)
        # With the whole table, a regression on labels is right in the limit.
        whole = [index for index in labels if not (numbers and inputs[index].given)]
        if len(whole) > 2 and (size := math.prod(inputs[index].basis.size for index in whole)) <= _MOST_DENSE:
            add([tuple((index, EACH) for index in whole)], _MOST_PAIRED, _TOGETHER / 2)
        elif len(whole) > 2 and size <= _LARGEST_WHOLE:
            add_cells(whole, None, _TOGETHER / 4)
        add([((index, FINE),) for index in sorted(numbers, key=lambda index: inputs[index].given)], budget)
        if used < budget:
            add(_pairs(inputs, [*labels, *numbers], given=True)[0], budget, _TOGETHER / 2)
            add(list(_curved_pairs(inputs, numbers)), budget, _TOGETHER / 2)
    return Terms(tuple(inputs), tuple(groups), tuple(cells))


def alone(inputs: Sequence[Input], index: int, band: int) -> float:
    """Levels that look ordered may be mere codes, so their finest band is as likely to matter as any."""
    return _ALONE[BROAD if inputs[index].basis.size and band in (CURVED, FINE) else band]


def _main_parts(inputs: Sequence[Input], index: int) -> list[Part]:
    basis, _, absent, _ = inputs[index]
    return [
        (index, band)
        for band in (
            *(basis.widths() if basis.size else sorted(basis.widths().keys() - {CURVED, FINE})),
            *[ABSENT] * absent,
        )
    ]


def _pairs(
    inputs: Sequence[Input], indices: Sequence[int], given: bool
) -> tuple[list[tuple[Part, ...]], list[tuple[int, int]]]:
    """The groups of pairs of given inputs, or of all other pairs; and those pairs that are too large for groups."""
    dense: list[tuple[Part, ...]] = []
    large, crowded = [], sum(not inputs[index].given for index in indices) > _MOST_INTERACTING
    for pair in combinations(sorted(indices, key=lambda index: inputs[index].given), 2):
        if inputs[pair[0]].given == given and (inputs[pair[1]].given or not crowded):
            bases, parts = (
                [inputs[index].basis for index in pair],
                [_main_parts(inputs, index) for index in pair],
            )
            sizes = [basis.size or 1 for basis in bases]
            if math.prod(sizes) <= _MOST_DENSE and max(sizes) <= MOST_CONTRASTS:
                dense += product(*parts)
                continue
            large += [] if crowded else [pair]
            if all((isinstance(basis, Levels) and basis.ordered) or basis.size < 3 for basis in bases):
                dense += product(*([part for part in own if part[1] < FINE] for own in parts))
    return dense, large


def _curved_pairs(inputs: Sequence[Input], numbers: Sequence[int]) -> Iterator[tuple[Part, ...]]:
    for index, own in enumerate(inputs):
        if not own.given and BROAD in own.basis.widths():
            yield from (((index, BROAD), (other, CURVED)) for other in numbers if other != index)
