"""Cross-validation within training windows, for choices that a fit makes on its own."""

import numpy as np

_FOLDS = 3


def thirds(labels: np.ndarray, groups: np.ndarray | None = None) -> list[np.ndarray]:
    """Returns masks, each [n], that hold out each third of each class in turn.

    Rows are in their recorded order, and neighbours stay together, since they are alike. So do
    `groups`, [n], in a class that has several. A class of one row is never held out.
    """
    folds = np.full(len(labels), -1)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        places = np.arange(len(members))
        if groups is not None and len(np.unique(groups[members])) > 1:
            places = np.unique(groups[members], return_inverse=True)[1]
        if (count := places.max() + 1) > 1:
            folds[members] = places * min(_FOLDS, count) // count
    return [folds == fold for fold in range(folds.max() + 1)]
