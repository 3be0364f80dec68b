"""A unit, such as a customer, has one decision for as long as that decision's arm is on offer."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from dobandit.data.setup import Setup
from dobandit.errors import DataError, quote
from dobandit.live.records import Decision, Entry, Row

MAX_LENGTH = 200

_UNSTORABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def unit_of(stated: Any) -> str:
    if isinstance(stated, bool) or not isinstance(stated, str | Integral):
        raise DataError(
            f"A unit must be text or a whole number, not the {type(stated).__name__} {quote(stated)}."
        )
    # Python refuses to write out a number of thousands of digits.
    if (not isinstance(stated, str) and abs(int(stated)) >= 10**MAX_LENGTH) or len(str(stated)) > MAX_LENGTH:
        raise DataError(f"A unit's name may have at most {MAX_LENGTH} characters.")
    if not (name := str(stated)).strip() or _UNSTORABLE.search(name):
        raise DataError(f"A unit's name cannot be blank or hold control characters, as {name!r} does.")
    return name


def units_of(stated: Any, count: int) -> list[str | None]:
    """One for each of so many decisions. `None` stands where a decision has no unit."""
    if isinstance(stated, str | bytes | Mapping | set | frozenset) or not isinstance(stated, Iterable):
        raise DataError(f"units must be a list or column, not {type(stated).__name__}.")
    listed = stated.to_pylist() if hasattr(stated, "to_pylist") else list(stated)
    if len(listed) != count:
        raise DataError(f"There are {len(listed):,} units for {count:,} decisions. Give one for each.")
    return [None if unit is None else unit_of(unit) for unit in listed]


def one_for_each_unit(
    setup: Setup,
    contexts: Sequence[Row],
    units: Sequence[str | None],
    latest: Mapping[str, Entry],
    decide: Callable[[Sequence[Row], Sequence[str | None]], list[Decision]],
) -> list[Decision]:
    """Each row's decision. `latest` has those of the units that have one, and `decide` makes the others."""
    held: dict[str | int, Decision] = {
        unit: entry.decision() for unit, entry in latest.items() if setup.offers(entry.action)
    }
    names = [row if unit is None else unit for row, unit in enumerate(units)]
    first_rows: dict[str | int, int] = {}
    for row, name in enumerate(names):
        if name not in held:
            first_rows.setdefault(name, row)
    made = decide([contexts[row] for row in first_rows.values()], [units[row] for row in first_rows.values()])
    held.update(zip(first_rows, made, strict=True))
    return [held[name] for name in names]
