from dataclasses import replace

import pytest
from helpers import dataset, recording, rig
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxfd.data.splits import Split, make_splits
from jaxfd.data.windows import Grid, cut_windows, sample_windows
from jaxfd.errors import UserError
from jaxfd.evaluation.audit import audit
from jaxfd.types import Task

GRID = Grid(50, 25)


def samples(part):
    return {(one.name, index) for one in part for index in range(one.start, one.stop)}


def values(part, field):
    return {getattr(one, field) for one in part}


@settings(max_examples=60)
@given(
    by=st.sampled_from(["specimen", "condition", "recording", "time"]),
    specimens=st.lists(st.integers(2, 8), min_size=2, max_size=3),
    conditions=st.integers(2, 7),
    length=st.integers(200, 700),
)
def test_parts_are_apart_and_the_folds_test_everything(by, specimens, conditions, length):
    data = rig(dict(zip("abc", specimens, strict=False)), conditions, length)
    originals = {one.name: one.signal for one in data.recordings}
    splits = make_splits(data, by, GRID, fold=None)
    for split in splits:
        train, validation, test = parts = split.task.train, split.task.validation, split.test
        assert len(samples(train + validation + test)) == sum(len(samples(part)) for part in parts)
        for part in parts:
            assert values(part, "label") == set(data.classes)
            assert all(one.length >= GRID.window for one in part)
            assert all(
                (one.signal == originals[one.name][one.start : one.stop]).all() for one in part
            )
        if by != "time":
            field = "name" if by == "recording" else by
            assert not values(train + validation, field) & values(test, field)
            assert by not in audit([split])["shared"]
    assert samples([one for split in splits for one in split.test]) == samples(data.recordings)


def test_time_is_70_10_20_in_that_order():
    (split,) = make_splits(rig({"a": 1, "b": 1}, 1), "time", GRID)
    parts = split.task.train, split.task.validation, split.test
    assert [(part[0].start, part[0].stop) for part in parts] == [(0, 700), (700, 800), (800, 1000)]


@pytest.mark.parametrize(
    ("specimens", "conditions", "by", "shared"),
    [
        ({"a": 2, "b": 5}, 2, "specimen", ["condition"]),
        ({"a": 1, "b": 1}, 3, "recording", ["specimen"]),
        ({"a": 1, "b": 5}, 1, "time", ["recording", "condition", "specimen"]),
    ],
)
def test_auto_takes_the_strictest_split_and_the_audit_says_what_is_shared(
    specimens, conditions, by, shared
):
    report = audit(make_splits(rig(specimens, conditions), "auto", GRID))
    assert (report["by"], report["shared"], report["unknown"]) == (by, shared, [])


def test_what_is_not_recorded_is_unknown_rather_than_unshared():
    data = dataset([recording(f"{label}{n}", label) for label in "ab" for n in range(3)])
    report = audit(make_splits(data, "auto", GRID))
    assert (report["by"], report["shared"]) == ("recording", [])
    assert report["unknown"] == ["condition", "specimen"]


def test_validation_takes_whole_specimens_only_where_a_class_can_spare_them():
    (split,) = make_splits(rig({"few": 3, "many": 10}, 2), "specimen", GRID)
    both = values(split.task.train, "specimen") & values(split.task.validation, "specimen")
    assert both == {"few0", "few1"}
    assert "many" in values(split.task.validation, "label")


def test_a_specimen_that_spans_classes_stays_on_one_side():
    data = dataset(
        [recording(f"{label}{n}", label, specimen=f"pump{n}") for label in "ab" for n in range(6)]
    )
    for split in make_splits(data, "auto", GRID, fold=None):
        assert split.by == "specimen"
        assert not values(split.task.train, "specimen") & values(split.test, "specimen")


def test_a_class_with_one_specimen_is_split_by_recording_and_named():
    report = audit(make_splits(rig({"a": 1, "b": 3}, 3), "specimen", GRID))
    assert report["classes_by_recording"] == ["a"]
    assert report["shared"] == ["condition", "specimen"]


def test_a_class_that_the_tested_condition_lacks_is_named():
    data = dataset([one for one in rig({"a": 1, "b": 1}, 3).recordings if one.name != "a0-2"])
    assert audit(make_splits(data, "condition", GRID))["classes_untested"] == ["a"]


