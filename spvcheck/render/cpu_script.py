"""How repro.sh runs a converted function with mlir-runner, and reads the wrong scalar from what it prints."""

from typing import NamedTuple

from spvcheck.runtimes import cpu_functions
from spvcheck.runtimes.cpu_lowering import RUNNER_ARGUMENTS
from spvcheck.triage.finding import Finding


class PrintedScalar(NamedTuple):
    offset: int
    size: int
    bit: int | None
    """Within its byte, for a boolean."""
    right: str
    wrong: str
    """As `od` prints them."""


class CpuScript(NamedTuple):
    edits: list[str]
    """For `sed -E`."""
    driver: list[str]
    scalar: PrintedScalar | None
    """None if the call does not return."""
    arguments: tuple[str, ...] = RUNNER_ARGUMENTS


def on_cpu(finding: Finding) -> CpuScript | None:
    match finding.failure.evidence.get("on_cpu"):
        case {"driver": list(driver), "length": int(length), "scalar": scalar}:
            edits = [
                f"s/{old}/{new}/g" for old, new in cpu_functions.edits(cpu_functions.LONE_PREFIX, length)
            ]
            return CpuScript(edits, list(map(str, driver)), _printed(scalar))
    return None


def _printed(scalar: object) -> PrintedScalar | None:
    match scalar:
        case {"bit": int(bit), "width": 1, "right": int(right), "wrong": int(wrong)}:
            return PrintedScalar(bit // 8, 1, bit % 8, str(right), str(wrong))
        case {"bit": int(bit), "width": 8 | 16 | 32 | 64 as width, "right": int(right), "wrong": int(wrong)}:
            return PrintedScalar(
                bit // 8, width // 8, None, *(f"{one:0{width // 4}x}" for one in (right, wrong))
            )
    return None
