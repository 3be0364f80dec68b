"""The means of a proxy problem, which only the default policy's model of the hidden context can give."""

from collections.abc import Iterator

import numpy as np

from dobandit.analysis.bootstrap import REPLICATES
from dobandit.analysis.discrepancy import FEWEST_ROWS, corrected
from dobandit.analysis.means import Means
from dobandit.analysis.population import averaged, groups, population
from dobandit.analysis.question import Question
from dobandit.analysis.shipping import Surface
from dobandit.analysis.table import reward_limits
from dobandit.arrays import Floats
from dobandit.data.rows import NOT_OFFERED, Rows, part_of
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.models.model import Model
from dobandit.models.proxy.model import LinearInHidden, Transported
from dobandit.policies.auto import Auto
from dobandit.policies.rules.rule import FEW_DRAWS, next_block

_UNITS = 64  # that each draw looks at


def default_model(setup: Setup, results: Rows) -> Model:
    """What the default policy would have learned from these results."""
    rule, rng, learned = Auto().rule(setup), generator(setup.seed, Purpose.SUMMARY), 0
    while learned < len(results.order):
        block = slice(learned, learned := learned + next_block(rule.lag, learned))
        rule.update(rng, part_of(results, block))
    return rule.belief().model


def proxy_surface(setup: Setup, model: Model, draws: int) -> Surface:
    def drawn(units: Floats, draws: int = draws) -> Floats:
        """The same random numbers for all units."""
        stream = generator(setup.seed, Purpose.SUMMARY, draws)
        return setup.encoding.sign * model.draw(stream, setup.actions, np.ascontiguousarray(units), draws)

    return Surface(lambda units: drawn(units, FEW_DRAWS).mean(axis=1), drawn)


def reported_surface(setup: Setup, model: Model, results: Rows, draws: int) -> Surface:
    """With what the study's own results show that the model misses."""
    surface, scores = proxy_surface(setup, model, draws), results.observations[:, -1]
    kept = (results.actions.arms != NOT_OFFERED) & ~np.isnan(scores)
    if kept.sum() < FEWEST_ROWS:
        return surface

    def hidden(units: Floats) -> Floats:
        if isinstance(model, Transported | LinearInHidden):
            return model.proxy.means(np.ascontiguousarray(units))
        return np.zeros((len(units), 1))

    rewards, rng = setup.encoding.sign * scores[kept], generator(setup.seed, Purpose.SUMMARY, 0)
    return corrected(surface, hidden, results.contexts[kept], results.actions.arms[kept], rewards, rng)


def proxy_means(
    setup: Setup, model: Model, question: Question, results: Rows, undecided: Floats
) -> Iterator[Means]:
    rng, surface = generator(setup.seed, Purpose.SUMMARY), reported_surface(setup, model, results, REPLICATES)
    everyone = population(setup, [], np.concatenate([results.contexts, undecided]), rng)
    for group in groups(setup, question, everyone):
        draws = averaged(*surface, (REPLICATES, len(setup.arms)), group.population, _UNITS, rng)
        centres, draws = (own.clip(*reward_limits(setup.problem)) for own in (draws.mean(axis=0), draws))
        yield Means(group, centres, draws, [], [], [""] * len(setup.arms))
