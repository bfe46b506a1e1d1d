"""Every format, written by its own library, and the choice of channels and rate."""

import json
import os
import pickle
import struct
import wave
import zipfile
import zlib
from pathlib import Path

import h5py
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pytest
import pyuff
import scipy.io
import soundfile

from jaxfd.data.readers import (
    MAX_BYTES,
    SUFFIXES,
    ChannelNeeded,
    RateNeeded,
    limits,
    read,
    read_channels,
)
from jaxfd.errors import UserError

RATE = 8000
X = np.random.default_rng(0).integers(-20_000, 20_000, (400, 2)) / 2**15  # Exact in 16 bits.
A, B = X.T
TIME = np.arange(len(X)) / RATE
FRAME = pd.DataFrame({"time": TIME, "a": A, "b": B})


def write_wav(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, RATE, 0, "NONE", ""))
        file.writeframes((X * 2**15).astype("<i2").tobytes())


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["a"], file["b"], file.attrs["sampling_rate"] = A, B, RATE


def write_tdms(path, **properties):
    properties = properties or {"wf_increment": 1 / RATE}
    with nptdms.TdmsWriter(path) as writer:
        for half in np.split(X, 2):
            named = zip("ab", half.T, strict=True)
            writer.write_segment([nptdms.ChannelObject("g", n, x, properties) for n, x in named])


def write_lvm(path, starts=(0,), dimension="Time"):
    text = "LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\tNo\n***End_of_Header***\t\n"
    for start, part in zip(starts, np.split(X, len(starts)), strict=True):
        header = {"Samples": len(part), "X_Dimension": dimension, "X0": start, "Delta_X": 1 / RATE}
        text += "\t\nChannels\t2\t\t\n" + "".join(f"{k}\t{v}\t{v}\t\n" for k, v in header.items())
        text += "***End_of_Header***\t\t\t\nX_Value\ta\tb\tComment\n"
        text += "".join(f"\t{a}\t{b}\n" for a, b in part)
    path.write_text(text)


def write_uff(path, function=1, binary=0):
    nodes = {"rsp_node": 1, "rsp_dir": 1, "ref_node": 1, "ref_dir": 1}
    kinds = {"abscissa_spec_data_type": 17, "orddenom_spec_data_type": 0, "abscissa_spacing": 1}
    common = {"type": 58, "binary": binary, "func_type": function, "x": TIME, **nodes, **kinds}
    sets = [{**common, "id1": "a", "data": A}, {**common, "id1": "b", "data": B}]
    pyuff.UFF(str(path)).write_sets(sets, "add")


WRITERS = {
    ".csv": lambda path: FRAME.to_csv(path, index=False),
    ".tsv": lambda path: FRAME.to_csv(path, sep="\t"),
    ".txt": lambda path: np.savetxt(path, FRAME, header="time a b"),
    ".xlsx": lambda path: FRAME.to_excel(path),
    ".mat": lambda path: scipy.io.savemat(path, {"a": A, "b": B, "Fs": RATE}, do_compression=True),
    ".wav": write_wav,
    ".flac": lambda path: soundfile.write(path, X, RATE),
    ".npy": lambda path: np.save(path, FRAME),
    ".npz": lambda path: np.savez(path, a=A, b=B, rate=RATE),
    ".h5": write_hdf5,
    ".hdf5": write_hdf5,
    ".parquet": FRAME.to_parquet,
    ".tdms": write_tdms,
    ".lvm": write_lvm,
    ".uff": write_uff,
    ".unv": lambda path: write_uff(path, binary=1),
}


def written(folder, suffix):
    WRITERS[suffix](folder / f"x{suffix}")
    return folder / f"x{suffix}"


def summary(path):
    return [(channel.name, channel.rate) for channel in read_channels(path)]


