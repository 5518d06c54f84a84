"""State, as named arrays."""

from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass
class Counters:
    """Whole numbers that are part of a state."""

    def to_state(self) -> Arrays:
        return {name: np.array(value) for name, value in asdict(self).items()}

    @classmethod
    def from_state(cls, state: Arrays) -> Self:
        return cls(*(int(state[field.name]) for field in fields(cls)))
