"""A fault that shows in several ways has one id, and two faults with one diagnostic have two."""

from spvcheck.compilers.dialect_passes import CANONICALIZE
from spvcheck.compilers.recipe import PRINT_GENERIC, Recipe
from spvcheck.families.modules import FAMILY
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.toolchain import Toolchain, make_setup

POINTER = "!spirv.ptr<i32, Function>"
NESTED = "!spirv.struct<(!spirv.array<2 x i32>)>"


def case_of(toolchain, signature, body, *passes, after=""):
    text = f'spirv.module Logical GLSL450 {{\nspirv.func @f{signature} "None" {{\n{body}\n}}\n{after}}}'
    (trace,) = toolchain.mlir.run([Recipe(f"module {{\n{text}\n}}\n", (PRINT_GENERIC,))])
    return ModuleCase(read_generic(trace.outputs[0]).entry.ops[0], DEFAULT_TARGET, passes)


def causes(cases, toolchain):
    """Of each case, by property."""
    return [
        {one.property: FAMILY.cause(case, FAMILY.confirm(case, one, toolchain)) for one in result.failures}
        for case, result in zip(cases, FAMILY.examine(cases, toolchain), strict=True)
    ]


def test_a_folder_is_blamed_for_what_the_conversion_to_llvm_folds(toolchain):
    body = f"""%1 = spirv.CompositeInsert %v, %s[0 : i32] : !spirv.array<2 x i32> into {NESTED}
        %2 = spirv.CompositeInsert %x, %1[0 : i32, 1 : i32] : i32 into {NESTED}
        %3 = spirv.CompositeExtract %2[0 : i32] : {NESTED}
        spirv.ReturnValue %3 : !spirv.array<2 x i32>"""
    signature = f"(%x: i32, %v: !spirv.array<2 x i32>, %s: {NESTED}) -> !spirv.array<2 x i32>"
    unmasked = "%r = spirv.BitFieldInsert %a, %a, %b, %c : i32, i32, i32\nspirv.ReturnValue %r : i32"
    cases = [case_of(toolchain, signature, body, name) for name in (CANONICALIZE, TO_LLVM)]
    cases.append(case_of(toolchain, "(%a: i32, %b: i32, %c: i32) -> i32", unmasked, TO_LLVM))
    folded, converted, own = causes(cases, toolchain)
    assert converted["same-result-in-llvm"].id == folded["keeps-meaning"].id
    assert own["same-result-in-llvm"].id.startswith("same-result-in-llvm")


def test_the_printer_is_blamed_for_an_error_that_it_hands_to_the_serializer(toolchain):
    body = f"""%a = spirv.Variable : {POINTER}
        "spirv.CopyMemory"(%a, %a) {{memory_access = #spirv.memory_access<Volatile>}}
            : ({POINTER}, {POINTER}) -> ()
        spirv.Return"""
    entry = 'spirv.EntryPoint "GLCompute" @f\nspirv.ExecutionMode @f "LocalSize", 1, 1, 1\n'
    (found,) = causes([case_of(toolchain, "()", body, after=entry)], toolchain)
    assert found["valid-binary"].id == found["custom-form-keeps-module"].id


def test_empty_selections_and_loops_crash_for_one_cause(toolchain):
    bodies = [f"spirv.mlir.{name} {{\n}}\nspirv.Return" for name in ("selection", "loop")]
    selection, loop = causes([case_of(toolchain, "()", body) for body in bodies], toolchain)
    assert selection["no-crash"].id == loop["no-crash"].id
    assert loop["no-crash"].given == ("an empty region",)


def test_text_that_does_not_parse_is_put_down_to_its_op(toolchain, wrapper):
    bodies = [f"%r = spirv.{name} %x : i32\nspirv.Return" for name in ("BitCount", "BitReverse")]
    cases = [case_of(toolchain, "(%x: i32)", body) for body in bodies]
    misprinting = wrapper(r'out = re.sub(r"(spirv\.(?:BitCount|BitReverse) %\w+) :", r"\1 ,", out)')
    with Toolchain(make_setup(mlir_opt=misprinting, need_device=False)) as planted:
        first, second = (found["valid-ir"] for found in causes(cases, planted))
    assert (first.key, first.id == second.id) == (second.key, False)
    assert first.given == ("spirv.BitCount",)
