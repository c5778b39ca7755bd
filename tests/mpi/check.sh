#!/usr/bin/env bash
# check.sh PROGRAM: runs the scenes of ranks.cpp under a real mpirun, over shared memory and loopback only.
set -euo pipefail
program=$1
export OMPI_MCA_oob_tcp_if_include=lo # Open MPI 5 refuses this as a flag
cd "$(mktemp -d)" && trap 'rm -rf "$PWD"' EXIT

# scene STATUS TEXT RANKS ARGUMENT...: it "passes" or "fails", within a minute, and prints the text.
scene() {
  local output status=0 outcome=passes
  output=$(timeout 60 mpirun -n "$3" --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 \
    --mca btl "${transport:-self,vader}" --mca btl_tcp_if_include lo \
    "$program" "${@:4}" 2>&1 </dev/null) || status=$?
  ((status == 0)) || outcome=fails
  ((status != 124)) || outcome=hangs
  [[ $outcome == "$1" && $output == *"$2"* ]] || { echo "${*:3} $outcome; expected: $2"$'\n'"$output" && exit 1; }
}

for ranks in 1 2 3 4; do scene passes "$ranks rank(s) agree with one" "$ranks" same; done
transport=self,tcp scene passes '2 rank(s) agree with one' 2 same
scene passes '2 rank(s) agree with one' 4 own
scene passes 'MPI failed to reach the other ranks' 2 error
scene passes solved 3 solver
scene passes '29 samples' 3 stream

scene fails 'rank 0 has "6.weight: 72x900", where rank 2 has "6.weight: 72x5"' 3 network
scene fails 'where rank 1 has "the size of the training data: 42"' 2 size
scene fails 'where rank 1 has "the batch size: 8"' 2 options
scene fails 'error on rank 2: cannot read sample 6: bad sector' 3 reader
scene fails "rank 0 failed: a callback's fault" 2 callback
scene fails 'rank 2 has left' 3 leaves
scene fails 'signal 9' 3 killed run
[[ -e run/step-8.checkpoint ]]
scene passes '2 rank(s) agree with one' 2 same run
