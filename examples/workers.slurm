#!/bin/bash
# Workers as a Slurm array. With hpes on PATH and HPES_STORE exported:
#
#   hpes search binding --jobs 0 &
#   sbatch examples/workers.slurm --study binding
#
# The arguments go to `hpes worker`. Options before the script's name replace those below.
#
#SBATCH --job-name=hpes
#SBATCH --array=1-8
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=1G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --output=hpes-%A-%a.log
#SBATCH --open-mode=append
#
# A minute before its time is up, a worker gets SIGTERM and hands its trials back.
#SBATCH --signal=B:TERM@60

: "${HPES_STORE:?export HPES_STORE=mongodb://... before sbatch}"

# With exec, the signals that Slurm sends to this script reach the worker.
exec hpes worker --jobs "${SLURM_CPUS_PER_TASK:-1}" --idle-timeout 600 "$@"
