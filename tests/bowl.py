"""A round bowl in a plane. Far from it lie more bowls, each with a fault that only a walk that starts there meets."""

import numpy as np

k = 4.0
stiffness = 2 * k
room = 0  # Only start() reads it, so all rooms share their compiled code.

SPACING = 1e5  # Between the centres of the rooms, along x[1].
REACH = 100  # Of a room with a fault. All else belongs to the sound bowl.
RAISES, OVERRUNS, UNDEFINED, SELDOM_RAISES = 1, 2, 3, 4


def start():
    return np.array([0.0, room * SPACING])


def room_of(x):
    nearest = np.rint(x[1] / SPACING)
    is_inside = abs(x[0]) < REACH and abs(x[1] - nearest * SPACING) < REACH
    return nearest if is_inside and RAISES <= nearest <= SELDOM_RAISES else 0.0


def energy(x):
    here = room_of(x)
    if here == RAISES and x[0] > 2:
        raise ValueError("too far")
    if here == OVERRUNS and x[0] > 2:
        return x[7]
    if here == UNDEFINED and x[0] > 1:
        return np.sqrt(1 - x[0])
    if here == SELDOM_RAISES and 20 < x[0] < 20 + 1e-4:
        raise ValueError("only the hottest rung gets here")
    return stiffness * (x[0] ** 2 + (x[1] - here * SPACING) ** 2)


def observables(x):
    """A tuple of mixed types."""
    return x[0] ** 2, x[1] ** 2, x[0] > 0, 3, np.float32(0.5)
