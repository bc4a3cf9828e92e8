<?xml version="1.0" encoding="utf-8"?>
{# A new finding fails, a known one is skipped, and a family that tested nothing is an error. #}
{% set untested = summary.families.values()|map(attribute="verdicts")|rejectattr("pass")|rejectattr("fail")|list %}
{% set undecided = facts.undecided(summary, findings) %}
{% set no_answer = (undecided or not facts.tested_anything(summary))|int %}
{% set totals = {
  "name": "spvcheck",
  "tests": (findings + summary.fixed + summary.now_rejected + summary.untried)|length + summary.families|length + no_answer,
  "failures": new|length,
  "errors": untested|selectattr("error")|list|length + no_answer,
  "skipped": (known + summary.now_rejected + summary.untried + untested|rejectattr("error")|list)|length,
  "time": summary.seconds,
} %}
<testsuites{{ totals|xmlattr }}>
  <testsuite{{ totals|xmlattr }}>
    <properties>
      {% for name, value in [("seed", summary.seed)] + facts.tools(summary.tools) %}
      <property name="{{ name }}" value="{{ value|line }}" />
      {% endfor %}
    </properties>
    {% for finding in new %}
    <testcase classname="spvcheck.findings" name="{{ finding.id }}">
      <failure message="{{ finding.title|line }}" type="{{ finding.kind }}">{{ finding.failure.message }}

{{ finding.recipe.source }}
{{ commands.command_line(finding) }}

findings/{{ finding.id }}/report.md</failure>
    </testcase>
    {% endfor %}
    {% for why, group in [
      ("known", known), (none, summary.fixed), ("now rejected", summary.now_rejected),
      ("could not be replayed", summary.untried),
    ] %}
    {% for finding in group %}
    <testcase classname="spvcheck.findings" name="{{ finding.id|line }}">
      {% if why %}
      <skipped message="{{ why }}: {{ finding.title|line }}" />
      {% endif %}
    </testcase>
    {% endfor %}
    {% endfor %}
    {% for name, family in summary.families.items() %}
    {% set counts = family.verdicts.items()|map("reverse")|map("join", " ")|join(", ") %}
    <testcase classname="spvcheck.families" name="{{ name|line }}">
      {% if family.verdicts in untested %}
      <{{ "error" if family.verdicts.error else "skipped" }} message="nothing was tested: {{ counts }}" />
      {% else %}
      <system-out>{{ counts }}</system-out>
      {% endif %}
    </testcase>
    {% endfor %}
    {% if no_answer %}
    <testcase classname="spvcheck.campaign" name="{{ "reduced-failures" if undecided else "tested-something" }}">
      <error message="{{ facts.headline(summary, findings)|line if undecided else "no case passed or failed" }}" />
    </testcase>
    {% endif %}
  </testsuite>
</testsuites>
