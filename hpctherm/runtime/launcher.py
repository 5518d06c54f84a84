"""Which launcher started this process, if any. Launchers nest, and each inherits the variables of those outside it."""

import os
from typing import Any

import psutil

from hpctherm.errors import InputError

# The innermost come first: mpirun is run inside a step of SLURM's, and not the other way round.
# SLURM_NTASKS is not here: it describes the allocation, not how this process was started.
SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"
RANK_VARIABLES = "PMIX_RANK", "PMI_RANK", "PALS_RANKID"


def world() -> Any:
    """Return COMM_WORLD if a launcher started this process, and else None."""
    variables = own_variables()
    name = next((name for name in SIZE_VARIABLES if variables.get(name, "").isdigit()), None)
    launched = int(variables[name]) if name else 0
    if launched == 1 or not (launched or any(name in variables for name in RANK_VARIABLES)):
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"a launcher started this job, but there is no MPI library ({cause}); "
            "load your cluster's MPI, or install hpctherm's mpich extra"
        ) from None
    if launched > 1 and MPI.COMM_WORLD.size == 1:
        raise InputError(
            f"the launcher started {launched} ranks ({name}), but each sees only itself, so it does not match the "
            f"MPI library, {MPI.get_vendor()[0]}; use that library's mpiexec, or srun --mpi=pmi2 (MPICH) or "
            "--mpi=pmix (Open MPI)"
        )
    return MPI.COMM_WORLD


def own_variables() -> dict[str, str]:
    """Return the environment without what describes an outer step of SLURM's."""
    variables = dict(os.environ)
    inherited = []
    is_under_hydra = "MPI_LOCALNRANKS" in variables  # MPICH's mpiexec, which sets PMI_SIZE anew.
    if not is_under_hydra and variables.get("PMI_JOBID", "").startswith(f"{variables.get('SLURM_JOB_ID')}."):
        inherited += ["PMI_SIZE", "PMI_RANK"]  # Some srun set these, and the latest has set SLURM_STEP_NUM_TASKS.
    if is_at_a_slurm_prompt():
        inherited += ["SLURM_STEP_NUM_TASKS", "PMIX_RANK"]
    return {name: value for name, value in variables.items() if name not in inherited}


def is_at_a_slurm_prompt() -> bool:
    """Whether this was typed into the shell of `srun --pty`, so that the step's other tasks are not running it."""
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    try:
        task = psutil.Process(int(os.environ["SLURM_TASK_PID"]))
        if not task.terminal():  # A step that was started from that shell.
            return False
        # A shell gives each command a process group, except inside $(...). It has no script to run, either.
        has_script = any(not word.startswith("-") for word in task.cmdline()[1:])
        return os.getpgid(0) != os.getpgid(task.pid) or not has_script
    except (KeyError, ValueError, OSError, psutil.Error):
        return False
