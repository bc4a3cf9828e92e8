"""Builds with assertions and sanitizers. The messages have the forms that reports to LLVM show."""

import pytest
from kernels.building import binary

from spvcheck import families
from spvcheck.ir.case import TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.tools import crashes, process
from spvcheck.triage.attribution import Triage

DUMP = """PLEASE submit a bug report to https://github.com/llvm/llvm-project/issues/.
Stack dump:
0.\tProgram arguments: /b/bin/mlir-opt
 #0 0x000055b16a3e0048 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) (/b/bin/mlir-opt+0x1188048)
 #1 0x00007f521187f859 abort (/lib/x86_64-linux-gnu/libc.so.6+0x22859)
 #2 0x000055b16f252158 mlir::spirv::ArrayType::get(mlir::Type, unsigned int) (/b/bin/mlir-opt+0x47888f3)
 #3 0x000055b16f251c70 (anonymous namespace)::CALLER(mlir::Type) SPIRVConversion.cpp:0:0
"""
IN_GET = (
    "mlir-opt: /src/mlir/lib/Dialect/SPIRV/IR/SPIRVTypes.cpp:{}: static ArrayType "
    "mlir::spirv::ArrayType::get(Type, unsigned int): Assertion `{}' failed.\n"
)
UNREACHABLE = "unhandled type\nUNREACHABLE executed at /src/mlir/lib/Dialect/SPIRV/IR/{}!\n"
ASAN = """=================================================================
==NUMBER==ERROR: AddressSanitizer: heap-use-after-free on address 0x6210NUMBER at pc 0x58d0bb5c5c98 bp 0x7c8
READ of size 8 at 0x6210NUMBER thread T0
    #0 0x58d0bb5c5c97 in {}(mlir::Operation*) (/b/bin/mlir-opt+0x839dc97) (BuildId: 8d3f598c321c686de3ad)
    #1 0x58d0bb672f12 in (anonymous namespace)::CALLER(mlir::Type) /src/mlir/lib/Pass/Pass.cpp:609:17
"""
UBSAN = """/src/mlir/lib/IR/AffineExpr.cpp:1372:12: runtime error: {}
SUMMARY: UndefinedBehaviorSanitizer: undefined-behavior /src/mlir/lib/IR/AffineExpr.cpp:1372:12
"""
ABORT = "os.abort()"
PAIRS = {
    "assertion": (
        IN_GET.format(49, 'elementCount && "ArrayType needs at least one element"') + DUMP,
        IN_GET.format(50, 'elementType && "no element type"') + DUMP,
        ABORT,
    ),
    "unreachable": (
        UNREACHABLE.format("SPIRVDialect.cpp:98") + DUMP,
        UNREACHABLE.format("SPIRVOps.cpp:98") + DUMP,
        ABORT,
    ),
    "address": (ASAN.format("mlir::spirv::getUses"), ASAN.format("mlir::spirv::erase"), "os._exit(1)"),
    "undefined": (
        UBSAN.format("signed integer overflow: -NUMBER + -1 cannot be represented in type 'long'"),
        UBSAN.format("shift exponent NUMBER is too large for 32-bit type 'int'"),
        "os._exit(1)",
    ),
}
SAYS = """
for word, said in {}:
    if word in source:
        caller = "convert_" + re.sub(r"\\W", "", word)
        sys.stderr.write(said.replace("CALLER", caller).replace("NUMBER", str(os.getpid())))
        sys.stderr.flush()
        {}
        break
"""


def triage_on(wrapper, said, ending):
    return Toolchain(make_setup(mlir_opt=wrapper(SAYS.format(said, ending)), need_device=False))


@pytest.mark.parametrize("kind", PAIRS)
def test_one_check_is_one_cause_whatever_reached_it_and_two_are_two(kind, wrapper):
    one, other, ending = PAIRS[kind]
    said = [("arith.subi", one), ("arith.mulf", one), ("f64", one), ("arith.xori", other)]
    kernels = [binary("arith.subi", "i32"), binary("arith.mulf", "f32"), binary("arith.xori", "i32")]
    ids = []
    with triage_on(wrapper, said, ending) as toolchain:
        for name, cases in (("kernels", kernels), ("types", [TypeCase(parse_type("f64"), DEFAULT_TARGET)])):
            triage = Triage(families.load(name), toolchain)
            for outcome in triage.examine(cases):
                (failure,) = outcome.result.failures
                assert failure.kind == "crash"
                ids.append(triage.describe(outcome.case, failure).id)
    subi, mulf, xori, f64 = ids
    assert subi == mulf == f64 != xori


def test_undefined_behaviour_counts_though_the_tool_goes_on(wrapper):
    with triage_on(wrapper, [("f64", PAIRS["undefined"][0])], "pass") as toolchain:
        cases = [TypeCase(parse_type(name), DEFAULT_TARGET) for name in ("f64", "i32")]
        triage = Triage(families.load("types"), toolchain)
        assert [outcome.verdict for outcome in triage.judge(cases)] == ["fail", "pass"]
    (finding,) = triage.findings.values()
    assert finding.key.startswith("UndefinedBehaviorSanitizer: signed integer overflow")


def test_a_failed_cast_is_its_callers_fault_on_macos_too():
    def key(caller):
        return crashes.key(
            'SIGABRT\nAssertion failed: (isa<To>(Val) && "bad"), function cast, file Casting.h, line 567.\n'
            "8  mlir-opt  0x000000010635fc10 decltype(auto) llvm::cast<mlir::IntegerType>(mlir::Type&) + 96\n"
            f"9  mlir-opt  0x000000010635fa74 {caller}(mlir::Type) + 8\n"
        )

    assert key("convertVectorType") != key("convertMemrefType")


def test_a_program_that_asan_cannot_start_under_the_memory_limit_runs_without_it(tmp_path):
    """ASan reserves terabytes of address space. The script waits, as the limit is set from outside."""
    said = "==1==ERROR: AddressSanitizer failed to allocate 0xdfff0001000 (15392894357504) bytes"
    tool = tmp_path / "tool"
    tool.write_text(
        f'#!/bin/sh\nread line\n[ "$(ulimit -d)" = unlimited ] || echo "{said}" >&2\necho $line\n'
    )
    tool.chmod(0o755)
    finished = process.run([str(tool)], b"input\n", seconds=60)
    assert (finished.stdout, finished.stderr) == (b"input\n", "")