def test_random_deals_out_every_window_once_and_is_reported_as_leaking():
    data = rig({"a": 2, "b": 2}, 2, length=1275)
    (split,) = make_splits(data, "random", GRID)
    parts = split.task.train, split.task.validation, split.test
    assert [len(part) for part in parts] == [280, 40, 80]
    assert len({(one.name, one.start) for part in parts for one in part}) == 400
    assert audit([split])["shared"] == ["samples", "recording", "condition", "specimen"]
    assert "samples" not in audit(make_splits(data, "random", Grid(50, 50)))["shared"]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 10)), min_size=3, max_size=6))
def test_the_audit_finds_shared_samples_exactly(spans):
    whole = recording("r", "a")
    test, validation, *train = (whole.stretch(start, start + size) for start, size in spans)
    split = Split("time", 0, Task(("a",), tuple(train), (validation,)), (test,))
    overlap = bool(samples([*train, validation]) & samples([test]))
    assert ("samples" in audit([split])["shared"]) == overlap


@pytest.mark.parametrize(
    ("data", "by", "fold", "message"),
    [
        (rig({"a": 1, "b": 1}, 3), "specimen", 0, "each class has one specimen"),
        (rig({"a": 1, "b": 2}, 1), "recording", 0, "there is one recording of a"),
        (rig({"a": 2, "b": 2}, 1), "condition", 0, "no training data of a, b"),
        (rig({"a": 1, "b": 1}, 1, length=90), "time", -1, "no training data"),
        (rig({"a": 2, "b": 2}, 1, length=60), "recording", 0, "no validation data"),
        (rig({"a": 2, "b": 2}, 1), "recording", 2, "0 to 1"),
        (dataset([recording("r", "a")]), "condition", 0, "no condition is given for r"),
        (rig({"a": 2}, 1), "file", 0, "choose from auto"),
    ],
)
def test_an_impossible_split_says_why(data, by, fold, message):
    with pytest.raises(UserError, match=message):
        make_splits(data, by, GRID, fold)


def test_windows_are_whole_and_know_their_place():
    stretch = replace(recording("r", "a", 130), start=1000)
    assert [one.start for one in cut_windows([stretch], GRID)] == [1000, 1025, 1050, 1075]


def test_a_sample_of_windows_is_evenly_spread_and_keeps_rare_classes():
    data = [recording("1", "a", 525), recording("2", "a", 525), recording("3", "b", 75)]
    chosen = [(one.name, one.start) for one in sample_windows(data, GRID, most=8)]
    assert chosen == [("1", 0), ("1", 250), ("2", 0), ("2", 250), ("3", 0), ("3", 25)]
    assert len(sample_windows(data, GRID, most=99)) == 42


def pumps(**specimens):
    return dataset(
        [
            recording(f"{label}{n}", label, specimen=f"p{n}")
            for label, ns in specimens.items()
            for n in ns
        ]
    )


@pytest.mark.parametrize(
    "data", [pumps(good=range(10), worn=[0, 1]), pumps(a=[1, 2], b=[3, 4], good=[2, 4])]
)
def test_folds_test_every_specimen_and_class_when_specimens_span_classes(data):
    splits = make_splits(data, "auto", GRID, fold=None)
    tested = [frozenset(values(split.test, "specimen")) for split in splits]
    assert frozenset.union(*tested) == values(data.recordings, "specimen")
    assert len(set(tested)) == len(tested)
    assert audit(splits)["shared"] == []
    assert all(values(split.test, "label") == set(data.classes) for split in splits)


def test_specimens_captured_together_stay_together():
    data = dataset(
        [
            recording(f"{label}{n // 2}", label, specimen=f"{label}{n}")
            for label in "ab"
            for n in range(6)
        ]
    )
    assert audit(make_splits(data, "specimen", GRID, fold=None))["shared"] == []


def test_auto_says_why_it_took_no_stricter_split():
    (split,) = make_splits(rig({"a": 1, "b": 5}, 1), "auto", GRID)
    assert split.notes == tuple(
        f"Not split by {by}: there is one recording of a." for by in ("specimen", "recording")
    )


def test_recordings_too_short_to_cut_validate_whole():
    (split,) = make_splits(rig({"a": 4, "b": 4}, 1, length=90), "auto", GRID)
    parts = split.task.train, split.task.validation, split.test
    assert (split.by, [len(part) for part in parts]) == ("specimen", [4, 2, 2])


def test_time_names_recordings_that_cannot_train():
    data = dataset([recording("long", "a"), recording("short", "a", 120)])
    assert make_splits(data, "time", GRID)[0].notes == (
        "Too short to give training windows: short.",
    )
