"""Titles for an error of spirv-val. Its rule is turned round, into what the instruction is like."""

import re
from collections.abc import Iterator

from spvcheck.ir.spirv_module import UPDATE_VCE
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.locating import DESERIALIZER, SERIALIZER, Site
from spvcheck.triage.titles.phrases import a, actor, listed, rules

_NEEDS = re.compile(r"(?:operand (\w+)\(\d+\) )?requires (?:one of these \w+: |the )?(.*)")
_BREACHES = tuple(
    (re.compile(sentence), breach)
    for sentence, breach in (
        (r"(?:Id|id) is (\d+)", "id {0}"),
        (r".*expected more operands.*|end of input .*", "{op} that lacks an operand"),
        (r"if the (.*) capabilities are declared, the (.*) capability must .*", "{0} without {1}"),
        (r"(?:ID )?(decorated .*) is not allowed", "{op} {0}"),
        (r"(.*) (?:is|are) not allowed", "{0} ({name})"),
        (r"(?:an? )?(.*) cannot be (.*)", "a {0} {1}"),
        (r"(\w+) decoration can be applied only to (.*)", "{op} with {0}, which is only for {1}"),
        (r".* must (?:have|use) (?:at least one |an? )?(.*?)(?: set)?", "{op} without {0}"),
        (r"expected at least one (\w+) .*", "{op} without any {0}"),
        (r"expected (.*) to be at least (\d+)", "{op} whose {0} is below {1}"),
        (r"expected (.*) to be (.*)", "{op} whose {0} is not {1}"),
        (r"instruction may not have (.*)", "{op} with {0}"),
        (r"(.*) must not be (.*)", "{0} that is {1}"),
        (r"(?:[Tt]he )?(.*?)(?: in Op\w+)? (?:must (?:always |only )?b[ey]|is limited to) (.*)", "{op} whose {0} is not {1}"),
        (r"(.*?) (is .*?),? but (is not .*)", "{0} that {1}, but {2}"),
        (r"(?:[Tt]he )?(.*? (?:does not|is not) .*)", "{op} whose {0}"),
    )
)  # fmt: skip
"""The ways in which English states a rule, each with the way to name a breach of it."""
_ENVIRONMENT = re.compile(r"^[Ii]n Vulkan(?: environment|,) | for Vulkan environment$")


def titles(failure: Failure, site: Site, given: list[str]) -> Iterator[str]:
    said, who = str(failure.evidence.get("diagnostic") or failure.message), actor(site)
    shown = str(failure.evidence.get("instruction", ""))
    name = next(iter(re.findall(r"\bOp[A-Z]\w+", f"{shown} {said}")), "instruction")
    if failure.kind == "portability":
        what = "a stride" if "stride" in failure.key else "an offset"
        memrefs = [subject.partition(" on ")[2] or subject for subject in given] or ["a block"]
        yield from (f"{who} gives {one} {what} that needs {failure.evidence['feature']}" for one in memrefs)
    elif version := re.match(r"In (SPIR-V [\d.]+) or earlier, (Op\w+ \w+)", said):
        yield f"{who} picks {version[1]} or earlier, although the {version[2]} need a later version"
    elif (needs := _NEEDS.search(said)) and re.search("capabilit|extension|version", said):
        decoration = re.match(r"Op(?:Member)?Decorate \S+ (?:\d+ )?(\w+)", shown)
        yield from _of_need(needs[1] or (decoration[1] if decoration else name), needs[2], site, given)
    else:
        for breach in _breaches(said, name):
            yield from _said_of(breach, site, given)


def _of_need(user: str, needs: str, site: Site, given: list[str]) -> Iterator[str]:
    names = needs.split()
    is_list = all(name[0].isupper() for name in names)
    for need in (listed(names, "or"), f"{names[0]} or the like") if is_list else (needs,):
        if site.pass_ == UPDATE_VCE:
            yield f"{UPDATE_VCE} omits {need}, which {user} needs"
        else:
            yield from _said_of(f"{user}, which needs {need}", site, given)


def _breaches(said: str, name: str) -> Iterator[str]:
    """The fullest first. A long one may do without the middle of its chain of nouns, or its condition."""
    rule = _ENVIRONMENT.sub("", rules(said)[0])
    rule = re.sub(rf"^{name}(?:'s)? ", "", rule)
    found = next(((found, breach) for sentence, breach in _BREACHES if (found := sentence.fullmatch(rule))), None)
    if not found:
        yield from (f"{a(f'invalid {name}')}: {one}" for one in rules(said))
        return
    parts = found[0].groups()
    breach = found[1].format(*parts, op=a(name), name=name)
    yield breach
    yield re.sub(r"(only for )the .* to (an? )", r"\1\2", breach)
    yield re.sub(r" (?:when|that results) .*|Vulkan-supported | scalar (?:type|or vector object)", "", re.sub(r"(only for )the .* to (an? )", r"\1\2", breach))


def _said_of(breach: str, site: Site, given: list[str]) -> Iterator[str]:
    who = actor(site)
    if site.pass_ in (SERIALIZER, DESERIALIZER) or not (given and site.source):
        yield from (f"{who} emits {breach} for {subject}" for subject in given if " whose " not in breach)
        doing = {SERIALIZER: "Serializing", DESERIALIZER: "A round trip of"}.get(site.pass_, f"{who} on")
        yield from (f"{doing} {subject} gives {breach}" for subject in given)
        yield f"{who} emits {breach}"
        return
    verb = "turns" if site.source.name.startswith("spirv.") else "lowers"
    for subject in given:
        yield f"{who} {verb} {subject} {'into' if verb == 'turns' else 'to'} {breach}"
        if verb == "lowers":
            yield f"{subject} becomes {breach}"
    if verb == "turns":
        yield f"{who} makes {breach}"
