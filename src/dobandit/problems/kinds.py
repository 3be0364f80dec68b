"""Whether whole numbers are amounts or labels, judged from the column's name and from how its values spread."""

import math
import re
from collections.abc import Mapping
from statistics import median

FEW = 5  # So few values are codes, or lose nothing by being taken for codes.
SEVERAL = 10  # Up to so many are codes too, unless something speaks for an amount.
_REPEATED = 3  # Rows of the median value. With fewer, each row has more or less its own.
_THIN = 1 / 5  # Of the commonest value's rows. Amounts thin out like this towards their largest.
_SPARSE = 1 / 5  # Of the numbers in their range. Amounts that repeat fill in more of it.
_LONG_CODE = 100  # Postcodes and article numbers have three digits or more.

_CODES = re.compile(
    r"\b(u?id|code|key|zip|zipcode|postcode|plz|fips|sku|store|shop|branch|outlet|item|product|article|site"
    r"|clinic|hospital|cent(er|re)|region|state|county|district|country|city|category|type|group|segment"
    r"|cluster|channel|campaign|variant|race|occupation|industry|weekday|(store|item|user|product)id)"
    r"( no| nr| num| number)?$"
)
_MEASURES = re.compile(
    r"^(n|num|number) |\b(age|years|yrs|months|weeks|days|hours|minutes|count|visits|children|income|salary"
    r"|earnings|schooling|tenure|score|size|weight|height)\b"
)
_LEVERS = re.compile(r"\b(dose|dosage|price|discount|offer|bid|arm|action|treatment)\b")


def names_a_measure(name: str) -> bool:
    return bool(_MEASURES.search(_words(name)))


def names_a_lever(name: str) -> bool:
    return bool(_LEVERS.search(_words(name)))


def repeat(rows: Mapping[float, int]) -> bool:
    return median(rows.values()) >= _REPEATED


def are_amounts(name: str, rows: Mapping[float, int]) -> bool:
    """`rows` says how often each whole number occurs."""
    values = sorted(map(int, rows))
    if len(values) <= FEW or _CODES.search(_words(name)):
        return False
    if names_a_measure(name) or not repeat(rows):
        return True
    span = values[-1] - values[0] + 1
    step = math.gcd(*(value - values[0] for value in values))
    if values[0] >= _LONG_CODE and step == 1 and len(values) < _SPARSE * span:
        return False
    thins_out = rows[values[-1]] < _THIN * max(rows.values())
    if len(values) <= SEVERAL:
        return thins_out and values[0] != 1  # Codes are numbered from 1, and their last may well be rare.
    is_even = median(rows.values()) >= _THIN * max(rows.values())
    is_numbering = values[0] in (0, 1) and span == len(values) and is_even
    return thins_out or not is_numbering


def _words(name: str) -> str:
    """The words of `storeID`, `store_id` or `Store Id 2`, as "store id"."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
