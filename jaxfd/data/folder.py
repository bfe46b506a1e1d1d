"""A user's own recordings: a subfolder for each class, or a manifest."""

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ml_collections import ConfigDict
from tqdm import tqdm

from jaxfd.data import readers
from jaxfd.data.manifest import UNLABELLED, Entry, read_manifest
from jaxfd.data.names import natural, spelling
from jaxfd.data.public.sensors import split_channels
from jaxfd.errors import Problems, UserError, some
from jaxfd.types import Recording, Source

MAX_FILES = 200_000
MAX_CLASSES = 1_000

_MANIFESTS = ("manifest", "labels")
_PARTS = ("train", "training", "val", "valid", "validation", "test", "testing")
_SYSTEM_NAMES = ("__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "__pycache__")
_PROSE = re.compile(r"(read[ _-]?me|licen[cs]e|notes?|info|description)(\.txt)", re.IGNORECASE)


class Listing(NamedTuple):
    root: Path
    entries: list[Entry]
    notes: list[str]


def open_folder(config: ConfigDict) -> Source:
    """Lists the recordings under `data.dir`, or else `data.source`. `config` is `data`."""
    if not (location := config.dir or config.source):
        raise UserError("data.name=folder needs --config.data.dir=FOLDER.")
    root, entries, notes = list_folder(location)
    classes = tuple(sorted({entry.label for entry in entries}, key=natural))
    if not 1 <= len(classes) <= MAX_CLASSES:
        raise UserError(
            f"Training needs 1 to {MAX_CLASSES:,} classes, but {location} has "
            f"{len(classes):,}{f' ({some(classes)})' if classes else ''}. Give each class a "
            "subfolder, or list the files in a manifest.csv with the columns file and label. "
            + " ".join(notes)
        )
    return Source(classes, read_entries(root, entries, config), notes=tuple(notes))


def exists(location: str) -> bool:
    return os.path.exists(os.path.expanduser(location))


def list_folder(location: str, source_classes: Sequence[str] = ()) -> Listing:
    """Lists a folder or a manifest.

    With `source_classes` it is a target's, whose manifest needs no labels, and whose subfolders
    are classes only if one is named like one of those.
    """
    if not exists(location):
        raise UserError(f"There is no folder or manifest {location}.")
    path = Path(location).expanduser()
    if manifest := find_manifest(path):
        listing = _from_manifest(manifest, ("file",) if source_classes else ("file", "label"))
    elif source_classes and not _has_class_folder(path, source_classes):
        listing = list_unlabelled(path)
    else:
        listing = _from_subfolders(path)
    if len(listing.entries) > MAX_FILES:
        raise UserError(f"{manifest} lists more than the limit of {MAX_FILES:,} recordings.")
    # Sorted, since neighbouring numbers are often alike and a split keeps neighbours together.
    entries = sorted(_one_spelling(listing.entries), key=lambda entry: natural(entry.file))
    return listing._replace(entries=entries)


def find_manifest(folder: Path) -> Path | None:
    """Returns a folder's manifest, if it has one. A file is its own."""
    if not folder.is_dir():
        return folder
    names = {stem + suffix for stem in _MANIFESTS for suffix in readers.TABLE_SUFFIXES}
    names.remove("labels.txt")  # Usually a bare list of the classes.
    found = sorted(name for name in os.listdir(folder) if name.lower() in names)
    if len(found) > 1:
        raise UserError(f"{folder} has {' and '.join(found)}; give the path of the one to use.")
    return folder / found[0] if found else None


def _from_manifest(manifest: Path, required: Sequence[str]) -> Listing:
    """Returns entries whose files exist, under the names that they have on disk."""
    root = manifest.parent
    entries, unused = read_manifest(manifest, required)
    paths = [Path(os.path.normpath(entry.file)).as_posix() for entry in entries]
    on_disk = _walk(root)
    # Windows and macOS ignore letter case, so their manifests may differ from the disk.
    alike: dict[str, list[str]] = {}
    for name in on_disk:
        alike.setdefault(spelling(name), []).append(name)
    found = [[p] if (root / p).is_file() else alike.get(spelling(p), []) for p in paths]
    if absent := [path for path, names in zip(paths, found, strict=True) if len(names) != 1]:
        raise Problems([f"{path} is in {manifest.name}, but not in {root}." for path in absent])
    paths = [names[0] for names in found]

    notes = [f"Columns of {manifest.name} that were not used: {some(unused)}."] if unused else []
    listed = {spelling(os.path.relpath(root / path, root)) for path in (*paths, manifest.name)}
    if omitted := [
        n for n in on_disk if _readable(n) and spelling(os.path.normpath(n)) not in listed
    ]:
        notes.append(f"Left out, as {manifest.name} does not list them: {some(omitted)}.")
    entries = [entry._replace(file=path) for entry, path in zip(entries, paths, strict=True)]
    return Listing(root, entries, notes)


def _from_subfolders(root: Path) -> Listing:
    entries, strays = [], []
    for name in _walk(root):
        path = Path(name)
        if _readable(name) and len(path.parts) > 1:
            entries.append(Entry(name, label=path.parts[0]))
        else:
            strays.append(name)
    notes = [f"Left out, as no recording in a class's folder: {some(strays)}."] if strays else []
    used = {entry.label for entry in entries}
    if len(parts := sorted(name for name in used if name.lower() in _PARTS)) > 1:
        raise UserError(
            f"The folders {', '.join(parts)} in {root} look like parts of a split, not classes. "
            "jaxfd makes its own split: give each class one subfolder, or write a manifest."
        )
    if empty := [
        one.name for one in _contents(root) if os.path.isdir(one) and one.name not in used
    ]:
        notes.append(f"Folders without recordings, which are no classes: {some(empty)}.")
    return Listing(root, entries, notes)


def _has_class_folder(root: Path, classes: Sequence[str]) -> bool:
    folders = {spelling(one.name) for one in _contents(root) if os.path.isdir(one)}
    return not folders.isdisjoint(map(spelling, classes))


def list_unlabelled(root: Path) -> Listing:
    """Lists the recordings at any depth, with no regard to classes or a manifest."""
    names = _walk(root)
    strays = [name for name in names if not _readable(name)]
    notes = [f"Left out, as no recording: {some(strays)}."] if strays else []
    return Listing(root, [Entry(name, UNLABELLED) for name in names if _readable(name)], notes)


def _readable(name: str) -> bool:
    return name.lower().endswith(readers.SUFFIXES) and not _PROSE.fullmatch(Path(name).name)


def _walk(root: Path) -> list[str]:
    """Lists the files at any depth, relative to `root`. Links are followed, but not in circles."""
    names: list[str] = []
    pending, seen = [(root, frozenset({root.resolve()}))], 0
    while pending:
        folder, ancestors = pending.pop()
        contents = _contents(folder)
        if (seen := seen + len(contents)) > MAX_FILES:
            raise UserError(f"{root} holds more than the limit of {MAX_FILES:,} files and folders.")
        for one in contents:
            path = Path(one.path)
            if not os.path.isdir(path):
                names.append(path.relative_to(root).as_posix())
            elif path.resolve() not in ancestors:
                pending.append((path, ancestors | {path.resolve()}))
    return sorted(names)


def _contents(folder: Path) -> list[os.DirEntry[str]]:
    """Lists a folder, less hidden files, the system's own, and the runs that jaxfd wrote."""
    return [
        one
        for one in sorted(os.scandir(folder), key=lambda one: one.name)
        if not one.name.startswith((".", "~$"))
        and one.name.lower() not in _SYSTEM_NAMES
        and not all(os.path.isfile(f"{one.path}/{name}") for name in ("run.json", "split.json"))
    ]


def _one_spelling(entries: list[Entry]) -> list[Entry]:
    """Gives names that differ only in case or space their commonest spelling."""
    for field in ("label", "specimen", "condition"):
        counts = Counter(name for entry in entries if (name := getattr(entry, field)))
        usual = {spelling(name): name for name in sorted(counts, key=lambda n: (counts[n], n))}
        renamed = {name: " ".join(usual[spelling(name)].split()) for name in counts}
        renamed[UNLABELLED] = UNLABELLED
        entries = [e._replace(**{field: renamed.get(getattr(e, field))}) for e in entries]  # type: ignore[arg-type]
    return entries


def read_entries(root: Path, entries: Sequence[Entry], config: ConfigDict) -> Iterator[Recording]:
    """Yields every recording that can be read, and only then raises for the others."""
    problems = []
    # Copies that are read through other channels have other samples, so only their bytes tell.
    by_content = len({entry.channel for entry in entries if entry.label != UNLABELLED}) > 1
    names: dict[bytes, str] = {}
    for entry in tqdm(entries, "Reading", unit=" files", delay=2, leave=False, disable=None):
        try:
            recording = _recording(root, entry, config)
            if by_content:
                with (root / entry.file).open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").digest()
                recording = replace(recording, name=names.setdefault(digest, entry.file))
            yield recording
        except readers.RateNeeded as error:
            problems.append(f"{error} Give it with --config.data.rate or a manifest.")
        except readers.ChannelNeeded as error:
            problems.append(f"{error} Choose with --config.data.channels or a manifest.")
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise Problems(problems)


def _recording(root: Path, entry: Entry, config: ConfigDict) -> Recording:
    channels = split_channels(entry.channel or config.channels)
    found = readers.read(
        root / entry.file, rate=entry.rate or config.rate or None, channels=channels
    )
    if entry.rate and not math.isclose(entry.rate, found.rate, rel_tol=0.01):
        raise UserError(
            f"{entry.file} states {found.rate:,.8g} Hz, but the manifest says {entry.rate:,.8g} Hz."
        )
    return Recording(
        entry.file,
        found.signal,
        found.rate,
        entry.label,
        entry.specimen,
        entry.condition,
        entry.rpm,
    )
