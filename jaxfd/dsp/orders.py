"""Fault frequencies from a rolling bearing's geometry."""

import math

from jaxfd.types import FaultOrders


def fault_orders(
    *, balls: int, ball_diameter: float, pitch_diameter: float, contact_angle: float = 0.0
) -> FaultOrders:
    """Returns the fault orders of a bearing whose inner race turns with the shaft.

    The diameters share any unit, and the contact angle is in degrees.
    """
    ratio = ball_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
    return FaultOrders(
        inner=balls * (1 + ratio) / 2,
        outer=balls * (1 - ratio) / 2,
        ball=pitch_diameter / ball_diameter * (1 - ratio**2),
        cage=(1 - ratio) / 2,
    )


BEARING_6205 = fault_orders(balls=9, ball_diameter=0.3126, pitch_diameter=1.537)  # Inches.
BEARING_6203 = fault_orders(balls=8, ball_diameter=0.2656, pitch_diameter=1.122)
