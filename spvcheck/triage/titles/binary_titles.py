"""Titles for an error of spirv-val. Its rule is turned round, into what the instruction is like."""

import re
from collections.abc import Iterator

from spvcheck.compilers.pass_log import LoggedOp
from spvcheck.ir.printer import module_text
from spvcheck.ir.spirv_module import UPDATE_VCE
from spvcheck.oracles.verdict import Failure
from spvcheck.tools.validator_diagnostic import LOGICAL_POINTER
from spvcheck.triage.locating import SERIALIZER, FaultSite
from spvcheck.triage.titles.phrases import a, actor, listed, making, rules

_NEEDS = re.compile(r"(?:operand (\w+)\(\d+\) )?requires (?:one of these \w+: |the )?(.*)")
_WRONG = "{op} with the wrong {0}"
_BREACHES = {
    r"id is (\d+)": ("{op} with the invalid id {0}",),
    r".*expected more operands.*|end of input .*": ("{op} that lacks an operand",),
    r"if the .*?(\w+) capabilit\w+ \w+ declared, the (.*) capability must .*": ("a use of {0} without {1}",),
    r"id (.*) is not allowed": ("{op} {0}",),
    r"(.*) (?:is|are) not allowed": ("{0} of {name}", "{0}"),
    r"(.* and .*) must be different.*": ("{op} whose {0} are the same",),
    r"(?:an? )?(.*) cannot be (.*)": ("{a0} {1}",),
    r"(\w+) decoration can be applied only to (.* to an? (.*?)(?: scalar .*)?)": (
        "{op} with {0}, which is only for {1}", "{op} with {0}, which is only for {2} values",
    ),
    r"(\w+) decoration can be applied only to (.*)": (
        "{op} with {0}, which is only for {1}", "{op} with {0}, which is not allowed there",
    ),
    r".* must (?:have|use) at least one (?:Vulkan-supported )?(.*?)(?: set)?": ("{op} without any {0}",),
    r".* must (?:have|use) (.*)": ("{op} without {0}",),
    r"expected at least one (\w+) .*": ("{op} without any {0}",),
    r"expected (.*) to be at least (\d+)": ("{op} whose {0} is below {1}",),
    r"expected (.*) to be (.*)": ("{op} whose {0} is not {1}", "{op} with an invalid {0}"),
    r"expected (.*) for ([^:]*)(?:: \w+)?": ("{op} whose {1} is no {0}", "{op} with an invalid {1}"),
    r"instruction may not have (.*)": ("{op} with {0}",),
    r"(.*) must not be (.*?)(?: or \w+)?": ("{a0} that is {1}",),
    r"(?:the )?(.*?)(?: in Op\w+)? (?:must (?:always |only )?b[ey]|is limited to) (.*)": (
        "{op} whose {0} is not {1}", _WRONG,
    ),
    r"(.*?) is (.*?),? but is not (.*)": ("{a0} that is {1}, but not {2}", "{a0} that is not {2}"),
    r"(?:the )?(.*?) (does not|is not) (.*)": ("{op} whose {0} {1} {2}", _WRONG),
}  # fmt: skip
"""The ways in which English states a rule, each with the ways to name a breach of it, the fullest first."""
_TWINS = re.compile(r"\[%(\w+)_0\]' \((?P<kind>OpType\w+)\).*\[%\1\]")
"""The validator names a type after its contents, and numbers a second one that has the same."""
_STRIDE = re.compile(r"(?<=stride=)\d+")
_ENVIRONMENT = re.compile(
    r"^[Ii]n (?:Vulkan(?: environment|,)|SPIR-V [\d.]+ or later,) | for Vulkan environment$"
)


