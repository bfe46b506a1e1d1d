"""The TFDS builders and the reading of a user's own set, with the network shut off."""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import soundfile
from etils import epath

from jaxfd.config import default_config
from jaxfd.data import tensorflow_setup
from jaxfd.data.public.registry import PUBLIC_SETS
from jaxfd.data.tfds_source import open_tfds
from jaxfd.errors import UserError

rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def tfds():
    import jaxfd.tfds

    return jaxfd.tfds.tfds


@pytest.fixture(autouse=True)
def attempts(tfds, monkeypatch):
    """Fails and records each connection, name lookup and remote path, which TFDS might swallow.

    TensorFlow opens gs:// in C++, past Python's sockets, so paths are stopped on their way there.
    """
    recorded = []

    def refuse(*arguments, **_):
        recorded.append(arguments)
        raise OSError("The network is off.")

    def guarded(function):
        def call(*arguments, **options):
            paths = [os.fspath(one) for one in arguments if isinstance(one, str | os.PathLike)]
            if any("://" in path or "stand-in-for-remote" in path for path in paths):
                refuse(*paths)
            return function(*arguments, **options)

        return call

    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, refuse)
    for name in ("getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, refuse)
    gfile = tensorflow_setup.import_tensorflow().io.gfile
    for name in ("GFile", "copy", "exists", "glob", "isdir", "listdir", "stat", "walk"):
        monkeypatch.setattr(gfile, name, guarded(getattr(gfile, name)))
    path_type = epath.gpath._GPath
    monkeypatch.setattr(path_type, "_backend", property(guarded(path_type._backend.fget)))
    yield recorded
    assert not recorded


def test_the_guard_sees_each_route(attempts, tmp_path):
    remote = tmp_path / "stand-in-for-remote"
    for route in (
        lambda: socket.getaddrinfo("127.0.0.1", None),
        lambda: epath.Path(remote).exists(),
        lambda: tensorflow_setup.import_tensorflow().io.gfile.exists(remote),
    ):
        with pytest.raises(OSError, match="network is off"):
            route()
        attempts.pop()


def test_listing_builders_stays_local(tfds):
    assert set(PUBLIC_SETS) <= set(tfds.list_builders())


def test_the_import_is_quiet_and_local():
    script = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        os._exit(3)
sys.addaudithook(refuse)
import jaxfd.tfds
import tensorflow as tf
assert not tf.config.get_visible_devices("GPU") and "jaxfd.models" not in sys.modules
list(tf.data.Dataset.range(2))
"""
    clean = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=clean)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(UserError, match="pip install tensorflow-datasets"):
        tensorflow_setup.import_tfds.__wrapped__()


def open_own(name, data_dir, **settings):
    config = default_config().data
    config.update(name=f"tfds:{name}", dir=str(data_dir), **settings)
    return open_tfds(config)


def tone(rate, level=1.0):
    return level * np.sin(2 * np.pi * 500 * np.arange(rate // 10) / rate)


def write_cwru(folder, level=1.0):
    folder.mkdir(parents=True, exist_ok=True)
    for number in (97, 105, 118, 130):
        signal = tone(48_000 if number == 97 else 12_000, level)
        scipy.io.savemat(folder / f"{number}.mat", {f"X{number:03}_DE_time": signal[:, None]})


def load(tfds, name, data_dir, **download):
    options = {"download_config": tfds.download.DownloadConfig(**download)} if download else None
    dataset, info = tfds.load(
        name, split="train", data_dir=data_dir, with_info=True, download_and_prepare_kwargs=options
    )
    return list(tfds.as_numpy(dataset)), info


def test_cwru_comes_in_order_and_at_one_rate(tfds, tmp_path, monkeypatch):
    write_cwru(tmp_path / "cwru")
    monkeypatch.setenv("JAXFD_DATA", str(tmp_path))
    examples, info = load(tfds, "cwru/drive_4", tmp_path / "out")
    assert [one["name"] for one in examples] == [b"97.mat", b"105.mat", b"118.mat", b"130.mat"]
    assert [one["label"] for one in examples] == [0, 1, 2, 3]
    assert info.features["label"].names == ["normal", "inner", "ball", "outer"]
    for one in examples:
        assert (one["rate"], one["rpm"], one["condition"]) == (12_000, 1797, b"0")
        np.testing.assert_allclose(one["signal"][20:-20, 0], tone(12_000)[20:-20], atol=2e-3)
    assert "lowest rate" in info.metadata["jaxfd"]["notes"][-1]

    source = open_own("cwru/drive_4", tmp_path / "out")
    _, inner, *_ = source.recordings
    assert (inner.name, inner.specimen, inner.rpm) == ("105.mat", "drive_inner_007", 1797)
    assert inner.orders.inner == pytest.approx(5.4152, abs=1e-4)
    assert source.notes[0].startswith("Missing files: 98.mat")


def test_prepared_data_cannot_go_stale_or_mix_folders(tfds, tmp_path, monkeypatch):
    monkeypatch.delenv("JAXFD_DATA", raising=False)
    first, second, name, out = tmp_path / "1", tmp_path / "2", "cwru/drive_4", tmp_path / "out"
    with pytest.raises(UserError, match="jaxfd data download cwru"):
        load(tfds, name, out)
    write_cwru(first)
    write_cwru(second / "cwru", level=2.0)
    load(tfds, name, out, manual_dir=first)
    load(tfds, name, out, manual_dir=shutil.copytree(first, tmp_path / "copy"))
    _, info = load(tfds, name, out)  # It needs no files any more.
    assert info.features["label"].num_classes == 4
    with pytest.raises(UserError, match="prepared from other recordings"):
        load(tfds, name, out, manual_dir=second)

    write_cwru(first, level=3.0)
    with pytest.raises(UserError, match="prepared from other recordings"):
        load(tfds, name, out, manual_dir=first)
    again = tfds.GenerateMode.REUSE_CACHE_IF_EXISTS
    with pytest.raises(UserError, match="no file of class"):
        load(tfds, name, out, manual_dir=out / "downloads", download_mode=again)
    assert load(tfds, name, out)[0][1]["signal"].max() == pytest.approx(1, rel=0.01)
    load(tfds, name, out, manual_dir=first, download_mode=again)
    assert load(tfds, name, out, manual_dir=first)[0][1]["signal"].max() == pytest.approx(
        3, rel=0.01
    )


def write_other_sets(folder):
    signal = rng.normal(size=(64, 4))
    for state in ("Normal", "IR2", "IR5", "IR8", "OR2", "OR5", "OR8"):
        scipy.io.savemat(folder / f"{state}_600.mat", {"z": signal[:, 0]})
    for label, number in enumerate((1, 3, 5)):
        np.save(folder / f"data{number}.npy", np.full((2, 8, 64), float(label)))
    for state in ("Healthy", "Bearing", "Flywheel", "LIV", "LOV", "NRV", "Piston", "Riderbelt"):
        (folder / state).mkdir()
        soundfile.write(folder / state / "preprocess_Reading1.wav", signal[:, 0] / 9, 16_000)
    for name in ("h30hz0.csv", "b30hz0.csv"):
        np.savetxt(folder / name, signal, delimiter=",", header="a1,a2,a3,a4", comments="")
    for name in ("baseline", "InnerRaceFault_vload", "OuterRaceFault_vload"):
        rate, length = (97_656, 64) if name == "baseline" else (48_828, 32)
        bearing = {"gs": signal[:length, 0], "sr": rate}
        scipy.io.savemat(folder / f"{name}_1.mat", {"bearing": bearing})


@pytest.mark.parametrize(
    ("name", "count", "shape", "rate"),
    [
        ("hit_sm", 7, (64, 1), 51_200),
        ("hit_aero/all_sensors", 6, (64, 6), 25_000),
        ("compressor", 8, (64, 1), 16_000),
        ("gearbox/all_sensors", 2, (64, 4), 12_800),
        ("mfpt", 3, (32, 1), 48_828),
        ("simulated", 24, (9000, 1), 12_000),
    ],
)
def test_each_set_is_a_builder(tfds, tmp_path, monkeypatch, name, count, shape, rate):
    config = default_config()
    config.data.simulated.specimens = 1
    monkeypatch.setattr("jaxfd.tfds.default_config", lambda: config)
    write_other_sets(tmp_path)
    examples, info = load(tfds, name, tmp_path / "out", manual_dir=tmp_path)
    assert [(one["signal"].shape, one["rate"]) for one in examples] == [(shape, rate)] * count
    assert info.citation == PUBLIC_SETS[info.name].citation
    assert open_own(name, tmp_path / "out").simulated == (name == "simulated")


def prepare(tfds, data_dir, features, splits, file_format="tfrecord", supervised_keys=None):
    """Writes a set called `own`, as a user's builder would."""

    class Own(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = "1.2.0"
        BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="pump"),)

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=supervised_keys,
                disable_shuffling=True,
            )

        def _split_generators(self, _):
            return {split: self._generate_examples(rows) for split, rows in splits.items()}

        def _generate_examples(self, rows):
            yield from enumerate(rows)

    builder = Own(data_dir=data_dir, file_format=file_format)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(num_shards=2))
    return builder


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_own_audio_set_is_pooled_in_order(tfds, tmp_path, file_format):
    features = {
        "sound": tfds.features.Audio(sample_rate=8000),
        "spectrum": tfds.features.Tensor(shape=(2,), dtype=np.float32),
        "state": tfds.features.ClassLabel(names=["good", "unused", "bad"]),
    }
    rows = [
        {"sound": np.arange(9) + index, "spectrum": np.ones(2, np.float32), "state": index % 2 * 2}
        for index in range(44)
    ]
    rows[0]["state"] = -1
    prepare(tfds, tmp_path, features, {"train": rows[4:], "test": rows[:4]}, file_format)

    source = open_own("own/pump:1.*.*", tmp_path, rate=1.0)
    recordings = list(source.recordings)
    assert source.classes == ("good", "bad")
    assert [one.signal[0, 0] for one in recordings] == list(range(1, 44))
    assert [one.label for one in recordings[:2]] == ["bad", "good"]
    assert len({one.name for one in recordings}) == 43
    assert {(one.rate, one.specimen, one.rpm) for one in recordings} == {(8000, None, None)}
    for word in ("pooled", "without a label were left out: 1", "unused", "integers"):
        assert word in " ".join(source.notes)


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_own_set_with_supervised_keys_and_metadata(tfds, tmp_path, file_format):
    wave = tfds.features.Tensor(shape=(None, 3), dtype=np.float64)
    features = {"x": wave, "noise": wave, "y": np.int64, "day": np.int64, "rate": np.float32}
    features |= {"name": np.str_, "specimen": np.int64, "condition": np.str_, "rpm": np.float32}
    x = rng.normal(size=(20, 3))
    row = {"x": x, "noise": -x, "day": 1, "name": "é", "specimen": 7, "condition": "", "rpm": 900}
    rows = [row | {"y": 10, "rate": 100}, row | {"y": 2, "rate": 200}]
    prepare(tfds, tmp_path, features, {"train": rows}, file_format, supervised_keys=("x", "y"))

    source = open_own("own", tmp_path, channels="2,0")
    first, second = source.recordings
    assert (source.classes, source.notes) == (("2", "10"), ())
    np.testing.assert_array_equal(first.signal, np.float32(x[:, [2, 0]]))
    assert (first.name, first.specimen, first.condition, first.rpm) == ("é", "7", None, 900)
    assert (first.rate, second.rate, first.start, second.start) == (100, 200, 0, 20)


