"""Findings for the tests of reports: made by the real oracles, or written out."""

from collections import Counter

from spvcheck import Checker, TypeCase, parse_target, parse_type
from spvcheck.campaign.stats import Stats
from spvcheck.campaign.summary import Summary, mention
from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize
from spvcheck.oracles import completion, validity
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.finding import Finding

VULKAN = parse_target("vulkan1.1")
TOOLS = {
    "spvcheck": "0.1.0",
    "subject": "mlir",
    "mlir": "22.1.8",
    "mlir_opt": "/home/ann/my build/bin/mlir-opt",
}

HOSTILE = (
    "</pre></title></svg><script>document.title='ran'</script><img src=x onerror=alert(1)> \"'&amp; ]]> "
    "$(touch planted) `touch planted` '; touch planted; '\n```\n````\n# heading\ntouch planted\n"
    "// RUN: touch planted\nCHECK: no XFAIL: * END. expected-error {{x}}\n"
    "// -----\r}\x00\x1b[31m\ud800\u202e "
    "| a \\| b @someone #123 [link](target) ![image](target) *bold* _it_ \\"
)

SHADER = """\
module {
  spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader], []> {
    spirv.func @main() "None" {
      %0 = spirv.Constant 1 : i32
      %1 = spirv.IAdd %0, %0 : i32
      spirv.Return
    }
    spirv.EntryPoint "GLCompute" @main
    spirv.ExecutionMode @main "LocalSize", 1, 1, 1
  }
}
"""
COMPILE = (Optimize(("--symbol-dce",)), CutModule(), Serialize())


def type_finding(text, mlir_opt):
    with Checker(mlir_opt=mlir_opt) as checker:
        (answer,) = checker.judge([TypeCase(parse_type(text), VULKAN)])
    return answer.findings[0]


def recipe_finding(recipe, mlir_opt):
    """The first failure that the oracles see in what this build makes of a recipe."""
    with Toolchain(make_setup(mlir_opt=mlir_opt, need_device=False)) as toolchain:
        (trace,) = toolchain.mlir.run([recipe])
        said = completion.judge(trace) or validity.examine(trace.binary, VULKAN, toolchain).judgements
        failure = next(one for one in said if isinstance(one, Failure))
        return written(failure, recipe=recipe, release=toolchain.release.major, tools=toolchain.versions())


def written(failure=None, **fields):
    failure = failure or Failure("wrong-type", "valid-type", "", "it is wrong", "right", "wrong")
    usual = {
        "id": "sample-1", "family": "modules", "blame": (), "title": "A sample", "case": {},
        "recipe": Recipe(SHADER, COMPILE), "release": 22, "tools": TOOLS,
    }  # fmt: skip
    return Finding(failure=failure, **usual | fields)


def hostile(kind="invalid-ir", **fields):
    evidence = {"step": 0, "diagnostic": HOSTILE, "stderr": HOSTILE, "frames": [HOSTILE], HOSTILE: HOSTILE}
    failure = Failure(kind, HOSTILE, HOSTILE, f"it says {HOSTILE}", HOSTILE, HOSTILE, evidence)
    tools = {"mlir": HOSTILE, "device": HOSTILE, "spirv_val": HOSTILE}
    return written(failure, **{"title": HOSTILE, "tools": tools, "affected": (HOSTILE,)} | fields)


def pictured(array_bytes, slot_bytes, *elements, **fields):
    """Each element is a bit position, a width, and whether it is at fault."""
    drawn = [
        {"index": [n], "bit": bit, "bits": bits, "bad": bad} for n, (bit, bits, bad) in enumerate(elements)
    ]
    picture = {"array_bytes": array_bytes, "slot_bytes": slot_bytes, "elements": drawn}
    return written(Failure("layout", "in-bounds", "", "outside", evidence={"picture": picture}), **fields)


def summary(findings, *, text="plain", fixed=(), verdicts=(("pass", 30), ("fail", 5), ("rejected", 15))):
    stats = Stats()
    stats.verdicts["types"].update(dict(verdicts))
    stats.coverage.update({"op": Counter({"arith.addi": 7, text: 2}), "type": Counter({"i8": 3})})
    stats.coverage["storage class"]["Uniform"] = 4
    stats.reasons["rejected"][text] = stats.divergences[text] = 15
    told = Summary(7, ("1/1",), 60.0, "mlir", TOOLS, stats, list(map(mention, fixed)), [], notes=(text,))
    return told.to_json(findings)
