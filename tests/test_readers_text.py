"""Tables in text files and workbooks, as people save them."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxfd.data.readers import RateNeeded, read, read_cells, read_channels
from jaxfd.errors import UserError

A, B = np.random.default_rng(0).normal(size=(2, 60)).round(5)
ROWS = [[n / 2000, a, b] for n, (a, b) in enumerate(zip(A.tolist(), B.tolist(), strict=True))]
CLEAN = "time,a,b\n" + "".join(f"{t},{a},{b}\n" for t, a, b in ROWS)
BODY = CLEAN.partition("\n")[2]
COLUMN = "".join(f"{a}\n" for a in A)


def save(folder, text, name="x.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def save_workbook(folder, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(folder / "x.xlsx")
    return folder / "x.xlsx"


def timed(folder, header, times):
    values = np.random.default_rng(1).normal(size=len(times))
    rows = "".join(f"{time},{value:.4f}\n" for time, value in zip(times, values, strict=True))
    return save(folder, (f"{header},a\n" if header else "") + rows)


def assert_clean(path, names=("a", "b")):
    channels = read_channels(path)
    assert [(c.name, c.rate) for c in channels] == [(name, 2000) for name in names]
    np.testing.assert_allclose([c.samples for c in channels], [A, B], rtol=1e-12)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padded quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": '"'
    + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "leading separators": "," + CLEAN.replace("\n", "\n,")[:-1],
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": '\ufeffPumpe 3, "Süd"\nGain,2\n8192\n\n' + CLEAN,
    "title with an open quote": '"Pump 3\n' + CLEAN,
    "comment sign": "# " + CLEAN,
    "comment sign and spaces": "# time (s) a b\n" + BODY.replace(",", " "),
    "unit row": "time,a,b\ns,m/s²,g\n" + BODY,
    "footer": CLEAN + "\nMean,0.1,0.2\nEnd of data\n",
    "label column": CLEAN.replace("\n", ",worn\n"),
    "leading label column": "worn," + CLEAN.replace("\n", "\nworn,")[:-5],
    "index": pd.DataFrame(ROWS, columns=["time", "a", "b"]).to_csv(),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "another encoding": ("Prüfstand\n" + CLEAN).encode("cp1252"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_table_reads_like_the_clean_one(tmp_path, form):
    assert_clean(save(tmp_path, SAVED[form]))


@pytest.mark.parametrize(
    "above", ["", "Pump 3\n", "60\n", "Legend,t,a,b\nData\n", ",0,1,2\n", "0,1,2\n"]
)
def test_columns_without_names(tmp_path, above):
    frame = pd.DataFrame(ROWS).to_csv(header=False, index=above.startswith(","))
    names = ("1", "2") if "0,1" in above else (None, None)
    assert_clean(save(tmp_path, above + frame), names)


@pytest.mark.parametrize("title", ['"Pump 3', '2" pipe,"a', '"a" "b"', '5" "', 'x "a,"b', " "])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_quotes_above_the_table_cost_no_row(tmp_path, title, newline):
    lines = [title, "Notes", '"a","b"', *(f"{n % 7}.5,{n % 5}.25" for n in range(50))]
    (tmp_path / "x.csv").write_bytes(newline.join(lines).encode())
    first, _ = read_channels(tmp_path / "x.csv")
    np.testing.assert_array_equal(first.samples, np.arange(50) % 7 + 0.5)


def test_a_first_row_of_0_and_1_is_kept(tmp_path):
    text = "".join(f"{n / 1000:g},{np.cos(n):g}\n" for n in range(20))
    np.testing.assert_allclose(read(save(tmp_path, text)).signal[:, 0], np.cos(range(20)), 1e-5)


@pytest.mark.parametrize("header", ["", "Acc X\n"])
@pytest.mark.parametrize("mark", ".,")
def test_one_column(tmp_path, header, mark):
    (channel,) = read_channels(save(tmp_path, header + COLUMN.replace(".", mark)))
    assert (channel.name, channel.rate) == (header.strip() or None, None)
    np.testing.assert_allclose(channel.samples, A)


def test_pairs_of_whole_numbers_need_a_header(tmp_path):
    body = "512,498\n507,530\n520,470\n499,501\n"
    with pytest.raises(UserError, match="two columns or one with a decimal comma"):
        read_channels(save(tmp_path, body))
    assert [c.samples[0] for c in read_channels(save(tmp_path, "a,b\n" + body))] == [512, 498]
    assert [c.samples[0] for c in read_channels(save(tmp_path, "a\n" + body))] == [512.498]


def test_nan_is_kept_and_padding_is_not(tmp_path):
    path = save(tmp_path, "a,b,c\n5,2.5,1\n,1.5,3\nNaN,,2\n1,,nan\n")
    a, b, c = (channel.samples for channel in read_channels(path))
    np.testing.assert_array_equal(a, [5, np.nan, np.nan, 1])
    np.testing.assert_array_equal(b, [2.5, 1.5])
    np.testing.assert_array_equal(c, [1, 3, 2, np.nan])


def test_a_spreadsheet_error_is_a_missing_value(tmp_path):
    (channel,) = read_channels(save(tmp_path, "a\n#DIV/0!\n" + COLUMN))
    np.testing.assert_allclose(channel.samples, [np.nan, *A])


def test_nan_in_a_lone_column_from_pandas(tmp_path):
    path = save(tmp_path, pd.DataFrame({"a": [np.nan, 1.5, np.nan, 0.5]}).to_csv(index=False))
    np.testing.assert_array_equal(read_channels(path)[0].samples, [np.nan, 1.5, np.nan, 0.5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(str(A[1]), "ERR"), "'ERR' in line 3"),
        (CLEAN.replace("\n0.0005,", "\n\noops,"), "'oops' in line 4"),
        (CLEAN.replace("\n0.0,", "\nca. 0.0,"), "'ca. 0.0' in line 2"),
        (CLEAN.replace("\n", " g\n"), f"'{B[0]} g' in line 2"),
        ("a;b\n" + "".join(f"0,5;1.{n}00,5\n" for n in range(9)), "'1.000,5' in line 2"),
        (CLEAN + CLEAN, "'time' in line 62"),
        (CLEAN + BODY * 20 + "1,2,3,4\n", "more cells in line 1,262"),
        (CLEAN.replace(f",{B[30]}", ",1,5"), "more cells in line 32"),
        (CLEAN[: CLEAN.rindex(",")], "cut off"),
        ("a\tb\n1,250\t3\n980\t2\n1,100\t4\n", "thousands"),
        ("time,a\n", "no table of numbers"),
        ("<html>Not found</html>", "no table of numbers"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("time", "Frequency (Hz)"), "frequency-domain"),
        (",".join(["0.5"] * 2000), "one sample per row"),
        ("time\n0\n0.001\n0.002\n", "no signal"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=rf"x\.csv .*{cause}"):
        read_channels(save(tmp_path, text))


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("# Sample rate: 25.6 kHz", 25_600),
        ('"Sampling Frequency (Hz)=",12000,', 12_000),
        ("fs=100", 100),
        ("dt [ms];0,05", 20_000),
        ("Sample rate: 25.600 Hz", None),
        ("Sample rate: 25.6", None),
        ("Rate: 30", None),
        ("Shaft frequency: 2500 Hz", None),
        ("fs=1000\nSample rate: 2000", None),
    ],
)
def test_a_rate_above_the_table(tmp_path, line, rate):
    (channel,) = read_channels(save(tmp_path, f"{line}\na\n{COLUMN}"))
    assert (channel.name, channel.rate) == ("a", rate)


def test_a_header_that_contradicts_the_time_column_settles_nothing(tmp_path):
    with pytest.raises(RateNeeded, match="both 1000 Hz and 2000 Hz"):
        read(save(tmp_path, "Sample rate: 1000 Hz\n" + CLEAN), channels=["a"])


N = np.arange(3000)
STAMPS = pd.Timestamp("2024-02-01 23:59:59.5") + pd.to_timedelta(N * 500, "us")


@pytest.mark.parametrize(
    ("header", "times", "rate"),
    [
        ("Time", [f"{t:.6f}" for t in N / 51_200], 51_200),
        ("t", [f"{t:.3f}" for t in N / 12_000], 12_000),
        ("TIME [S]", [f"{t:.3f}" for t in N / 1024], 1024),
        ("time", [f"{t:.5g}" for t in 9.9 + N / 12_000], 12_000),
        ("", [f"{t:.4f}" for t in N / 25_600], 25_600),
        ("time (s)", N / 10, 10),
        ("Zeit [ms]", N / 12, 12_000),
        ("time_ms", N, 1000),
        ("t/µs", N * 50, 20_000),
        ("millis", N * 2, 500),
        ("timestamp", 1.7e9 + N / 100, 100),
        ("timestamp", 1_700_000_000_000 + N * 4, 250),
        ("timestamp", 1_700_000_000_000_000_000 + N * 62_500, 16_000),
        ("when", STAMPS, 2000),
        ("when", STAMPS.strftime("%d %b %Y %H:%M:%S.%f"), 2000),
        ("when", STAMPS.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), 2000),
        ("when", STAMPS.strftime("%d/%m/%Y %H:%M:%S.%f"), 2000),
        ("when", STAMPS.strftime("%H:%M:%S.%f").str[:-3], 2000),
        ("time (s)", (N + np.random.default_rng(0).uniform(-0.2, 0.2, 3000)) / 800, 800),
    ],
)
def test_rate_from_a_time_column(tmp_path, header, times, rate):
    assert read(timed(tmp_path, header, times)).rate == pytest.approx(rate, rel=2e-5)


@pytest.mark.parametrize(
    ("header", "times", "doubt"),
    [
        ("time", N / 12, "unknown unit"),
        ("time", N, "unknown unit"),
        ("time", 45_300 + N / 86_400_000, "in days"),
        ("", N / 12, "unknown unit"),
        ("time (ticks)", N / 1000, "unknown unit 'ticks'"),
        ("time (s)", np.delete(N, 1500) / 1000, "gaps"),
        ("time (s)", np.delete(N, np.s_[100:700]) / 12_000, "gaps"),
        ("", np.delete(N, np.s_[100:700]) / 12_000, "gaps"),
        ("time (s)", N / 12_000 + N // 500, "gaps"),
        ("time (s)", N // 256 * 0.0213, "gaps"),
        ("time (s)", np.where(N < 1000, N, 1.5 * N - 500) / 1000, "uneven"),
        ("time (s)", N % 1000 / 1000, "backwards"),
        ("time (s)", N // 1000, "too coarse"),
        ("sample", N, r"rate\.$"),
        ("", N + 1, r"rate\.$"),
    ],
)
def test_a_doubtful_time_column_is_no_channel_and_gives_no_rate(tmp_path, header, times, doubt):
    path = timed(tmp_path, header, times)
    with pytest.raises(RateNeeded, match=doubt):
        read(path)
    assert read(path, rate=123).rate == 123


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rate=st.floats(100, 100_000),
    length=st.integers(500, 4000),
    digits=st.integers(2, 9),
    start=st.floats(-5, 100),
    lost=st.sampled_from([0, 0, 1, 30, 400]),
)
def test_a_rate_is_right_or_absent(tmp_path_factory, rate, length, digits, start, lost):
    times = start + np.delete(np.arange(length + lost), np.s_[200 : 200 + lost]) / rate
    path = timed(tmp_path_factory.getbasetemp(), "t (s)", [f"{t:.{digits}f}" for t in times])
    (channel,) = read_channels(path)
    if channel.rate or (not lost and 10**-digits < 0.5 / rate):
        # Rounding alone leaves the duration open by one last digit at each end.
        assert channel.rate == pytest.approx(rate, rel=2 * 10**-digits * rate / length + 1e-9)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
    width=st.integers(1, 4),
    style=st.sampled_from(["{:.4f}", "{:e}", "{:+.6g}"]),
    title=st.sampled_from(["", "Run 7 of 12\n", "Date: 2024-01-02, 10:00\n\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_dialect_gives_the_numbers(tmp_path_factory, dialect, width, style, title, newline):
    cells = [[style.format(x) for x in row] for row in np.stack([A, B, A * B, A - B], 1)[:, :width]]
    lines = [dialect[0].join(row).replace(".", dialect[1]) for row in ["pqrw"[:width], *cells]]
    channels = read_channels(save(tmp_path_factory.getbasetemp(), title + newline.join(lines)))
    assert [channel.name for channel in channels] == list("pqrw"[:width])
    np.testing.assert_allclose([c.samples for c in channels], np.array(cells, float).T)


def test_workbook_with_title_units_and_numbers_typed_as_text(tmp_path):
    rows = [[t * 1000, str(a).replace(".", ","), b] for t, a, b in ROWS]
    top = [["Pump 3"], [], ["Time", "a", "b"], ["ms", "g", "g"]]
    table = [*top, *rows[:9], [], *rows[9:], ["Mean", 0, 0]]
    assert_clean(save_workbook(tmp_path, notes=[["Measured by Ann"]], data=table))


def test_workbook_with_two_sheets_and_timestamps(tmp_path):
    start = datetime.datetime(2024, 1, 1)
    stamped = [[start + datetime.timedelta(milliseconds=10 * n), a] for n, a in enumerate(A)]
    path = save_workbook(tmp_path, one=[["when", "a"], *stamped], two=[["a"], *([b] for b in B)])
    assert [(c.name, c.rate) for c in read_channels(path)] == [("one/a", 100), ("two/a", None)]


def test_workbook_names_a_bad_cell(tmp_path):
    path = save_workbook(tmp_path, data=[[], ["t", "a", "b"], *ROWS[:9], [1, "?", 2], *ROWS[9:]])
    with pytest.raises(UserError, match=r"'\?' in row 12 of sheet 'data'"):
        read_channels(path)


@pytest.mark.parametrize("separator", ",;\t")
def test_cells(tmp_path, separator):
    rows = [["Pumps, 2024"], [], ["file", "label"], ["a, b;c.wav", " wörn "], ["", ""], ["7", "ok"]]
    text = "\ufeff" + "\r\n".join(separator.join(f'"{cell}"' for cell in row) for row in rows)
    expected = [["Pumps, 2024"], ["file", "label"], ["a, b;c.wav", "wörn"], ["7", "ok"]]
    assert read_cells(save(tmp_path, text)) == expected


def test_cells_of_a_workbook(tmp_path):
    path = save_workbook(tmp_path, list=[["file", "rate"], [], ["a.wav", 12000], ["b.wav", 0.5]])
    assert read_cells(path) == [["file", "rate"], ["a.wav", "12000"], ["b.wav", "0.5"]]


def test_cells_are_never_garbled(tmp_path):
    with pytest.raises(UserError, match="not UTF-8"):
        read_cells(save(tmp_path, "file,label\na.wav,wörn\n".encode("cp1252")))
