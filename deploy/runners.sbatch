#!/usr/bin/env bash
# Turns each node of a Slurm allocation into a runner, until the job is cancelled or times out.
#
#   sbatch --nodes 8 --time 2:00:00 deploy/runners.sbatch HOST:PORT KEY [RUNNER FLAGS...]
#
# The nodes must see the token file, and `hone` on the PATH or in HONE.
#SBATCH --job-name=hone-runners
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
set -euo pipefail

tracker=${1:?give the tracker as HOST:PORT}
key=${2:?give the key}
# --wait=0 keeps the other runners going when one ends.
exec srun --kill-on-bad-exit=0 --wait=0 --cpus-per-task="$SLURM_CPUS_ON_NODE" \
  "${HONE:-hone}" runner --tracker "$tracker" --key "$key" "${@:3}"
