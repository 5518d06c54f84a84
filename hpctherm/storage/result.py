"""An output file, read back."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.thermodynamics import Spectrum, change_measure
from hpctherm.core.entries import Check, Entries, Progress
from hpctherm.errors import InputError
from hpctherm.storage import configurations, file

log = logging.getLogger("hpctherm")


class Result(Mapping[str, Any]):
    """The datasets by path, as in `result["ladder/swap_rate"]`. Those in /results are also attributes."""

    def __init__(self, path: Path, entries: Entries, attributes: dict[str, Any]) -> None:
        self.path, self.entries, self.attributes = path, entries, attributes
        self.location = path.resolve()  # The working folder may change.
        self.status: str = attributes["status"]
        self.method: str = attributes["method"]
        self.seed: int = attributes["seed"]
        self.job: dict[str, Any] = json.loads(attributes["job"])
        self.progress = Progress(**json.loads(attributes["progress"]))
        self.checks = [Check(**check) for check in json.loads(attributes["checks"])]

    @property
    def passed(self) -> bool:
        """Whether the run has finished, and passed all its checks."""
        return self.status == "finished" and all(check.passed for check in self.checks)

    @property
    def has_rungs(self) -> bool:
        """Whether /results runs over the rungs of a ladder."""
        return "results/scale" in self.entries

    @property
    def has_windows(self) -> bool:
        """Whether /results runs over bins of energy, which windows have walked."""
        return "windows/energy_min" in self.entries

    def __getitem__(self, name: str) -> Any:
        name = name.lstrip("/")
        return self.entries[name if "/" in name else f"results/{name}"].values

    def __getattr__(self, name: str) -> Any:
        if f"results/{name}" in vars(self).get("entries", {}):
            return self[name]
        raise AttributeError(f"this result has no {name!r}")

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<Result of {self.method}, {self.status}, from {self.path}>"

    def group(self, name: str) -> Entries:
        return {
            key.removeprefix(f"{name}/"): entry for key, entry in self.entries.items() if key.startswith(f"{name}/")
        }

    def to_xarray(self, group: str = "results") -> Any:
        import xarray

        return xarray.Dataset(
            {
                name: (entry.axes, entry.values, {"description": entry.description})
                for name, entry in self.group(group).items()
                if len(entry.axes) == np.ndim(entry.values)
            }
        )

    def thermodynamics(self, temperatures: Iterable[float]) -> dict[str, Estimate]:
        """Return (value, error) of each quantity at any temperatures; NaN where the run cannot support them."""
        temperatures = list(temperatures)
        if not all(temperature > 0 for temperature in temperatures):
            raise InputError("temperatures must be positive")
        if self.has_rungs:
            from hpctherm.analysis.reweighting import Ladder

            ladder = Ladder(self)
            if lacking := ladder.without_series():
                why = "the run kept no series of them; one that an older version began has few"
                log.warning(f"thermodynamics is NaN between the rungs for {', '.join(lacking)}: {why}")
            return ladder.at(np.array([1 / temperature for temperature in temperatures]))
        spectrum = Spectrum.of(self)
        if obstacles := sorted({spectrum.obstacle(temperature) for temperature in temperatures} - {""}):
            log.warning(f"thermodynamics is NaN for temperatures {' or '.join(obstacles)}")
        return spectrum.thermodynamics(temperatures)

    def change_measure(self, log_ratio: Callable[[np.ndarray], float]) -> Estimate:
        """Return ln g under the base density times exp(log_ratio(x)), from the states that were kept of each bin."""
        return change_measure(log_ratio, *(self[f"kept/{name}"] for name in ("ln_g", "states", "count", "parent")))

    def configurations(self, after: int = 0) -> Iterator[tuple[int, np.ndarray]]:
        """Yield (measured sweeps, configurations as [rung][sample][copy][site]) for each moment that `save_every` kept.

        They run from beyond sweep `after` to where this result ends. A missing one is an InputError.
        """
        if every := self.job.get("tempering", {}).get("save_every"):
            wanted = range((max(after, 0) // every + 1) * every, self.progress.measured + 1, every)
            folder = configurations.folder_of(self.location)
            yield from configurations.read(folder, wanted, configurations.owner_of(self.job))


def load(path: str | os.PathLike[str]) -> Result:
    """Read an output file, of a running job too."""
    if Path(path).suffix == ".toml" and not file.stated_checksum(Path(path)):
        raise InputError(f"{path} seems to be a job; name its output, such as {Path(path).with_suffix('.h5')}")
    return Result(Path(path), *file.read(Path(path), with_state=False))
