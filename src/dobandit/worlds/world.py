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
    """A problem together with the truth behind it, in which policies can be simulated.

    The static methods build worlds. To write your own, subclass this, set `problem`, and define `mean` and
    `sample`. If the problem has a context, define `sample_context` too.

    Attributes
    ----------
    problem
        The `Problem` that policies are told.
    name
        What results call it. If your own world has none, the name of its class is used.
    rounds, runs
        The defaults for `simulate`.

    Methods
    -------
    named, read, from_equations, random, drifting, labelled, mean, sample, sample_context, at
    """

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        """The built-in worlds are worlds too, although they lie below this file."""
        return True if cls is World and Truth in other.__mro__ else NotImplemented

    @staticmethod
    def named(name: str, **keywords: Any) -> Any:
        """Return a built-in world.

        Parameters
        ----------
        name
            A name such as `"front-door"`. See `docs/simulation.md` for the causal worlds, and `docs/transfer.md`
            for those with a proxy.
        **keywords
            Keywords of `Problem` to change. A world with a proxy takes only its own: `source` and `target` for
            `"binary-proxy"` and `"linear-proxy"`, and `seed` for `"digits"`.

        Examples
        --------
        >>> import dobandit as db
        >>> db.World.named("front-door").problem
        <Problem: reward "Y"; can set "X">
        """
        from dobandit.worlds import file

        return file.named(name, keywords)

    @staticmethod
    def read(path: str | PathLike[str], **keywords: Any) -> Rehearsal:
        """Read a causal world from a file.

        Parameters
        ----------
        path
            A BIF network, or a TOML file that holds equations or names a BIF network as its `diagram`.
        **keywords
            Keywords of `Problem`, which override the file's, and `hidden` for the variables to hide.
        """
        from dobandit.worlds import file

        return file.read(path, keywords)

    @staticmethod
    def from_equations(
        equations: Mapping[str, str | Callable[..., Any]], noise: Mapping[str, Any], **keywords: Any
    ) -> Rehearsal:
        """Build a causal world from structural equations. Its diagram follows from what each equation uses.

        Parameters
        ----------
        equations
            For each variable, an expression as text, or a function whose parameters name its inputs. See
            `docs/simulation.md` for what an expression may hold.
        noise
            For each independent noise variable, the chance of 1, a list of the chances of 0, 1 and so on, a dict
            of chances by value, or text such as `"normal(0, 2)"`. Noise that equations share is a hidden cause.
        **keywords
            Keywords of `Problem`, such as `reward`. It also takes the world's `name`, and `hidden` variables.

        Examples
        --------
        >>> import dobandit as db
        >>> equations = {"advert": "habit", "sale": "advert and luck"}
        >>> world = db.World.from_equations(equations, {"habit": 0.5, "luck": 0.25}, reward="sale")
        >>> world.mean({"advert": 1}), world.mean({})
        (0.25, 0.125)
        """
        from dobandit.worlds.equations import from_equations

        return from_equations(equations, noise, **keywords)

    @staticmethod
    def random(diagram: Diagram | str, reward: str | None = None, **keywords: Any) -> Rehearsal:
        """Build a causal world with random mechanisms that fit a diagram.

        Parameters
        ----------
        diagram, reward
            As for `Problem`.
        **keywords
            Other keywords of `Problem`, the world's `name`, and its `seed`, which is 0 by default. `mechanisms` is
            `"tables"` of random chances, `"parity"` for noisy sums of the parents, or `"regressions"`. The default
            is tables, or regressions if a variable is numeric. With tables or parity, each bidirected edge gets a
            hidden cause with `hidden_states` states, by default 2. With regressions, `amounts` lists the numbers
            that are mostly zero.
        """
        from dobandit.worlds.random import random_world

        return random_world(diagram, reward=reward, **keywords)

    @staticmethod
    def drifting(before: Truth, after: Truth, share: str | float | Callable[[int], float]) -> Rehearsal:
        """Build a world that moves between two others as the rounds pass.

        Parameters
        ----------
        before, after
            Worlds with the same problem. Neither may have a proxy, or drift already.
        share
            The chance that a round comes from `after`: a number, an expression of `round` as text, or a function
            of the round. Rounds count from 1.

        Returns
        -------
        A world whose `at(round)` is that round's mixture. Its own `mean` and `sample` are those of round 1.

        Examples
        --------
        >>> import dobandit as db
        >>> equations = {"X": "0", "Y": "X & luck"}
        >>> low = db.World.from_equations(equations, {"luck": 0.25}, reward="Y")
        >>> high = db.World.from_equations(equations, {"luck": 0.75}, reward="Y")
        >>> db.World.drifting(low, high, "round / 1000").at(500).mean({"X": 1})
        0.5
        """
        from dobandit.worlds.drifting import Drifting
        from dobandit.worlds.shares import Share

        return Drifting(before, after, Share(share))

    @staticmethod
    def labelled(features: Any, labels: Any, **keywords: Any) -> ProxyWorld:
        """Build a world with a proxy from labelled data, in which the task is to guess each row's class.

        The classes that are common in the log are rare in the present, and the other way round. Regret counts
        mistakes.

        Parameters
        ----------
        features
            An array of numbers with a row, or an image, for each example. It is the proxy.
        labels
            Each example's class. There must be at least two classes, with two examples each.
        **keywords
            The world's `name`, and a `seed` for splitting the examples and ordering the classes.
        """
        from dobandit.worlds.labelled import labelled

        return labelled(features, labels, **keywords)
