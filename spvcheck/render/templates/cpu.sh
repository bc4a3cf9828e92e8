{# The rest of repro.sh, for a function that is wrong once it is converted to the LLVM dialect. #}
{% set script = commands.script_facts(finding) %}
{% include "shell/steps.sh" %}

{% include "shell/replay.sh" %}

input=repro.mlir
usage={{ script.usage_error }}
limit=${TIMEOUT:-{{ script.seconds }}}
parser=
need_opt
runner=${MLIR_RUNNER:-$(companion mlir-runner || companion mlir-cpu-runner)}
starts mlir-runner "$runner" MLIR_RUNNER

{% for command in commands.pipeline(finding) %}
run {{ command|shell_call }}
must_succeed {{ command[:1]|shell_call }}
{% endfor %}

# The driver calls the function on the failing input. It prints R and the bytes of all arguments and
# results, or E if the call does not return.
sed -E -e '/^ *module /d' -e '$d'{% for edit in cpu.edits %} -e {{ edit }}{% endfor %} "$work/input" >"$work/program"
printf '%s\n' \
{% for line in cpu.driver %}
  {{ line }} \
{% endfor %}
  >>"$work/program"
LLVM_DISABLE_SYMBOLIZATION=1 limited "$runner"{% for word in cpu.arguments %} {{ word }}{% endfor %} "$work/program" >"$work/printed"

case $(head -c 1 "$work/printed") in
{% if cpu.scalar %}
  R)
    bits=$(od -An -v -tx{{ cpu.scalar.size }} -j {{ cpu.scalar.offset }} -N {{ cpu.scalar.size }} "$work/printed" | tr -d ' \n')
    {% if cpu.scalar.bit is not none %}
    bits=$((0x$bits >> {{ cpu.scalar.bit }} & 1))
    {% endif %}
    [ "$bits" = {{ cpu.scalar.wrong }} ] && shows {{ finding.failure.message }}
    [ "$bits" = {{ cpu.scalar.right }} ] && gone "the result is right" ;;
{% else %}
  E) shows {{ finding.failure.message }} ;;
  R) gone "the call returns" ;;
{% endif %}
esac
echo 'The outcome is neither the right one nor the one that was reported, so spvcheck has to judge it.' >&2
replay "$@"
