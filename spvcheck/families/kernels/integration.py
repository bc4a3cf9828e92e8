"""A kernel's wrong result as a test for mlir/test/Integration/GPU/Vulkan.

MLIR's Vulkan runtime copies each memref to a storage buffer byte for byte. So there is a test only if the
binary lays every buffer out as the host does.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf, prod
from typing import Any

import numpy as np

from spvcheck.compilers import dialect_passes
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.kernels import pipelines
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import F64, I1, I32, FloatType, IntegerType, MemRefType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import ENTRY, KernelCase, kernel, scalar_of, shape_of, width_of
from spvcheck.ir.program import Value, listed
from spvcheck.ir.rewriting import map_values, substitute
from spvcheck.ir.spirv_module import LOWER_ABI, UPDATE_VCE
from spvcheck.oracles import comparison, execution, validity
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.runtimes.buffers import buffer_variables, host_buffer
from spvcheck.runtimes.runtime import CannotRunError, Executable
from spvcheck.semantics import kernel_text
from spvcheck.semantics.dataflow import uses_subgroups
from spvcheck.semantics.expectation import by_trial
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import OpWriter
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.reals import Array, format_of

PIPELINE = "test-vulkan-runner-pipeline"
MOST_ELEMENTS = 1024
"""Of one buffer, whose contents the test lists."""

_RUNNER = "mlir-runner - --entry-point-result=void --shared-libs=%mlir_vulkan_runtime,%mlir_c_runner_utils"
_CONVERSION = "test-convert-to-spirv{convert-gpu-modules=true nest-in-gpu-module=true}"
_FOR_HOST = (
    "gpu-module-to-binary",
    "finalize-memref-to-llvm",
    "gpu-to-llvm{intersperse-sizes-for-kernels=true use-bare-pointers-for-kernels=true}",
    "reconcile-unrealized-casts",
)
_CONVERTED_FIRST = ("tensor", "complex", "math")
"""The pipeline has no patterns for these dialects."""
_OBJECT = re.compile(r'#gpu\.object<.*?, "((?:[^"\\]|\\.)*)">')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")
_WORD_BITS = 32


@dataclass(frozen=True)
class _CheckedElement:
    """One that the binary gets wrong."""

    buffer: int
    position: int
    wanted: Any = field(compare=False)
    """Its bits, or for a float its value and the error allowed."""


def integration_test(case: KernelCase, failure: Failure, toolchain: Toolchain) -> str | None:
    """If the build has the pipeline, the test's own binary has to get the same element wrong."""
    case, failure = as_tested(case, failure)
    release, trial = toolchain.release, failure.evidence.get("trial")
    if failure.kind != "wrong-result" or trial is None or not release:
        return None
    if case.options != Options() or case.target.is_kernel:
        return None
    case, trials = _without_booleans(case), np.array([trial])
    (trace,) = toolchain.mlir.run([pipelines.recipe(case, release)])
    if not (trace.binary and (wrong := _wrong_elements(case, trace.binary, trials, toolchain))):
        return None
    has_pipeline = PIPELINE in dialect_passes.listed(toolchain.setup.mlir)
    spelling = release if has_pipeline else NEWEST
    flags = _flags(case, spelling)
    source = _source(case, wrong[0], trials, spelling)
    if has_pipeline:
        (trace,) = toolchain.mlir.run([Recipe(source, (Optimize(flags),))])
        found = None if trace.halt else _OBJECT.search(str(trace.outputs[0]))
        if not found or wrong[0] not in _wrong_elements(case, _unescaped(found[1]), trials, toolchain):
            return None
    notes = [] if has_pipeline else [f"// Not tried: the build that showed the fault has no --{PIPELINE}."]
    if uses_subgroups(case):
        notes.append(f"// The device's subgroups must have {case.target.subgroup_size} invocations.")
    run = [f"mlir-opt %s {shlex.join(flags)}", f"  | {_RUNNER}", "  | FileCheck %s"]
    return "\n".join([" \\\n".join(f"// RUN: {line}" for line in run), *notes, "", source])


