"""From a job to its model and its method."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hpctherm.core.method import Method
from hpctherm.core.team import Team
from hpctherm.errors import InputError, require_memory
from hpctherm.graphs.disorder import Disorder
from hpctherm.graphs.files.patterns import files_in
from hpctherm.graphs.ising import Ising
from hpctherm.graphs.lattice import lattice
from hpctherm.graphs.networks import complete_graph, random_graph
from hpctherm.graphs.sets import SampleSet
from hpctherm.graphs.wiring import Wiring
from hpctherm.job.disorder import distribution_of
from hpctherm.job.graphs import Complete, Lattice, RandomGraph
from hpctherm.job.measure import Measure
from hpctherm.job.models import InstanceFile, ModelSet, Potts, PythonFile, SampleFunction
from hpctherm.job.schema import Job
from hpctherm.methods.tempering.sampler import TemperingSampler
from hpctherm.methods.wang_landau.sampler import WangLandauSampler
from hpctherm.runtime.functions import beside, blaming, function_in
from hpctherm.runtime.sources import Calls, Files, Models
from hpctherm.spins.ising.flat.family import FlatSpinFamily
from hpctherm.spins.ising.thermal.family import ThermalSpins
from hpctherm.systems import built_in as systems
from hpctherm.systems.flat.family import FlatSystem
from hpctherm.systems.system import System
from hpctherm.systems.thermal.family import ThermalSystem

BUILT_IN = Path(systems.__file__).parent


def build_model(spec: Any, seed: int) -> Any:
    if isinstance(spec, Ising):
        return spec
    if getattr(spec, "seed", None) is not None:
        seed = spec.seed
    if isinstance(spec, InstanceFile):
        return model_from_files(spec)
    if isinstance(spec, Lattice | Complete | RandomGraph):
        return generated_model(spec, seed)
    if isinstance(spec, SampleFunction):
        return model_from_function(spec, seed)
    if isinstance(spec, ModelSet):
        return SampleSet(Models(spec.models.__getitem__, build_model, seed), spec.chosen(len(spec.models))).model()
    if isinstance(spec, PythonFile):
        return System(spec.path, spec.parameters)
    parameters = spec.model_dump(mode="json", exclude={"kind"}, exclude_none=True)
    if isinstance(spec, Potts):
        require_memory(
            100.0 * len(spec.shape) * min(math.prod(spec.shape), 10**99), f"model.shape = {list(spec.shape)}"
        )
    return System(BUILT_IN / f"{spec.kind.replace('-', '_')}.py", parameters, spec.kind)


def model_from_files(spec: InstanceFile) -> Ising:
    paths = files_in(spec.paths)
    files, chosen = Files(spec, paths), spec.chosen(len(paths))
    is_one_name = isinstance(spec.path, Path) and paths == spec.paths
    if is_one_name and not spec.shape:
        return files.model(0)
    model = SampleSet(files, chosen, spec.shape or ()).model()
    return model.sample(0) if is_one_name else model


def model_from_function(spec: SampleFunction, seed: int) -> Ising:
    """One sample that does not depend on the seed is a plain model, and no average over disorder."""
    samples = SampleSet(Calls(spec, build_model, seed), spec.chosen(spec.samples), spec.shape or ())
    model = samples.model()
    return model.sample(0) if spec.samples == 1 and samples.seed is None and model.occupied is None else model


def generated_model(spec: Lattice | Complete | RandomGraph, seed: int) -> Ising:
    field, chosen = distribution_of(spec.field), spec.chosen(spec.samples)
    occupancies = spec.bond_occupancy, spec.site_occupancy
    return Disorder(wiring_of(spec), field, *occupancies, seed, len(chosen), chosen.start).model()


def wiring_of(spec: Lattice | Complete | RandomGraph) -> Wiring:
    if isinstance(spec, Lattice):
        cell = spec.cell()
        return lattice(cell, spec.shape, spec.wraps, spec.bonds_of(cell))
    if isinstance(spec, Complete):
        return complete_graph(spec.sites, distribution_of(spec.couplings, 1 / math.sqrt(spec.sites)))
    return random_graph(spec.sites, spec.degree, spec.regular, distribution_of(spec.couplings))


def with_loaded_function(measure: Measure) -> Measure:
    """Replace the user's function, or its file, by one whose exceptions become messages."""
    if (given := measure.function) is None:
        return measure
    function = function_in(given, "observables") if isinstance(given, Path) else given
    folder = given.resolve().parent if isinstance(given, Path) else None

    def observables(spins: np.ndarray) -> np.ndarray:
        with blaming("measure.function"), beside(folder):
            return np.array(function(spins))  # A copy, since it may reuse one array.

    return measure.model_copy(update={"function": observables})


def build_method(job: Job, seed: int, team: Team) -> Method:
    """Check everything that can be checked before a file is touched. No rank waits for another in here."""
    model = build_model(job.model, seed)
    is_ising = isinstance(model, Ising)
    method: Method
    if job.tempering:
        if job.measure and not is_ising:
            raise InputError("[measure] is for spins; a general system has its own `observables`")
        measure = job.measure and with_loaded_function(job.measure)
        thermal = ThermalSpins(model, job.tempering, measure) if is_ising else ThermalSystem(model, job.tempering)
        method = TemperingSampler(thermal, job.tempering, seed, team)
    elif job.wang_landau:
        flat = (FlatSpinFamily if is_ising else FlatSystem)(model, job.wang_landau)
        method = WangLandauSampler(flat, job.wang_landau, seed, team)
    method.plan()
    return method
