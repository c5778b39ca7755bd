# shellcheck shell=bash
# Finds NVIDIA's libraries, compiles what the stages need, and packs for another machine. It works from the root folder.

out=build/gpu
carried=$out/carried
joined_tests=$out/all_tests.cpp
python=${PYTHON:-python3}

declare -A programs_of=([tests]=tests [fashion_mnist]=fashion_mnist [compare]=bench [sanitizer]=tests [nccl]=nccl
  [rest]='bench doctor' [doctor]=doctor [feeding]=feeding)
test_support=tests/support/main.cpp
program_support=examples/common/command_line.cpp
declare -A sources_of=([tests]="tests/cuda/*.cpp $test_support" [nccl]="tests/cuda/nccl/one_rank.cpp $test_support"
  [fashion_mnist]="examples/fashion_mnist.cpp $program_support" [bench]="bench/step.cpp $program_support"
  [doctor]="examples/doctor.cpp $program_support" [feeding]="bench/feeding.cpp $program_support")

pack() {
  need_packages doctest-dev dataset-fashion-mnist
  rm -rf "$carried" && mkdir -p "$carried/include"
  cp -rL /usr/include/{cxxopts.hpp,doctest,nlohmann,protozero,zlib.h,zconf.h} "$carried/include" || die "a header to carry is missing"
  cp -r /usr/share/datasets/fashion-mnist "$carried" || echo "note: without Fashion-MNIST, the runs take generated shapes" >&2
  mkdir -p "$out/objects"
  tar -czf build/millrace-gpu.tar.gz --transform 's,^,millrace/,' bench examples include scripts tests LICENSE "$carried" \
    "$out/objects" || die "cannot write the archive"
  echo "wrote build/millrace-gpu.tar.gz; unpack it on the machine with the card, and run millrace/tests/run gpu"
}

# use NAME [FOLDER]: adds a library of NVIDIA's to the flags. pip's copies have only versioned file names.
use() {
  local folder file folders=("${2-}" "$(dirname "$(realpath "$nvcc")")/.." /usr)
  mapfile -t -O 3 folders < <("$python" -c 'import nvidia, sys
for path in nvidia.__path__: print(f"{path}/{sys.argv[1]}\n{path}/cu13")' "$1" 2>/dev/null)
  for folder in "${folders[@]}"; do
    for file in "$folder"/{lib64,lib,lib/*-linux-gnu}/"lib$1".so.*; do
      [[ $folder && -f $file ]] || continue
      [[ $folder == /usr ]] || local_flags+=(-isystem "$folder/include")
      libraries+=(-Xlinker "$file" -Xlinker -rpath -Xlinker "$(dirname "$file")")
      return
    done
  done
  return 1
}

# find_toolchain [FLAG...]. `flags` decide what an object holds, and `local_flags` only suit this machine.
find_toolchain() {
  local architecture
  PATH=$PATH:/usr/local/cuda/bin
  nvcc=$(command -v "${CUDACXX:-nvcc}") || die "there is no nvcc on the PATH; install the CUDA Toolkit"
  flags=(-std=c++20 -O2 -Iinclude -Itests -Iexamples -Ibench -DMILLRACE_COMPILED
    -DDOCTEST_CONFIG_SUPER_FAST_ASSERTS '-DMILLRACE_FIXTURES="tests/fixtures"')
  for architecture in ${architectures//[,;]/ }; do flags+=(-gencode "arch=compute_$architecture,code=sm_$architecture"); done
  local_flags=("$@") libraries=()
  [[ -z $deps ]] || local_flags+=(-isystem "$deps")
  [[ ! -d $carried/include ]] || local_flags+=(-isystem "$carried/include")
  use cudnn "${CUDNN_ROOT-}" || die "cannot find cuDNN 9; set CUDNN_ROOT, or install it with pip"
  use cublas || die "cannot find cuBLAS"
  use nccl "${NCCL_ROOT-}" || unset 'programs_of[nccl]'
}

# In one file, the tests share their templates, so nvcc has a fraction of the work. The kernels stay optimised.
build_quickly() {
  flags=("${flags[@]/#-O2/-O0}")
  printf '#include "%s"\n' tests/cuda/*.cpp | sed 's#"tests/#"#' >"$joined_tests"
  sources_of[tests]="$joined_tests $test_support"
}

object_of() { echo "$out/objects/${1//\//_}"; }

files_behind() { tr -s ' \134' '\n' <"$1.d" | grep -E "^((include|tests|examples|bench)/|$joined_tests)"; }

# What an object was made from: the compiler, the flags, and the contents of the project's files that it read. Times and
# paths are left out, so that it holds on another machine too.
fingerprint() {
  {
    "$nvcc" --version | grep -o 'release [0-9.]*'
    echo "${flags[@]}"
    files_behind "$1" | xargs cat
  } 2>&1 | sha256sum
}

compile() {
  local object language=cu
  object=$(object_of "$1")
  [[ ! -f $object.o || $(fingerprint "$object") != "$(cat "$object.fingerprint" 2>/dev/null)" ]] || return 0
  rm -f "$object.o"
  : >"$object.fingerprint"
  [[ $1 != tests/support/* && $1 != examples/common/* && $1 != include/* ]] || language=c++
  timeout 1800 "$nvcc" "${flags[@]}" "${local_flags[@]}" -x "$language" -MD -MF "$object.d" -c "$1" -o "$object.o" || return 0
  # shellcheck disable=SC2046  # a file that was edited meanwhile leaves the fingerprint empty
  [[ $(find $(files_behind "$object") -newer "$object.fingerprint") ]] || fingerprint "$object" >"$object.fingerprint"
  echo "compiled $1 (at $SECONDS s)"
}

# build_for STAGE...: a program that fails to build is removed, and the others are still built.
build_for() {
  local name program source objects extra programs=() sources=() jobs=() status=0 compiled=()
  [[ $library ]] || sources=(include/millrace/compiled/*.cpp)
  for source in "${sources[@]}"; do compiled+=("$(object_of "$source").o"); done
  for name in "$@"; do
    for program in ${programs_of[$name]-}; do [[ " ${programs[*]} " == *" $program "* ]] || programs+=("$program"); done
  done
  for program in "${programs[@]}"; do
    for source in ${sources_of[$program]}; do [[ " ${sources[*]} " == *" $source "* ]] || sources+=("$source"); done
  done
  mkdir -p "$out/objects"
  echo "compiling for $architectures"
  for source in "${sources[@]}"; do
    while (($(jobs -rp | wc -l) >= $(getconf _NPROCESSORS_ONLN) + ${#peer_jobs[@]})); do sleep 0.2; done
    compile "$source" &
    jobs+=($!)
  done
  # The shell may have forgotten a job that ended long ago. A compilation that failed shows when the program is linked.
  ((${#jobs[@]} == 0)) || wait "${jobs[@]}" 2>/dev/null || true
  for program in "${programs[@]}"; do
    objects=() extra=()
    for source in ${sources_of[$program]}; do objects+=("$(object_of "$source").o"); done
    [[ $program != tests && $program != fashion_mnist ]] || extra=(-Xlinker -l:libz.so.1)
    rm -f "$out/$program"
    "$nvcc" "${flags[@]}" "${objects[@]}" "${compiled[@]}" ${library:+"$library"} "${libraries[@]}" "${extra[@]}" -o "$out/$program" || status=1
  done
  return $status
}
