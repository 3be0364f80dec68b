"""What may be wrong with a running study."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from time import time
from typing import NamedTuple

import polars as pl

from dobandit.analysis.outliers import wild_result
from dobandit.analysis.wording import as_sentence, choice
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import listing, plural, quote
from dobandit.live.expiry import Expiry
from dobandit.live.records import Entry, Progress
from dobandit.problems.encoding import unmatched
from dobandit.problems.problem import Arm

_NOTES_SHOWN = 10  # Each arm's row has its own note too.
_FEW_PENDING = 9  # Up to this many pending decisions never call for a warning.
_MANY_ALIKE = 200  # Among this many results, one would usually have differed.
_PENDING = "Pending results"
_SPANS = {"day": 86_400, "hour": 3_600, "minute": 60}


class Check(NamedTuple):
    topic: str
    text: str
    is_warning: bool


def pending(progress: Progress, oldest: Entry | None, expiry: Expiry | None) -> Iterator[Check]:
    topic, count = _PENDING, progress.pending
    if oldest is None:
        yield Check(topic, "No decision is waiting for a result.", is_warning=False)
    else:
        text = f"{count:,} of {progress.decisions:,} decisions {'has' if count == 1 else 'have'} no result."
        if oldest.decided_at is not None:
            text += f" The oldest, number {oldest.id}, was made {_span(time() - oldest.decided_at)} ago."
        yield Check(topic, text, is_warning=False)
    if expiry is not None:
        text = f"After {_span(expiry.seconds)} without a result, a decision counts as {quote(expiry.reward)}."
        yield Check(topic, f"{text} So far {progress.expired:,} have expired.", is_warning=False)
    if count > max(progress.decisions / 2, _FEW_PENDING):
        advice = (
            "the means are far too high; start the study with an expiry and a default reward"
            if expiry is None
            else "the means are too high until the others expire"
        )
        text = (
            f"Most results are missing: {count:,} of {progress.decisions:,} decisions have none. That is usual just "
            f"after a batch. But if only successes are reported, {advice}."
        )
        yield Check(topic, text, is_warning=True)


def attrition(lacking: Arm | None) -> Iterator[Check]:
    if lacking is not None:
        text = (
            f"More results are missing for “{choice(lacking)}” than for the other choices. If good and bad ones go "
            "missing unequally, its mean is wrong, so nothing is settled until they are recorded."
        )
        yield Check(_PENDING, text, is_warning=True)


def of_logs(lack: str | None) -> Iterator[Check]:
    if lack is not None:
        yield Check(
            "Logs that cannot answer",
            f"Some choices' figures are no more than guesses. {lack}",
            is_warning=True,
        )


def of_rewards(setup: Setup, results: Rows) -> Iterator[Check]:
    reward = setup.problem.reward
    codes = results.observations[:, setup.encoding.slots[reward]]
    if wild := wild_result(setup, results):
        yield Check("An unusual result", as_sentence(wild), is_warning=True)
    if len(codes) >= _MANY_ALIKE and codes.min() == codes.max():
        text = f"All {len(codes):,} results have {reward} = {setup.encoding.decode(reward, codes[0])}."
        yield Check(
            "Equal results", f"{text} Unless others are that rare, check how it is recorded.", is_warning=True
        )


def unmatched_labels(entries: Sequence[Entry]) -> dict[str, Counter[str]]:
    """For each variable of the context, the labels that fitted none of its levels."""
    found: dict[str, Counter[str]] = {}
    for name, text in (pair for entry in entries for pair in unmatched(entry.context).items()):
        found.setdefault(name, Counter())[text] += 1
    return found


def labels(found: Mapping[str, Counter[str]]) -> Iterator[Check]:
    warnings = [
        f"In {texts.total():,} of the decisions {quote(name)} fitted none of its levels, and was taken as not "
        f"known: {listing(text for text, _ in texts.most_common())}."
        for name, texts in found.items()
    ]
    return _checks("Unknown labels", warnings, "Every label in a context was one of the stated levels.")


def of_rows(summary: pl.DataFrame, contradictions: Sequence[str], looks_for_drift: bool) -> Iterator[Check]:
    yield from _checks("Assumptions", contradictions, "Nothing so far contradicts the diagram.")
    drifts = summary["drift"].head(1).to_list() if "drift" in summary.columns else []
    if looks_for_drift:
        yield from _checks("Drift", drifts, "No change over time has been noticed.")
    if "note" in summary.columns:
        for arm, note in (
            summary["arm", "note"].drop_nulls().unique(maintain_order=True).head(_NOTES_SHOWN).rows()
        ):
            yield Check("Limits of the logs", f"{arm}: {note}", is_warning=True)


def _checks(topic: str, warnings: Sequence[str], otherwise: str) -> Iterator[Check]:
    return (Check(topic, text, is_warning=bool(warnings)) for text in warnings or [otherwise])


def _span(seconds: float) -> str:
    """In the largest unit of which it holds two."""
    unit = next((unit for unit, size in _SPANS.items() if seconds >= 2 * size), "second")
    count = max(round(seconds / _SPANS.get(unit, 1)), 0)
    return plural(count, unit)
