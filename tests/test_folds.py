"""K folds, leaving one group out, few shots, and what loudness alone scores."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import dataset, recording, rig
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from jaxfd.data.shots import few_shots
from jaxfd.data.splits import make_splits
from jaxfd.data.windows import Grid, cut_windows
from jaxfd.errors import UserError
from jaxfd.evaluation.audit import audit
from jaxfd.evaluation.baselines import baselines

GRID = Grid(50, 25)


@given(st.integers(2, 12), st.sampled_from(["specimen", "recording", "time"]))
def test_k_folds_test_every_sample_once(folds, by):
    data = rig({"a": 12, "b": 13}, conditions=1)
    splits = make_splits(data, by, GRID, None, folds)
    assert len(splits) == folds
    assert "samples" not in audit(splits)["shared"]
    tested = Counter(
        (one.name, n) for s in splits for one in s.test for n in range(one.start, one.stop)
    )
    assert Counter(tested.values()) == {1: 25 * 1000}


@pytest.mark.parametrize(
    ("by", "field", "groups"), [("specimen", "specimen", 7), ("condition", "condition", 6)]
)
def test_each_group_is_left_out_alone(by, field, groups):
    splits = make_splits(rig({"a": 3, "b": 4}, conditions=6), by, GRID, None, None)
    tested = [{getattr(one, field) for one in split.test} for split in splits]
    assert [len(names) for names in tested] == [1] * groups
    assert len(set.union(*tested)) == groups
    assert by not in audit(splits)["shared"]


def test_leaving_one_out_needs_groups():
    with pytest.raises(UserError, match="needs groups"):
        make_splits(rig({"a": 1, "b": 1}, conditions=1), "auto", GRID, None, None)


@pytest.mark.parametrize("by", ["recording", "time", "random"])
def test_shots_are_separate_nested_and_from_their_own_part(by):
    (split,) = make_splits(rig({"a": 3, "b": 2}, conditions=1), by, GRID)

    def samples(part):
        return Counter((one.name, n) for one in part for n in range(one.start, one.stop))

    few, more = (few_shots(split.task, shots, GRID.window) for shots in (2, 9))
    assert Counter(one.label for one in more.train) == {"a": 9, "b": 9}
    assert Counter(one.label for one in few.validation) == {"a": 2, "b": 2}
    assert Counter(samples(more.train).values()) == {1: 18 * GRID.window}
    assert samples(few.train).keys() < samples(more.train).keys() < samples(split.task.train).keys()
    assert samples(more.validation).keys() <= samples(split.task.validation).keys()
    with pytest.raises(UserError, match="separate training windows of the class"):
        few_shots(split.task, 60, GRID.window)


@pytest.mark.parametrize("gain", [1.0, 1.2, 10.0])
def test_loudness_scores_what_nearest_neighbours_do(gain):
    quiet = [recording(f"a{n}", "a", channels=2) for n in range(10)]
    loud = [recording(f"b{n}", "b", channels=2) for n in range(5)]
    data = dataset(quiet + [replace(one, signal=gain * one.signal + 3) for one in loud])
    (split,) = make_splits(data, "recording", GRID)

    def table(part):
        windows = list(cut_windows(part, GRID))
        return [np.log(one.signal.std(0)) for one in windows], [one.label for one in windows]

    expected = KNeighborsClassifier(5).fit(*table(split.task.train)).score(*table(split.test))
    assert baselines([split], GRID) == pytest.approx(
        {"chance": 0.5, "majority": 2 / 3, "loudness": expected}
    )
