#!/bin/bash
# Runs one job, and requeues itself until that is done:
#     sbatch --ntasks=8 --time=4:00:00 job.sbatch JOB.toml [--set KEY=VALUE]...
# It sets no number of tasks, which would win over your --ntasks-per-node.
# Activate hpctherm's environment, and load any MPI module, before you submit.
#SBATCH --job-name=hpctherm
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# The launcher must match the MPI library: pmi2 for MPICH, "srun --mpi=pmix" for Open MPI, "srun" on a Cray.
read -ra launcher <<< "${HPCTHERM_LAUNCHER:-srun --mpi=pmi2}"

cancelled=0
trap 'cancelled=1; woken=1' TERM
trap 'kill -USR1 "$ranks" 2>/dev/null; woken=1' USR1
"${launcher[@]}" hpctherm run "$@" &
ranks=$!
woken=1
while ((woken)); do  # A trap ends `wait` early.
    woken=0
    wait "$ranks"
    code=$?
done

# 75 means saved, and not finished. scancel also saves, but must not be revived.
if ((code == 75 && !cancelled)); then
    if ((${SLURM_RESTART_COUNT:-0} >= ${HPCTHERM_MAX_RESTARTS:-100})); then
        echo "not requeued: this job has been restarted ${SLURM_RESTART_COUNT:-0} times" >&2
    else
        # In an array, the plain job number of the last task stands for all of them.
        task=${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
        scontrol requeue "${task:-$SLURM_JOB_ID}"
    fi
fi
exit "$code"
