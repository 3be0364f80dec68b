"""A variable's levels, from the cells that logs hold."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from dobandit.errors import DataError, quote
from dobandit.problems.levels import MAX_LEVELS, Domain, domain
from dobandit.problems.spelling import as_number, folded, is_blank, readings

_MOST_REWARD_LEVELS = 20  # A reward with more whole numbers than this is an amount.


class Seen(NamedTuple):
    """What one log holds."""

    kinds: dict[str, Domain]
    """The variables that are plainly numbers or arrays."""
    cells: dict[str, dict[str, None]]
    """The different cells of each other variable."""
    was_set: set[str]


def domains(logs: Sequence[Seen], reward: str) -> dict[str, Domain]:
    kinds = {name: kind for log in reversed(logs) for name, kind in log.kinds.items()}
    cells: dict[str, dict[str, None]] = defaultdict(dict)
    for log in logs:
        for name, own in log.cells.items():
            cells[name] |= own
    found = {
        name: _domain(name, list(own), name == reward, any(name in log.was_set for log in logs))
        for name, own in cells.items()
        if name not in kinds
    }
    return {name: own for name, own in found.items() if own} | kinds


def _domain(name: str, cells: list[str], is_reward: bool, was_set: bool) -> Domain:
    """What was set keeps its values as levels, even if they are fractions, since arms need levels."""
    texts = [cell for cell in cells if not is_blank(cell)]
    if (
        "NA" in cells
        and texts
        and all(re.fullmatch("[A-Z]{2,4}", text) and as_number(text) is None for text in texts)
    ):
        texts.append("NA")  # Beside EU and APAC, it is a region.
    numbers = [as_number(text) for text in texts]
    values = {number for number in numbers if number is not None}
    labels = [
        text for text, number in zip(texts, numbers, strict=True) if number is None and not readings(text)
    ]
    amounts = any(value % 1 for value in values) or numbers.count(None) > len(labels)
    if amounts and not was_set and len(labels) < len(texts) / 2:
        # Reading the log then refuses any stray label, and settles or refuses a doubtful "1,234".
        return float
    if None not in numbers and not any(re.match(r"0\d", text) for text in texts):
        if len(values) > (_MOST_REWARD_LEVELS if is_reward else MAX_LEVELS):
            return float
        return (0, 1) if texts and values <= {0, 1} else tuple(v if v % 1 else int(v) for v in sorted(values))
    spellings: dict[str, str] = {}
    for text in texts:
        if (other := spellings.setdefault(folded(text), text)) != text:
            raise DataError(f"{quote(name)} holds both {quote(other)} and {quote(text)}. State its levels.")
    return domain(name, sorted(texts))
