"""TensorBoard event files."""

import io
import textwrap
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import metadata, plugin_data_pb2
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter


class Events:
    """Writes each event through at once, so that a kill loses none.

    The ready-made writers queue events, and take seconds to import TensorFlow or PyTorch.

    Args:
        path: The folder that TensorBoard shows as one run.
        after_step: Where training starts or resumes. TensorBoard drops earlier attempts' events
            past that step, so the curves show each step once.
    """

    def __init__(self, path: Path, after_step: int | None = None) -> None:
        path.mkdir(parents=True, exist_ok=True)
        # TensorBoard reads a folder's files in the order of their names.
        self._writer = RecordWriter((path / f"events.out.tfevents.{time.time_ns()}").open("xb"))
        self._write(0, file_version="brain.Event:2")
        if after_step is not None:
            self._write(after_step + 1, session_log=SessionLog(status=SessionLog.START))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def scalars(self, section: str, values: Mapping[str, Any], step: int) -> None:
        entries = [
            Summary.Value(tag=f"{section}/{name}", simple_value=float(value))
            for name, value in values.items()
        ]
        self._write(step, summary=Summary(value=entries))

    def text(self, tag: str, text: str) -> None:
        """Shows `text` as a code block, so that none of it is read as Markdown."""
        self._write(0, summary=text_pb(tag, textwrap.indent(text, "    ")))

    def hparams(self, group: str, values: Mapping[str, Any]) -> None:
        """Lists this folder in the HParams tab, which averages the folders of one `group`.

        No experiment is declared, since the first that TensorBoard found would hide the keys of
        all others. It then takes the keys and the scalars that it finds.
        """
        content = plugin_data_pb2.HParamsPluginData()
        content.session_start_info.group_name = group
        for key, value in values.items():
            kind = {bool: "bool_value", str: "string_value"}.get(type(value), "number_value")
            setattr(content.session_start_info.hparams[key], kind, value)
        entry = Summary.Value(
            tag=metadata.SESSION_START_INFO_TAG,
            metadata=metadata.create_summary_metadata(content),
            tensor=metadata.NULL_TENSOR,
        )
        self._write(0, summary=Summary(value=[entry]))

    def image(self, tag: str, png: bytes, step: int) -> None:
        width, height = Image.open(io.BytesIO(png)).size
        image = Summary.Image(width=width, height=height, encoded_image_string=png)
        self._write(step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())
        self._writer.flush()
