# shellcheck shell=bash
# The stages of `tests/run gpu`, and the table of their results. A stage gives a non-zero status if any part of it failed.

declare -A workloads_of=([compare]='resnet20 unet cnn' [rest]='mlp signal vdsr')
peer_jobs=()

# Runs a command for no longer than its stage has left.
in_time() {
  ((deadline > SECONDS)) || { echo "no time is left in this stage for: $*" && return 1; }
  timeout --kill-after 5 $((deadline - SECONDS)) "$@"
}

clothes() { [[ ! -d $carried/fashion-mnist ]] || echo "$carried/fashion-mnist"; }

precisions() { if [[ $architectures =~ (^|;)[5-7][0-9]($|;) ]]; then echo fp32; else echo tf32 bf16-storage; fi; }

# torch.compile is slow, so its cache is filled for all the workloads at once, while nvcc works. Its tuning is not kept,
# because the card is shared meanwhile.
start_peer_compilations() {
  local name workload precision
  export TORCHINDUCTOR_CACHE_DIR=$root/$out/inductor TORCHINDUCTOR_AUTOTUNE_LOCAL_CACHE=0
  has_peer=false
  [[ " $* " =~ \ (compare|rest)\  ]] && "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null || return 0
  has_peer=true
  for name in "$@"; do
    for workload in ${workloads_of[$name]-}; do
      for precision in $(precisions); do
        TORCHINDUCTOR_COMPILE_THREADS=1 timeout 200 "$python" bench/peers/torch_step.py "$workload" --device gpu \
          --precision "${precision%-storage}" --seconds 0 &>>"$out/peer_log.txt" &
        peer_jobs+=($!)
      done
    done
  done
}

compare() {
  local workload precision row status=0
  $has_peer || echo "note: $python has no PyTorch with CUDA, so there is nothing to compare with"
  for precision in $(precisions); do
    for workload in "$@"; do
      row=$out/results/$precision-$workload
      rm -f "$row"
      if $has_peer; then
        in_time "$python" bench/compare.py --millrace "$out/bench" --device gpu --precision "$precision" --rounds 1 \
          --seconds 0.3 "$workload" | grep "^| $workload " | tee "$row" || status=1
      fi
      [[ -s $row ]] || in_time "$out/bench" --device gpu --modes "$precision" --seconds 0.3 "$workload" |
        sed -E "s/.*\"ms_per_step\": ([0-9.]+).*/| $workload | \\1 | | | |/" | tee "$row" || status=1
    done
  done
  return $status
}

stage_tests() { MILLRACE_FASHION_MNIST=$(clothes) in_time "$out/tests"; }

stage_doctor() { in_time "$out/doctor"; }

stage_fashion_mnist() {
  local folder
  folder=$(clothes)
  in_time "$out/fashion_mnist" --epochs 3 --device gpu ${folder:+--data "$folder"} | tail -n 1 |
    tee "$out/results/fashion_mnist" | awk -F 'test_accuracy=' '{ print; accuracy = $2 } END { exit !(accuracy >= 0.908) }'
}

# shellcheck disable=SC2086
stage_compare() { compare ${workloads_of[compare]}; }

stage_feeding() { in_time "$out/feeding" --device gpu --precision "$(precisions | awk '{ print $NF }')"; }

stage_sanitizer() {
  local tool status=0 cases='functors meet*,a sum over many*,softmax and*,norms*skips*,an array that*'
  for tool in racecheck synccheck; do
    in_time compute-sanitizer --tool "$tool" --kernel-name kns=millrace --error-exitcode 1 --report-api-errors no "$out/tests" \
      '--test-case=a sum over many*,softmax and*' || status=1
  done
  in_time compute-sanitizer --error-exitcode 1 --report-api-errors no "$out/tests" "--test-case=$cases,a run learns*,tf32 and bf16*,each built-in layer*,the card takes*" || status=1
  return $status
}

stage_nccl() {
  [[ -v programs_of[nccl] ]] || { echo "note: there is no NCCL here, so this stage has nothing to run" && return; }
  NCCL_SOCKET_IFNAME=${NCCL_SOCKET_IFNAME:-lo} in_time "$out/nccl"
}

stage_rest() {
  local status=0 first_precision
  read -r first_precision _ <<<"$(precisions)"
  stage_doctor || status=1
  # shellcheck disable=SC2086
  compare ${workloads_of[rest]} || status=1
  echo "in strict fp32:"
  in_time "$out/bench" --device gpu --seconds 0.3 || status=1
  echo "each layer's time:"
  in_time "$out/bench" --device gpu --modes "$first_precision" --seconds 0.3 --layers cnn resnet20 unet || status=1
  echo "with eight engines timed:"
  in_time "$out/bench" --device gpu --modes "$first_precision" --timed-engines 8 --seconds 0.3 || status=1
  echo "other shapes of network:"
  in_time "$out/bench" --device gpu --modes "$first_precision" --seconds 0.3 odd five_by_five separable || status=1
  return $status
}

# From the results of this run, and of the stages that ran before it.
print_table() {
  local precision workload
  [[ ! -s $out/results/fashion_mnist ]] || printf 'fashion_mnist --epochs 3: %s\n\n' "$(cat "$out/results/fashion_mnist")"
  echo '| Precision | Workload | Millrace, ms | PyTorch, ms | Its best mode | Ratio |'
  echo '| --- | --- | --- | --- | --- | --- |'
  for precision in $(precisions); do
    for workload in mlp cnn signal resnet20 unet vdsr; do
      [[ ! -s $out/results/$precision-$workload ]] || echo "| $precision $(cat "$out/results/$precision-$workload")"
    done
  done
}
