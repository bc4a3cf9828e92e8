"""Findings and campaigns as files for people and for CI. Nothing here runs a tool or posts anything."""

from collections.abc import Iterable, Sequence

from spvcheck.ir.case import Json
from spvcheck.render.privacy import public_finding, without_paths
from spvcheck.triage.finding import Finding, ranked


def finding_files(finding: Finding) -> dict[str, str]:
    """The text files that lie beside finding.json, by name."""
    from spvcheck.render import commands, lit_tests, runners, scripts

    finding = public_finding(finding)
    files = _files(("repro.mlir", "repro.sh"), finding=finding) | runners.files(finding)
    if finding.recipe.binary:
        files["repro.spvasm"] = lit_tests.assembly_test(finding)
    if scripts.script(finding).input == commands.JUDGED_INPUT:
        files[commands.JUDGED_INPUT] = finding.recipe.source
    if finding.integration_test:
        files["integration.mlir"] = finding.integration_test
    return files | _files(("report.md",), finding=finding, files=list(files))


def campaign_files(summary: Json, findings: Sequence[Finding]) -> dict[str, str]:
    """The files that lie beside summary.json, by name."""
    shown = [public_finding(finding) for finding in ranked(findings)]
    return _files(
        ("index.html", "junit.xml", "summary.md"),
        summary=without_paths(summary, summary["tools"]),
        findings=shown,
        new=[finding for finding in shown if not finding.known],
        known=[finding for finding in shown if finding.known],
    )


def _files(names: Iterable[str], folder: str = "", **values: object) -> dict[str, str]:
    from spvcheck.render.templating import fill  # A command that writes no report never imports Jinja.

    return {name: fill(folder + name, **values) for name in names}
