"""Findings and campaigns as files for people and for CI. Nothing here runs a tool or posts anything."""

from collections.abc import Sequence

from spvcheck.ir.case import Json
from spvcheck.render import digest, issue, junit, lit, page, script
from spvcheck.render.privacy import public_finding, without_paths
from spvcheck.triage.finding import Finding, ranked


def finding_files(finding: Finding) -> dict[str, str]:
    """The files that lie beside finding.json, by name."""
    shown = public_finding(finding)
    return {
        "repro.mlir": lit.render(shown),
        "repro.sh": script.render(shown),
        "report.md": issue.render(shown),
    }


def campaign_files(summary: Json, findings: Sequence[Finding]) -> dict[str, str]:
    """The files that lie beside summary.json, by name."""
    told = without_paths(summary, summary["tools"])
    shown = [public_finding(finding) for finding in ranked(findings)]
    return {
        "index.html": page.render(told, shown),
        "junit.xml": junit.render(told, shown),
        "summary.md": digest.render(told, shown),
    }
