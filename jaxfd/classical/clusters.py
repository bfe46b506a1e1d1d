"""Measures how far a row lies from every class that is known.

This is the Mahalanobis distance under one covariance for all classes. The few directions in which
classes differ count fully, and the many others little, since their noise would drown the few.
"""

from typing import Any, NamedTuple

import numpy as np

_SHRINKAGE = 0.1  # Towards the diagonal.
_LEAST_VARIANCE = 1e-3
_OTHER_DIRECTIONS = 0.03


class Clusters(NamedTuple):
    centre: np.ndarray  # [d]
    transform: np.ndarray  # [d, d]; after it, distances are Euclidean.
    means: np.ndarray  # [classes, d], transformed.


def fit_clusters(rows: np.ndarray, labels: np.ndarray) -> Clusters:
    """Fits rows of logarithms, [n, d], with any integer labels, [n]."""
    rows, places = rows.astype(float), np.unique(labels, return_inverse=True)[1]
    means = np.stack([rows[places == place].mean(0) for place in range(places.max() + 1)])
    residuals, centre = rows - means[places], means.mean(0)
    covariance = residuals.T @ residuals / max(len(rows) - len(means), 1)
    diagonal = np.diag(_SHRINKAGE * covariance.diagonal() + _LEAST_VARIANCE)
    whitening = np.linalg.inv(np.linalg.cholesky((1 - _SHRINKAGE) * covariance + diagonal)).T
    between = np.linalg.svd((means - centre) @ whitening, full_matrices=False)[2][: len(means) - 1]
    weight = _OTHER_DIRECTIONS**0.5
    transform = weight * whitening + (1 - weight) * whitening @ between.T @ between
    arrays = centre, transform, (means - centre) @ transform
    return Clusters(*(array.astype(np.float32) for array in arrays))


def distances(clusters: Clusters, rows: Any) -> Any:
    """Returns each row's distance from the nearest class: [n, d] -> [n]; in NumPy or JAX."""
    points = (rows - clusters.centre) @ clusters.transform
    means = points.__array_namespace__().asarray(clusters.means)
    nearest = ((means * means).sum(1) - 2 * points @ means.T).argmin(1)
    return ((points - means[nearest]) ** 2).sum(1) ** 0.5
