"""Importing this makes each public set a TFDS builder.

import jaxfd.tfds
import tensorflow_datasets as tfds

recordings = tfds.load("cwru", split="train")
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from ml_collections import ConfigDict

from jaxfd.config import default_config
from jaxfd.data import resampling
from jaxfd.data.public.description import PublicSet
from jaxfd.data.public.locations import default_folder
from jaxfd.data.public.registry import PUBLIC_SETS
from jaxfd.data.public.sensors import split_channels
from jaxfd.data.tensorflow_setup import import_tfds
from jaxfd.errors import UserError
from jaxfd.storage.fingerprints import data_fingerprint, fingerprint
from jaxfd.types import Dataset, Recording, Source

if TYPE_CHECKING:
    import tensorflow_datasets as tfds
else:
    tfds = import_tfds()


class _Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Writes a public set's whole recordings, in order and at one rate, as the split `train`."""

    VERSION = tfds.core.Version("1.0.0")
    public: ClassVar[PublicSet]
    _compared = False

    def is_prepared(self) -> bool:
        # `tfds.load` skips `download_and_prepare` when this is true, and only that method is told
        # the `manual_dir` to compare with.
        return self._compared and super().is_prepared()

    def download_and_prepare(self, *, download_config: Any = None, **options: Any) -> None:
        """Prepares the set from local files, or checks that what is prepared still matches them."""
        download_config = download_config or tfds.download.DownloadConfig()
        reused = super().is_prepared() and not download_config.download_mode.overwrite_dataset
        config = self._data_config()
        if self.public.needs_files:
            config.dir = str(self._folder(download_config.manual_dir) or "")

        if config.dir or not self.public.needs_files:
            self._source = self.public.open(config)
            self._facts = _survey(self._source)
            if reused and self.info.metadata["jaxfd"]["fingerprint"] != self._facts["fingerprint"]:
                raise UserError(
                    f"{self.data_dir} was prepared from other recordings than those of "
                    f"{config.dir or 'this simulator'}. Delete it to prepare them again, or pass "
                    "another data_dir."
                )
        elif not reused:  # Prepared data needs no files, so it can be copied to another machine.
            raise UserError(
                f"Set JAXFD_DATA to a folder that holds {self.name}/, or pass "
                f"DownloadConfig(manual_dir=FOLDER). {self.public.how_to_get(self.name)}"
            )
        super().download_and_prepare(download_config=download_config, **options)
        self._compared = True

    def _data_config(self) -> ConfigDict:
        config = default_config().data
        config.name = self.name
        if self.builder_config:
            config.update_from_flattened_dict(self.public.variants[self.builder_config.name])
        return config

    def _folder(self, manual_dir: Any) -> Path | None:
        """Returns the `manual_dir` if given, or else the first usual folder that exists."""
        if manual_dir:
            given = Path(manual_dir).expanduser()
            return given / self.name if (given / self.name).is_dir() else given
        usual = default_folder(self.name), Path(self.data_dir_root, "downloads/manual", self.name)
        return next((folder for folder in usual if folder and folder.is_dir()), None)

    def _info(self) -> Any:
        features = tfds.features
        channels = len(split_channels(self._data_config().channels)) or 1
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"{self.public.title}. Whole recordings: split them, then cut windows.",
            homepage=self.public.homepage or None,
            citation=self.public.citation,
            license=self.public.terms,
            features=features.FeaturesDict(
                {
                    "signal": features.Tensor(shape=(None, channels), dtype=np.float32),
                    "label": features.ClassLabel(),  # Named when the set is prepared.
                    "rate": features.Scalar(np.float64, doc="Hz, the same throughout the set."),
                    "name": features.Text(doc="The acquisition; keep it on one side of a split."),
                    "start": features.Scalar(np.int64, doc="First sample in the acquisition."),
                    "specimen": features.Text(doc="The physical part; empty if unknown."),
                    "condition": features.Text(doc="The operating condition; empty if unknown."),
                    "rpm": features.Scalar(np.float64, doc="Shaft speed; NaN if unknown."),
                    "orders": features.Tensor(
                        shape=(4,), dtype=np.float64, doc="Inner, outer, ball, cage; or NaN."
                    ),
                }
            ),
            supervised_keys=("signal", "label"),
            disable_shuffling=True,
            metadata=tfds.core.MetadataDict(),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        self.info.features["label"].names = list(self._source.classes)
        self.info.metadata["jaxfd"] = self._facts
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, recording in enumerate(self._source.recordings):
            yield index, _example(resampling.to_lowest_rate(recording, self._facts["rates"]))


def _survey(source: Source) -> dict[str, Any]:
    """Reads a set through, and returns what goes into `info.metadata["jaxfd"]`."""
    rates, parts = set(), []
    for recording in source.recordings:
        rates.add(recording.rate)
        parts.append(data_fingerprint(Dataset(source.classes, (recording,))))
    notes = list(source.notes)
    if resampling.are_mixed(rates):
        notes.append(f"{resampling.describe(rates)}.")
    return {
        "rate": min(rates),
        "rates": sorted(rates),
        "notes": notes,
        "simulated": source.simulated,
        "fingerprint": fingerprint(parts),
    }


def _example(recording: Recording) -> dict[str, Any]:
    return {
        "signal": recording.signal,
        "label": recording.label,
        "rate": float(recording.rate),
        "name": recording.name,
        "start": recording.start,
        "specimen": recording.specimen or "",
        "condition": recording.condition or "",
        "rpm": math.nan if recording.rpm is None else float(recording.rpm),
        "orders": np.array(recording.orders or [math.nan] * 4),
    }


def _register(name: str, public: PublicSet) -> None:
    attributes = {
        "__module__": __name__,
        "__doc__": public.title,
        "name": name,
        "public": public,
        "BUILDER_CONFIGS": [tfds.core.BuilderConfig(name=variant) for variant in public.variants],
        "MANUAL_DOWNLOAD_INSTRUCTIONS": public.how_to_get(name) if public.needs_files else None,
    }
    class_name = name.title().replace("_", "")
    # Defining the class registers it. Worker processes that are sent a builder find it by name.
    globals()[class_name] = type(class_name, (_Builder,), attributes)


for _name, _public in PUBLIC_SETS.items():
    _register(_name, _public)
