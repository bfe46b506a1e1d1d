"""t-SNE of a model's features, in two and three dimensions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from jaxfd.reports.plots import MAX_LABELLED, label

_MOST_WINDOWS = 400  # The time grows faster than the windows, and more would only overlap.
_LEAST_DISTINCT = 5
_MOST_DIMENSIONS = 50
_MARKERS = "o^s"


def drawable(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Chooses windows evenly from as many classes as a legend holds; none if too few differ."""
    commonest = np.argsort(-np.bincount(labels), kind="stable")[:MAX_LABELLED]
    usable = np.flatnonzero(np.isfinite(features).all(1) & np.isin(labels, commonest))
    shuffled = np.random.default_rng(0).permutation(usable)
    places = np.zeros(len(shuffled), int)  # Within its class.
    for number in commonest:
        members = labels[shuffled] == number
        places[members] = np.arange(members.sum())
    chosen = shuffled[np.argsort(places, kind="stable")[:_MOST_WINDOWS]]
    distinct = {row.tobytes() for row in features[chosen]}
    return chosen if len(distinct) >= _LEAST_DISTINCT else chosen[:0]


def embed(features: np.ndarray, dimensions: int) -> np.ndarray:
    """Maps features, [windows, d], not all alike, to [windows, dimensions]."""
    features = features - features.mean(0)
    features = features / np.abs(features).max()
    tsne = TSNE(
        dimensions,
        perplexity=min(30, (len(features) - 1) / 3),
        learning_rate=len(features) / 32,  # The default scatters a small cloud.
        max_iter=500,
        # Principal components would hold a flat cloud in its plane, or be too few.
        init="pca" if np.linalg.matrix_rank(features) >= dimensions else "random",
        random_state=0,
    )
    # One thread repeats exactly, and several stall each other on a busy machine.
    with threadpool_limits(1):
        if min(features.shape) > _MOST_DIMENSIONS:
            features = PCA(_MOST_DIMENSIONS, random_state=0).fit_transform(features)
        return tsne.fit_transform(features)


def tsne_figure(
    features: np.ndarray, labels: np.ndarray, classes: Sequence[str], title: str
) -> Figure:
    """Draws the two maps side by side, coloured by true class."""
    present = np.unique(labels)
    names = [label(classes[number]) for number in present]
    columns = max(1, 110 // (8 + max(len(line) for name in names for line in name.split("\n"))))
    figure = Figure(figsize=(9, 4.8 + 0.25 * len(names) / columns), layout="constrained")
    figure.suptitle("\n".join(label(line, 90) for line in title.split("\n")))
    flat = figure.add_subplot(121, title="2-D", xticks=[], yticks=[])
    deep = figure.add_subplot(122, title="3-D", projection="3d")
    deep.tick_params(label1On=False, color="none")

    for axes, dimensions in ((flat, 2), (deep, 3)):
        points = embed(features, dimensions)
        # A line of markers draws much faster than a scatter, which 3-D axes sort and shade.
        for kind, number in enumerate(present):
            look = f"C{kind % 10}{_MARKERS[kind // 10]}"
            axes.plot(*points[labels == number].T, look, ms=4, markeredgewidth=0, alpha=0.8)
    style = {"frameon": False, "fontsize": 9, "markerscale": 1.6}
    figure.legend(flat.lines, names, loc="outside lower center", ncols=columns, **style)
    return figure
