"""Calling a function on tensors with IREE's runtime."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from spvcheck.render.runner.run_basics import CACHED_TOOLS, output_of, set_up_lavapipe


def check_tensors(
    emitted: Path,
    device: str,
    *,
    call: list[str],
    result: int,
    results: int,
    right: dict[str, int] | int,
    lanes: int | None = None,
) -> str | None:
    """`right` has the place of one element and the range of its bits, or is the result's size."""
    device = device or os.environ.get("IREE_DEVICE", "")
    set_up_lavapipe(device, lanes)
    libraries = (os.environ.get("LD_LIBRARY_PATH"), str(CACHED_TOOLS / "vulkan/lib"))
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--output=@{folder}/{number}.bin" for number in range(results)]
        output_of(
            ["iree-run-module", f"--module={emitted}", f"--device={device or 'vulkan'}", *call, *outputs]
        )
        content = Path(folder, f"{result}.bin").read_bytes()
    if isinstance(right, int):
        return f"result {result} has {len(content)} bytes, and not {right}" if len(content) != right else None
    size, position = right["bytes"], right["position"]
    if len(element := content[position * size :][:size]) < size:
        raise RuntimeError("the result is too short")
    bits = int.from_bytes(element, "little", signed=True)
    if right["float"] and bits < 0:  # Floats are in the order of their signs and magnitudes.
        bits = -bits - (1 << 8 * size - 1)
    if right["least"] <= bits <= right["greatest"]:
        return None
    return f"element {position} has the bits {bits}, outside {right['least']} to {right['greatest']}"
