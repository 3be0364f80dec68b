"""The means of a proxy problem, which only the default policy's model of the hidden context can give."""

from collections.abc import Iterator

import numpy as np

from dobandit.analysis.bootstrap import REPLICATES
from dobandit.analysis.means import Means
from dobandit.analysis.population import averaged, groups, population
from dobandit.analysis.question import Question
from dobandit.analysis.shipping import Surface
from dobandit.arrays import Floats
from dobandit.data.rows import Rows, part_of
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.models.model import Model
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


def proxy_means(setup: Setup, model: Model, question: Question, contexts: Floats) -> Iterator[Means]:
    """`contexts` are those of all decisions."""
    rng, surface = generator(setup.seed, Purpose.SUMMARY), proxy_surface(setup, model, REPLICATES)
    for group in groups(setup, question, population(setup, [], contexts, rng)):
        draws = averaged(*surface, (REPLICATES, len(setup.arms)), group.population, _UNITS, rng)
        yield Means(group, draws.mean(axis=0), draws, [], [], [""] * len(setup.arms))
