"""The means of arms or of rules from their scores, with an allowance and a note where overlap is lacking."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dobandit.analysis.adjustment.scores import Parts, Scores
from dobandit.analysis.adjustment.tally import BATCHES, Mean, Tally, unseen
from dobandit.analysis.adjustment.units import Units
from dobandit.arrays import Bools, Floats, Ints
from dobandit.data.streams import Purpose, generator
from dobandit.models.crossfit.cases import where
from dobandit.models.crossfit.chances import is_notable
from dobandit.models.worth import SHORT

Holds = Callable[[Floats], Bools]
"""Which of [row, context] belong to a group."""

Picks = Callable[[Units], Ints]
"""[rule, row]: the arm that each rule picks, or -1 if it is none of these."""

_BY_CHANCE = 3.0  # A stretch that even coverage would give so few rows is often empty anyway.
_FAR = 0.25  # How uncovered one context must be for that to be said.
_FEWEST_ALIKE = 50  # With fewer rows of the very context, its overlap is told from the fitted chances.
_NEIGHBOURS = 2_000  # rows whose other covariates stand for those of one context
RESTS = "There the mean rests on the model, and the interval allows for that."


class Adjusted(NamedTuple):
    """Each is [..., column]."""

    centres: Floats
    draws: Floats
    rows: Floats
    """The effective number of rows that the weights rest on. It is 0 if the mean is no adjustment."""
    allowances: Floats
    """[draw, column], to be added to these draws or a model's: how wrong the uncovered cases may be."""
    notes: list[str]


def adjusted(
    scores: Scores, groups: Sequence[Holds], count: int, picks: Picks | None = None
) -> list[Adjusted]:
    """For each group. The columns are the arms, or the rules of `picks`."""
    tallies = [Tally(len(_picked(scores, scores.sample.only(slice(1)), picks))) for _ in groups]
    for own, parts in scores.parts():
        picked = _picked(scores, own, picks)
        parts = parts if picks is None else Parts._make(_along(part, picked) for part in parts)
        for tally, holds in zip(tallies, groups, strict=True):
            if (inside := holds(own.contexts.T)).all():
                tally.add(own, parts, picked >= 0)
            elif inside.any():
                tally.add(
                    own.only(inside),
                    Parts._make(part[:, inside] for part in parts),
                    picked[:, inside] >= 0,
                )
    normals = generator(scores.setup.seed, Purpose.RESAMPLE).standard_normal((count, BATCHES))
    sample, uncovered = scores.sample, scores.chances.uncovered(scores.chances.fitted)
    uncovered = _along(uncovered, _picked(scores, sample, picks))
    found = []
    for tally, holds in zip(tallies, groups, strict=True):
        mean, inside = tally.mean(), holds(sample.contexts.T) & sample.is_present
        plays = scores.chances.rows if picks is None else np.full(len(mean.rows), scores.chances.rows.mean())
        shares, notes = _lacks(scores, mean, plays, sample.only(inside), uncovered[:, inside])
        centres, draws = _drawn(scores, mean, tally.noise(normals))
        found.append(
            Adjusted(
                centres, draws, mean.rows * scores.plan.adjusts, _allowances(scores, shares, count), notes
            )
        )
    return found


def in_groups(scores: Scores, context: Floats | None, groups: Sequence[Holds], count: int) -> list[Adjusted]:
    """Among the rows that have this context. NaN is left open."""
    if context is None:
        return adjusted(scores, groups, count)
    fixed = ~np.isnan(context)

    def alike(holds: Holds) -> Holds:
        return lambda contexts: holds(contexts) & (contexts[:, fixed] == context[fixed]).all(axis=1)

    if sum(scores.sample.counts @ alike(holds)(scores.sample.contexts.T) for holds in groups) < _FEWEST_ALIKE:
        return [_at_context(scores, context, count)] * len(groups)
    return adjusted(scores, list(map(alike, groups)), count)


