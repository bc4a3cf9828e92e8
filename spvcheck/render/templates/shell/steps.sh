starts() {
  [ -n "$2" ] || unknown "there is no $1; set $3"
  "$2" --version >/dev/null 2>&1 </dev/null || unknown "$2 does not run"
  printf 'Using %s\n' "$2" >&2
}

need_opt() {
  case $input in *.spv) form=binary ;; *) form=text ;; esac
  find_opt
  starts mlir-opt "$opt" MLIR_OPT
  cat "$here/$input" >"$work/input" || unknown "$input cannot be read"
}

# Prints the tool of this name that belongs to mlir-opt: beside it, or else of the same release.
companion() {
  major=$(version "$opt")
  given=$(command -v "$opt")
  for tool in "$(dirname "$given")/$1-$major" "$(dirname "$given")/$1" \
    "$(dirname "$(readlink -f "$given")")/$1" "$1-$major" "$1" "$cache"/mlir-*/bin/"$1"; do
    command -v "$tool" >/dev/null || continue
    if [ -z "$major" ] || [ "$(version "$tool")" = "$major" ]; then printf '%s\n' "$tool"; return 0; fi
  done
  return 1
}

need_translate() {
  translate=${MLIR_TRANSLATE:-$(companion mlir-translate)}
  starts mlir-translate "$translate" MLIR_TRANSLATE
}

limited() {
  if command -v timeout >/dev/null; then timeout -k 5 "$limit" "$@"; else "$@"; fi
}

first_error() { sed -n 's/^.*error: //p' "$1" | sed -n 1p; }

# Runs one step on the output of the last. Sets status, ending and error.
run() {
  LLVM_DISABLE_SYMBOLIZATION=1 limited "$@" <"$work/input" >"$work/output" 2>"$work/said"
  status=$?
  cat "$work/said" >&2
  error=$(first_error "$work/said")
  case $status in
    0)
      ending=success
      mv "$work/output" "$work/input" || unknown "cannot write to $work"
      case $* in *--serialize-spirv) form=binary ;; *) form=text ;; esac ;;
    1) ending=failure ;;
    124) ending=hang ;;
    125 | 126 | 127) unknown "$1 could not be run" ;;
    *) ending=crash ;;
  esac
  [ "$ending" = failure ] || return
  if grep -Eq '^LLVM ERROR: |^Stack dump|ERROR: [A-Za-z]+Sanitizer|^UNREACHABLE exec' "$work/said"; then
    ending=crash
  elif grep -Eq "$usage" "$work/said"; then
    unknown "$1 does not take these options"
  elif [ "$2" = --mlir-to-llvmir ]; then
    # LLVM's verifier prints bare lines.
    ending=invalid error=${error:-$(sed -n 1p "$work/said")}
  elif [ -s "$work/said" ] && ! grep -Eq '(error|warning|remark): |--help|option|pass' "$work/said"; then
    ending=crash
  elif [ "$1" = "$opt" ] && [ -n "$error" ]; then
    # An error that goes away with the verifier is about invalid output. Any other is a refusal.
    limited "$@" --verify-each=false <"$work/input" >/dev/null 2>"$work/unverified"
    [ "$(first_error "$work/unverified")" = "$error" ] || ending=invalid
  fi
}

# Runs a step up to $1 times, as a crash can depend on where memory happens to lie.
run_until_crash() {
  tries=$1 given=$form
  shift
  cat "$work/input" >"$work/given" || unknown "cannot write to $work"
  while run "$@"; [ "$ending" != crash ] && [ "$ending" != hang ] && [ $((tries -= 1)) -gt 0 ]; do
    cat "$work/given" >"$work/input" && form=$given
  done
}

parses() { limited "$opt" $parser <"$1" >/dev/null 2>&1; }

need_valid_input() { [ "$input" = repro.spv ] || parses "$here/$input" || unknown "$opt does not accept the input"; }

# Ends the script unless the last step succeeded. A compiler may refuse an input.
must_succeed() {
  case $ending in
    success)
      [ -s "$work/input" ] && return
      [ "$1" = sed ] && gone "no SPIR-V module is produced"
      unknown "$1 printed nothing" ;;
    crash | hang) unknown "another fault comes first: a $ending of $1" ;;
  esac
  need_valid_input
  # The deserializer may refuse a valid binary only as unsupported.
  [ "$input$form" != repro.spvbinary ] || printf '%s\n' "$error" | grep -Eiq "$unsupported" ||
    unknown "another fault comes first: $error"
  case $error in
    *'failed to legalize'* | *'failed to materialize'* | *'can only contain sp'*) ;;
    *) [ "$ending" = failure ] && { [ "$form" = binary ] || parses "$work/input"; } ||
      unknown "another fault comes first: $error" ;;
  esac
  gone "the input is refused: $error"
}

# A crash that matches $1, but has none of the other words, is another crash.
unless_said() {
  grep -Eq -e "$1" "$work/said" || return
  shift
  for word; do grep -Fq -e "$word" "$work/said" && return; done
  unknown "it crashes in another place"
}
