"""The command line, the exit status and outside programs."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
CACHED_TOOLS = Path(os.environ.get("SPVCHECK_CACHE") or CACHE_HOME / "spvcheck") / "tools"


def conclude(check: Callable[..., str | None], **data: Any) -> None:
    """`check` says what is wrong, if anything. Exits 1 if it does, 0 if not, and 125 if it cannot tell."""
    parser = argparse.ArgumentParser(description="Runs what the compiler emitted, and checks the result.")
    parser.add_argument("emitted", type=Path, help="the compiler's output, as repro.sh makes it")
    parser.add_argument("--device", default="", help="part of the device's name")
    try:
        options = parser.parse_args()
        wrong = check(options.emitted, options.device, **data)
    except ImportError as error:
        print(f"{error}: run `pip install {error.name}`", file=sys.stderr)
        sys.exit(125)
    except Exception as error:
        print(f"It could not be run: {type(error).__name__}: {error}", file=sys.stderr)
        sys.exit(125)
    print(f"The fault shows: {wrong}" if wrong else "The fault does not show: the result is right")
    sys.exit(1 if wrong else 0)


def output_of(command: list[str], given: bytes = b"") -> bytes:
    """A variable such as MLIR_TRANSLATE says where a tool is."""
    words = [
        os.environ.get(word.upper().replace("-", "_")) or word if word[:5] in ("mlir-", "iree-") else word
        for word in command
    ]
    return subprocess.run(words, input=given, stdout=subprocess.PIPE, check=True).stdout


def set_up_lavapipe(device: str, lanes: int | None) -> None:
    """Gives it subgroups of this size. Unless a device or a driver is named, a cached copy is used."""
    if lanes:
        os.environ["LP_NATIVE_VECTOR_WIDTH"] = str(32 * lanes)
    manifests = CACHED_TOOLS / "vulkan/share/vulkan/icd.d"
    if manifests.is_dir() and not device and "VK_ICD_FILENAMES" not in os.environ:
        os.environ.setdefault("VK_DRIVER_FILES", str(manifests))
