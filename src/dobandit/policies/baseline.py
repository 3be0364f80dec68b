"""What the policies without a causal model share."""

from dataclasses import dataclass
from typing import TypeVar

from dobandit.data.plays import Warmth, check_warmth, logged_plays
from dobandit.data.setup import Setup
from dobandit.models.model import Model
from dobandit.policies.ruled import RuledPolicy

AnyModel = TypeVar("AnyModel", bound=Model)


@dataclass(frozen=True, kw_only=True)
class Baseline(RuledPolicy):
    """`warm` says which rows of the logs count as plays."""

    warm: Warmth = "matching"

    def __post_init__(self) -> None:
        check_warmth(self.warm)

    def warmed(self, model: AnyModel, setup: Setup) -> AnyModel:
        for rows in logged_plays(setup, self.warm):
            model.learn(rows)
        return model
