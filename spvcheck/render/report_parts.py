"""What report.md says, in a maintainer's terms. It also serves findings that were never diagnosed."""

import re
from collections.abc import Iterable, Iterator

from spvcheck.compilers.recipe import Optimize
from spvcheck.reference.op_operands import instruction_name
from spvcheck.render import commands, facts, scripts, symptoms, tensor_commands
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.triage.departure import ANY_INPUT, UNDEFINED, departure_of, enumerated, instead
from spvcheck.triage.finding import Finding

_WHY = {
    "crash": "It should give a result or a diagnostic.",
    "invalid-ir": "The input verifies.",
    "invalid-binary": "The input verifies, and compiles without a diagnostic.",
    "portability": "A target environment cannot ask for that feature.",
}
_NO_VALUES = ("crash", "hang", "invalid-ir", "invalid-binary")
"""Of these kinds, what is expected goes without saying."""
_FILES = {
    "repro.mlir": "is this input as a lit test.",
    "repro.spvasm": "is the binary's assembly as a lit test.",
    "repro.sh": "exits 1 while the fault shows, 0 when it does not, and 125 when it cannot tell.",
    "kernel.mlir": "is the whole program in which the fault was seen.",
    "caller.mlir": "makes the call above for run.py.",
    "run.py": "runs the compiled program on the values above, and compares its results.",
    "integration.mlir": "is a test for mlir/test/Integration/GPU/Vulkan.",
}
_TOLD = {
    "emitted",
    "inputs",
    "call",
    "device",
    "not_run",
    "instruction",
    "lowered",
    "undefined",
    "interpreted",
    "cause",
    "overlooked",
}
"""The evidence that the sections before the details have."""
_OPENING = re.compile(r"(?:the|an?|index|stride|members|memory|invocations|argument|result|byte) ")
_LONGEST_INPUT = 400
_ALTERED = re.compile(r"\((a loop was stopped after [\d,]+ iterations|with indices kept within their arrays)")
"""The notes in a message that say how the binary was changed before it ran."""
_PART = re.compile(r": (scalar \d+ of .*?) should be ")


def summary(finding: Finding) -> str:
    """What the compiler did, in a sentence or two."""
    if not (departure := departure_of(finding.failure)):
        said = finding.failure.message
        said = said.partition(": ")[0] if " < " in said and finding.failure.evidence.get("frames") else said
        said = said.replace("spirv-val: ", "spirv-val refuses the binary: ", said.startswith("spirv-val: "))
        why = "The input is valid." if finding.recipe.binary and finding.kind in _NO_VALUES[2:] else None
        if finding.kind == "invalid-ir" and finding.reproducer and finding.reproducer.steps == (Optimize(),):
            why = "This is the type from that output."
        return f"{_sentence(said)} {why or _WHY.get(finding.kind, '')}".rstrip()
    (wrong, tried), condition = departure.tried, departure.condition
    said = _sentence(instance(finding, "the values below"))
    verb = "undefined" if departure.hypothesis == UNDEFINED else "wrong"
    if tried < 2:
        return said
    if condition == ANY_INPUT or wrong == tried:
        return f"{said} It is {verb} for all {tried} inputs that were tried."
    only = f", and only {condition}" if condition else ""
    return f"{said} It is {verb} for {wrong} of the {tried} inputs that were tried{only}."


def instance(finding: Finding, values: str = "") -> str:
    """The failure in the terms of the least input, where the message has those of the program that ran."""
    failure, departure = finding.failure, departure_of(finding.failure)
    given = departure and (departure.line or _call(finding))
    if not departure or not finding.reproducer:
        return failure.message
    if not given and finding.family != "kernels":
        return failure.message
    given = values or given or f"the buffers of {commands.JUDGED_INPUT}"
    if (how := _alteration(finding)).startswith("a loop"):
        return f"For {given}, the result should be {failure.expected}, but {how}"
    if facts.is_undefined_in_binary(finding) or failure.actual.startswith("undefined"):
        return f"For {given}, the output is undefined and the input is not"
    if re.fullmatch(r"\S+ instead of \S+", result := instead(failure)) and failure.expected != "unchanged":
        return f"For {given}, a result is {result}"
    said = failure.message.removeprefix(f"{failure.evidence.get('call')}: ")
    if finding.family == "kernels":
        said = re.sub(r"argument \d+", rf"\g<0> of {commands.JUDGED_INPUT}", said)
    return f"For {given}, {said}"


