"""Deals groups of recordings, such as specimens, out to folds. A group can span classes."""

from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

Groups = Mapping[Hashable, frozenset[str]]  # Each group's classes, in the set's order.


def deal(groups: Groups, count: int) -> list[set[Hashable]]:
    """Returns the groups that each of `count` folds tests.

    Each class is spread evenly, with neighbours together, and every group is tested. A fold that
    is left without a class borrows a group of it, if training can spare one.
    """
    sizes = Counter(label for labels in groups.values() for label in labels)
    alike: dict[frozenset[str], list[Hashable]] = {}
    for group, labels in groups.items():
        alike.setdefault(labels, []).append(group)

    folds: list[set[Hashable]] = [set() for _ in range(count)]
    dealt = {label: np.zeros(count) for label in sizes}
    for labels in sorted(alike, key=len, reverse=True):  # The hardest to place go first.
        places = []
        for _ in alike[labels]:
            shares = np.sum([dealt[label] / sizes[label] for label in sorted(labels)], axis=0)
            places.append(count - 1 - int(shares[::-1].argmin()))  # The last of the emptiest.
            for label in labels:
                dealt[label][places[-1]] += 1
        for group, place in zip(alike[labels], sorted(places), strict=True):
            folds[place].add(group)

    for index, fold in enumerate(folds):
        held = Counter(label for group in fold for label in groups[group])
        for label in sorted(sizes):
            if held[label]:
                continue
            members = [group for group in groups if label in groups[group]]
            nearest = len(members) * index // count
            for group in members[nearest:] + members[:nearest]:
                if all(held[one] + 1 < sizes[one] for one in groups[group]):
                    fold.add(group)
                    held.update(groups[group])
                    break
    return folds
