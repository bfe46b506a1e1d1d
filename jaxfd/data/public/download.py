"""Fetches a set's official files. Nothing else in the package uses the network."""

import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from tqdm import tqdm

from jaxfd.data.public.description import RemoteFile
from jaxfd.errors import UserError

_CHUNK = 2**18
_LARGEST_UNKNOWN = 2**30  # Bytes, for a file whose size is not known; CWRU's are about 2**24.


class _FileError(Exception):
    """What is wrong with one file. The others may still be fine."""


def download(files: Sequence[RemoteFile], folder: Path, *, timeout: float = 30.0) -> Counter[str]:
    """Fetches the files that `folder` lacks. Each appears whole and checked, or not at all.

    Args:
        files: What the folder should hold.
        folder: It is made if need be. No file in it is ever changed or removed.
        timeout: Seconds that the server may stay silent.

    Returns:
        How many files had each outcome, in words.

    Raises:
        UserError: At once if the connection fails. For a wrong file, after trying the others.
    """
    outcomes: Counter[str] = Counter()
    problems = []
    for number, file in enumerate(files, 1):
        path = folder / file.path
        try:
            if os.path.lexists(path):
                outcome = _check_existing(file, path)
            else:
                outcome = _fetch(file, path, f"{number}/{len(files)} {path.name}", timeout)
            outcomes[outcome] += 1
        except _FileError as error:
            problems.append(str(error))
        except (OSError, HTTPException) as error:
            problems.append(f"Stopped at {path}, from {file.url}: {error}.")
            break
    if problems:
        done = f"{outcomes.total()} of {len(files)} files are in place in {folder}."
        raise UserError("\n".join([done, *problems, "The same command goes on from here."]))
    return outcomes


def _check_existing(file: RemoteFile, path: Path) -> str:
    if not path.is_file() or _mismatch(file, path):
        raise _FileError(f"{path} is not the official file, and was left alone. Move it away.")
    return "already there and checked" if file.sha256 else "already there, with no hash to check"


def _fetch(file: RemoteFile, path: Path, title: str, timeout: float) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=path.parent) as scratch:
        partial = Path(scratch, "partial")
        try:
            with urlopen(file.url, timeout=timeout) as response:
                problem = _save(response, file, partial, title) or _mismatch(file, partial)
        except HTTPError as error:
            error.close()
            problem = f"the server answered {error.code} {error.reason}"
        if problem:
            raise _FileError(f"{file.url} was not saved: {problem}.")
        if os.path.lexists(path):  # It appeared during the download.
            return _check_existing(file, path)
        partial.rename(path)
    return "downloaded and checked" if file.sha256 else "downloaded, with no hash to check"


def _save(response: HTTPResponse, file: RemoteFile, path: Path, title: str) -> str | None:
    """Writes the response's body to `path`. Returns what is wrong with it, if anything."""
    announced, limit = response.length, file.size or _LARGEST_UNKNOWN
    # Error and sign-in pages often come with status 200, and not always as text/html.
    if response.peek(_CHUNK).lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")) or (
        response.headers.get_content_type() == "text/html" and not file.sha256
    ):
        return "the server sent a web page"
    if announced is None and not response.chunked and not file.sha256:
        return "the server gave no length, so a cut-off would go unseen"

    progress = tqdm(desc=title, total=announced or file.size, unit="B", unit_scale=True)
    with path.open("wb") as output, progress:
        while chunk := response.read(_CHUNK):
            progress.update(output.write(chunk))
            if output.tell() > limit:
                return f"it has more than the {limit:,} bytes expected"
        output.flush()
        os.fsync(output.fileno())
    size = path.stat().st_size
    if announced is not None and size < announced:
        return f"it was cut off after {size:,} of {announced:,} bytes"
    return None if size else "it is empty"


def _mismatch(file: RemoteFile, path: Path) -> str | None:
    """Returns how `path` differs from what is known of the official file, if it does."""
    if file.size not in (None, size := path.stat().st_size):
        return f"it has {size:,} bytes, not {file.size:,}"
    if file.sha256:
        with path.open("rb") as data:
            found = hashlib.file_digest(data, "sha256").hexdigest()
        if found != file.sha256:
            return f"its SHA-256 is {found}, not {file.sha256}"
    return None
