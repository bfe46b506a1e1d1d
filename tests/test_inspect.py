"""`jaxfd inspect`, as a user runs it."""

import json
import statistics
import subprocess
import sys

import numpy as np
import pytest
import scipy.io.wavfile

from jaxfd.cli import main
from jaxfd.reports.signal_plots import signal_figure

A = [0.5, -1.5, 2.0, 0.25]


@pytest.fixture
def table(tmp_path):
    rows = "".join(f"{a},{b}\n" for a, b in zip(A, [1, "NaN", 0, 3], strict=True))
    (tmp_path / "x.csv").write_text("a,$\\b$\x1b[2J泵\n" + rows, encoding="utf-8")
    return str(tmp_path / "x.csv")


def test_json_is_valid_and_alone(table, capsys):
    assert main(["inspect", table, "--json"]) == 0
    out, err = capsys.readouterr()
    first, second = json.loads(out, parse_constant=pytest.fail)["channels"]
    mean, std = statistics.mean(A), pytest.approx(statistics.pstdev(A))
    assert first == {"name": "a", "n_samples": 4, "rate": None, "mean": mean, "std": std}
    assert (second["mean"], second["std"]) == (None, None)
    assert "NaN" in err


def test_table_spells_out_control_characters(table, capsys):
    assert main(["inspect", table, "--rate", "8", "--channel", "1"]) == 0
    row = capsys.readouterr().out.splitlines()[1]
    assert row.split() == ["1", "$\\b$\\x1b[2J泵", "4", "8", "0.5", "-", "-"]


def test_a_stated_rate_wins(tmp_path, capsys):
    scipy.io.wavfile.write(tmp_path / "x.wav", 8000, np.float32(A))
    assert main(["inspect", str(tmp_path / "x.wav"), "--json", "--rate", "100"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["channels"][0]["rate"] == 8000
    assert "--rate is not used" in err


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--plot", "x.png"], "--channel"),
        (["--channel", "c"], "0 (a)"),
        (["--plot", "x.png", "--channel", "a"], "--rate"),
        (["--plot", "x.csv"], ".png"),
    ],
)
def test_errors_say_what_to_do(table, flags, advice, capsys):
    assert main(["inspect", table, *flags]) == 1
    out, err = capsys.readouterr()
    assert not out
    assert advice in err


@pytest.mark.parametrize("rate", ["0", "nan", "fast"])
def test_a_rate_must_be_positive(table, rate):
    with pytest.raises(SystemExit):
        main(["inspect", table, "--rate", rate])


@pytest.mark.filterwarnings("error")
def test_plot_of_an_awkward_channel(table, tmp_path):
    out = tmp_path / "x.png"
    assert main(["inspect", table, "--plot", str(out), "--rate", "8", "--channel", "1"]) == 0
    assert out.read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("signal", [np.ones(1), np.zeros(50), np.full(9, np.nan)])
def test_degenerate_signals_can_be_drawn(signal):
    titles = [axes.get_title() for axes in signal_figure(signal, 100, "x").axes]
    assert titles == ["Waveform", "Spectrum", "Spectrogram", "Envelope spectrum"]


def test_a_long_waveform_keeps_a_lone_impact():
    signal = np.zeros(100_000, np.float32)
    signal[12_345] = 7
    assert signal_figure(signal, 10_000, "x").axes[0].lines[0].get_ydata().max() == 7


@pytest.mark.parametrize("command", ["--help", "inspect x.wav", "inspect x.csv"])
def test_only_the_needed_libraries_are_imported(tmp_path, table, command):
    scipy.io.wavfile.write(tmp_path / "x.wav", 8000, np.float32(A))
    program = (
        "import atexit, sys; from jaxfd.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); sys.exit(main())"
    )
    arguments = [sys.executable, "-c", program, *command.split()]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, check=True)
    slow = {"jax", "tensorflow", "matplotlib", "scipy", "h5py", "nptdms", "pandas", "soundfile"}
    needed = {"wav": {"soundfile"}, "csv": {"pandas"}}.get(command[-3:], set())
    assert slow & set(done.stdout.splitlines()[-1].decode().split()) == needed
