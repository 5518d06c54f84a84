"""What every method does alike: counting its rounds, and moving its state to rank 0 and back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from hpctherm.core.family import Family
from hpctherm.core.pieces import Region, Snapshot
from hpctherm.core.population import Population
from hpctherm.core.state import Arrays, State
from hpctherm.core.team import Team
from hpctherm.simd.random import Purpose, keys

AnyCommon = TypeVar("AnyCommon", bound=State)
AnyPopulation = TypeVar("AnyPopulation", bound=Population)


@dataclass
class Clock(State):
    """A method adds its own counts. All that it decides hangs on these, and never on the time of day."""

    round: int = 0
    layout: int = 0  # Counts the times that the slots were laid out anew.


def layout_seed(seed: int, layout: int, purpose: Purpose = Purpose.START) -> int:
    """Each layout has fresh streams."""
    return int(keys(seed, purpose, layout)[0])


class Sampler(ABC, Generic[AnyCommon, AnyPopulation]):
    """A method's state is its population, and a small common part that all ranks hold alike."""

    common_type: ClassVar[type[Any]]
    population: AnyPopulation
    family: Family

    def __init__(self, seed: int, team: Team) -> None:
        self.seed = seed
        self.team = team

    @abstractmethod
    def common(self) -> AnyCommon: ...

    @abstractmethod
    def adopt(self, common: AnyCommon) -> None:
        """Take up a saved common part, and lay out a population to match."""

    def go_on(self) -> None:
        """Do what is left to do once the population is loaded too."""

    def snapshot(self) -> Snapshot:
        common = self.population.common() | self.common().arrays()
        return Snapshot({} if self.team.rank else common, self.population.pieces())

    def restore(self, snapshot: Snapshot) -> None:
        self.adopt(self.team.at_root(lambda: self.common_type.of(snapshot.common)))
        self.population.load_common(snapshot.common)
        self.population.load(snapshot.pieces)
        self.go_on()

    def state_bytes(self) -> int:
        return self.population.state_bytes()

    def audit(self) -> list[str]:
        return self.population.audit()

    @property
    def slots(self) -> Region:
        return Region.whole(*self.population.shape)

    @property
    def crew(self) -> range:
        return range(self.team.size)

    @property
    def is_waiting(self) -> bool:
        return False

    def meet(self) -> None:
        """Ranks that all keep in step can decide everything as they advance."""

    def fingerprint(self) -> str:
        return self.family.model.fingerprint()

    def choices(self) -> dict[str, Any]:
        return {}

    def take_configurations(self) -> list[Arrays]:
        return []
