shows() { printf 'The fault shows: %s\n' "$*"; exit 1; }
gone() { printf 'The fault does not show: %s\n' "$*"; exit 0; }
unknown() { printf 'Cannot tell: %s\n' "$*" >&2; exit 125; }

self=$(readlink -f -- "$0" 2>/dev/null) || self=$0
here=$(CDPATH='' cd -- "$(dirname -- "$self")" && pwd) || unknown "cannot find this script's folder"
work=$(mktemp -d) || unknown "cannot make a temporary folder"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
cache=${SPVCHECK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/spvcheck}/tools

# Prints the first of these that is a program.
first() {
  for file; do
    if [ -f "$file" ] && [ -x "$file" ]; then printf '%s\n' "$file"; return 0; fi
  done
  return 1
}

# Prints NAME-$release or NAME, from the first folder on PATH that has either.
on_path() (
  IFS=:
  set -f
  for folder in $PATH; do first "${folder:-.}/$1-$release" "${folder:-.}/$1" && exit 0; done
  exit 1
)

version() { "$1" --version 2>&1 | sed -n 's/.*LLVM version \([0-9]*\).*/\1/p'; }

find_opt() {
  opt=${MLIR_OPT:-$(on_path mlir-opt || first "$cache/mlir-$release/bin/mlir-opt" "$cache"/mlir-*/bin/mlir-opt)}
}
