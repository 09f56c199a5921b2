"""Small regressions that give the same result every time."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_MAX_ITERATIONS, _SPARSE_ITERATIONS, _ADAM_ITERATIONS = 25, 300, 200


def as_matrix(rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> Array:
    return np.array([[features.get(name, 0) for name in names] for features in rows], np.float64)


def as_weights(names: Sequence[str], values: Array) -> dict[str, float]:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}


def logistic(inputs: Array, targets: Array, importance: Array, penalty: float) -> Array:
    weights = np.zeros(inputs.shape[1])
    ridge = penalty * np.eye(len(weights))
    for _ in range(_MAX_ITERATIONS):
        predicted = _sigmoid(inputs @ weights)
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
        scores = np.bincount(rows, values * weights[columns]).astype(np.float64)
        errors = importance * (_sigmoid(scores) - targets)
        gradient = np.bincount(columns, values * errors[rows]) + penalty * weights
        squares += gradient**2
        weights -= gradient / np.sqrt(squares + 1e-9)
    return np.asarray(weights)


def one_hidden_layer(
    inputs: Array, targets: Array, importance: Array, units: int, penalty: float, seed: int
) -> tuple[Array, Array, Array]:
    """Logistic regression on the inputs and on rectified sums of them, fitted with Adam.

    The first input must be 1. Returns the inputs' weights, a column of weights for each unit, and
    the units' weights.
    """
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
    mean[0], spread[0] = 0, 1
    scaled, importance = (inputs - mean) / spread, importance / importance.sum()
    rng = np.random.default_rng(seed)
    parts = [
        np.zeros(len(mean)),
        rng.normal(0, 0.15, (len(mean), units)),
        rng.normal(0, 0.15, units),
    ]
    direct, hidden, output = parts
    momenta, squares = ([np.zeros_like(part) for part in parts] for _ in range(2))
    for step in range(1, _ADAM_ITERATIONS + 1):
        active = np.maximum(scaled @ hidden, 0)
        errors = importance * (_sigmoid(scaled @ direct + active @ output) - targets)
        gradients = (
            scaled.T @ errors + 0.3 * penalty * direct,
            scaled.T @ ((active > 0) * np.outer(errors, output)) + penalty * hidden,
            active.T @ errors + penalty * output,
        )
        for part, momentum, square, gradient in zip(
            parts, momenta, squares, gradients, strict=True
        ):
            momentum += 0.1 * (gradient - momentum)
            square += 0.01 * (gradient**2 - square)
            part -= 0.03 * momentum / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    unscale = np.diag(1 / spread)
    unscale[0] -= mean / spread
    return unscale @ direct, unscale @ hidden, output


def _sigmoid(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(values, -30, 30))))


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
