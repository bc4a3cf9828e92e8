{# The rest of repro.sh, where the last command's status and diagnostic tell whether the fault is there. #}
{% set pipeline = commands.pipeline(finding) %}
{% set last, programs = pipeline[-1], pipeline|map("first")|list %}
{% include "shell/steps.sh" %}

{% if "spirv-val" in programs %}
{% include "shell/validator.sh" %}

{% include "shell/replay.sh" %}

{% endif %}
input={{ commands.input_file(finding) }}
usage={{ script.usage_error }}
{% if finding.recipe.binary %}
unsupported={{ script.unsupported }}
{% endif %}
limit=${TIMEOUT:-{{ script.seconds }}}
parser={{ script.parser_flags|join(" ") }}
{% if script.memory_kib %}
ulimit -d {{ script.memory_kib }} 2>/dev/null
{% endif %}
{% if finding.kind == "hang" %}
command -v timeout >/dev/null || unknown "there is no timeout command"
{% endif %}
need_opt
{% if "mlir-translate" in programs %}
need_translate
{% endif %}
{% if "spirv-val" in programs %}
need_val {{ script.oldest_validator[0] }} {{ script.oldest_validator[1] }}
{% endif %}

{% for command in pipeline[:-1] %}
run {{ command|shell_call }}
must_succeed {{ command[:1]|shell_call }}
{% endfor %}
{% if finding.kind == "crash" %}
run_until_crash {{ script.tries }} {{ last|shell_call }}
if [ "$ending" = crash ]; then
  {# Builds differ in what a crash says, so only one that names another cause is set aside. #}
  {% if script.assertion %}
  unless_said Assertion {{ script.assertion }}
  {% elif script.functions %}
  unless_said 'mlir::|_ZNK?4mlir' Assertion{% for name in script.functions %} {{ name }}{% endfor +%}
  {% endif %}
  shows "it crashes with exit status $status"
fi
{% elif finding.kind == "hang" %}
run {{ last|shell_call }}
[ "$ending" = hang ] && shows "no answer after $limit s"
{% else %}
run {{ last|shell_call }}
{% if finding.kind == "invalid-ir" %}
need_valid_input
{% endif %}
{% if commands.is_silent(finding) %}
[ "$ending$error" = failure ] && shows "it fails without a diagnostic"
{% else %}
case $error in
  *{% for fragment in commands.fragments(finding) %}{{ fragment }}*{% endfor %}) shows "$error" ;;
esac
{% endif %}
{% endif %}
{% if finding.kind in commands.REFUSALS %}
judge_other_validation
{% else %}
must_succeed {{ last[:1]|shell_call }}
{% if finding.kind == "invalid-ir" and last[0] == "mlir-opt" %}
parses "$work/input" || unknown "the output is invalid in another way"
{% endif %}
gone "it succeeds"
{% endif %}
