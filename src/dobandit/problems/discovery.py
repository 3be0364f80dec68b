"""A variable's levels, from the cells that logs hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dobandit.errors import DataError, quote
from dobandit.problems import kinds
from dobandit.problems.labels import labels_of
from dobandit.problems.levels import MAX_LEVELS, Array, Domain, domain
from dobandit.problems.ranges import Range
from dobandit.problems.spelling import as_number, is_blank, readings

_MOST_REWARD_LEVELS = 20  # A reward with more whole numbers than this is an amount.
_MOST_SETTINGS = 50  # A list of doses or prices is no longer, so more values were not picked from one.
_SHOWN = 6  # Labels in a report, enough to recognise them by.


class Seen(NamedTuple):
    """What one log holds."""

    kinds: dict[str, Domain]
    """The variables that are plainly numbers or arrays."""
    cells: dict[str, Counter[str]]
    """How many rows hold each cell of the other variables."""
    categories: set[str]
    """The variables whose type says that they are labels, in the order of their cells."""
    was_set: set[str]
    spans: dict[str, tuple[float, float]]
    """The least and greatest of each variable that is plainly numbers."""


class Roles(NamedTuple):
    """What the problem says of its variables."""

    reward: str
    named: Collection[str]
    """Those that it names as levers."""
    allowed: Collection[str]
    """The causes of the reward that can be set."""
    deliberate: bool
    """Whether `allowed` was stated, even if by naming the others."""


class Choice(NamedTuple):
    domain: Domain
    doubt: str = ""
    """What a user should know, if the cells could be taken in another way."""
    fractions: bool = False


def choose(logs: Sequence[Seen], roles: Roles) -> dict[str, Choice]:
    """A lever keeps its values as levels, unless they are too many to have come from a list."""
    plain = {name: kind for log in reversed(logs) for name, kind in log.kinds.items()}
    cells: dict[str, Counter[str]] = defaultdict(Counter)
    for log in logs:
        for name, own in log.cells.items():
            cells[name].update(_recorded(own))
    categories = {name for log in logs for name in log.categories}
    levers = {*roles.named, *(name for log in logs for name in log.was_set)} - {roles.reward}

    def choice(name: str, is_lever: bool) -> Choice:
        if name not in plain:
            return _choice(name, cells[name], roles, is_lever, name in categories)
        if is_lever:
            listed = (value for value in map(as_number, cells.get(name, ())) if value is not None)
            return _range(name, [*listed, *(end for log in logs for end in log.spans.get(name, ()))])
        return Choice(plain[name], fractions=True)

    found = {name: choice(name, name in levers) for name in [*cells, *plain] if name in plain or cells[name]}
    if roles.allowed and all(name in found and found[name].domain is float for name in roles.allowed):
        if last := _last_lever(roles.allowed, found):
            found[last] = choice(last, is_lever=True)
        else:
            found |= {
                name: found[name]._replace(doubt="numbers, so it cannot be set") for name in roles.allowed
            }
    return found


def _recorded(cells: Counter[str]) -> Counter[str]:
    texts = Counter({cell: rows for cell, rows in cells.items() if not is_blank(cell)})
    if (
        "NA" in cells
        and texts
        and all(re.fullmatch("[A-Z]{2,4}", text) and as_number(text) is None for text in texts)
    ):
        texts["NA"] = cells["NA"]  # Beside EU and APAC, it is a region.
    return texts


def _last_lever(allowed: Collection[str], found: Mapping[str, Choice]) -> str | None:
    """When all that could be set look like amounts, the one that is left without the less likely ones."""
    unmeasured = [name for name in allowed if not kinds.names_a_measure(name)]
    whole = [name for name in unmeasured if not found[name].fractions]
    return next((min(names) for names in (allowed, unmeasured, whole) if len(names) == 1), None)


def _choice(name: str, cells: Counter[str], roles: Roles, is_lever: bool, is_category: bool) -> Choice:
    rows: Counter[float] = Counter()
    doubtful = words = 0
    for text, count in cells.items():
        if (number := as_number(text)) is not None:
            rows[number] += count
        elif readings(text):
            doubtful += 1
        else:
            words += 1
    is_padded = any(re.fullmatch(r"0\d+", text) for text in cells)
    if words < len(cells) / 2 and not is_category:
        # Reading the log then refuses any stray label, and settles or refuses a doubtful "1,234".
        if doubtful or any(value % 1 for value in rows):
            if not is_lever:
                return Choice(float, fractions=True)
            if len(cells) > (_MOST_SETTINGS if not rows or kinds.repeat(rows) else kinds.SEVERAL):
                return _range(name, [] if doubtful else rows)
        elif not is_padded:
            whole = _whole_numbers(name, rows, roles, is_lever)
            if whole.domain is float or not words:
                return whole
    if words or doubtful or is_padded:
        labels = labels_of(name, cells)
        return Choice(domain(name, labels if is_category else sorted(labels)))
    return Choice(_levels(name, rows if is_category else sorted(rows)))


def _whole_numbers(name: str, rows: Counter[float], roles: Roles, is_lever: bool) -> Choice:
    if name == roles.reward:
        return Choice(float if len(rows) > _MOST_REWARD_LEVELS else _levels(name, sorted(rows)))
    is_lever = is_lever or (name in roles.allowed and roles.deliberate)
    if is_lever and len(rows) > MAX_LEVELS:
        return _range(name, rows)
    may_be_lever = is_lever or (name in roles.allowed and kinds.names_a_lever(name))
    if len(rows) > MAX_LEVELS or (not may_be_lever and kinds.are_amounts(name, rows)):
        return Choice(float, f"numbers ({min(rows):,.0f} to {max(rows):,.0f})")
    is_plain = len(rows) <= (_MOST_SETTINGS if is_lever or [*roles.allowed] == [name] else kinds.SEVERAL)
    return Choice(_levels(name, sorted(rows)), "" if is_plain else f"{len(rows):,} labels")


def _levels(name: str, values: Collection[float]) -> Domain:
    return (0, 1) if {*values} <= {0, 1} else domain(name, [v if v % 1 else int(v) for v in values])


def _range(name: str, values: Collection[float]) -> Choice:
    if len(set(values)) < 2:
        raise DataError(
            f"{quote(name)} is a lever, but the logs do not show its range, since its numbers could be read in two "
            "ways. State its levels, or its range with low and high."
        )
    found = Range(min(values), max(values))
    return Choice(found, f"a range ({found})", fractions=True)


def doubts(choices: Mapping[str, Choice]) -> str:
    """The choices that could have gone the other way, or nothing."""
    return "; ".join(f"{quote(name)} as {own.doubt}" for name, own in choices.items() if own.doubt)


def report(choices: Mapping[str, Choice]) -> str:
    """Every choice, in a few words."""
    return "; ".join(f"{name}: {own.doubt or _described(own.domain)}" for name, own in choices.items())


def _described(kind: Domain) -> str:
    if not isinstance(kind, tuple):
        return f"arrays of shape {kind.shape}" if isinstance(kind, Array) else "numbers"
    shown = ", ".join(map(quote, kind[:_SHOWN]))
    return shown if len(kind) <= _SHOWN else f"{len(kind):,} labels ({shown}, ...)"
