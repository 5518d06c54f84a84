"""From a job to its model and its method."""

from typing import Any

from hpctherm.job import InstanceFile, Job, Lattice
from hpctherm.method import Method, Team
from hpctherm.models.instances import read_instance
from hpctherm.models.ising import Disorder, Ising
from hpctherm.models.lattice import lattice_bonds, lattice_model


def build_model(spec: Any, seed: int) -> Any:
    if isinstance(spec, Ising):
        return spec
    if isinstance(spec, InstanceFile):
        return read_instance(spec.path, spec.format, spec.maximize, spec.problem)
    if isinstance(spec, Lattice):
        disorder = Disorder(spec.couplings, seed if spec.seed is None else spec.seed, spec.samples)
        bonds = lattice_bonds(spec.shape, spec.periodic, spec.geometry == "triangular")
        return lattice_model(bonds, spec.shape, spec.field, None if spec.couplings == "ferro" else disorder)
    raise NotImplementedError


def build_method(job: Job, seed: int, team: Team) -> Method:
    """Check everything that can be checked before a file is touched. No rank waits for another in here."""
    model = build_model(job.model, seed)
    method: Method
    if job.tempering:
        from hpctherm.replicas.thermal_spins import ThermalSpins
        from hpctherm.tempering.sampler import TemperingSampler

        method = TemperingSampler(ThermalSpins(model, job.tempering), job.tempering, seed, team)
    elif job.wang_landau:
        from hpctherm.replicas.flat_spins import FlatSpinFamily
        from hpctherm.wang_landau.sampler import WangLandauSampler

        method = WangLandauSampler(FlatSpinFamily(model, job.wang_landau), job.wang_landau, seed, team)
    method.plan()
    return method
