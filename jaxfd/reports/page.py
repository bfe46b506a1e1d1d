"""A report's files: one page that needs no other file, and its tables and figures."""

import base64
from typing import Any

import jinja2

from jaxfd.errors import printable
from jaxfd.reports.plots import figure_files, lacks_glyphs, names_as_text
from jaxfd.reports.sections import Plot, sections
from jaxfd.reports.study import Study, sources
from jaxfd.reports.tables import Table, table_files

PAGE = "index.html"


@names_as_text()
def report_files(study: Study) -> dict[str, bytes]:
    """Returns the files by name. The page is last, so that its links work once it is written."""
    content = sections(study)
    files: dict[str, bytes] = {}
    images = {}
    for block in (block for blocks in content.values() for block in blocks):
        if isinstance(block, Table):
            files |= table_files(block)
        elif isinstance(block, Plot):
            drawn = figure_files(block.figure)
            images[block.name] = base64.b64encode(drawn.pop("svg")).decode()
            files |= {f"{block.name}.{suffix}": file for suffix, file in drawn.items()}

    names = {name for run in study.runs for name in (run.name, *run.classes)}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxfd.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=_visible,
    )
    page = templates.get_template("page.html").render(
        study=study,
        sources=sources(study.runs),
        sections=content,
        images=images,
        lacks_glyphs=lacks_glyphs("".join(names)),
        kind=lambda block: type(block).__name__,
    )
    return files | {PAGE: page.encode()}


def _visible(value: Any) -> Any:
    return printable(value) if type(value) is str and not value.isprintable() else value
