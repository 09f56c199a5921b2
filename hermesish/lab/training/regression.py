"""Two small regressions, by Newton's method, which needs no learning rate and no seed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_STEPS = 25


def logistic(inputs: Array, targets: Array, importance: Array, penalty: float) -> Array:
    weights = np.zeros(inputs.shape[1])
    ridge = penalty * np.eye(len(weights))
    for _ in range(_STEPS):
        chance = 1 / (1 + np.exp(-np.clip(inputs @ weights, -30, 30)))
        slope = inputs.T @ (importance * (chance - targets)) + penalty * weights
        curve = (inputs.T * (importance * chance * (1 - chance))) @ inputs + ridge
        step = np.linalg.solve(curve, slope)
        weights -= step
        if np.abs(step).max() < 1e-5:
            break
    return weights


def listwise(lists: Sequence[tuple[Array, Array]], penalty: float) -> Array:
    """Weights under which each list's softmax is nearest to its targets, whose sum is its say."""
    weights = np.zeros(lists[0][0].shape[1])
    for number in range(_STEPS):
        slope, curve = penalty * weights, penalty * np.eye(len(weights))
        for inputs, targets in lists:
            scores = inputs @ weights
            chance = np.exp(scores - scores.max())
            chance /= chance.sum()
            centred = inputs - chance @ inputs
            slope -= targets @ centred
            curve += targets.sum() * (centred.T * chance) @ centred
        step = np.linalg.solve(curve, slope)
        # The first full steps overshoot, from so far away.
        weights -= step * min(1, 0.1 * 1.5**number)
        if np.abs(step).max() < 1e-4:
            break
    return weights
