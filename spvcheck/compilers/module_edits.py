"""The steps that edit printed IR between tools."""

import re
import textwrap

from spvcheck.compilers.batching import Reply
from spvcheck.compilers.recipe import WrapModule

_SPIRV_MODULE = re.compile(r"^( *)sp(?:ir)?v\.module .*\n(?:.*\n)*?\1\}$", re.MULTILINE)
_INNER_MODULE = re.compile(r"^( +)module .*\n(?:.*\n)*?\1\}$", re.MULTILINE)
_TOP_MODULE = re.compile(r"^module .*\n((?:.*\n)*?)\}$", re.MULTILINE)
_ALIAS = re.compile(r"^([#!][\w.$]+) = .*\n", re.MULTILINE)
_OP = re.compile(r'^ *(?:%[^=\n]*= )?"?([A-Za-z_][\w.]*+)(?!:)', re.MULTILINE)

_POINTER = r"(!(spv|spirv)\.ptr<.*, PhysicalStorageBuffer>)$"
BINDING_EDITS = (
    (r"^(.*\.GlobalVariable [^ ]+) bind\([0-9, ]+\)(.*, PushConstant>)$", r"\1\2"),
    (rf"^(.*\.GlobalVariable [^!]*){_POINTER}", r"\1!\3.ptr<!\3.struct<(\2 [0])>, Uniform>"),
    (
        rf"^ *(%[^ ]+) = [a-z]+\.mlir\.addressof ([^!]*){_POINTER}",
        r"\1_block = \4.mlir.addressof \2!\4.ptr<!\4.struct<(\3 [0])>, Uniform> "
        r'\1_held = \4.Load "Uniform" \1_block : !\4.struct<(\3 [0])> '
        r"\1 = \4.CompositeExtract \1_held[0 : i32] : !\4.struct<(\3 [0])>",
    ),
)
"""What `BindArguments` does to each line, as Python and `sed -E` both read it."""


def bind_arguments(text: str) -> Reply:
    lines = text.split("\n")
    for pattern, replacement in BINDING_EDITS:
        lines = [re.sub(pattern, replacement, line) for line in lines]
    return Reply("done", "\n".join(lines))


def cut_module(text: str) -> Reply:
    """The first `spirv.module`, however deep, after the aliases that it uses."""
    found = _SPIRV_MODULE.search(text)
    if not found:
        return Reply("unconverted", diagnostic="no spirv.module was produced")
    return _cut(text, found)


def cut_llvm_module(text: str) -> Reply:
    """The first module inside the top one."""
    found = _INNER_MODULE.search(text)
    if not found:
        return Reply("unconverted", diagnostic="no module of the LLVM dialect was produced")
    if left := sorted({op for op in _OP.findall(found[0])[1:] if not op.startswith("llvm.")}):
        return Reply("unconverted", diagnostic=f"left unconverted: {', '.join(left)}")
    return _cut(text, found)


def _cut(text: str, found: re.Match[str]) -> Reply:
    kept = found[0].removeprefix(found[1]).replace(f"\n{found[1]}", "\n") + "\n"
    for alias in reversed(list(_ALIAS.finditer(text))):
        if re.search(rf"{re.escape(alias[1])}(?![\w.$])", kept):
            kept = alias[0] + kept
    return Reply("done", kept)


def wrap_module(text: str, step: WrapModule, prefix: str) -> Reply:
    """The top module keeps its attributes, so that the target stays outside the `spirv.module`."""
    found = _TOP_MODULE.search(text)
    if not found:
        return Reply("unconverted", diagnostic="there is no top module to wrap")
    body = found[1]
    if left := sorted({op for op in _OP.findall(body) if not op.startswith(f"{prefix}.")}):
        return Reply("unconverted", diagnostic=f"left unconverted: {', '.join(left)}")
    wrapped = f"  {opening(step, prefix)}\n{textwrap.indent(body, '  ')}  }}\n"
    return Reply("done", text[: found.start(1)] + wrapped + text[found.end(1) :])


def opening(step: WrapModule, prefix: str) -> str:
    return f"{prefix}.module {step.addressing} {step.memory_model} {{"
