"""`jaxfd data`, which lists the public sets and downloads them."""

import argparse
import json
import textwrap
from pathlib import Path
from typing import Any

from jaxfd.errors import UserError, check_choice


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "data",
        help="list the public data sets, or download one",
        description="Lists the public data sets, with their terms and what to cite.",
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    parser.set_defaults(run=run_list)

    download = parser.add_subparsers(metavar="[download]").add_parser(
        "download",
        prog=f"{parser.prog} download",
        help="fetch a set from its official address",
        description="Fetches a set from its official address. Existing files are never changed.",
        allow_abbrev=False,
    )
    download.add_argument("name", metavar="NAME", help="a set that `jaxfd data` lists")
    download.add_argument("--dir", type=Path, help="the set's folder (default: $JAXFD_DATA/NAME)")
    download.set_defaults(run=run_download)


def run_list(arguments: argparse.Namespace) -> None:
    from jaxfd.data.public.registry import PUBLIC_SETS

    entries = [
        {
            "name": name,
            "title": public.title,
            "terms": public.terms,
            "citation": public.citation,
            "homepage": public.homepage or None,
            "downloadable": bool(public.files),
            "instructions": public.how_to_get(name),
        }
        for name, public in PUBLIC_SETS.items()
    ]
    print(json.dumps(entries, indent=2) if arguments.json else "\n\n".join(map(_describe, entries)))


def run_download(arguments: argparse.Namespace) -> None:
    from jaxfd.data.public.download import download
    from jaxfd.data.public.locations import default_folder
    from jaxfd.data.public.registry import PUBLIC_SETS

    name = arguments.name
    check_choice("The set", name, PUBLIC_SETS)
    if arguments.overrides:
        raise UserError("A download takes no --config keys; choose its folder with --dir.")
    public = PUBLIC_SETS[name]
    if not public.files:
        raise UserError(f"{name} has no official download. {public.how_to_get(name)}")
    folder = arguments.dir.expanduser() if arguments.dir else default_folder(name)
    if folder is None:
        raise UserError(f"Say where {name} should go: pass --dir FOLDER, or set JAXFD_DATA.")

    outcomes = download(public.files, folder)
    counts = "; ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    summary = {"folder": str(folder), "files": outcomes}
    text = f"The files are in {folder}: {counts}.\nTerms: {public.terms}\nCite: {public.citation}"
    print(json.dumps(summary, indent=2) if arguments.json else text)


def _describe(entry: dict[str, Any]) -> str:
    fields = {"Terms": "terms", "Cite": "citation", "Home": "homepage", "Files": "instructions"}
    lines = (
        textwrap.fill(
            entry[key],
            width=100,
            initial_indent=f"  {heading + ':':7}",
            subsequent_indent=" " * 9,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for heading, key in fields.items()
        if entry[key]
    )
    return "\n".join([f"{entry['name']}: {entry['title']}", *lines])
