#!/usr/bin/env bash
# A sweep as a Slurm job array, one shard to a task. The arguments are those of `dpgpd sweep`:
#
#   sbatch --array=0-7 --gpus=1 --cpus-per-task=8 sweep.sbatch nav-abs --seeds 64 --backend cuda --out sweeps/nav
#   sbatch --array=0-7 --exclusive sweep.sbatch nav-abs --seeds 64 --out sweeps/nav
#
# A GPU needs several CPUs to feed it, and Slurm's default is one.
# --out must be on a file system that every node mounts. Slurm requeues a preempted task, which
# goes on from its checkpoints. After a time limit or a failure, submit the same command again.
#
# DPGPD is the program, if it is not on PATH. DPGPD_SHARDS is the number of shards, for an array
# of only some of them.
#
#SBATCH --job-name=dpgpd-sweep
#SBATCH --array=0-3
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

first=${SLURM_ARRAY_TASK_MIN:?submit this script with sbatch}
if [[ -z ${DPGPD_SHARDS:-} ]] && ((first > 1 || SLURM_ARRAY_TASK_MAX - first + 1 != SLURM_ARRAY_TASK_COUNT)); then
  echo "the array has gaps, or starts above 1: set DPGPD_SHARDS to the number of shards" >&2
  exit 2
fi

if [[ -n ${SLURM_GPUS_ON_NODE:-} ]] && ((SLURM_CPUS_ON_NODE == 1)); then
  echo "this task has a GPU and one CPU, which will hold it back: submit with --cpus-per-task=8" >&2
fi

# exec, so that Slurm's SIGTERM reaches dpgpd, which then saves every point.
exec "${DPGPD:-dpgpd}" sweep --threads "$SLURM_CPUS_ON_NODE" "$@" \
  --shard "$SLURM_ARRAY_TASK_ID/${DPGPD_SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
