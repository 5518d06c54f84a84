#!/bin/bash
# Measures how tempering scales on this cluster, from one rank to all of the allocation:
#     sbatch --ntasks=256 scaling.sbatch
# Each rank gets the same work, so equal times mean perfect scaling.
#SBATCH --job-name=hpctherm-scaling
#SBATCH --time=00:30:00

read -ra launcher <<< "${HPCTHERM_LAUNCHER:-srun --mpi=pmi2}"
work=$(mktemp -d "$PWD/scaling.XXXXXX") || exit 1
trap 'rm -r "$work"' EXIT
cat > "$work/job.toml" <<'END'
seed = 1
[model]
kind = "lattice"
shape = [16, 16, 16]
couplings = "gaussian"
[tempering]
beta_min = 0.5
beta_max = 1.25
copies = 32
swap_every = 10
warmup = 0
END

milliseconds() {  # For this many ranks and sweeps. Exit code 3 only says that so short a run has not converged.
    local began=${EPOCHREALTIME/[.,]/}
    "${launcher[@]}" -n "$1" hpctherm run "$work/job.toml" --quiet --set "tempering.rungs=$((2 * $1))" \
        --set "tempering.sweeps=$2" --set "output=$1-$2.h5" 2> "$work/log" || (($? == 3)) || { cat "$work/log" >&2; exit 1; }
    echo $(((${EPOCHREALTIME/[.,]/} - began) / 1000))
}

milliseconds 1 10 > /dev/null  # Compiles.
tasks=${SLURM_NTASKS:-$(srun --mpi=none hostname | wc -l)}  # Only --ntasks is sure to set the variable.
echo "ranks milliseconds efficiency"
for ((ranks = 1; ranks <= tasks; ranks *= 2)); do
    short=$(milliseconds "$ranks" 1000) && long=$(milliseconds "$ranks" "${HPCTHERM_SWEEPS:-300000}") || exit 1
    spent=$((long - short))  # Leaves start-up and saving out.
    echo "$ranks $spent $((100 * ${first:=$spent} / spent))%"
done
