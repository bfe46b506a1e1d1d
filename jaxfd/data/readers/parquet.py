"""Parquet, through pyarrow."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jaxfd.data.readers.channel import Channel
from jaxfd.data.readers.limits import check_bytes, check_samples
from jaxfd.data.readers.rates import names_rate
from jaxfd.data.readers.variables import Variable, to_channels


def read_channels(path: Path) -> list[Channel]:
    with pq.ParquetFile(path) as file:
        schema, about = file.schema_arrow, file.metadata
        wanted = [field.name for field in schema if _is_wanted(field.type)]
        check_samples(about.num_rows * len(wanted))
        check_bytes(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)))
        table = file.read(wanted)
    columns = (
        Variable(name, _values(column), column=n)
        for n, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True))
    )
    return to_channels([*_settings(schema.metadata or {}), *columns])


def _is_wanted(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_integer, types.is_floating, types.is_timestamp, types.is_duration)
    return any(test(kind) for test in tests)


def _values(column: pa.ChunkedArray) -> np.ndarray:
    """Nulls become NaN, except those that pad the end of a shorter column."""
    if column.null_count:
        filled = np.flatnonzero(column.is_valid().to_numpy())
        column = column[: filled[-1] + 1 if len(filled) else 0]
    return column.to_numpy()


def _settings(metadata: dict[bytes, bytes]) -> Iterator[Variable]:
    """Yields what states a rate in the file's metadata, or in the `attrs` that pandas saved."""
    texts = {k.decode(errors="replace"): v.decode(errors="replace") for k, v in metadata.items()}
    for name, value in (texts | json.loads(texts.get("PANDAS_ATTRS", "{}"))).items():
        if names_rate(name) and isinstance(value, str | int | float):
            yield Variable(name, np.asarray(value))
