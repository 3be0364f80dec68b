"""Random numbers keyed by a seed and by what they are for, so that nothing depends on what was drawn before."""

import hashlib
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats


class Purpose(IntEnum):
    SUMMARY = 1
    START = 2
    AUDIT = 3
    LEARN = 4
    CHANCES = 5
    PICK = 6
    RESAMPLE = 7
    UNCOVERED = 8
    UNSEEN = 9


def generator(seed: int | None, *key: int) -> Generator:
    """An independent stream for each key."""
    return Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def thinned(counts: Floats, shares: Floats | float, rng: Generator) -> Floats:
    """How many of each row's units are left, if each is kept with this chance. A fraction counts as one more unit."""
    whole = counts.astype(np.int64)
    kept = rng.binomial(whole, shares).astype(np.float64)
    if (whole < counts).any():
        kept += np.where(rng.random(len(counts)) < shares, counts - whole, 0.0)
    return kept


class Streams:
    """One generator that is set to any key's stream, which is ten times as fast as making a new one."""

    def __init__(self, seed: int) -> None:
        self._seed, self._rng, self._words = seed, generator(seed), bytearray(32)
        self._state: Any = {
            **self._rng.bit_generator.state,
            "state": {"state": np.frombuffer(self._words, "<u8")},
        }

    def at(self, purpose: Purpose, first: int, second: int = 0) -> Generator:
        """The stream lasts until the next call."""
        self._words[:] = hashlib.sha256(b"%x %d %d %d" % (self._seed, purpose, first, second)).digest()
        self._rng.bit_generator.state = self._state
        return self._rng

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Streams, (self._seed,)
