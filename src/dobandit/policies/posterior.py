"""The default policy on a diagram: Thompson sampling from one posterior over the whole causal model."""

from dataclasses import dataclass

import numpy as np

from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import ProblemError
from dobandit.models.independent import independent
from dobandit.models.model import PlainModel
from dobandit.models.moments import accumulate_all, no_moments
from dobandit.models.tables.start import start
from dobandit.models.trees import trees
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.audit import audit
from dobandit.policies.rules.drifting import drifting
from dobandit.policies.rules.guard import Guard
from dobandit.policies.rules.narrowed import narrowed
from dobandit.policies.rules.rule import Rule, Searcher, draws_for
from dobandit.policies.rules.watch import Vigilance, watch

_WHOLE_DRAWS = 4  # Regressions get few challenges, so their own draws must give an unlucky arm its chance.
_TABLES = Vigilance(
    trust=5.0,  # A right model seldom falls so far behind by chance.
    most_trust=5.0,
    challenges=10.0,  # About 70 in 10,000 rounds. Fewer leave an unlucky best arm untried for long.
    follow_up=8.0,  # A leader's plays nearly double with each block, until the forecasts can tell who is right.
    minimum_plays=0.0,
)
# Regressions mend a wrong diagram themselves, so they need fewer challenges.
_REGRESSIONS = Vigilance(trust=5.0, most_trust=15.0, challenges=2.0, follow_up=0.0, minimum_plays=0.0)
_MINIMUM_PLAYS = 2.0  # Only a numeric reward needs them, since levels bound what an arm may hide.


@dataclass(frozen=True)
class CausalPosterior(RuledPolicy):
    """Thompson sampling from one model of all the diagram's variables, so that each row informs many arms.

    Its name is `"posterior"`, and it is the default unless the problem has a proxy. It can search ranges, and
    follow `goal="best"`. See `docs/methods.md` for the model.

    Parameters
    ----------
    guard
        Whether to watch for a wrong diagram, misleading logs and drift. Without the guard, the policy trusts the
        diagram and the logs whatever happens.
    """

    guard: bool = True
    name = "posterior"
    samples = True

    def rule(self, setup: Setup) -> Rule:
        if setup.encoding.arrays:
            raise ProblemError('The posterior cannot model arrays. Use policy="auto".')
        tables = start(setup, draws_for(setup), generator(setup.seed, Purpose.START))
        if tables is None:
            from dobandit.models.regressions.model import regressions  # SciPy is slow to load.

            trusting = narrowed(setup, regressions(setup, self.guard), whole=_WHOLE_DRAWS)
        else:
            trusting = narrowed(setup, tables)
        if not self.guard:
            return trusting
        vigilance = _REGRESSIONS if tables is None else _TABLES
        if setup.encoding.scores is None:
            vigilance = vigilance._replace(minimum_plays=_MINIMUM_PLAYS)
        guard = Guard(trusting, _fallback(setup), watch(setup, vigilance, _logged_spread(setup)))
        if tables is not None:
            audit(setup, guard)
        return drifting(setup, guard)

    def searcher(self, setup: Setup) -> Searcher:
        from dobandit.models.regressions.model import regressions
        from dobandit.policies.rules.searching import searching

        return searching(setup, regressions(setup, self.guard))


def _fallback(setup: Setup) -> PlainModel:
    if not setup.problem.context:
        return independent(setup)
    return trees(setup.encoding.context_sizes, len(setup.arms), max(1.0, float(setup.costs.max()) ** 2))


def _logged_spread(setup: Setup) -> float:
    (moments,) = no_moments(1)
    for log in setup.logs:
        scores = setup.encoding.score(log.column(setup.encoding.slots[setup.problem.reward]))
        accumulate_all(moments, scores, log.table["count"].to_numpy().astype(np.float64))
    return float(moments["squares"] / max(moments["count"], 1)) ** 0.5
