"""The front door to worlds: subclass it, or ask it for a built-in one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from dobandit.diagrams.diagram import Diagram
from dobandit.worlds.truth import Truth

if TYPE_CHECKING:
    from dobandit.worlds.proxy import ProxyWorld
    from dobandit.worlds.rehearsal import Rehearsal


class World(Truth):
    """The truth behind a problem. A subclass sets `problem`, and defines `mean` and `sample`."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        """The built-in worlds are worlds too, although they lie below this file."""
        return True if cls is World and Truth in other.__mro__ else NotImplemented

    @staticmethod
    def named(name: str, **keywords: Any) -> Any:
        """A built-in world. `keywords` change its problem."""
        from dobandit.worlds import file

        return file.named(name, keywords)

    @staticmethod
    def read(path: str | PathLike[str], **keywords: Any) -> Rehearsal:
        """A TOML world, or a BIF network with `hidden` and the keywords of `Problem`."""
        from dobandit.worlds import file

        return file.read(path, keywords)

    @staticmethod
    def from_equations(
        equations: Mapping[str, str | Callable[..., Any]], noise: Mapping[str, Any], **keywords: Any
    ) -> Rehearsal:
        """Structural equations: expressions, or functions whose parameters name their inputs.

        Each noise variable is independent: a chance of 1, a list of chances, a dict of them by value, or text such as
        `"normal(0, 2)"`.
        """
        from dobandit.worlds.equations import from_equations

        return from_equations(equations, noise, **keywords)

    @staticmethod
    def random(diagram: Diagram | str, reward: str | None = None, **keywords: Any) -> Rehearsal:
        """A random model for a diagram; see `dobandit.worlds.random.random_world`."""
        from dobandit.worlds.random import random_world

        return random_world(diagram, reward=reward, **keywords)

    @staticmethod
    def drifting(before: Truth, after: Truth, share: str | float | Callable[[int], float]) -> Rehearsal:
        """A world that moves between two others as the rounds pass.

        Parameters
        ----------
        before, after
            Worlds with the same problem.
        share
            The chance that a round comes from `after`: an expression of `round`, counted from 1, or a function of it.

        Returns
        -------
        A world whose `at(round)` is that round's mixture. Its own `mean` and `sample` are those of round 1.

        Examples
        --------
        >>> equations = {"X": "0", "Y": "X & luck"}
        >>> low, high = (World.from_equations(equations, {"luck": luck}, reward="Y") for luck in (0.25, 0.75))
        >>> World.drifting(low, high, "round / 1000").at(500).mean({"X": 1})
        0.5
        """
        from dobandit.worlds.drifting import Drifting
        from dobandit.worlds.shares import Share

        return Drifting(before, after, Share(share))

    @staticmethod
    def labelled(features: Any, labels: Any, **keywords: Any) -> ProxyWorld:
        """Guess each row's class under shifted class shares; see `dobandit.worlds.labelled.labelled`."""
        from dobandit.worlds.labelled import labelled

        return labelled(features, labels, **keywords)