def _without_booleans(case: KernelCase) -> KernelCase:
    """The runtime takes no memref of i1, so such arguments and results travel as i32."""
    writer = OpWriter(case.module)
    words = {one: Value(one.id, I32) for one in case.arguments if one.type == I1}
    bits = {one: writer.emit("arith.trunci", [word], I1) for one, word in words.items()}
    function = substitute(case.function, bits).entry
    writer.ops += function.body
    results = [writer.emit("arith.extui", [one], I32) if one.type == I1 else one for one in function.yields]
    arguments = [words.get(one, one) for one in case.arguments]
    return replace(case, module=kernel(arguments, writer.ops, results, case.module.entry.body))


def _suits_pipeline(case: KernelCase) -> bool:
    """It converts for a target of its own, which has no capability but Shader."""
    return not case.passes and set(case.target.capabilities) <= {"Shader"}


def _flags(case: KernelCase, release: Release) -> tuple[str, ...]:
    first, dialects = pipelines.prepared(case, release)
    converted = (f"convert-{name}-to-spirv" for name in _CONVERTED_FIRST if name in dialects)
    earlier = [*(flag.lstrip("-") for flag in case.before), *first, *converted]
    if _suits_pipeline(case):
        return tuple(map(release.flag, (*earlier, PIPELINE)))
    finishing = f"gpu.module(spirv.module({','.join((*case.passes, LOWER_ABI, UPDATE_VCE))}))"
    return (release.pipeline(*earlier, _CONVERSION, finishing, *_FOR_HOST),)


def _unescaped(text: str) -> bytes:
    return _ESCAPE.sub(
        lambda found: found[1] if found[1] == b"\\" else bytes([int(found[1], 16)]), text.encode()
    )


def _wrong_elements(
    case: KernelCase, binary: bytes, trials: Array, toolchain: Toolchain
) -> list[_CheckedElement]:
    checked = validity.examine(binary, case.target, toolchain)
    executable = Executable(case, checked.runnable or binary, checked.features, checked.valid)
    try:
        if not _is_as_on_host(case, Binary.decode(executable.binary)):
            return []
        _, output = execution.compare(executable, trials, toolchain.runtimes[0])
    except CannotRunError:
        return []
    expectation, found = interpret(case), []
    wrong = comparison.wrong_scalars(case, output.contents, trials, expectation)
    for number, buffer in enumerate(expand(case).buffers):
        wanted = (
            one for value in buffer.values for one in by_trial(expectation.values[value])[trials[0]].tolist()
        )
        is_wrong = np.concatenate([wrong[value][0] for value in buffer.values])
        found += [_CheckedElement(number, at, one) for at, one in enumerate(wanted) if is_wrong[at]]
    return found


def _is_as_on_host(case: KernelCase, binary: Binary) -> bool:
    for memref, variable in buffer_variables(case, binary):
        plain = (
            memref == MemRefType(shape_of(memref), memref.element) and prod(shape_of(memref)) <= MOST_ELEMENTS
        )
        if not (plain and isinstance(memref.element, IntegerType | FloatType) and variable):
            return False
        host, width = host_buffer(memref, variable.type, case.options), memref.element.width
        if width % 8 or host.starts != tuple(range(0, width * prod(shape_of(memref)), width)):
            return False
    return True


def _padded(memref: MemRefType) -> MemRefType:
    """A shader accesses narrow elements in whole words, which have to lie within the buffer."""
    bits, (first, *rest) = width_of(scalar_of(memref), _WORD_BITS), shape_of(memref) or (1,)
    while first * prod(rest) * bits % _WORD_BITS:
        first += 1
    return replace(memref, shape=(first, *rest)) if memref.shape else memref


