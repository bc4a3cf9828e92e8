"""The binary that a user's module compiles to must be valid."""

import re
from collections.abc import Iterable

from spvcheck.compilers.recipe import CutModule, Optimize, Serialize, WrapModule
from spvcheck.families.files import authorship, runline
from spvcheck.families.files.file_case import FileCase, read_target, target_text
from spvcheck.ir.binary import Binary, MalformedError
from spvcheck.ir.program import walk
from spvcheck.ir.target import DEFAULT_TARGET, Target
from spvcheck.oracles import triple, validity
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.verdict import OF_BINARIES, Failure, Judgement, Skip

_UNFINISHED = re.compile(
    r"no spirv\.module was produced|must have 'vce_triple'|unhandled.*(?:entry_point|interface_var)"
)
_NO_ENTRY_POINTS = Skip("inconclusive", "not validated: no pass has made its entry points")


class ValidFile(Oracle[FileCase]):
    """The details say whether the steps ask for a binary, and whether the passes did too little for one.

    `unread` has the steps up to an output of mlir-opt that no tool went on to parse.
    """

    finds = ("invalid-ir", *OF_BINARIES)

    def check(self, context: Context[FileCase]) -> Iterable[Judgement]:
        case, trace, toolchain = context.case, context.trace, context.toolchain
        unfinished = bool(trace.halt and _UNFINISHED.search(trace.halt.diagnostic))
        if trace.binary is not None:
            serialized = str(trace.outputs[trace.outputs.index(trace.binary) - 1])
            unfinished = ".entry_point_abi" in serialized and ".EntryPoint " not in serialized
        context.details |= {"serializes": Serialize() in case.steps, "unfinished": unfinished}
        if trace.binary is None:
            done = case.steps[: len(trace.outputs)]
            edits = not trace.halt or isinstance(case.steps[trace.halt.step], CutModule | WrapModule)
            if done and isinstance(done[-1], Optimize) and runline.passes(done[-1:]) and edits:
                context.details["unread"] = done
            return ()
        # A module that cannot be read back has a binary all the same.
        context.judgements = [
            one for one in context.judgements if isinstance(one, Failure) and one.kind != "invalid-ir"
        ]
        if unfinished:
            return [_NO_ENTRY_POINTS]
        target = read_target(target_text(case.module)) or _declared(trace.binary)
        if authorship.is_written(case.module):
            return triple.judge(trace.binary, target, toolchain, deduced=authorship.deduces(case)).judgements
        branches = any(op.successors for op in walk(case.module))
        branches |= "convert-scf-to-cf" in dict(runline.passes(case.steps))
        return validity.examine(trace.binary, target, toolchain, branches=branches).judgements


def _declared(data: bytes) -> Target:
    try:
        binary = Binary.decode(data)
    except MalformedError:
        return DEFAULT_TARGET
    return Target(binary.version, frozenset(binary.capabilities), frozenset(binary.extensions))
