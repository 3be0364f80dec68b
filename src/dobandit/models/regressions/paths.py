"""The ways from some actions to the reward, planned once and then run on many contexts and draws.

A *state* holds the values that still matter. A label with few levels branches into them, and is summed over exactly.
Numbers and other labels share one branching into equally likely *points*, at which each takes one of its quantiles.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints, no_ints
from dobandit.errors import TooLarge
from dobandit.models.hashing import distinct, hashed
from dobandit.models.regressions.mechanisms import Amount, Labelled, Mechanism
from dobandit.models.regressions.structure import Column, Role

MAX_STATES = 4_000_000
"""Each takes a number for every draw."""

ABSENT = -1

_FEW_LEVELS = 4  # Beside points, more would multiply the states by too much.
_BRANCHES = 32, 2_048  # Labels branch until there are so many states for each action, plus so many.


class Step(NamedTuple):
    """What one column does to the states.

    A state holds a *code* for each column: `ABSENT`, a level or, after the levels, a row of the column's own values.
    """

    column: int
    settings: Ints  # [setting, input]: the different codes of the column's inputs
    setting_of: Ints  # [state]
    children: Ints  # [branch, state]: the next states
    points: Ints
    """[value, 2]: the setting and the point of each of its own values, if it takes points."""


class Paths(NamedTuple):
    starts: Ints  # each action's first state
    steps: tuple[Step, ...]
    """The step that branches into points has no column. The last one is the reward's."""
    effort: int
    """The most values that one step holds for a context and a draw."""
    settings: Floats | None = None
    """[action, lever], if the steps are those of setting nothing, and the settings are put in as they run."""


def plan(
    columns: Sequence[Column],
    mechanisms: Mapping[int, Mechanism],
    sizes: Sequence[int],
    decisions: Floats,
    points: int,
) -> Paths:
    """`decisions` is [action, column], and `sizes` has each column's number of levels."""
    room = _BRANCHES[0] * len(decisions) + _BRANCHES[1]
    exact = _planned(columns, mechanisms, sizes, decisions, points, room)
    if exact and not any(len(step.points) and sizes[step.column] for step in exact.steps):
        return exact
    # Once some labels take points, it may be far less work for all to.
    plans = exact, _planned(columns, mechanisms, sizes, decisions, points, 0)
    return min(filter(None, plans), key=lambda paths: paths.effort)


def _planned(
    columns: Sequence[Column],
    mechanisms: Mapping[int, Mechanism],
    sizes: Sequence[int],
    decisions: Floats,
    points: int,
    room: int,
) -> Paths | None:
    """`None` if labels have branched until they filled the room, and another is left over."""
    last_use = {index: place for place, column in enumerate(columns) for index in column.inputs}
    numbers = [
        place for place, own in mechanisms.items() if not isinstance(own, Labelled) and place in last_use
    ]
    states = np.column_stack([np.nan_to_num(decisions, nan=ABSENT), np.full(len(decisions), ABSENT)]).astype(
        np.int64
    )
    states, starts = _different(states)
    steps: list[Step] = []
    effort, has_values = len(states), set[int]()
    for place, column in enumerate(columns):
        if column.role in (Role.ACTUAL, Role.MASKED):
            has_values |= {place} if column.inputs[1] in has_values else set()
        if column.role != Role.NATURAL:
            continue
        mechanism, is_last = mechanisms[place], place == len(columns) - 1
        switches = [
            own for own, other in enumerate(columns) if other.role > Role.NATURAL and other.inputs[1] == place
        ]
        only_switched = all(place not in other.inputs for other in columns if other.role == Role.NATURAL)
        branches = isinstance(mechanism, Labelled) and (
            mechanism.size <= _FEW_LEVELS or only_switched or not numbers
        )
        if branches and len(states) * sizes[place] > room:
            if 2 * len(states) > room > 0:
                return None
            branches = False
        if not (branches or is_last) and states[0, -1] == ABSENT:
            children = np.arange(points * len(states)).reshape(points, -1)
            states = np.column_stack(
                [np.tile(states[:, :-1], (points, 1)), np.arange(points).repeat(len(states))]
            )
            steps.append(Step(ABSENT, no_ints(), no_ints(), children, no_ints()))
        if len(states) > MAX_STATES:
            raise TooLarge(f"The arms and their effects have over {MAX_STATES:,} states. Offer fewer arms.")
        settings, setting_of = _different(states[:, list(column.inputs)])
        width = max(own.terms.side_widths[0] for own in mechanism.regressions)
        work = len(settings) * (width if has_values & set(column.inputs) else 1) * max(sizes[place] - 1, 1)
        effort = max(effort, len(states), work)
        if is_last:
            steps.append(Step(place, settings, setting_of, no_ints(), no_ints()))
            break
        if branches:
            own, codes = no_ints(), np.arange(sizes[place])[:, None].repeat(len(states), axis=1)
        else:
            own, codes = _different(np.column_stack([setting_of, states[:, -1]]))
            codes, has_values = sizes[place] + codes[None], has_values | {place}
            if (
                isinstance(mechanism, Amount)
                and len(mechanism.regressions) > 1
                and 2 * len(states) <= room * points
            ):
                codes = np.vstack([np.full(len(states), len(own)), codes])  # Zero follows its other values.
        states = np.tile(states, (len(codes), 1))
        states[:, place] = codes.ravel()
        for switch in switches:
            decided = states[:, columns[switch].inputs[0]]
            when_set = decided if columns[switch].role == Role.ACTUAL else ABSENT
            states[:, switch] = np.where(decided == ABSENT, states[:, place], when_set)
        needed = {
            index
            for later, other in enumerate(columns)
            if later > place and not (other.role > Role.NATURAL and other.inputs[1] <= place)
            for index in other.inputs
        }
        states[:, [index for index in range(len(columns)) if index not in needed]] = ABSENT
        states, children = _different(states)
        steps.append(Step(place, settings, setting_of, children.reshape(len(codes), -1), own))
    return Paths(starts, tuple(steps), effort)


def _different(rows: Ints) -> tuple[Ints, Ints]:
    first, same = distinct(hashed(rows))
    return rows[first], same
