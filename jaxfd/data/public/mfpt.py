"""The test rig's bearings from the Society for Machinery Failure Prevention Technology."""

from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.public.description import PublicSet
from jaxfd.data.public.lazy import Lazy
from jaxfd.data.public.locations import find_files, note_missing, public_folder
from jaxfd.data.public.matlab import load_variables
from jaxfd.data.public.sensors import choose_sensors
from jaxfd.dsp.orders import fault_orders
from jaxfd.errors import UserError
from jaxfd.types import Recording, Source

_CLASSES = ("normal", "inner", "outer")
_ORDERS = fault_orders(balls=8, ball_diameter=0.235, pitch_diameter=1.245)  # Inches.
# The `vload` files rise in load. The others are all at 270 lb, and at twice their rate.
_LABELS = {
    f"{stem}_{number}.mat": label
    for stem, label, count in (
        ("baseline", "normal", 3),
        ("InnerRaceFault_vload", "inner", 7),
        ("OuterRaceFault_vload", "outer", 7),
        ("OuterRaceFault", "outer", 3),
    )
    for number in range(1, count + 1)
}
_NOTE = "The healthy bearing was recorded at one load only, and at twice the inner fault's rate."


def load(config: ConfigDict) -> Source:
    """Opens the set, without its three field recordings. `config` is the `data` section."""
    channels = choose_sensors(config.channels, ("gs",))
    folder = public_folder(config)
    paths = find_files(folder, _LABELS)
    notes = note_missing(folder, _LABELS, paths)
    recordings = Lazy(lambda: (_read(name, path, channels) for name, path in paths.items()))
    return Source(_CLASSES, recordings, notes=(*notes, _NOTE))


def _read(name: str, path: Path, channels: list[int]) -> Recording:
    # The fields' order varies between files, as do their types.
    bearing = load_variables(path).get("bearing")
    fields = bearing if isinstance(bearing, dict) else {}
    signal, rate = np.asarray(fields.get("gs")), _number(fields.get("sr"))
    if signal.ndim != 1 or signal.dtype.kind not in "fiu" or rate is None or rate <= 0:
        raise UserError(
            f"{path} should hold a struct `bearing` with the signal in `gs` and its rate in `sr`."
        )
    load, shaft_hz = _number(fields.get("load")), _number(fields.get("rate"))
    return Recording(
        name=name,
        signal=signal.astype(np.float32)[:, None].take(channels, axis=1),
        rate=rate,
        label=_LABELS[name],
        condition=None if load is None else f"{load:g}",
        rpm=60 * shaft_hz if shaft_hz else None,
        orders=_ORDERS,
    )


def _number(field: Any) -> float | None:
    """Returns a field that is stored as an integer, a float or text, or None if it is no number."""
    try:
        number = float(field)
    except (TypeError, ValueError):
        return None
    return number if np.isfinite(number) else None


SET = PublicSet(
    title="Society for Machinery Failure Prevention Technology: bearings under varied loads",
    terms="CC BY-NC-SA 4.0: no commercial use.",
    citation="Bechhoefer (2013), MFPT bearing fault data sets.",
    homepage="https://www.mfpt.org/fault-data-sets/",
    open=load,
    instructions=(
        "Its page, https://www.mfpt.org/fault-data-sets/, is reported gone. Unpack a copy of the "
        "archive, which holds baseline_1.mat, InnerRaceFault_vload_1.mat and so on."
    ),
)
