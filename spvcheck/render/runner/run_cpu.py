"""Calling a function of the LLVM dialect with mlir-runner."""

from __future__ import annotations

import re
from pathlib import Path

from spvcheck.render.runner.run_basics import output_of


def check_call(
    emitted: Path, _: str, *, runner: list[str], edits: list[tuple[str, str]], right: dict[str, int] | None
) -> str | None:
    """caller.mlir makes the call. It prints R and the bytes of the arguments and results, or E if it fails.

    `edits` link the module with it. `right` has one scalar's place in what is printed, and its bits.
    """
    body = "".join(emitted.read_text().splitlines(keepends=True)[1:-1])
    for pattern, replacement in edits:
        body = re.sub(pattern, replacement, body)
    printed = output_of(runner, (body + Path(__file__).with_name("caller.mlir").read_text()).encode())
    if printed[:1] == b"E" and not right:
        return "the call does not return"
    if printed[:1] != b"R":
        raise RuntimeError("the call does not return")
    if not right:
        return None
    got = int.from_bytes(printed, "little") >> right["bit"] & (1 << right["width"]) - 1
    if got not in (right["right"], right["wrong"]):
        raise RuntimeError(f"{got:#x} is neither the right result nor the one that was reported")
    return f"the bits are {got:#x}, and must be {right['right']:#x}" if got != right["right"] else None
