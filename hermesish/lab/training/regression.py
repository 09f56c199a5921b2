"""Two small regressions, by Newton's method, which needs no learning rate and no seed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_MAX_ITERATIONS = 25


def logistic(inputs: Array, targets: Array, importance: Array, penalty: float) -> Array:
    weights = np.zeros(inputs.shape[1])
    ridge = penalty * np.eye(len(weights))
    for _ in range(_MAX_ITERATIONS):
        predicted = 1 / (1 + np.exp(-np.clip(inputs @ weights, -30, 30)))
        gradient = inputs.T @ (importance * (predicted - targets)) + penalty * weights
        hessian = (inputs.T * (importance * predicted * (1 - predicted))) @ inputs + ridge
        step = np.linalg.solve(hessian, gradient)
        weights -= step
        if np.abs(step).max() < 1e-5:
            break
    return weights


def listwise(lists: Sequence[tuple[Array, Array]], penalty: float) -> Array:
    """Fits each list's softmax to its targets. A list counts as much as its targets' sum."""
    weights = np.zeros(lists[0][0].shape[1])
    for iteration in range(_MAX_ITERATIONS):
        gradient, hessian = penalty * weights, penalty * np.eye(len(weights))
        for inputs, targets in lists:
            scores = inputs @ weights
            predicted = np.exp(scores - scores.max())
            predicted /= predicted.sum()
            centred = inputs - predicted @ inputs
            gradient -= targets @ centred
            hessian += targets.sum() * (centred.T * predicted) @ centred
        step = np.linalg.solve(hessian, gradient)
        # The first full steps would overshoot.
        weights -= step * min(1, 0.1 * 1.5**iteration)
        if np.abs(step).max() < 1e-4:
            break
    return weights