def titles(failure: Failure, site: FaultSite, given: list[str]) -> Iterator[str]:
    said, who = str(failure.evidence.get("diagnostic") or failure.message), actor(site)
    shown = str(failure.evidence.get("instruction", "")) or site.instruction
    name = next(iter(re.findall(r"\bOp[A-Z]\w+", f"{shown} {said}")), "instruction")
    if failure.kind == "portability":
        what = "a stride" if "stride" in failure.key else "an offset"
        memrefs = [subject.partition(" on ")[2] or subject for subject in given] or ["a block"]
        yield from (f"{who} gives {one} {what} that needs {failure.evidence['feature']}" for one in memrefs)
    elif version := re.match(r"In (SPIR-V [\d.]+) or earlier, (Op\w+ \w+)", said):
        yield f"{who} picks {version[1]} or earlier, although the {version[2]} need a later version"
    elif (needs := _NEEDS.search(said)) and re.search("capabilit|extension|version", said):
        decoration = re.match(r"Op(?:Member)?Decorate \S+ (?:\d+ )?(\w+)", shown)
        user = needs[1] or (f"a use of {decoration[1]}" if decoration else name)
        yield from _of_need(user, needs[2], site, given)
    elif wrapped := re.search(r"OpSpecConstantOp \S+ (\w+)", shown):
        yield from (f"{who} emits {one}" for one in _breaches(said, f"{name} {wrapped[1]}"))
    elif twice := _TWINS.search(said):
        yield from making(site, given, f"two declarations of one {twice['kind']}, which {name} mixes")
    elif site.refused and (strides := _changed_stride(site.refused)):
        has_stride = not site.least or "stride=" in module_text(site.least)
        change = f"changes an array's stride {strides}" if has_stride else "gives an argument's type a layout"
        yield f"{who} {change}, and casts the logical pointer back"
    elif failure.key == LOGICAL_POINTER and (maker := _maker_of_operand(site)):
        yield from making(site, given, f"{a(maker)} of a logical pointer")
    else:
        # The serializer declares types for the whole module, whichever op has them.
        is_of_module = site.pass_ == SERIALIZER and (name.startswith("OpType") or given[:1] == [name])
        for breach in _breaches(said, name):
            yield from making(site, [] if is_of_module else given, breach)


def _changed_stride(cast: LoggedOp) -> str:
    """Such as "from 32 to 4", if the op leads from a type to the same one with another stride."""
    if len(cast.operands) != 1 or len({_STRIDE.sub("", one) for one in (*cast.operands, *cast.results)}) != 1:
        return ""
    pairs = zip(*(_STRIDE.findall("".join(types)) for types in (cast.results, cast.operands)), strict=False)
    return next((f"from {old} to {new}" for old, new in pairs if old != new), "")


def _maker_of_operand(site: FaultSite) -> str:
    """The op that the pass made to give the refused one its first operand."""
    wanted = site.refused.operands[:1] if site.refused else None
    return next((op.name for op in reversed(site.emitted) if op.results == wanted), "")


def _of_need(user: str, needs: str, site: FaultSite, given: list[str]) -> Iterator[str]:
    names = needs.split()
    is_list = all(name[0].isupper() for name in names)
    for need in (listed(names, "or"), f"{names[0]} or the like") if is_list else (needs,):
        if site.pass_ == UPDATE_VCE:
            yield f"{UPDATE_VCE} omits {need}, which {user} needs"
        else:
            yield from making(site, given, f"{user}, which needs {need}")


def _breaches(said: str, name: str) -> Iterator[str]:
    rule = re.sub(rf"^{name}(?:'s)? ", "", _ENVIRONMENT.sub("", rules(said)[0]))
    rule = re.sub(r"^[A-Z](?=[a-z]* [a-z])", lambda found: found[0].lower(), rule)
    for sentence, breaches in _BREACHES.items():
        if found := re.fullmatch(sentence, rule, re.IGNORECASE):
            parts = found.groups()
            yield from (
                one.format(*parts, op=a(name), name=name, a0=a("".join(parts[:1]))) for one in breaches
            )
            return
    yield from (f"{a(f'invalid {name}')}: {one}" for one in rules(said))
