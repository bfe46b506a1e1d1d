"""Tables in each form, and the rules for writing a report's folder."""

import csv
import html
import io
import re
from concurrent.futures import ThreadPoolExecutor

import markdown
import pytest
from test_report_folders import NAMES

from jaxfd.errors import UserError, printable
from jaxfd.reports import output
from jaxfd.reports.output import write_files
from jaxfd.reports.tables import Column, Table, table_files


def written(names, suffix):
    columns = [Column("=Name"), Column("Score", "{:.1f}".format)]
    table = Table("t", "On <b>$pump_1$</b>", columns, [[name, -0.5] for name in names], {0})
    return table_files(table)[f"t.{suffix}"].decode("utf-8-sig")


def test_csv_has_no_formulas_but_keeps_negative_numbers():
    names = ["=1+1", "+1", "-1", "@a", "  =1", "\t=1", 'a",b', "内圈"]
    rows = list(csv.reader(io.StringIO(written(names, "csv")), quoting=csv.QUOTE_NONNUMERIC))
    expected = ["'=1+1", "'+1", "'-1", "'@a", "'  =1", "\\t=1", 'a",b', "内圈"]
    assert rows == [["'=Name", "Score"], *([name, -0.5] for name in expected)]


def test_markdown_renders_to_the_names():
    names = [*NAMES, "![a](b)", "`c`", "&amp;", "a\\|b", "~~d~~"]
    page = markdown.markdown(written(names, "md"), extensions=["tables"])
    cells = re.findall("<td>(.*)</td>", page.replace("<strong>", "").replace("</strong>", ""))
    assert not any("<" in cell for cell in cells)
    assert [*map(html.unescape, cells)] == [*map(printable, names)]


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("$x_1$ & 50%", r"\$x\_1\$ \& 50\%"),
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
        ("[1] a---b", "{[}1{]} a-{}-{}-b"),
        ("<a|b>", r"\textless{}a\textbar{}b\textgreater{}"),
        ("a\n#^", r"a\textbackslash{}n\#\textasciicircum{}"),
    ],
)
def test_latex_escapes(name, latex):
    assert f"\n{latex} & -0.5 \\\\\n" in written(["first", name], "tex")


def test_a_long_latex_table_breaks_across_pages():
    latex = written([f"row{n}" for n in range(100)], "tex")
    assert re.findall(r"row(\d+)", latex) == [*map(str, range(100))]
    assert latex.count(r"\begin{tabular}") == latex.count("pump") == 3


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_report_replaces_its_own_files_and_leaves_the_rest(tmp_path):
    (tmp_path / "mine").write_bytes(b"mine")
    write_files(tmp_path, {"kept": b"1", "stale": b"1", "edited": b"1"})
    (tmp_path / "edited").write_bytes(b"by hand")
    write_files(tmp_path, {"kept": b"2"})
    assert contents(tmp_path) == {"mine": b"mine", "kept": b"2", "edited": b"by hand"}


@pytest.mark.parametrize("name", ["mine", "edited"])
def test_nothing_changes_if_a_file_is_in_the_way(tmp_path, name):
    write_files(tmp_path, {"kept": b"1", "edited": b"1"})
    (tmp_path / name).write_bytes(b"by hand")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=f"{name} was not written by a report"):
        write_files(tmp_path, {"kept": b"2", name: b"2"})
    assert contents(tmp_path) == before


def test_a_report_that_was_stopped_is_written_over(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": b"1", "b": b"1"})
    replacing = output.replacing
    with monkeypatch.context() as patch:
        patch.setattr(output, "replacing", lambda path: replacing(path) if path.name == "a" else 0)
        with pytest.raises(TypeError):
            write_files(tmp_path, {"a": b"2", "b": b"2"})
    assert contents(tmp_path) == {"a": b"2", "b": b"1"}
    write_files(tmp_path, {"a": b"3", "b": b"3"})
    assert contents(tmp_path) == {"a": b"3", "b": b"3"}


def test_reports_at_once_leave_one_whole(tmp_path):
    reports = [{name: bytes([n]) for name in ("a", "b", "c", f"own{n}")} for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda files: write_files(tmp_path, files), reports))
    assert contents(tmp_path) in reports
