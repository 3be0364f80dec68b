"""What a study is, apart from its events."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from dobandit.data.forks import check_tables_work
from dobandit.data.setup import Setup
from dobandit.live.expiry import Expiry
from dobandit.live.learners.blocks import Learned
from dobandit.live.learners.learner import Learner
from dobandit.live.learners.own import OwnLearner
from dobandit.live.learners.ruled import RuledLearner
from dobandit.live.learners.searched import SearchLearner
from dobandit.live.records import Entry
from dobandit.models.weighting import weighted
from dobandit.policies.catalogue import is_deterministic, rule_of, searcher_of
from dobandit.policies.policy import Policy
from dobandit.policies.rules.own import Own


class Terms(NamedTuple):
    setup: Setup
    policy: Policy
    floor: float
    expiry: Expiry | None
    kind: str | None
    """Of the arms, by which an amendment lists them anew."""

    def learner(self, entries: Iterable[Entry] = ()) -> Learner:
        """One that has learned the logs, and then these decisions, each followed by its result."""
        if self.setup.logs:
            check_tables_work()
        setup = weighted(self.setup)
        learner: Learner
        if setup.searched:
            learner = self.resumed(Learned(searcher_of(self.policy, setup)))
        elif isinstance(rule := rule_of(self.policy, setup), Own):
            learner = OwnLearner(self.policy, rule.state, setup, self.floor)
        else:
            learner = self.resumed(Learned(rule))
        for entry in entries:
            learner.recall(entry)
            if entry.observation is not None:
                learner.learn(entry)
        return learner

    def resumed(self, learned: Learned[Any]) -> Learner:
        if self.setup.searched:
            return SearchLearner(self.setup, self.floor, learned)
        return RuledLearner(self.setup, self.floor, learned, is_deterministic(self.policy))