def _alteration(finding: Finding) -> str:
    return found[1] if (found := _ALTERED.search(finding.failure.message)) else ""


def _call(finding: Finding) -> str:
    """The least input calls its only function `f`."""
    call, least = str(finding.failure.evidence.get("call", "")), finding.reproducer
    name, bracket, rest = call.partition("(")
    is_renamed = least and bracket and f"@{name}(" not in least.source and "@f(" in least.source
    return f"f({rest}" if is_renamed else call


def _sentence(text: str) -> str:
    """The name of an op, a pass or a tool keeps its case."""
    text = text[:1].upper() + text[1:] if _OPENING.match(text) else text
    return text if text.endswith(".") else f"{text}."


def command(finding: Finding) -> str:
    if finding.family == "tensors":
        return "\n".join(tensor_commands.lines(finding))
    line = commands.command_line(finding, binary="repro.spv")
    if not _is_hidden(finding):
        return line
    # The validator would print another error, so the disassembler shows the instruction.
    words = str(finding.failure.evidence.get("instruction", "")).split()
    found = [
        f"grep -w {commands.spelled([[word]], '')[0].strip()}" for word in words if word.startswith("Op")
    ]
    return " \\\n  | ".join([line.rpartition(" \\\n  | ")[0], "spirv-dis -", *found[:1]])


def validation(finding: Finding) -> str:
    """The command of spirv-val that gives the error, where the report's own stops short of a binary."""
    arguments = symptoms.validator_arguments(finding)
    if arguments is None or finding.family == "tensors" or finding.kind == "wrong-result":
        return ""
    if not finding.reproducer or finding.reproducer.shows != "output":
        return ""
    return " ".join([commands.VALIDATOR, *arguments])


def _is_hidden(finding: Finding) -> bool:
    is_validated = commands.pipeline(finding)[-1:] and commands.pipeline(finding)[-1][0] == commands.VALIDATOR
    return bool(is_validated and finding.failure.evidence.get("hidden_by") and not finding.reproducer)


def at_fault(finding: Finding) -> tuple[str, str]:
    """What the command gives that is wrong, and the words that lead to it."""
    evidence, least = finding.failure.evidence, finding.reproducer
    if least and least.at_fault:
        leads = {"halt": "The error is about:", "validator": "spirv-val refuses:"}
        if least.shows == "halt" and least.at_fault[0] in least.source:
            leads["halt"] = "The error points at this line of the input:"
        return leads.get(least.shows, "The output has:"), "\n".join(least.at_fault)
    departure = departure_of(finding.failure)
    leads = {"instruction": "The binary has:", "lowered": "The type becomes:"}
    leads |= {} if departure and departure.instructions else {"emitted": "The compiler emits:"}
    return next(((lead, str(evidence[key])) for key, lead in leads.items() if evidence.get(key)), ("", ""))


def values(finding: Finding) -> Iterator[tuple[str, str]]:
    """The operands of the op at fault, or else the inputs; and the right and the wrong result."""
    failure, departure = finding.failure, departure_of(finding.failure)
    line = departure.line if departure else ""
    yield from [("Operands", line)] if line else ()
    yield from [("Call", call)] if (call := _call(finding)) else ()
    yield from [("Wrong part", part[1])] if (part := _PART.search(failure.message)) else ()
    whole = f" of {commands.JUDGED_INPUT}" * bool(finding.reproducer and finding.family == "kernels")
    if isinstance(inputs := failure.evidence.get("inputs"), dict) and (not line or "memref<" in line):
        for name, given in inputs.items():
            text = str(given)
            yield (
                str(name).capitalize() + whole,
                text[:_LONGEST_INPUT] + " ..." * (len(text) > _LONGEST_INPUT),
            )
    if finding.kind in _NO_VALUES:
        return
    if departure and (not line or "memref<" in line) and " at [" in failure.message:
        yield f"Wrong element{whole}", failure.message.partition(" is ")[0]
    yield from [("Expected", failure.expected)] if failure.expected else ()
    label = "Actual, from the altered binary" if _alteration(finding) else "Actual"
    yield from [(label, failure.actual)] if failure.actual not in ("", failure.message) else ()


