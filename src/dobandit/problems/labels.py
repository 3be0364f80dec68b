"""Labels as people type them: the spellings that mean the same, and the slips that would become levels."""

import re
from collections import Counter, defaultdict

from dobandit.errors import DataError, listing, quote
from dobandit.problems.spelling import as_number, folded

_ONCE_AMONG, _RARE = 20, 100  # A slip occurs once among 20 rows of its label, or at most once in every 100.
_SHORTEST_WORD = 4  # Shorter words that differ by a letter are different words, as "II" and "III" are.
_FEW_LABELS = 20  # Among more, some are rare and alike by chance, as Iceland is beside Ireland.
_SYMBOL = 2  # Characters. In labels this short, case may be all the meaning, as in AA, Aa and aa.
_STRAY_MARKS = " .,;:!?'\"`’\\/"  # Signs such as + and - mean something.


def labels_of(name: str, cells: Counter[str]) -> list[str]:
    """Each label in its commonest spelling, in the order of `cells`."""
    spellings: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for cell in cells:
        spellings[folded(cell), *re.findall(r"\d+", cell)].append(cell)  # "1_12" is not "11_2".
    labels = Counter(
        {max(same, key=cells.__getitem__): sum(map(cells.__getitem__, same)) for same in spellings.values()}
    )
    if len(labels) == 1 < len(cells) and len(min(labels)) <= _SYMBOL:
        raise DataError(
            f"{quote(name)} holds only {listing(cells)}, which may be one level. State its levels."
        )
    _refuse_slips(name, labels)
    return list(labels)


def _refuse_slips(name: str, labels: Counter[str]) -> None:
    commonest = {_bare(label): label for label, _ in reversed(labels.most_common())}
    numbers = sum(rows for label, rows in labels.items() if as_number(label) is not None)
    for label, rows in labels.items():
        alike = [commonest[_bare(label)]]
        if len(labels) <= _FEW_LABELS:
            alike += [other for other in labels if _one_letter_apart(label, other)]
        for other in alike:
            if _is_rare(rows, labels[other]):
                beside = f"{labels[other]:,} of {quote(other)}"
                raise _slip(name, label, rows, beside)
        if not re.search(r"\d", label) and numbers + rows == labels.total() and _is_rare(rows, numbers):
            raise _slip(name, label, rows, f"{numbers:,} of numbers")


def _slip(name: str, label: str, rows: int, beside: str) -> DataError:
    return DataError(
        f"{quote(name)} holds {quote(label)} in {rows:,} {'row' if rows == 1 else 'rows'}, beside {beside}, so it "
        f"looks like a slip. Correct it or recode it; if it is a level, state the levels of {quote(name)}."
    )


def _is_rare(rows: int, among: int) -> bool:
    return among >= (_ONCE_AMONG if rows == 1 else _RARE * rows)


def _bare(label: str) -> str:
    """A point before digits is part of their number."""
    bare = label.rstrip(_STRAY_MARKS)
    return (bare if re.match(r"[.,]\d", bare) else bare.lstrip(_STRAY_MARKS)).casefold()


def _one_letter_apart(label: str, other: str) -> bool:
    """Whether they differ in one long word, by a letter that is added, lost, changed or swapped with the next."""
    ours, theirs = (re.findall(r"[^\W\d_]+|\S", text.casefold()) for text in (label, other))
    differing = [(one, two) for one, two in zip(ours, theirs, strict=False) if one != two]
    if len(ours) != len(theirs) or len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    swapped = short[:at] + short[at : at + 2][::-1] + short[at + 2 :]
    return len(long) >= _SHORTEST_WORD and (
        long[at + 1 :] in (short[at:], short[at + 1 :]) or swapped == long
    )
