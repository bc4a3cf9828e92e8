"""Uses every name that spvcheck 0.1.0 made public. api_script.txt is what that version printed."""

import tempfile
from pathlib import Path

from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st

import spvcheck
from spvcheck import (
    Answer,
    Checker,
    Finding,
    FindingError,
    InputError,
    Options,
    Target,
    ToolError,
    TypeCase,
    lower,
    parse_target,
    parse_type,
    register_profiles,
)
from spvcheck.strategies import types
from spvcheck.strategies.dialect_types import dialect_types, near_miss_types
from spvcheck.strategies.kernels import kernels, memory_kernels
from spvcheck.strategies.launches import launch_kernels
from spvcheck.strategies.memref_programs import memref_programs
from spvcheck.strategies.modules import module_cases, modules, odd_modules
from spvcheck.strategies.spirv_types import spirv_types
from spvcheck.strategies.targets import options, targets

FORMS = (
    "overflow flags", "truncation flags", "fastmath flags", "rounding modes", "dynamic positions",
    "poison lanes", "integer loops", "unsigned loops", "atomic xor", "rank-0 casts", "rank-0 vectors",
)  # fmt: skip
QUICK = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
VULKAN, F32 = parse_target("vulkan1.1"), parse_type("f32")


def drawn(strategy, count=3):
    assert isinstance(strategy, st.SearchStrategy)
    values = []

    @settings(QUICK, max_examples=count, phases=[Phase.generate])
    @given(strategy)
    def collect(value):
        values.append(value)

    collect()
    return values


def raised(kind, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        return error
    raise SystemExit(f"{function} did not raise {kind}")


def values():
    print(isinstance(VULKAN, Target), VULKAN.version, sorted(VULKAN.capabilities), sorted(VULKAN.extensions))
    print(VULKAN.allows("Shader"), VULKAN.allows("Int8"))
    print(parse_target("#spirv.vce<v1.0, [Kernel, Int8], []>").allows("Int8"))
    print(parse_target(str(VULKAN)) == VULKAN, Options() == Options(emulate=True, index_width=32))
    for text, chosen in (("memref<5xi8>", Options()), ("i8", Options(emulate=False, index_width=32))):
        result = lower(parse_type(text), VULKAN, chosen)
        print(result.type, result.storage_class, result.bytes, result.emulated)
        print(bool(result.reason), bool(result.explanation))
    print(isinstance(raised(InputError, parse_type, "memref<"), ValueError))
    print(issubclass(ToolError, RuntimeError), issubclass(FindingError, AssertionError))
    register_profiles()
    print([settings.get_profile(f"spvcheck-{name}").max_examples for name in ("ci", "nightly")])


def checkers(folder):
    sound = TypeCase(parse_type("memref<4xf32>"), VULKAN, options=Options())
    faulty = TypeCase(type=parse_type("memref<f32, strided<[], offset: 5>>"), target=VULKAN)
    with Checker(subject="mlir", mlir=21, mlir_opt=None, device=None, known=(), out=folder) as checker:
        answer = checker.check(sound)
        print(isinstance(answer, Answer), answer.verdict, list(answer.findings), answer.reason)
        print(answer.subject_type, answer.reference_type, answer.divergence)
        print([one.verdict for one in checker.judge([sound, faulty])])
        error = raised(FindingError, checker.check_all, [sound, faulty])
    (finding,) = error.findings
    print(isinstance(finding, Finding), finding.kind, finding.property, finding.known)
    print(finding.title in str(error), bool(finding.failure.message), "offset" in finding.recipe.source)
    print((folder / "findings" / finding.id / "finding.json").exists())
    with spvcheck.Checker(mlir=21, known=folder) as checker:
        print([(one.id == finding.id, one.known) for one in checker.check(faulty).findings])
    checker = Checker(subject="reference", known=[folder])
    print([one.verdict for one in checker.check_all([sound])])
    checker.close()


def type_strategies(checker):
    f32 = st.just(F32)
    for strategy in (
        types.types(), types.scalar_types(), types.integer_types(), types.float_types(),
        types.complex_types(), types.element_types(), types.memref_types(), types.tensor_types(),
        types.vector_types(), spirv_types(), spirv_types(max_depth=1), dialect_types(),
    ):  # fmt: skip
        answers = checker.judge([TypeCase(one, VULKAN) for one in drawn(strategy)])
        print({answer.verdict != "error" for answer in answers})
    for strategy in (
        types.memref_types(elements=f32, spaces=types.memory_spaces(unusual=False), sound=True, small=True),
        types.tensor_types(elements=f32),
        types.vector_types(elements=f32, scalable=False),
    ):
        print({"f32" in str(one) and parse_type(str(one)) == one for one in drawn(strategy, 20)})
    print({len(one) for one in drawn(types.shapes(min_rank=2, max_rank=2, dynamic=False, small=True), 20)})
    for strategy in (types.layouts((2, 3), sound=False, small=False), near_miss_types()):
        print(bool(drawn(strategy)))
    print({one.allows("Kernel") for one in drawn(targets(client="opencl", unusual=True), 20)})
    print({one.index_width for one in drawn(options(index_widths=(64,)))})
    print(find(types.scalar_types(), lambda one: True, settings=QUICK))


def case_strategies():
    common = {"targets": st.just(VULKAN), "options": st.just(Options())}
    passes = {"passes": ("spirv-update-vce",), "knows": lambda text: "Atomic" not in text}
    print([bool(drawn(one)) for one in (modules(), modules(**passes), odd_modules())])
    print([bool(drawn(kernels(without=[form]), 1)) for form in FORMS])
    raised(ValueError, kernels, ops=["arith.addi"], without=["arith.addi"])
    with Checker(mlir=21) as checker:
        for strategy in (
            kernels(ops=["arith.addi"], min_ops=1, max_ops=2, wild=False, without=FORMS, **common),
            kernels(ops=["arith.xori"], wild=True, without=("arith.muli", *FORMS)),
            memory_kernels(push_constants=True, **common),
            launch_kernels(target=VULKAN),
            module_cases(**passes),
            memref_programs(),
        ):
            print([answer.verdict != "error" for answer in checker.judge(drawn(strategy, 1))])


values()
with tempfile.TemporaryDirectory() as temporary:
    checkers(Path(temporary))
with Checker(subject="reference") as reference:
    type_strategies(reference)
case_strategies()
