"""Small regressions that need no seed. The dense ones use Newton's method."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_MAX_ITERATIONS, _SPARSE_ITERATIONS = 25, 300


def as_matrix(rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> Array:
    return np.array([[features.get(name, 0) for name in names] for features in rows], np.float64)


def as_weights(names: Sequence[str], values: Array) -> dict[str, float]:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}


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


def sparse_logistic(
    cells: Sequence[tuple[int, int, float]], targets: Array, importance: Array, penalty: float
) -> Array:
    """`cells` are the inputs that are not zero: row, column and value. Fitted with AdaGrad."""
    rows, columns, values = map(np.array, zip(*cells, strict=True))
    weights, squares = np.zeros((2, columns.max() + 1))
    for _ in range(_SPARSE_ITERATIONS):
        scores = np.bincount(rows, values * weights[columns])
        errors = importance * (1 / (1 + np.exp(-np.clip(scores, -30, 30))) - targets)
        gradient = np.bincount(columns, values * errors[rows]) + penalty * weights
        squares += gradient**2
        weights -= gradient / np.sqrt(squares + 1e-9)
    return np.asarray(weights)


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
