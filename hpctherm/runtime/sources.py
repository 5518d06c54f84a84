"""Where the samples of a set come from: files, a list of models, or a user's function."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpctherm.errors import InputError
from hpctherm.graphs.disorder import Stream
from hpctherm.graphs.files.instances import read_instance
from hpctherm.graphs.ising import Ising
from hpctherm.job.graphs import Spins
from hpctherm.job.models import InstanceFile, SampleFunction
from hpctherm.job.reading import validate_model
from hpctherm.runtime.functions import beside, blaming, function_in

Build = Callable[[Any, int], Ising]


class Files:
    seed: int | None = None
    is_function = False
    size_advice = "; a file needs a header to count spins that have no bonds"

    def __init__(self, spec: InstanceFile, paths: list[Path]) -> None:
        self.spec, self.paths = spec, paths

    def name(self, number: int) -> str:
        return str(self.paths[number])

    def model(self, number: int) -> Ising:
        spec = self.spec
        model = read_instance(self.paths[number], spec.format, spec.maximize, spec.problem)
        if spec.sites not in (None, model.size):
            raise InputError(
                f"{self.name(number)} has {model.size:,} spins, but model.sites is {spec.sites:,}{self.size_advice}"
            )
        return model


class Models:
    """Builds anything that a job's `model` takes."""

    seed: int | None = None
    is_function = False
    size_advice = ""

    def __init__(self, spec_of: Callable[[int], Any], build: Build, seed: int) -> None:
        self.spec_of, self.build, self.given_seed = spec_of, build, seed

    def name(self, number: int) -> str:
        return f"model[{number}]"

    def model(self, number: int) -> Ising:
        spec = self.spec_of(number)
        if isinstance(spec, Ising):
            return spec
        if not isinstance(spec, Spins):
            raise InputError(f'{self.name(number)} is of the kind "{spec.kind}", but a sample must be an Ising model')
        # Under one seed, random models that have none of their own would all be the same.
        seed = int(Stream.MEMBER.of(self.given_seed, number).integers(2**63))
        try:
            model = self.build(spec, seed)
        except InputError as error:
            raise InputError(f"{self.name(number)}: {error}") from None
        if model.ensemble and model.ensemble.seed == seed:
            self.seed = self.given_seed
        return model


class Calls(Models):
    is_function = True

    def __init__(self, spec: SampleFunction, build: Build, seed: int) -> None:
        super().__init__(self.call, build, seed)
        self.folder = spec.path.resolve().parent if spec.path else None
        self.place = f" of {spec.path}" if spec.path else ""
        function: Any = function_in(spec.path, "sample") if spec.path else spec.function
        self.function, self.arguments = function, dict(spec.parameters)
        try:
            signature = inspect.signature(function)
            named = list(signature.parameters)[1:]
            if spec.sites and "sites" not in named:
                raise TypeError("it has no argument `sites`")
            self.arguments |= {key: size for key in ("shape", "sites") if key in named and (size := getattr(spec, key))}
            self.takes_rng = "rng" in named
            signature.bind(0, **self.arguments, **({"rng": None} if self.takes_rng else {}))
        except (TypeError, ValueError) as error:
            raise InputError(f"the function sample(k, ...){self.place} does not fit the job: {error}") from None
        self.seed = seed if self.takes_rng else None

    def name(self, number: int) -> str:
        return f"sample({number}){self.place}"

    def call(self, number: int) -> Any:
        stream = {"rng": Stream.FUNCTION.of(self.given_seed, number)} if self.takes_rng else {}
        with blaming(self.name(number)), beside(self.folder):
            returned = self.function(number, **self.arguments, **stream)
        return validate_model(returned, self.name(number))
