#!/bin/bash
# Runs a job file for each task of an array, such as one for each size or instance. Each requeues alone:
#     sbatch --ntasks=8 --array=0-2 array.sbatch L4.toml L6.toml L8.toml
# Submit it from the folder that holds job.sbatch, or name that folder in HPCTHERM_SLURM.
#SBATCH --job-name=hpctherm
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

files=("$@")
file=${files[${SLURM_ARRAY_TASK_ID:?submit this with --array=0-N}]:?there is no job file for this task}
exec bash "${HPCTHERM_SLURM:-$SLURM_SUBMIT_DIR}/job.sbatch" "$file"
