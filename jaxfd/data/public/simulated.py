"""The simulator, described like a public set."""

from jaxfd.data import simulator
from jaxfd.data.public.description import PublicSet

SET = PublicSet(
    title="Simulated rolling bearings: healthy, or with an inner, outer or ball fault",
    terms="Generated on your machine; no third party's terms apply.",
    citation=(
        "The signals follow the model of McFadden and Smith (1984), Model for the vibration "
        "produced by a single point defect in a rolling element bearing, Journal of Sound and "
        "Vibration 96(1), 69-82."
    ),
    homepage="",
    open=simulator.load,
)
