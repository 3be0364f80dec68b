"""From a proxy to each particle's likelihood. Every model of p(w | z) that we fit takes this one form."""

import math
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.models.proxy.features import BINARY, LABEL, NUMBER, Features

_LEAST_LOG = -30.0  # No particle is ruled out by more, so a posterior never divides by zero.


class Reader(NamedTuple):
    """Scores are linear in the features. They are the log likelihoods or, with `second`, log kernel values."""

    features: Features
    slopes: Floats  # [feature, score]
    curves: Floats  # [feature, score]: the same for a number's square, or empty
    absent: Floats  # [feature, score]: what a missing feature adds
    base: Floats  # [score]
    squares: Floats  # [feature]: what a feature's square takes from every score, with `second`
    fill: Floats  # [feature]: what stands in for a missing feature
    second: Floats  # [score, particle], or empty
    offsets: Floats  # [particle], with `second`


@compiled
def _add(total: Floats, weight: float, row: Floats) -> None:
    for index in range(len(total)):
        total[index] += weight * row[index]


@tiered
def read(reader: Reader, contexts: Floats, out: Floats) -> None:
    """Write each context's likelihoods, scaled so that the highest is 1."""
    scores = np.empty(len(reader.base))
    for row in range(len(contexts)):
        _read(reader, contexts[row], scores, out[row])


@compiled
def _read(reader: Reader, context: Floats, scores: Floats, out: Floats) -> None:
    entries, kinds, centres, scales = reader.features
    for index in range(len(scores)):
        scores[index] = reader.base[index]
    square = 0.0
    for feature in range(len(entries)):
        value = (context[entries[feature]] - centres[feature]) / scales[feature]
        if math.isnan(value):
            value = reader.fill[feature]
            _add(scores, 1.0, reader.absent[feature])
        elif kinds[feature] == LABEL:
            value = 1.0 if value == 0 else 0.0
        elif kinds[feature] == BINARY:
            value = min(max(value, 0.0), 1.0)
        if value != 0:
            _add(scores, value, reader.slopes[feature])
            if len(reader.curves) and kinds[feature] == NUMBER:
                _add(scores, value * value, reader.curves[feature])
            square += reader.squares[feature] * value * value
    for particle in range(len(out)):
        out[particle] = reader.offsets[particle] if len(reader.second) else scores[particle]
    for index in range(len(reader.second)):
        _add(out, math.exp(min(scores[index] - square, 0.0)), reader.second[index])
    highest = -math.inf
    for value in out:
        highest = max(highest, value)
    for particle in range(len(out)):
        out[particle] = math.exp(max(out[particle] - highest, _LEAST_LOG))
