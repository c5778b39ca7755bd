# shellcheck shell=bash
# Each script here takes the folder in which the examples are built, and runs them in a scratch folder as a user would.
set -euo pipefail
built=$1
cd "$(mktemp -d)" && trap 'rm -rf "$PWD"' EXIT

# expect PATTERN COMMAND...: the command succeeds, and its last line matches.
expect() {
  local last
  last=$("$built/$2" "${@:3}" | tail -n 1)
  [[ $last =~ $1 ]] || { echo "${*:2}: expected $1, got: $last" && exit 1; }
}

# refuses TEXT COMMAND...: the command fails, and its last line is an error that holds the text.
refuses() {
  local message
  if message=$("$built/$2" "${@:3}" 2>&1 >/dev/null); then echo "${*:2}: it succeeded" && exit 1; fi
  [[ ${message##*$'\n'} == "error: "*"$1"* ]] || { echo "${*:2}: expected $1, got: $message" && exit 1; }
}

# stops_early PATTERN COMMAND...: with --patience 2, the command says that it stopped, and its last line matches.
stops_early() {
  local last
  last=$("$built/$2" "${@:3}" --patience 2 2>messages | tail -n 1) || { cat messages && exit 1; }
  grep -q 'has not improved in 2 validations' messages || { echo "${*:2}: it did not stop early" && exit 1; }
  [[ $last =~ $1 ]] || { echo "${*:2}: expected $1, got: $last" && exit 1; }
}

# With this rate no weight moves, so a model that learns with the usual rate stays as it began.
# shellcheck disable=SC2034 # the scripts use it
no_learning=(--learning-rate 1e-30)
