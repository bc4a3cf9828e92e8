"""junit.xml: a new finding fails, a known one is skipped, and a family that tested nothing is an error."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from spvcheck.ir.case import Json
from spvcheck.render import commands, facts, markup
from spvcheck.triage.finding import Finding


def render(summary: Json, findings: list[Finding]) -> str:
    root = Element("testsuites", name="spvcheck")
    suite = SubElement(root, "testsuite", name="spvcheck")
    properties = SubElement(suite, "properties")
    for name, value in [("seed", summary["seed"]), *facts.tools(summary["tools"])]:
        SubElement(properties, "property", name=name, value=markup.line(value))

    def add(group: str, name: str, ending: str | None = None, message: str = "", body: str = "") -> Element:
        case = SubElement(
            suite, "testcase", classname=markup.line(f"spvcheck.{group}"), name=markup.line(name)
        )
        if ending:
            SubElement(case, ending, message=markup.line(message)).text = markup.printable(body)
        return case

    for finding in findings:
        if finding.known:
            add("findings", finding.id, "skipped", f"known: {finding.title}")
        else:
            add("findings", finding.id, "failure", finding.title, _details(finding))[0].set(
                "type", finding.kind
            )
    for fixed in summary["fixed"]:
        add("findings", fixed["id"])
    for untried in summary["untried"]:
        add("findings", untried["id"], "skipped", f"could not be replayed: {untried['title']}")
    for name, family in summary["families"].items():
        verdicts = family["verdicts"]
        said = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        if verdicts["pass"] or verdicts["fail"]:
            SubElement(add("families", name), "system-out").text = said
        else:
            add("families", name, "error" if verdicts["error"] else "skipped", f"nothing was tested: {said}")
    if facts.undecided(summary, findings):
        add("campaign", "reduced-failures", "error", facts.headline(summary, findings))
    elif not facts.tested_anything(summary):
        add("campaign", "tested-something", "error", "no case passed or failed")

    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.set("time", str(summary["seconds"]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _details(finding: Finding) -> str:
    command = commands.lines(commands.pipeline(finding), "repro.mlir")
    return "\n".join(
        [finding.failure.message, "", finding.recipe.source, *command, "", f"findings/{finding.id}/report.md"]
    )
