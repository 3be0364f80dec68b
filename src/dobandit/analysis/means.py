"""Each arm's mean, by the method that assumes least.

Where tables are small, that is its formulas, which assume nothing beyond the diagram. Otherwise a log that has to be
adjusted for its confounders gets doubly robust scores. All else gets draws from a model that is fitted afresh.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dobandit.analysis.adjustment.adjusted import Adjusted, in_groups, side_by_side
from dobandit.analysis.analysis import Analysis
from dobandit.analysis.bootstrap import REPLICATES
from dobandit.analysis.population import Group
from dobandit.analysis.question import Question
from dobandit.analysis.table import reward_limits
from dobandit.arrays import Bools, Floats, parts

SCORED = "Doubly robust: each row's predicted reward, corrected by weighting."
MODELLED = "Worked out through a model of each variable."
AVERAGED = "The experiments' rows and the other logs answer apart, and count by their precisions."
EITHER = (
    "The diagram lacks an edge whose direction the logs cannot show. If it starts at the lever, the mean is {:.4g}, "
    "and the interval allows for that."
)

MORE_DRAWS = 4_000
"""So many steady the ends of an interval, and can be afforded for a few arms."""

_FEW_ARMS = 8
_SEARCHED_DRAWS = 400  # A process has hundreds of terms, which each draw of a mediator has to work out anew.
_SLIGHT = 0.1  # A smaller part of an average is not mentioned.
_WORTH_SAYING = 0.01  # of an arm's cases
_VALUES = 5_000_000  # With very many arms, fewer draws keep memory bounded.
_MOST_SCORED = 2_000  # groups times arms. Past it each holds too few rows.
# With fewer effective rows a model answers, since it borrows from other arms and contexts.
_FEWEST_ROWS, _FEWEST_IN_CONTEXT = 8, 50


class Means(NamedTuple):
    """The arms' mean rewards in one group."""

    group: Group
    centres: Floats
    draws: Floats  # [draw, arm]
    formulas: list[str | None]
    """For each arm, the formula that was evaluated on tables, if any was."""
    methods: list[str]
    caveats: list[str]


def means(analysis: Analysis, question: Question, wanted: Sequence[bool] | None = None) -> list[Means]:
    """`wanted` says which arms a model should answer for, where their formulas cannot. By default, all."""
    found = _by_kind(analysis, question, wanted)
    if analysis.unadjusted is None:
        return found
    others = {own.group.label: own for own in _by_kind(analysis.unadjusted, question, wanted)}
    return [_either(own, others.get(own.group.label, own)) for own in found]


def _either(adjusted: Means, unadjusted: Means) -> Means:
    """Every other draw is of the second reading, so that an interval holds the truth under both."""
    count = min(len(adjusted.draws), len(unadjusted.draws))
    is_other = (np.arange(count) % 2 == 1)[:, None] & ~np.isnan(unadjusted.centres)
    differs = np.abs(adjusted.centres - unadjusted.centres) > adjusted.draws.std(axis=0)
    return adjusted._replace(
        draws=np.where(is_other, unadjusted.draws[:count], adjusted.draws[:count]),
        caveats=[
            f"{caveat} {EITHER.format(other)}".strip() if is_worth_saying else caveat
            for caveat, other, is_worth_saying in zip(
                adjusted.caveats, unadjusted.centres, differs, strict=True
            )
        ],
    )


def _by_kind(analysis: Analysis, question: Question, wanted: Sequence[bool] | None) -> list[Means]:
    """Where old logs lack overlap, more of their rows mend nothing, and pooling would drown those of an experiment.

    So each kind then answers by itself, and the two are averaged by their precisions.
    """
    found = list(_pooled(analysis, question, wanted))
    if not any(caveat for own in found for caveat in own.caveats) or not (kinds := analysis.apart):
        return found
    old, fair = ({own.group.label: own for own in _pooled(kind, question, None)} for kind in kinds)
    # A few equal rewards are no certainty.
    least = analysis.reward_spread**2 / sum(map(len, kinds[1].setup.logs))
    return [
        _averaged(own, old[label], fair[label], least)
        if (label := own.group.label) in old.keys() & fair.keys()
        else own
        for own in found
    ]


def leader(analysis: Analysis, found: Means) -> int:
    """The best arm after costs. Where regressions have many arms or one context to tell apart, as a policy would."""
    setup, (units, counts), merits = analysis.setup, found.group.population, found.centres
    width, arms = len(setup.problem.context), len(setup.arms)
    if (
        (arms > _FEW_ARMS or (width and len(units) == 1))
        and not analysis.has_tables
        and set(found.methods) == {MODELLED}
    ):
        sums = [
            counts[part] @ analysis.deciding.central(units[part, :width]) for part in parts(len(units), arms)
        ]
        merits = np.sum(sums, axis=0) / counts.sum()
    return int(setup.net(merits).argmax())


def _averaged(pooled: Means, old: Means, fair: Means, least: float) -> Means:
    count = min(len(own.draws) for own in (pooled, old, fair))
    # One is reversed, since both may come from the same stream.
    before, after = old.draws[:count], fair.draws[:count][::-1]
    shares = before.var(axis=0) / (before.var(axis=0) + after.var(axis=0) + least + 1e-300)
    is_lacking = np.not_equal(pooled.caveats, "") & ~np.isnan(pooled.centres)
    return pooled._replace(
        centres=np.where(is_lacking, (1 - shares) * old.centres + shares * fair.centres, pooled.centres),
        draws=np.where(is_lacking, (1 - shares) * before + shares * after, pooled.draws[:count]),
        methods=[
            AVERAGED if own else method
            for own, method in zip(is_lacking & (shares > _SLIGHT), pooled.methods, strict=True)
        ],
        caveats=[
            caveat if pooled_caveat and share < 1 - _SLIGHT else ""
            for pooled_caveat, caveat, share in zip(pooled.caveats, old.caveats, shares, strict=True)
        ],
    )


