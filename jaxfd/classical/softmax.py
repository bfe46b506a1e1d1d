"""Softmax regression, also called multinomial logistic regression."""

from typing import NamedTuple

import numpy as np


class Softmax(NamedTuple):
    """The logits of features, [n, d], are `features @ weights + bias`."""

    weights: np.ndarray  # [d, classes]
    bias: np.ndarray  # [classes]


def fit_softmax(
    features: np.ndarray, labels: np.ndarray, classes: int, *, penalty: float = 1e-3
) -> Softmax:
    """Minimises the cross-entropy plus `penalty * |weights|^2 / 2` by L-BFGS.

    Every class that is present weighs the same, however many rows it has.

    Args:
        features: Standardised features, [n, d].
        labels: Class numbers, [n].
        classes: How many there are.
        penalty: Its weight is against the mean loss, so scikit-learn's C is 1 / (penalty * n).
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    inputs = np.column_stack([features, np.ones(len(features))])
    truth = np.arange(classes) == labels[:, None]
    shares = 1 / np.bincount(labels)[labels][:, None]
    shares /= shares.sum()

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, classes)
        logs = log_softmax(inputs @ weights, axis=1)
        loss = penalty * np.square(weights[:-1]).sum() / 2 - (shares * logs)[truth].sum()
        gradient = inputs.T @ (shares * (np.exp(logs) - truth))
        gradient[:-1] += penalty * weights[:-1]
        return loss, gradient.ravel()

    start = np.zeros(inputs.shape[1] * classes)
    found = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 1000}
    )
    weights = found.x.reshape(-1, classes).astype(np.float32)
    return Softmax(weights[:-1], weights[-1])