def mat(folder, **variables):
    scipy.io.savemat(folder / "x.mat", variables)
    return folder / "x.mat"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format(tmp_path, suffix):
    path = written(tmp_path, suffix).rename(tmp_path / f"Pumpe ü泵{suffix.upper()}")
    measurement = read(path, rate=1, channels=[1, 0])
    assert (measurement.rate, measurement.rate_is_stated) == (RATE, True)
    assert measurement.channels == (("1", "0") if suffix in ".wav.flac.npy" else ("b", "a"))
    assert measurement.signal.dtype == np.float32
    np.testing.assert_allclose(measurement.signal, X[:, ::-1], atol=1e-7)
    assert len(read_channels(path)) == 2
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", SUFFIXES[3:])  # Text does not say how long it should be.
def test_cut_off_files_are_refused(tmp_path, suffix):
    path = written(tmp_path, suffix)
    whole = path.read_bytes()
    for length in (3, 50, len(whole) // 3, len(whole) // 2 + 50, len(whole) - 40, len(whole) - 22):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match=rf"x\{suffix} .*cut off"):
            read_channels(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>\n" * 9, bytes(range(256)) * 9])
def test_other_content_is_refused(tmp_path, suffix, content, capfd):
    (path := tmp_path / f"x{suffix}").write_bytes(content)
    with pytest.raises(UserError, match=rf"x\{suffix} " + ("" if content else "is empty")):
        read_channels(path)
    assert capfd.readouterr() == ("", "")


def test_what_is_no_readable_file(tmp_path):
    (tmp_path / "x.mp4").write_text("1")
    for name, cause in [("", "is a folder"), ("y.wav", "does not exist"), ("x.mp4", ".csv, .tsv")]:
        with pytest.raises(UserError, match=cause):
            read_channels(tmp_path / name)


def test_choosing_channels(tmp_path):
    path = tmp_path / "x.csv"
    pd.DataFrame({"Motor X (g)": A, "0": B, "a": -A, "A": -B}).to_csv(path, index=False)
    choices = {" motor x (G) ": A, "Motor X": A, 0: A, "0": B, "2": -A, "a": -A, "A": -B}
    for choice, expected in choices.items():
        np.testing.assert_allclose(read(path, rate=1, channels=[choice]).signal[:, 0], expected)
    for choice in (None, ["fan"], [4], [-1], [""]):
        with pytest.raises(ChannelNeeded, match=r"0 \(Motor X \(g\)\), 1 \(0\), 2 \(a\), 3 \(A\)"):
            read(path, rate=1, channels=choice)


def test_a_name_that_fits_two_channels_is_refused(tmp_path):
    with pytest.raises(ChannelNeeded, match="more than one"):
        read(mat(tmp_path, p={"acc": A}, q={"acc": B}), rate=1, channels=["acc"])


def test_the_rate_is_never_guessed(tmp_path):
    path = mat(tmp_path, X097_DE_time=A, X097RPM=1797)
    with pytest.raises(RateNeeded, match=r"x\.mat does not state its sampling rate"):
        read(path)
    measurement = read(path, rate=12_000)
    assert (measurement.rate, measurement.rate_is_stated) == (12_000, False)
    for rate in (0, -1, np.nan, np.inf):
        with pytest.raises(UserError, match="positive"):
            read(path, rate=rate)


@pytest.mark.parametrize("other", [{"x": B[:99], "fs": RATE}, {"x": B, "fs": 100}])
def test_chosen_channels_must_agree(tmp_path, other):
    with pytest.raises(UserError, match="agree in length and rate"):
        read(mat(tmp_path, p={"x": A, "fs": RATE}, q=other), channels=["p", "q"])


def test_values_that_float32_cannot_hold(tmp_path):
    with pytest.raises(UserError, match="too large"):
        read(mat(tmp_path, x=A * 1e300), rate=1)


NAMED = np.array([("force", A), ("sound", B)], [("Name", object), ("Data", object)])


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"bearing": {"gs": A, "sr": 48_828, "rate": 25, "load": "270"}}, [("bearing.gs", 48_828)]),
        ({"x": A, "rate": 25}, [("x", None)]),
        ({"x": A, "dt": np.float32(1 / 12_000)}, [("x", 12_000)]),
        ({"x": A, "t": (TIME + 3).astype(np.float32)}, [("x", RATE)]),
        ({"x": A, "T": 20 + B, "fs_kHz": 25.6}, [("x", 25_600), ("T", 25_600)]),
        ({"x": X.T, "fs": RATE}, [("x[0]", RATE), ("x[1]", RATE)]),
        ({"x": FRAME.to_numpy()}, [("x[1]", RATE), ("x[2]", RATE)]),
        ({"run": {"Y": NAMED}}, [("run.Y.force.Data", None), ("run.Y.sound.Data", None)]),
        ({"run": {"time": TIME, "signals": {"values": A}}}, [("run.signals.values", RATE)]),
        ({"t": TIME, "x": A, "y": B[:99]}, [("x", RATE), ("y", None)]),
        ({"t": TIME, "x": A, "f": np.arange(99), "H": B[:99], "Z": B[:99] * 1j}, [("x", RATE)]),
        ({"t": TIME, "x": A, "freq": 10 + TIME}, [("x", RATE), ("freq", RATE)]),
        ({"x": np.arange(50)}, [("x", None)]),
        ({"x": A, "info": {"fs": RATE, "rpm": 1800}}, [("x", RATE)]),
        ({"x": A, "other": {"fs": RATE, "y": B}}, [("x", None), ("other.y", RATE)]),
    ],
)
def test_signals_among_variables(tmp_path, variables, expected):
    assert summary(mat(tmp_path, **variables)) == expected


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"z": A + 1j * B, "limits": [3, 1]}, "complex"),
        ({"x": X.reshape(10, 20, 4), "labels": A[:10]}, r"shape \(10, 20, 4\)"),
        ({"freq": np.arange(400) / 2, "level": A}, "frequency-domain"),
        ({"note": "hello", "fs": 100}, "no signal"),
    ],
)
def test_variables_that_are_no_signals(tmp_path, variables, cause):
    with pytest.raises(UserError, match=cause):
        read_channels(mat(tmp_path, **variables))