def _pooled(analysis: Analysis, question: Question, wanted: Sequence[bool] | None) -> Iterator[Means]:
    groups, arms = analysis.groups(question), len(analysis.setup.arms)
    count = min(REPLICATES - 1, max(_VALUES // arms, 100))
    count = MORE_DRAWS if arms * len(groups) <= _FEW_ARMS and not analysis.has_formulas else count
    count = min(count, _SEARCHED_DRAWS) if analysis.setup.searched else count
    estimates = [analysis.plug_in_estimates(analysis.given(question, group)) for group in groups]
    allowed = np.ones(arms, dtype=bool) if wanted is None else np.array(wanted)
    is_open = np.array([[estimate is None for estimate in own] for own in estimates])
    scored = _scored(
        analysis, question, groups, allowed & (is_open.any(axis=0) | analysis.prefers_scores), count
    )
    for group, own, (centres, draws, rows, allowances, notes) in zip(groups, estimates, scored, strict=True):
        found = Means(group, centres, draws, [None] * arms, [MODELLED] * arms, notes)
        for arm, estimate in enumerate(own):
            # Where tables show that some cases are absent, their bounds assume less than a model would.
            is_settled = estimate is not None or (analysis.has_formulas and bool(notes[arm]))
            is_ample = rows[arm] >= (_FEWEST_ROWS if question.context is None else _FEWEST_IN_CONTEXT)
            if is_ample and (analysis.prefers_scores or not is_settled):
                found.methods[arm] = SCORED
            elif estimate is not None:
                centres[arm], draws[:, arm] = estimate.replicates[0], estimate.replicates[1 : count + 1]
                found.formulas[arm], found.methods[arm] = estimate.formula, estimate.note or ""
                allowances[:, arm] *= analysis.prefers_scores
        rest = np.equal(found.methods, MODELLED)
        draws[:, rest] = (
            analysis.modelled(question, group.population, count, 1 / len(groups))[:, rest]
            if (rest & allowed).any()
            else np.nan
        )
        centres[rest] = draws[:, rest].mean(axis=0)
        yield finished(analysis, found, allowances + _bad_luck(analysis, found))


def _bad_luck(analysis: Analysis, found: Means) -> Floats | float:
    """A study drops an arm when its results are poor, so one that is behind and little known has been unlucky.

    A model's prior allows for that. Of a formula's draws, half move up to one standard error towards the leader.
    """
    setup, is_formula = analysis.setup, np.array([own is not None for own in found.formulas])
    chosen = sum(len(log) for log in setup.logs if log.is_study)
    net = np.nan_to_num(setup.net(found.centres), nan=-np.inf)
    if not (chosen and is_formula.any() and np.isfinite(net).any()):
        return 0.0
    errors = np.nan_to_num(found.draws.std(axis=0)) + 1e-100
    shifts = np.minimum(errors, net.max() - net) * (1 - (errors[net.argmax()] / errors).clip(max=1) ** 2)
    shifts *= is_formula * setup.encoding.sign * chosen / sum(map(len, setup.logs))
    return shifts * (analysis.rng.random(found.draws.shape) < 0.5)


def finished(analysis: Analysis, found: Means, allowances: Floats) -> Means:
    """With the doubt about uncovered cases added, and within what the reward can be. Rules have no `formulas`."""
    draws, caveats = found.draws + allowances, found.caveats
    for lack, part in analysis.lacks:
        shares = part * (
            lack.shares
            if found.formulas and not analysis.setup.searched
            else np.full(len(caveats), lack.shares.max())
        )
        if lack.of_chances:  # Scores have measured that themselves.
            shares *= [
                method != SCORED and not caveat for method, caveat in zip(found.methods, caveats, strict=True)
            ]
        draws += shares * analysis.reward_spread * analysis.rng.standard_normal(draws.shape)
        caveats = [
            f"{own} {lack.sentence}".strip() if share > _WORTH_SAYING else own
            for own, share in zip(caveats, shares, strict=True)
        ]
    return within_reach(analysis, found._replace(draws=draws, caveats=caveats))


def within_reach(analysis: Analysis, found: Means) -> Means:
    centres, draws = found.centres, found.draws
    if analysis.problem.reward_values is not None:
        centres, draws = (own.clip(*reward_limits(analysis.problem)) for own in (centres, draws))
    elif analysis.is_constant and np.isfinite(analysis.reward_range[0]):
        centres = np.where(np.isnan(centres), np.nan, analysis.reward_range[0])
    return found._replace(centres=centres, draws=draws)


def _scored(
    analysis: Analysis, question: Question, groups: list[Group], needed: Bools, count: int
) -> Iterator[Adjusted]:
    """For each group, with a column for every arm."""
    scored = list[tuple[list[int], list[Adjusted]]]()
    # Observing comes last. It needs scores only so that its error is drawn together with the others'.
    for names, places in sorted(analysis.setup.by_set.items(), key=lambda item: not item[0]):
        is_wanted = needed[places].any() and (names or scored or analysis.by_design)
        if is_wanted and len(groups) * len(places) <= _MOST_SCORED and (scores := analysis.scores(names)):
            scored.append((places, in_groups(scores, question.context, [own.holds for own in groups], count)))
    for number in range(len(groups)):
        yield side_by_side([(places, found[number]) for places, found in scored], (count, len(needed)))
