# shellcheck shell=bash
# What the run scripts share. All of it writes to standard error, and leaves standard output to the program.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

die() {
  echo "error: $*" >&2
  exit 1
}

stage() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS" >&2; }

# Installs the Debian packages that are missing. Where it cannot, it lists them and fails.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "note: this needs what Debian calls: $*" >&2
    return 1
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "installing ${missing[*]}" >&2
  "${as_root[@]}" sh -c 'apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"' \
    sh "${missing[@]}" >/dev/null && return 0
  echo "note: could not install: ${missing[*]}" >&2
  return 1
}

# Goes on without them, since they may be there by other means: CMake says so if they are not.
need_packages() {
  install_packages g++ cmake ninja-build nlohmann-json3-dev zlib1g-dev libjpeg-dev libpng-dev libtiff-dev libprotozero-dev \
    libsndfile1-dev libkissfft-dev libcxxopts-dev "$@" || true
  # Apart, because most programs build without these, and one package that cannot be installed stops all of a list.
  install_packages libmatio-dev libhdf5-dev libzip-dev libnifti2-dev || true
}

# need_mpi PRESET...: installs Open MPI, and has those builds look again if they were configured without it.
need_mpi() {
  local preset
  install_packages libopenmpi-dev openmpi-bin || true
  for preset in "$@"; do
    grep -qs '^MPI_CXX_LIB_NAMES:.*=.' "$root/build/$preset/CMakeCache.txt" || rm -rf "$root/build/$preset"/{build.ninja,CMakeCache.txt}
  done
}

# python_environment NAME PACKAGE...: makes build/NAME, with those packages, unless it has them already.
python_environment() {
  local folder=$root/build/$1
  shift
  [[ $(cat "$folder/packages" 2>/dev/null) != "$*" ]] || return 0
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2 || die "cannot install $*"
  echo "$*" >"$folder/packages"
}

# The architectures of this machine's cards, such as "86;90". It fails where there is no driver or no card.
card_architectures() {
  local found
  found=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) || return 1
  tr -d '. \r' <<<"$found" | sort -u | paste -sd ';' | grep -E '^[0-9;]+$'
}

# Sets `preset` to cuda where there is a toolkit, cuDNN and a card, and else to its argument.
choose_preset() {
  local cards log
  preset=$1
  PATH=$PATH:/usr/local/cuda/bin
  command -v "${CUDACXX:-nvcc}" >/dev/null && cards=${CUDAARCHS:-$(card_architectures)} || return 0
  if ! grep -qsx "CMAKE_CUDA_ARCHITECTURES:.*=$cards" "$root/build/cuda/CMakeCache.txt" || [[ ! -f $root/build/cuda/build.ninja ]]; then
    if ! log=$(cmake -S "$root" --preset cuda --fresh "-DCMAKE_CUDA_ARCHITECTURES=$cards" 2>&1); then
      rm -f "$root/build/cuda/build.ninja"
      echo "note: building without CUDA, because: $(grep -m 1 -E 'needs|Unsupported|nvcc fatal' <<<"$log" || tail -n 5 <<<"$log")" >&2
      return 0
    fi
  fi
  # shellcheck disable=SC2034  # the caller reads it
  preset=cuda
}

# build PRESET [TARGET...]
build() {
  local folder=$root/build/$1 log
  if [[ ! -f $folder/build.ninja ]]; then # afresh, because an attempt that was interrupted leaves wrong answers in the cache
    log=$(cmake --fresh -S "$root" --preset "$1" 2>&1) || die "cannot configure the build:"$'\n'"$log"
  fi
  shift
  cmake --build "$folder" --parallel "$(getconf _NPROCESSORS_ONLN)" --target "${@:-all}" -- --quiet >&2
}
