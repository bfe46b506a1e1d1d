"""The public sets by name."""

from jaxfd.data.public import cwru, simulated
from jaxfd.data.public.description import PublicSet

PUBLIC_SETS: dict[str, PublicSet] = {
    "cwru": cwru.SET,
    "simulated": simulated.SET,
}
