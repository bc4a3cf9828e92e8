# Asks spvcheck (or $SPVCHECK), which reads finding.json.
ask() {
  [ -z "$SPIRV_VAL" ] || export SPVCHECK_SPIRV_VAL="$SPIRV_VAL"
  set -- replay --json "$here" "$@"
  if [ -n "$SPVCHECK" ] || command -v spvcheck >/dev/null; then
    "${SPVCHECK:-spvcheck}" "$@" >"$work/answer"
  elif python3 -P -c 'import spvcheck' 2>/dev/null; then
    python3 -P -m spvcheck "$@" >"$work/answer"
  else
    unknown "this needs spvcheck: put it on PATH, or set SPVCHECK"
  fi
  reason=$(sed -nE 's/.*"reason": ?"(([^"\\]|\\.)*)".*/\1/p' "$work/answer")
  grep -Eq '[^\\]"reproduces": ?true' "$work/answer" && shows "$reason"
  grep -Eq '[^\\]"reproduces": ?false' "$work/answer" && gone "$reason"
  unknown "${reason:-spvcheck could not replay it}"
}

replay_reference() { ask --subject reference "$@"; }

replay() {
  find_opt
  [ -n "$opt" ] || unknown "there is no mlir-opt; set MLIR_OPT"
  if [ -n "$MLIR_TRANSLATE" ]; then
    # spvcheck takes the mlir-translate that lies beside mlir-opt.
    export MLIR_OPT="$opt" MLIR_TRANSLATE
    "$MLIR_TRANSLATE" --version >/dev/null 2>&1 || unknown "$MLIR_TRANSLATE does not run"
    printf '#!/bin/sh\nexec "$%s" "$@"\n' MLIR_OPT >"$work/mlir-opt"
    printf '#!/bin/sh\nexec "$%s" "$@"\n' MLIR_TRANSLATE >"$work/mlir-translate"
    chmod +x "$work/mlir-opt" "$work/mlir-translate"
    opt=$work/mlir-opt
  fi
  ask --mlir-opt "$opt" "$@"
}
