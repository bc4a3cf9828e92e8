"""Recognising a crash of an LLVM tool, and naming its cause the same way each time."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from spvcheck.tools import diagnostics

OUT_OF_MEMORY = "out of memory"
SURVIVED = "undefined behaviour"
"""In the place of a signal, where the tool went on after a sanitizer's report."""
KEY_FRAMES = 3
# A crash can depend on where memory happens to lie, so it counts as gone only after this many runs.
TRIES = 8
# A function that is on the stack this often is taken to recurse without end.
RECURSION_FRAMES = 16

_FATAL = re.compile(
    r"^LLVM ERROR: |^Stack dump|ERROR: \w+Sanitizer|^UNREACHABLE executed|^PLEASE submit", re.M
)
# UBSan goes on after this, unless the build says otherwise, and the tool's status is then its own.
_UNDEFINED = r"^(?P<file>\S+?):\d+:\d+: runtime error: (?P<what>.*)"
_NO_MEMORY = re.compile(
    r"LLVM ERROR: out of memory|std::bad_alloc|[Aa]llocation failed|[Cc]annot allocate memory"
)
_STATED = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(?:.*?:\d+: (?P<where>.*): )?.*?Assertion [`'](?P<what>.*)' failed",
        r"Assertion failed: \((?P<what>.*)\), function (?P<where>[^,]+),",
        r"^(?:(?P<what>.*)\n)?(?P<how>UNREACHABLE executed)(?: at (?P<file>.*):(?P<line>\d+))?",
        _UNDEFINED,
        r"^(?P<how>LLVM ERROR): (?P<what>.*)",
        r"(?P<how>\w+Sanitizer): (?P<what>[\w-]+)",
    )
)
_FRAMES = tuple(
    re.compile(pattern)
    for pattern in (
        r"\s*#\d+ 0x[0-9a-f]+ (?:in )?(?P<name>.*?)(?: ?\([^()]*\+0x[0-9a-f]+\)| \S+:\d+(?::\d+)?)?"
        r"(?: \(BuildId: \w+\))?",
        r"\d+ +\S+ +0x[0-9a-f]+(?: (?P<name>.*?)(?: \+ \d+)?)?",
        r"\S+?(?:\((?P<name>\w*)\+0x[0-9a-f]+\))? ?\[0x[0-9a-f]+\]",
    )
)
# Frames that say how the process died, or that merely pass a call on.
_RUNTIME_FRAME = re.compile(
    r"llvm::(?:sys::|report_|llvm_unreachable|function_ref|unique_function|detail::)|std::|_|operator\b"
    r"|(?:Crash(?:Recovery)?)?SignalHandler|(?:g?raise|gsignal|abort|pthread_kill|main)$"
    r"|iree(?:Opt|Compiler)\w+$"
)
# Frames that read or build IR for any caller, and crash when they are given bad IR.
_ACCESSOR = re.compile(
    r"llvm::|(?:\w+::)*(?:\w*(?:Type|Attr|Attribute|Op|Range|Storage|Uniquer|Builder|Impl)|Value|Operation)::\w+$"
)
# Frames that run any pattern or pass, whose own frames have no names in most builds, or check its output.
_DRIVER = re.compile(
    r"Pattern|Rewriter|ConversionTarget|Pass|[Ww]alk|[Vv]erif|[Ff]old|[Pp]rint|Greed|OptMain"
)
_OP_VERIFIER = re.compile(r"spirv::\w+Op::")
_STATED_KEY = re.compile(r"assertion|endless recursion|out of memory|LLVM ERROR|UNREACHABLE|\w+Sanitizer")
_CHECK_KEY = re.compile(r"assertion|UNREACHABLE|\w+Sanitizer")


def is_crash(status: int, stderr: str) -> bool:
    """Whether a tool ended in any way but success or an orderly failure."""
    if "runtime error: " in stderr and re.search(_UNDEFINED, stderr, re.MULTILINE):
        return True
    if status != 1:
        return status != 0
    orderly = not stderr.strip() or re.search(r"\b(?:error|warning|remark): |--help|option|pass", stderr)
    return bool(_FATAL.search(stderr)) or not orderly


def key(report: str) -> str:
    """The cause: what the tool said, else the top of its stack, else how it ended (the first line)."""
    if _NO_MEMORY.search(report):
        return OUT_OF_MEMORY
    names = frames(report)
    if stated := _stated(report, names):
        return stated
    counts = Counter(names)
    if cycle := sorted(name for name, count in counts.items() if count >= RECURSION_FRAMES):
        return f"endless recursion in {cycle[0]}"
    return " < ".join(list(counts)[:KEY_FRAMES]) or report.partition("\n")[0]


def is_stated(key: str) -> bool:
    """Whether a key says what went wrong, and not just where."""
    return bool(_STATED_KEY.match(key))


def is_check(key: str) -> bool:
    """Whether a key names an assertion, an `llvm_unreachable` or a sanitizer's check."""
    return bool(_CHECK_KEY.match(key))


def died_reading(names: Sequence[str]) -> bool:
    """Whether the tool was still parsing or verifying its source."""
    return "parseAsmSourceFile" in names


def site(names: Sequence[str]) -> str:
    """The innermost frame that does work of its own, if any."""
    return next((name for name in names if not _ACCESSOR.match(name)), "")


def place(names: Sequence[str]) -> str | None:
    """The function at fault and the call that it died in, unless the stack leaves the function open."""
    # While a source is read, no pass has made bad IR: an op's own verifier is at fault.
    verifier = next(filter(_OP_VERIFIER.match, names), "") if died_reading(names) else ""
    found = verifier or site(names)
    if not found or (_DRIVER.search(found) and not verifier):
        return None
    depth = names.index(found)
    return " < ".join(names[max(0, depth - 1) : depth + 1])


def frames(report: str) -> list[str]:
    """The named functions on the stack, innermost first, without arguments or the `mlir::` prefix."""
    found = (pattern.fullmatch(line) for line in report.splitlines() for pattern in _FRAMES)
    names = (_function(frame["name"]) for frame in found if frame and frame["name"])
    return [name.removeprefix("mlir::") for name in names if name and not _RUNTIME_FRAME.match(name)]


def _stated(report: str, names: list[str]) -> str | None:
    report = report.partition("\n")[2]
    for pattern in _STATED:
        if found := pattern.search(report):
            parts = found.groupdict()
            what = (parts["what"] or "").strip()
            if "where" not in parts:
                what = diagnostics.key(re.sub(r"\S*/\S+|0x[0-9a-f]+", "", what)).strip()
                how = parts.get("how", "UndefinedBehaviorSanitizer")
                stated = f"{how}: {what}" if what else how
                if file := PurePath(parts.get("file") or "").name:
                    # A line changes with every patch above it, so it counts only where there is no message.
                    return f"{stated} in {file}" if what else f"{stated} at {file}:{parts.get('line')}"
                vague = not what or how.endswith("Sanitizer")
                return f"{stated} in {names[0]}" if vague and names else stated
            where = _function(parts["where"] or "")
            # macOS leaves out the function's namespace, which the stack has.
            where = next((name for name in names if name == f"llvm::{where}"), where)
            if where.startswith(("llvm::", "std::")):
                # A failed cast or bounds check is the caller's fault, and has many unrelated callers.
                where = next((name for name in names if not name.startswith("llvm::")), where)
            return f"assertion `{what}`" + (f" in {where.removeprefix('mlir::')}" if where else "")
    return None


def _function(signature: str) -> str:
    """A function's qualified name, from a mangled name or a signature."""
    if signature.startswith("_Z"):
        return _demangle(signature)
    text = re.sub(r"\(anonymous namespace\)::|\{anonymous\}::| \[with .*|decltype ?\(auto\)", "", signature)
    text = re.sub(r"operator(?:\(\)|[<>=!-]+|\[\])", "operator", text)
    while (flatter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = flatter
    words = text.partition("(")[0].split()
    return words[-1].lstrip("*&") if words else ""


def _demangle(symbol: str) -> str:
    """The leading names of an Itanium symbol, up to its first template argument or parameter."""
    rest = re.sub(r"^_Z(?:Z?N[KRO]*|L)?", "", symbol)
    names = []
    while size := re.match(r"\d+", rest):
        end = size.end() + int(size[0])
        names.append(rest[size.end() : end])
        rest = rest[end:] if "N" in symbol[2:4] else ""
    return "::".join(name for name in names if name != "_GLOBAL__N_1")
