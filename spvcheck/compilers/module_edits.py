"""The steps that edit printed IR between tools."""

import re
import textwrap

from spvcheck.compilers.batching import Reply
from spvcheck.compilers.recipe import WrapModule

_SPIRV_MODULE = re.compile(r"^( *)sp(?:ir)?v\.module .*\n(?:.*\n)*?\1\}$", re.MULTILINE)
_TOP_MODULE = re.compile(r"^module .*\n((?:.*\n)*?)\}$", re.MULTILINE)
_ALIAS = re.compile(r"^([#!][\w.$]+) = .*\n", re.MULTILINE)
_OP = re.compile(r'^ *(?:%[^=\n]*= )?"?([A-Za-z_][\w.]*+)(?!:)', re.MULTILINE)


def cut_module(text: str) -> Reply:
    """The first `spirv.module`, however deep, after the aliases that it uses."""
    found = _SPIRV_MODULE.search(text)
    if not found:
        return Reply("unconverted", diagnostic="no spirv.module was produced")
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
