"""Compute shaders in GLSL, as people write them, with options for glslang.

Each uses only a few features, since the deserializer stops at the first thing that it does not take.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from spvcheck.strategies.combinators import DrawFn, booleans, composite, integers, lists, rarely, sampled_from
from spvcheck.strategies.glsl_features import COMMON, CONTROL_FLOW, DATA, LEAVES, Feature

_FEATURES = CONTROL_FLOW | DATA
_ENVIRONMENTS = (*("vulkan1.1", "vulkan1.2") * 7, "vulkan1.3", "vulkan1.0")
_OPTIONS = (*[()] * 16, *[("-g",), ("-g0",)] * 2, ("-gV",))
_DEPTH = 2
_STORE = "dst.cells[CELL] = ivec4(a, b, u, 1); dst.reals[CELL] = x;"


@dataclass(frozen=True)
class Shader:
    source: str
    options: tuple[str, ...]


@composite
def shaders(draw: DrawFn) -> Shader:
    names = draw(lists(sampled_from(list(CONTROL_FLOW)), max_size=2))
    names += draw(lists(sampled_from(list(DATA)), min_size=not names, max_size=2))
    names += [draw(sampled_from(needs)) for name in names if (needs := _FEATURES[name].needs)]
    environments = [one for one in _ENVIRONMENTS if one != "vulkan1.0" or "subgroups" not in names]
    options = ("--target-env", draw(sampled_from(environments)), *draw(sampled_from(_OPTIONS)))
    return Shader(shader_source(draw, [_FEATURES[name] for name in dict.fromkeys(names)]), options)


def shader_source(draw: DrawFn, features: Sequence[Feature]) -> str:
    writer = _ShaderWriter(draw, features)
    size = "local_size_x_id = 9" if draw(rarely(12)) else f"local_size_x = {draw(sampled_from((1, 1, 2, 4)))}"
    lines = [
        "#version 450",
        *(f"#extension {one.extension} : require" for one in features if one.extension),
        "#define CELL gl_GlobalInvocationID.x",
        f"layout({size}) in;",
        writer.expanded(
            "layout(binding = 0) $input_qualifier buffer Src { int ints[4]; uint mask; float scale; } src;"
            " layout(binding = 1) $output_qualifier buffer Dst { ivec4 cells[4]; float reals[4]; } dst;"
        ),
        *(writer.expanded(one.declarations) for one in features),
    ]
    first = "int a = src.ints[0], b = src.ints[1];"
    if any(one.has_helper for one in features):
        lines.append(f"int helper(int a, inout int b) {{ {writer.body('return a + int(u);')} return a; }}")
        first += " a = helper(a, b);"
    if writer.rules("uniform"):
        # All invocations must reach it, so it comes before any return.
        first += " $uniform"
    lines.append(f"void main() {{ {writer.body(f'{_STORE} return;', first)} {_STORE} }}")
    return "\n".join(lines).replace("; ", ";\n") + "\n"


class _ShaderWriter:
    def __init__(self, draw: DrawFn, features: Sequence[Feature]) -> None:
        self._draw = draw
        self._features = features
        self._numbers = count()
        self._return = ""

    def rules(self, name: str) -> list[str]:
        return [rule for feature in self._features for rule in feature.rules.get(name, ())]

    def body(self, leave: str, first: str = "") -> str:
        """A function's, up to its end. `leave` returns early. Each feature is used at least once."""
        self._return = leave
        parts = ["uint u = src.mask; float x = src.scale;", *(one.locals for one in self._features), first]
        uses = {"statement": "{}", "int": "a += {};", "uint": "u += {};", "float": "x += {};"}
        for feature in self._features:
            choices = [use.format(rule) for name, use in uses.items() for rule in feature.rules.get(name, ())]
            parts += [self._draw(sampled_from(choices))] if choices else []
        if self._draw(booleans()):
            parts.insert(self._draw(integers(len(self._features) + 2, len(parts))), "$statement")
        return " ".join(self.expanded(part, _DEPTH) for part in parts)

    def expanded(self, rule: str, depth: int = 0) -> str:
        numbered = rule.replace("#", str(next(self._numbers)))
        return re.sub(r"\$(\w+)", lambda found: self._text(found[1], depth - 1), numbered)

    def _text(self, name: str, depth: int) -> str:
        draw = self._draw
        match name:
            case "return":
                return self._return
            case "block":
                return " ".join(self._text("statement", depth) for _ in range(1 + draw(rarely(3))))
            case "loop_body":
                parts = [self._text("block", depth)]
                if jumps := self.rules("jump"):
                    parts.insert(
                        draw(integers(0, 1)), self.expanded(draw(sampled_from(jumps)), min(depth, 1))
                    )
                return " ".join(parts)
        own, leaves = self.rules(name), LEAVES.get(name, ())
        if name.endswith(("_hint", "_qualifier", "_end")) or not leaves:
            choices = own or leaves
        else:
            groups = (leaves, own, own, COMMON.get(name)) if depth > 0 else (leaves,)
            choices = draw(sampled_from([group for group in groups if group]))
        return self.expanded(draw(sampled_from(choices)), depth)
