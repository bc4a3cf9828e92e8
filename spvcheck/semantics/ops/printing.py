"""The op by which a kernel prints."""

from spvcheck.ir.program import Operation, listed
from spvcheck.semantics.ops.attributes import Hints
from spvcheck.semantics.ops.definition import OpDef, Spelling
from spvcheck.semantics.ops.syntax import type_list


def _spell(op: Operation) -> str:
    values = f", {listed(op.operands)} : {type_list(op.operands)}" if op.operands else ""
    return f"{op.get('format')}{values}"


PRINTF = OpDef(
    "gpu.printf",
    _spell,
    attribute=Hints(("format",)),
    why_not_run="no runtime hands back what a kernel prints. `check` runs the rest of the kernel without it",
    spellings=(Spelling(19, r'", %', '" %'),),
)