def trace(finding: Finding) -> tuple[str, str, str]:
    """The instructions that give the wrong value, between the words that lead to them and a remark."""
    departure, least = departure_of(finding.failure), finding.reproducer
    if not departure or _alteration(finding):
        return "", "", ""
    lines = "\n".join(departure.instructions)
    if not least or finding.family != "kernels":
        return "For these, the binary computes:", lines, ""
    mnemonics = re.findall(r"\bsp(?:ir)?v\.([\w.]+)", "\n".join(least.at_fault))
    shown = {*map(instruction_name, mnemonics), "Phi"}  # The dialect has block arguments for OpPhi.
    names = dict.fromkeys(one.partition("(")[0] for one in departure.instructions)
    others = [one for one in names if one.split()[-1].removeprefix("Op").lower() not in map(str.lower, shown)]
    remark = (
        f"{enumerated(others)} {'are' if others[1:] else 'is'} not in the output above, but in the code "
        f"with which {commands.JUDGED_INPUT} loads the operands and stores the results."
    )
    return f"For these, the binary of {commands.JUDGED_INPUT} computes:", lines, remark * bool(others)


def how_judged(finding: Finding) -> str:
    """For a finding that shows when its output runs."""
    evidence = finding.failure.evidence
    if facts.is_undefined_in_binary(finding):
        is_masked = "happens to" in finding.failure.message
        how = "SPIR-V's specification leaves the binary undefined for them, which no validator can see"
        how += ": the device happens to give the right bytes." if is_masked else "."
    elif "not_run" in evidence:
        how = f"The actual result is as SPIR-V specifies it; the binary was not run ({evidence['not_run']})."
    elif commands.on_cpu(finding):
        how = "The actual result is mlir-runner's."
    elif "call" in evidence:
        how = "Both results are those that SPIR-V specifies."
    else:
        api = "an OpenCL" if facts.is_for_opencl(finding) else "a Vulkan"
        device = evidence.get("device", "which is not recorded")
        how = f"The actual result was seen on {api} device, {device}."
        if device == Interpreted.name:
            how = "The actual result is that of spvcheck's interpreter of binaries; no device ran it."
        if altered := _alteration(finding):
            how += (
                f" spvcheck had altered the binary so that it could run ({altered})."
                " repro.sh runs it unaltered, and may get another wrong result."
            )
        if reason := evidence.get("undefined"):
            how += f" By SPIR-V's specification the binary is undefined: {reason}."
        elif said := evidence.get("interpreted"):
            how += f" Interpreted as SPIR-V specifies it, the binary {str(said).partition(': argument')[0]}."
    return f"The input has no undefined behaviour for these values. {how}"


def details(finding: Finding) -> Iterator[tuple[str, str]]:
    """Standard error adds nothing to the stack or to the lines at fault."""
    evidence, least = finding.failure.evidence, finding.reproducer
    told = _TOLD | {"stderr"} if evidence.get("frames") or (least and least.at_fault) else _TOLD
    return facts.evidence(finding, without=told | {"hidden_by"} if least else told)


def files(finding: Finding, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in (one for one in _FILES if one in names):
        suits_bisection = name == "repro.sh" and finding.culprit != "driver"
        needs = f" It needs {scripts.script(finding).needs}." if name == "repro.sh" else ""
        yield name, _FILES[name] + " It suits git bisect run." * suits_bisection + needs
