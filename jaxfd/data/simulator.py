"""A physics simulator of rolling bearings.

A local flaw strikes at its fault order, and each impact rings the housing's resonances, as in
the model of McFadden and Smith (1984). Every specimen has its own resonances, shaft harmonics,
noise and sensor gain, drawn alike for all classes, so that only the impacts tell a class.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.public.lazy import Lazy
from jaxfd.dsp.orders import BEARING_6205
from jaxfd.errors import UserError
from jaxfd.types import FaultOrders, Recording, Source

CLASSES = ("normal", "inner", "outer", "ball")
RATE = 12_000.0
SPEEDS = (1650, 1800, 1950)  # rpm
LOADS = (0.5, 1.0)  # Fractions of full load.
MAX_SECONDS = 40_000  # In all recordings together: about 2 GB.

_RUN_UP = 512  # Samples simulated and dropped, so that a recording starts with the housing ringing.


@dataclass(frozen=True)
class Specimen:
    """One bearing in its housing."""

    fault: str
    orders: FaultOrders
    resonances: np.ndarray  # [modes], Hz
    damping: np.ndarray  # [modes], fractions of critical damping
    coupling: np.ndarray  # [modes], how strongly each mode reaches the sensor
    harmonics: np.ndarray  # [harmonics], amplitudes at 1, 2, ... times the shaft speed
    severity: float  # RMS of the impacts at full load, relative to the rolling noise
    slip: float  # Relative deviation of the time between impacts
    sensor_noise: float  # RMS, relative to the rolling noise
    gain: float


def load(config: ConfigDict) -> Source:
    """Simulates each specimen at every speed and load. `config` is the `data` section."""
    specimens, seconds = config.simulated.specimens, config.simulated.seconds
    if config.channels:
        raise UserError("The simulator has one sensor; leave data.channels empty.")
    total = len(CLASSES) * specimens * len(SPEEDS) * len(LOADS) * seconds
    if total > MAX_SECONDS:
        raise UserError(
            f"data.simulated asks for {total:,.0f} s of signal; the limit is {MAX_SECONDS:,} s."
        )
    seed = config.simulated.seed
    return Source(CLASSES, Lazy(lambda: _recordings(seed, specimens, seconds)), simulated=True)


def _recordings(seed: int, specimens: int, seconds: float) -> Iterator[Recording]:
    for (class_index, fault), number in product(enumerate(CLASSES), range(specimens)):
        rng = np.random.default_rng([seed, class_index, number])
        specimen = draw_specimen(rng, fault)
        for rpm, load in product(SPEEDS, LOADS):
            yield Recording(
                name=f"{fault}{number}-{rpm}rpm-{load:.0%}",
                signal=simulate(rng, specimen, rpm=rpm, load=load, seconds=seconds),
                rate=RATE,
                label=fault,
                specimen=f"{fault}{number}",
                condition=f"{rpm}rpm-{load:.0%}",
                rpm=rpm,
                orders=specimen.orders,
            )


def draw_specimen(
    rng: np.random.Generator, fault: str, orders: FaultOrders = BEARING_6205
) -> Specimen:
    """Draws a bearing with the given fault, one of `CLASSES`."""
    return Specimen(
        fault=fault,
        orders=orders,
        resonances=rng.uniform(1200, 5000, 3),
        damping=rng.uniform(0.03, 0.08, 3),
        coupling=rng.uniform(0.3, 1.0, 3),
        harmonics=rng.uniform(0, 1.5, 6) / np.arange(1, 7),
        severity=rng.uniform(0.9, 2.0),
        slip=rng.uniform(0.005, 0.015),
        sensor_noise=rng.uniform(0.2, 0.6),
        gain=0.1 * 10 ** rng.uniform(-0.5, 0.5),
    )


def simulate(
    rng: np.random.Generator,
    specimen: Specimen,
    *,
    rpm: float,
    load: float,
    seconds: float,
    rate: float = RATE,
) -> np.ndarray:
    """Returns the housing's acceleration in float32, [round(seconds * rate), 1]."""
    length = round(seconds * rate) + _RUN_UP
    turns = _shaft_turns(rng, rpm, length, rate)

    force = rng.standard_normal(length)  # Rolling noise rings a healthy housing too.
    if specimen.fault != "normal":
        impacts = _impacts(rng, specimen, turns)
        force += specimen.severity * np.sqrt(load) * impacts
    ringing = np.fft.irfft(np.fft.rfft(force) * _response(specimen, length, rate), length)

    multiples = np.arange(1, len(specimen.harmonics) + 1)[:, None]
    phases = multiples * turns + rng.random(multiples.shape)
    shaft = specimen.harmonics @ np.sin(2 * np.pi * phases)
    signal = ringing + shaft + specimen.sensor_noise * rng.standard_normal(length)
    return (specimen.gain * signal[_RUN_UP:, None]).astype(np.float32)


def _shaft_turns(rng: np.random.Generator, rpm: float, length: int, rate: float) -> np.ndarray:
    """Returns the shaft's angle in turns, [length], with its speed drifting by up to 0.5%."""
    cycles = rng.uniform(0.2, 1.0) * np.arange(length) / rate + rng.random()
    speed = rpm / 60 * (1 + rng.uniform(0, 0.005) * np.sin(2 * np.pi * cycles))
    return np.cumsum(speed) / rate


def _impacts(rng: np.random.Generator, specimen: Specimen, turns: np.ndarray) -> np.ndarray:
    """Returns the flaw's train of impulses, of about unit RMS, shaped like `turns`."""
    order = getattr(specimen.orders, specimen.fault)
    count = int(turns[-1] * order * 1.1) + 2
    gaps = (1 + specimen.slip * rng.standard_normal(count)) / order
    at = np.cumsum(gaps) - rng.random() / order  # In shaft turns.

    # The flaw passes through the load zone with the shaft or with the cage, or stays in it.
    passes = {"inner": 1.0, "ball": specimen.orders.cage, "outer": 0.0}[specimen.fault]
    strength = 1 + 0.6 * np.cos(2 * np.pi * (passes * at + rng.random()))
    if specimen.fault == "ball":
        strength[::2] *= 0.6  # Every other strike is on the inner race, farther from the sensor.
    strength *= rng.lognormal(0, 0.15, count)
    strength *= np.sqrt(len(turns) / (turns[-1] * order) / np.mean(strength**2))

    samples = np.searchsorted(turns, at)
    return np.bincount(samples, strength, minlength=len(turns))[: len(turns)]


def _response(specimen: Specimen, length: int, rate: float) -> np.ndarray:
    """Returns the housing's frequency response, [length // 2 + 1], of unit mean power."""
    ratio = np.fft.rfftfreq(length, 1 / rate) / specimen.resonances[:, None]
    loss = 2j * specimen.damping[:, None] * ratio
    response = specimen.coupling @ (loss / (1 - ratio**2 + loss))
    return response / np.sqrt(np.mean(np.abs(response) ** 2))