def test_mat_v73_with_a_struct_and_a_cell(tmp_path):
    with h5py.File(path := tmp_path / "x.mat", "w", userblock_size=512) as file:
        file["run/acc"], file["run/fs"], file["#refs#/a"] = A[None], [[RATE]], B[None]
        file["run/note"] = np.array([[104], [105]], np.uint16)
        file["run/note"].attrs["MATLAB_class"] = np.bytes_("char")
        file.create_dataset("cell", data=[[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert summary(path) == [("cell.0", None), ("run.acc", RATE)]


def test_hdf5_attributes_and_records(tmp_path):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file["a/x"], file["b/x"], file["b/t"], file["c"] = A, B, TIME * 1e3, FRAME.to_records()
        file["a/x"].attrs["Sample Rate"], file["b/t"].attrs["units"] = "2 kHz", "ms"
        file["a/loop"] = file["a"]
    assert summary(path) == [("a/x", 2000), ("b/x", RATE), ("c/a", RATE), ("c/b", RATE)]


def test_hdf5_reads_nothing_outside_itself(tmp_path):
    other = written(tmp_path, ".hdf5")
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file["own"], file["link"] = A, h5py.ExternalLink(other, "/")
        file["soft"] = h5py.SoftLink("/link/a")
    assert summary(path) == [("own", None)]
    with h5py.File(path, "a") as file:
        file.create_dataset("raw", (9,), "u1", external=[(other, 0, 9)])
    with pytest.raises(UserError, match="other files"):
        read_channels(path)


def test_parquet_with_attrs_stamps_and_padding(tmp_path):
    frame = pd.DataFrame({"a": pd.Series(A), "b": pd.Series(B[:99]), "label": "worn"})
    frame.attrs["sample_rate"] = RATE
    frame.to_parquet(path := tmp_path / "x.parquet")
    assert [(len(c.samples), c.rate) for c in read_channels(path)] == [(400, RATE), (99, RATE)]
    stamps = pd.date_range("2024-01-01", periods=400, freq="250us", tz="Europe/Rome")
    pd.DataFrame({"a": A}, stamps).to_parquet(path)
    assert summary(path) == [("a", 4000)]


def test_labview_files_without_timing_or_with_spectra(tmp_path):
    write_tdms(path := tmp_path / "x.tdms", wf_increment=1.0)
    assert summary(path) == [("a", None), ("b", None)]
    write_tdms(path, wf_increment=0.5, wf_xunit_string="Hz")
    write_lvm(tmp_path / "x.lvm", dimension="Frequency")
    write_uff(tmp_path / "x.uff", function=9)
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="frequency-domain"):
            read_channels(path)


def test_lvm_segments_are_joined_only_if_they_follow_on(tmp_path):
    write_lvm(path := tmp_path / "x.lvm", starts=(0, 200 / RATE))
    np.testing.assert_allclose(read(path, channels=["a", "b"]).signal, X)
    write_lvm(path, starts=(0, 5))
    assert [name for name, _ in summary(path)][::2] == ["segment 0/a", "segment 1/a"]


class Touches:
    """Leaves a file behind if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Touches(tmp_path / "touched")])
    lvm = written(tmp_path, ".lvm")
    (tmp_path / "x.lvm.pkl").write_bytes(pickle.dumps(trap))
    np.savez(tmp_path / "x.npz", a=A, settings=trap)
    np.save(tmp_path / "x.npy", trap)
    assert len(read_channels(lvm)) == 2
    assert summary(tmp_path / "x.npz") == [("a", None)]
    with pytest.raises(UserError, match="pickled"):
        read_channels(tmp_path / "x.npy")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_limit_on_samples(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SAMPLES", 700)
    with pytest.raises(UserError, match="past the limit of 700"):
        read_channels(written(tmp_path, suffix))


def test_small_files_that_promise_too_much(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", (10**12,), "f8", chunks=(1000,))

    flac = bytearray(written(tmp_path, ".flac").read_bytes())
    flac[22:26] = b"\xff" * 4  # The low bits of the number of frames.
    (tmp_path / "x.flac").write_bytes(flac)

    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    header = written(tmp_path, ".mat").read_bytes()[:128]
    (tmp_path / "x.mat").write_bytes(header + (struct.pack("<II", 15, len(packed)) + packed) * 2)

    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.getinfo("x.npy").file_size = MAX_BYTES + 1

    with (tmp_path / "x.npy").open("wb") as file:
        about = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, about)

    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["CV1000000"] = 1
    workbook.save(tmp_path / "x.xlsx")

    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="past the limit"):
            read_channels(path)
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="past the limit"):
        read_channels(written(tmp_path, ".csv"))


FORMATS = Path(os.environ.get("JAXFD_DATA", "missing")) / "formats"


@pytest.mark.skipif(not FORMATS.is_dir(), reason="needs $JAXFD_DATA/formats")
def test_files_from_real_instruments():
    for name, expected in json.loads((FORMATS / "expected.json").read_text()).items():
        channels = read_channels(FORMATS / name)
        assert [channel.name for channel in channels] == expected["channels"], name
        # This one gives its step in a field that only its maker uses.
        rate = None if name == "DS2072A-1.csv" else expected["rate"]
        for channel in channels:
            assert len(channel.samples) == expected["n_samples"], name
            assert channel.rate == (rate and pytest.approx(rate, rel=1e-8)), name
        samples = channels[0].samples.astype(float)
        np.testing.assert_allclose(
            [*samples[:3], samples.mean(), samples.std()],
            [*expected["first"], expected["mean"], expected["std"]],
            rtol=1e-6,
            err_msg=name,
        )
