# Validators before version $1.$2 miss rules, so their silence proves nothing.
need_val() {
  oldest=$(($1 * 100 + $2))
  val=${SPIRV_VAL:-$SPVCHECK_SPIRV_VAL}
  if [ -z "$val" ]; then
    val=$(command -v spirv-val)
    is_current "$val" || val=$(first "$cache/spirv-tools/bin/spirv-val" "$val")
  fi
  starts spirv-val "$val" SPIRV_VAL
}

is_current() {
  set -- "$("$1" --version 2>/dev/null | sed -n 's/.*SPIRV-Tools v*\([0-9]*\)\.\([0-9]*\).*/\1 * 100 + \2/p')"
  [ -n "$1" ] && [ $(($1)) -ge "$oldest" ]
}

judge_other_validation() {
  if [ "$ending" = success ]; then
    is_current "$val" || unknown "$val is too old to know every rule"
    gone "the binary is valid"
  fi
  [ "$ending" = failure ] || unknown "a $ending of $val"
  echo 'spirv-val stops at another error, which only spvcheck can get past.' >&2
  replay
}