def test_what_is_ambiguous_or_absent_is_asked_for(tfds, tmp_path):
    wave = tfds.features.Tensor(shape=(8,), dtype=np.float32)
    x = np.arange(8, dtype=np.float32)
    rows = [{"axis": {"x": x, "y": -x}, "fault": fault} for fault in "ab"]
    features = {"axis": {"x": wave, "y": wave}, "fault": np.str_}
    builder = prepare(tfds, tmp_path / "1", features, {"train": rows})
    with pytest.raises(UserError, match="signal could be axis/x or axis/y"):
        open_own("own", tmp_path / "1")
    with pytest.raises(UserError, match=r"data\.rate"):
        open_own("own", tmp_path / "1", channels="axis/x")
    settings = {"channels": "axis/y,axis/x", "rate": 50.0}
    first, _ = open_own("own", tmp_path / "1", **settings).recordings
    np.testing.assert_array_equal(first.signal, np.stack([-x, x], axis=1))

    for name, message in [("own/fan", "it has own/pump:1.2.0"), ("own/", "Cannot open")]:
        with pytest.raises(UserError, match=message):
            open_own(name, tmp_path / "1")
    with pytest.raises(UserError, match="no prepared TFDS set 'cwru'; it has none"):
        open_own("cwru", tmp_path / "1/own/pump/1.2.0")
    with pytest.raises(UserError, match="no folder"):
        open_own("own", tmp_path / "absent")
    shard = next(builder.data_path.glob("*tfrecord*"))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(UserError, match="Cannot read"):
        open_own("own", tmp_path / "1", **settings)

    rows = [{"x": x, "fault": "a", "site": "b"}] * 2
    prepare(tfds, tmp_path / "2", {"x": wave, "fault": np.str_, "site": np.str_}, {"train": rows})
    with pytest.raises(UserError, match="label could be fault or site"):
        open_own("own", tmp_path / "2")