def _source(case: KernelCase, wrong: _CheckedElement, trials: Array, release: Release) -> str:
    program = expand(case)
    padded = {
        one.memref: _padded(one.memref.type)
        for one in program.buffers
        if isinstance(one.memref.type, MemRefType)
    }
    module = map_values(
        kernel_text.gpu_module(program, case.target),
        lambda value: Value(value.id, padded.get(value, value.type)),
    )
    lines = kernel_text.text(module, release.major).rstrip().splitlines()
    if not _suits_pipeline(case):
        lines[1] = lines[1].replace("{", f"[{case.target}] {{")
    host = [f"  {line}".rstrip() for line in _host(case, list(padded.values()), wrong, trials)]
    return release.spell("\n".join([*lines[:-1], "", *host, lines[-1], ""]))


def _host(
    case: KernelCase, memrefs: list[MemRefType], wrong: _CheckedElement, trials: Array
) -> Iterator[str]:
    for number, (buffer, memref) in enumerate(zip(expand(case).buffers, memrefs, strict=True)):
        bits = comparison.initial_bits(case, buffer, trials)[0].tolist()
        bits += [0] * (prod(shape_of(memref)) - len(bits))
        literals = np.array([_literal(one, scalar_of(memref)) for one in bits]).reshape(shape_of(memref))
        contents = str(literals.tolist()).replace("'", "")
        yield f'memref.global "private" @buffer{number} : {memref} = dense<{contents}>'
    groups, threads, memref = case.launch.groups, case.launch.workgroup, memrefs[wrong.buffer]
    index = np.unravel_index(wrong.position, shape_of(memref))
    arguments = listed(f"%buffer{number} : {one}" for number, one in enumerate(memrefs))
    body = [
        *(f"%c{n} = arith.constant {n} : index" for n in sorted({*groups, *threads, *map(int, index)})),
        *(f"%buffer{n} = memref.get_global @buffer{n} : {one}" for n, one in enumerate(memrefs)),
        f"gpu.launch_func @kernels::@{ENTRY} blocks in ({_indices(groups)}) threads in ({_indices(threads)})",
        f"    args({arguments})",
        f"%result = memref.load %buffer{wrong.buffer}[{_indices(index)}] : {memref}",
        *_check(scalar_of(memref), wrong.wanted),
        "return",
    ]
    yield from ("", "func.func @main() {", *(f"  {line}" for line in body), "}")


def _indices(numbers: tuple[Any, ...]) -> str:
    return listed(f"%c{number}" for number in numbers)


def _literal(bits: int, scalar: Any) -> str:
    if isinstance(scalar, FloatType):
        value = float(format_of(scalar).from_bits(np.array([bits], object))[0])
        return np.format_float_positional(value, trim="0") if abs(value) < 1e9 else f"0x{bits:X}"
    is_unsigned = str(scalar).startswith("u")
    return str(bits if is_unsigned else Bits(np.array([bits], object), scalar.width).s[0])


def _check(scalar: Any, wanted: Any) -> Iterator[str]:
    """FileCheck cannot compare floats within a bound, so the host does."""
    if not isinstance(scalar, FloatType):
        yield f"// CHECK: {{{{^}}}}{_literal(wanted % 2**scalar.width, scalar)}{{{{$}}}}"
        yield f"vector.print %result : {scalar}"
        return
    value, error = wanted[:2]
    yield f"// The result must be {value}{f', within {error:.3g}' if error else ''}."
    wide = "%result" if scalar == F64 else "%wide"
    if scalar != F64:
        yield f"%wide = arith.extf %result : {scalar} to f64"
    yield f"vector.print {wide} : f64"
    if np.isnan(value):
        yield f"%right = arith.cmpf uno, {wide}, {wide} : f64"
    else:
        slack = error if abs(value) < inf else 0
        for name, test, bound in (("low", "oge", value - slack), ("high", "ole", value + slack)):
            yield f"%{name} = arith.constant {_literal(int(np.float64(bound).view(np.uint64)), F64)} : f64"
            yield f"%{test} = arith.cmpf {test}, {wide}, %{name} : f64"
        yield "%right = arith.andi %oge, %ole : i1"
    yield from ("// CHECK: {{^.+$}}", "// CHECK-NEXT: {{^}}1{{$}}", "vector.print %right : i1")
