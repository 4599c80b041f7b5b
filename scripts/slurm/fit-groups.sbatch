#!/bin/sh
# Fits the groups of one file as a Slurm job array, one shard per task.
#
#   sbatch --wait --array=1-10 fit-groups.sbatch districts.csv --by district --column cases --seed 1 --out flu
#   hmmc collect flu
#
# The arguments are those of hmmc fit. DATA and --out must be on a disk that all nodes share.
# Resubmit it to resume after a timeout. Set HMMC if hmmc is not on the PATH.
#
#SBATCH --job-name=hmmc
#SBATCH --output=hmmc-%A_%a.log
#SBATCH --cpus-per-task=1
#SBATCH --time=1:00:00
set -eu

shard_count=${SLURM_ARRAY_TASK_COUNT:?submit this with sbatch --array=1-N}
if [ $((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1)) -ne "$shard_count" ]; then
	echo "the array indices must be contiguous: use --array=1-N" >&2
	exit 2
fi

status=0
"${HMMC:-hmmc}" fit "$@" --resume --threads "${SLURM_CPUS_PER_TASK:-1}" \
	--shard "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN + 1))/$shard_count" || status=$?

# Groups that fail their checks are a result, which hmmc collect reports, not a failed job.
[ "$status" -eq 3 ] || exit "$status"
