"""What a study is, apart from its events."""

from typing import NamedTuple

from dobandit.data.setup import Setup
from dobandit.live.expiry import Expiry
from dobandit.live.learners.learner import Learner
from dobandit.live.learners.own import OwnLearner
from dobandit.live.learners.ruled import Learned, RuledLearner
from dobandit.models.weighting import weighted
from dobandit.policies.catalogue import rule_of
from dobandit.policies.policy import Policy
from dobandit.policies.rules.own import Own


class Terms(NamedTuple):
    setup: Setup
    policy: Policy
    floor: float
    expiry: Expiry | None

    def learner(self) -> Learner:
        """One that has learned the logs, and nothing else."""
        setup = weighted(self.setup)
        if isinstance(rule := rule_of(self.policy, setup), Own):
            return OwnLearner(self.policy, rule.state, setup, self.floor, may_replace=self.expiry is not None)
        return RuledLearner(self.setup, self.floor, Learned(rule))
