"""Telling the compiler's errors from the user's. MLIR's verifier lets much through that SPIR-V forbids."""

import re
from collections.abc import Iterable

from spvcheck.compilers.recipe import WrapModule
from spvcheck.families.files import runline
from spvcheck.families.files.file_case import (
    FileCase,
    entry_point_abi,
    is_kernel,
    read_target,
    target_text,
)
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import MemRefType, OpaqueType
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_module import UPDATE_VCE, is_spirv, is_spirv_module
from spvcheck.oracles import validity
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.repairs import REQUIREMENT
from spvcheck.oracles.verdict import OF_BINARIES, Failure, Judgement, Skip
from spvcheck.reference import spaces
from spvcheck.reference.deduction import triple_of
from spvcheck.reference.module_rules import is_coherent
from spvcheck.reference.serializer import serialize

LIBRARY = Skip("inconclusive", "the module has no entry point")
"""A module need not have one, so this goes unsaid."""
MAY_BE_INVALID = "the input itself may be invalid"

_BEYOND_THE_TEXT = re.compile(
    r"Duplicate non-aggregate|Id is 0|has not been defined|defined more than once|[Ff]orward referenced"
    r"|requires a previous definition|is out of bound|multiple times|invalid layout section|OpPhi"
    r"|does not dominate|appears in the binary before|End of input|Invalid (?:opcode|instruction|SPIR-V)"
    r"|type.* does not match|is not a type"
)
"""What the dialect cannot express, or its verifier refuses: ids, sections, dominance and operands' types."""
_ASKED_FOR = re.compile(
    r"cannot store to Uniform|storage class is read-only|LocalSize|return type is not void"
    r"|targeted by both an OpEntryPoint|VulkanMemoryModel(?:KHR)? capability|[Aa] Linkage"
    r"|must have a LinkageAttributes|call graph with cycles"
)
"""What a kernel's own attributes and ops can ask for, though Vulkan forbids it."""
_CHOSEN_BY_CONVERSION = re.compile(r"CooperativeMatrixKHR .* VulkanMemoryModel|OpTypeImage|Image Format")
"""A kernel has no say in the memory model that its matrices get, or in the type of its images."""
_UNDECORATED = "with physical buffer pointer must be decorated"
_UNSTRUCTURED = re.compile("structured|[Bb]ack-edge|construct")
_OF_A_SIGNATURE = re.compile(r"-bit|[Ll]ayout|Block|[Pp]ointer operand|Vector16|components")
"""What a function may bring on by taking values that, as a kernel, it would load from buffers."""


class Authorship(Oracle[FileCase]):
    """Withdraws each failure that may be the user's own. The detail `disowned` has its property and key."""

    finds = ("invalid-ir", *OF_BINARIES)

    def check(self, context: Context[FileCase]) -> Iterable[Judgement]:
        said, context.judgements = context.judgements, []
        skips = {one: skip(context.case, one) for one in said if isinstance(one, Failure)}
        unsure = [
            one for one, instead in skips.items() if instead and instead.reason.startswith(MAY_BE_INVALID)
        ]
        if unsure and _is_valid_as_written(context):
            skips |= {one: None for one in unsure if not REQUIREMENT.search(one.message)}
        context.details["disowned"] = [(one.property, one.key) for one, instead in skips.items() if instead]
        said = [(skips[one] or one) if isinstance(one, Failure) else one for one in said]
        return [one for one in said if one is not LIBRARY]


def _is_valid_as_written(context: Context[FileCase]) -> bool:
    """Whether the reference makes a valid binary of the user's module, under the triple that MLIR's has."""
    written = [op for op in walk(context.case.module) if is_spirv_module(op)]
    if len(written) != 1 or any(map(is_kernel, walk(context.case.module))):
        return False
    try:
        triple = triple_of(Binary.decode(context.trace.binary or b""))
        module = read_generic(context.release.unspell(stored_text(written[0]))).set("vce_triple", triple.vce)
        return validity.examine(serialize(module), triple, context.toolchain, vulkan=False).valid
    except ValueError:
        return False


def is_written(module: Operation) -> bool:
    """Whether any of the SPIR-V is the user's own, and not made by a conversion."""
    return any(map(is_spirv, walk(module)))


def deduces(case: FileCase) -> bool:
    return UPDATE_VCE in dict(runline.passes(case.steps))


def skip(case: FileCase, failure: Failure) -> Skip | None:
    """What to say in the place of a failure that need not be the compiler's."""
    if failure.kind == "invalid-ir" and "remark: " in failure.actual:
        # The pass has said why it gives up, though not in an error.
        return Skip("rejected", failure.actual)
    if failure.kind == "invalid-ir" and _UNDECORATED in failure.actual and not _says_what_aliases(case):
        return Skip("rejected", failure.actual)
    wrapped = any(isinstance(step, WrapModule) for step in case.steps)
    if failure.kind == "invalid-ir" and wrapped and "cannot contain external functions" in failure.actual:
        return Skip("inconclusive", "not validated: spvcheck cannot put a declaration into a spirv.module")
    if failure.property not in ("valid-binary", "portable-layout"):
        return None
    if "No OpEntryPoint" in failure.message:
        return LIBRARY
    if _BEYOND_THE_TEXT.search(failure.message):
        return None
    entries = [op for op in walk(case.module) if op.is_function and (entry_point_abi(op) or is_kernel(op))]
    if "parameter count is not zero" in failure.message and any(map(_lacks_bindings, entries)):
        return Skip("inconclusive", "an argument of the entry point has no interface_var_abi")
    if is_written(case.module):
        if entries and re.search("listed as an interface|OpEntryPoint interfaces", failure.message):
            return None
    elif _CHOSEN_BY_CONVERSION.search(failure.message) or not (
        _ASKED_FOR.search(failure.message)
        or any(map(_takes_no_buffer, entries))
        or (_UNSTRUCTURED.search(failure.message) and any(op.successors for op in walk(case.module)))
        or (not entries and _OF_A_SIGNATURE.search(failure.message))
        or (
            "WorkgroupSize" in failure.message
            and any("[" not in (entry_point_abi(op) or "") for op in entries)
        )
        or (REQUIREMENT.search(failure.message) and not (deduces(case) and _has_coherent_target(case)))
    ):
        return None
    return Skip("inconclusive", f"{MAY_BE_INVALID}: {failure.message}")


def _says_what_aliases(case: FileCase) -> bool:
    return any(re.search("Aliased|Restrict", op.get("arg_attrs") or "") for op in walk(case.module))


def _lacks_bindings(function: Operation) -> bool:
    """Only the GPU pass makes bindings up."""
    bound = (function.get("arg_attrs") or "").count("interface_var_abi<")
    return function.dialect == "func" and bound < len(function_type(function)[0])


def _takes_no_buffer(function: Operation) -> bool:
    """MLIR gives every argument a binding, which Vulkan allows only on buffers."""
    classes = re.findall(r"\), (\w+)>", function.get("arg_attrs") or "")
    for type_ in function_type(function)[0]:
        if isinstance(type_, MemRefType):
            classes.append(spaces.storage_class(type_.space, opencl=False))
        elif isinstance(type_, OpaqueType) or str(type_).startswith("!"):
            return True
    return not {"StorageBuffer", "Uniform", "CrossWorkgroup"}.issuperset(classes)


def _has_coherent_target(case: FileCase) -> bool:
    target = read_target(target_text(case.module))
    return target is not None and is_coherent(target)
