"""Which of the results that are reported change a study's record."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dobandit.errors import Conflict, DataError, InputError, quote
from dobandit.live.recoding import result_from
from dobandit.live.records import Decision, Entry, Report, Row
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import label

Standing = tuple[Entry, bool, Mapping[str, Any] | None]
"""A decision as it stands, whether its result is only an expiry's default, and its first result if corrected."""


def number_of(decision: Decision | int, made: int) -> int:
    number = decision.id if isinstance(decision, Decision) else decision
    if (type(number) is not int and not isinstance(number, np.integer)) or not 0 < number <= made:
        raise DataError(f"There is no decision {quote(number)}: {made:,} have been made.")
    return int(number)


def new_results(
    encoding: Encoding,
    reports: Sequence[Report],
    standing: Callable[[int], Standing],
    made: int,
    correcting: bool,
) -> dict[int, Entry]:
    """By number, the entries that get a result or another one. `made` is the number of decisions."""
    new: dict[int, Entry] = {}
    confirmed: dict[int, Entry] = {}  # corrections that repeat the present result
    for decision, result in reports:
        number = number_of(decision, made)
        entry, expired, original = standing(number)
        if (
            isinstance(decision, Decision)
            and decision.action != entry.action
            and not _is_rounded(encoding, decision, entry)
        ):
            raise DataError(
                f"This agent's decision {number} was {label(entry.action)}, not {label(decision.action)}."
            )
        try:
            observation = encoding.observation(entry.action, entry.context, result)
        except InputError as error:
            raise (type(error)(f"Decision {number}: {error}") if len(reports) > 1 else error) from None
        if number not in new and (entry.observation is None or expired):
            new[number] = entry.answered(observation)
        elif earlier := new.get(number) or confirmed.get(number):
            if not _same(earlier.observation, observation):
                raise Conflict(f"Decision {number} is given two different results.")
        elif correcting:
            target = confirmed if _same(entry.observation, observation) else new
            target[number] = entry.answered(observation)
        elif not _same(entry.observation, observation) and not _repeats(
            encoding, entry, original, observation
        ):
            raise Conflict(
                f"Decision {number} already has a different result, which stands. To replace it, use correct "
                "(record --correct on the command line, /corrections over HTTP)."
            )
    return new


def _is_rounded(encoding: Encoding, decision: Decision, entry: Entry) -> bool:
    """Whether the actions differ only by rounding, since a filled-in batch has the settings that were really used."""
    return decision.action.keys() == entry.action.keys() and all(
        value == (asked := entry.action[name])
        or (
            isinstance(value, float)
            and isinstance(asked, float)
            and encoding.problem.stands_for(name, value, asked)
        )
        for name, value in decision.action.items()
    )


def _repeats(encoding: Encoding, entry: Entry, original: Mapping[str, Any] | None, observation: Row) -> bool:
    """Whether this is the result that a correction replaced, as a retry sends it again."""
    if original is None:
        return False
    try:
        return _same(result_from(encoding, entry.action, entry.context, original), observation)
    except DataError:  # It had a level that has been removed since.
        return False


def _same(one: Row | None, other: Row) -> bool:
    return one is not None and np.array_equal(one, other, equal_nan=True)