def side_by_side(parts: Sequence[tuple[list[int], Adjusted]], shape: tuple[int, int]) -> Adjusted:
    """Each part in its own columns of [draw, column]."""
    whole = Adjusted(
        np.zeros(shape[1]), np.zeros(shape), np.zeros(shape[1]), np.zeros(shape), [""] * shape[1]
    )
    for places, (centres, draws, rows, allowances, notes) in parts:
        whole.centres[places], whole.draws[:, places] = centres, draws
        whole.rows[places], whole.allowances[:, places] = rows, allowances
        for place, note in zip(places, notes, strict=True):
            whole.notes[place] = note
    return whole


def _at_context(scores: Scores, context: Floats, count: int) -> Adjusted:
    """Only the overlap."""
    graph, sample = scores.problem.diagram.graph, scores.sample
    own = sample.only(np.arange(0, len(sample.counts), len(sample.counts) // _NEIGHBOURS + 1))
    names, beyond = graph.named(scores.plan.covariates), False
    for name, value in zip(scores.problem.context, context, strict=True):
        if name in names and not np.isnan(value):
            seen = sample.covariates[names.index(name)]
            beyond |= name not in scores.problem.codes and not (
                (seen <= value).any() and (seen >= value).any()
            )
            own.covariates[names.index(name)] = value
    shares = np.average(scores.chances.uncovered(scores.chances_at(own)), axis=1, weights=own.counts).clip(
        beyond
    )
    note = f"Overlap is lacking: hardly any of its rows are near this context. {RESTS}"
    notes = [note if share > _FAR else "" for share in shares]
    return Adjusted(
        0 * shares, np.zeros((count, len(shares))), 0 * shares, _allowances(scores, shares, count), notes
    )


def _allowances(scores: Scores, shares: Floats, count: int) -> Floats:
    """The uncovered cases' mean may be off by as much as rewards differ from each other."""
    rng = generator(scores.setup.seed, Purpose.UNCOVERED, scores.plan.levers)
    return rng.standard_normal((count, len(shares))) * shares * scores.spread


def _drawn(scores: Scores, mean: Mean, noise: Floats) -> tuple[Floats, Floats]:
    if not scores.plan.adjusts:
        return mean.centres, np.zeros((len(noise), len(mean.centres)))
    rng = generator(scores.setup.seed, Purpose.UNSEEN, scores.plan.levers)
    surprises = np.array(scores.surprises)[:, None]
    if (valued := scores.problem.reward_values) is not None:
        ends = np.array([[min(valued.values())], [max(valued.values())]])
        surprises = ends - mean.centres / mean.shares.clip(1e-300)
    return mean.centres, mean.centres + noise @ mean.errors + unseen(mean, surprises, rng, len(noise))


def _lacks(
    scores: Scores, mean: Mean, plays: Floats, sample: Units, uncovered: Floats
) -> tuple[Floats, list[str]]:
    """For each column, the share of the cases that its rows say nothing about, and a note if that is many."""
    is_logged, (short, error) = not np.isnan(scores.sample.propensities).all(), mean.unreached
    unreached = is_logged * np.where(short > SHORT * error, short, (short - error).clip(0))
    names, notes = scores.problem.diagram.graph.named(scores.plan.covariates), []
    for column, share in enumerate(mean.uncovered):
        if is_notable(share, plays[column]) and share > unreached[column] / 2:
            cases = where(
                scores.problem, names, sample.covariates, uncovered[column], sample.counts * sample.weights
            )
            cause = "it had no chance in" if is_logged else "its rows are unlike"
            notes.append(f"Overlap is lacking: {cause} {share:.0%} of the cases{cases}. {RESTS}")
        elif is_logged and short[column] > SHORT * error[column] and is_notable(short[column], plays[column]):
            notes.append(
                f"Overlap is lacking: it had no chance, or next to none, in {short[column]:.0%} of the cases. {RESTS}"
            )
        else:
            notes.append("")
    return np.maximum(mean.uncovered - _BY_CHANCE / (plays + _BY_CHANCE), unreached), notes


def _picked(scores: Scores, own: Units, picks: Picks | None) -> Ints:
    if picks is None:
        return np.broadcast_to(
            np.arange(len(scores.settings))[:, None], (len(scores.settings), len(own.counts))
        )
    return picks(own)


def _along(part: Floats, picked: Ints) -> Floats:
    return np.take_along_axis(part, picked, axis=0) * (picked >= 0)
