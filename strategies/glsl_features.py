"""What compute shaders in GLSL are made of: a grammar, whose rules come in features that a shader may use.

In a rule, `$name` stands for an expression of that type, or for another rule's text, and `#` for a number
that is new to the shader. Every rule is defined for all inputs. Loops are short, indices are masked, and an
invocation writes only its own variables, until `main` stores them in its own cell.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Feature:
    rules: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    declarations: str = ""
    locals: str = ""
    """At the start of each function."""
    extension: str = ""
    needs: tuple[str, ...] = ()
    """One of these features comes with it."""
    has_helper: bool = False
    """Whether `main` calls a function, which is made of the same features."""


def _rules(**rules: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(map(str.strip, text.split(" ¦ "))) for name, text in rules.items()}


LEAVES = _rules(
    int="a ¦ b ¦ a ¦ b ¦ src.ints[$index] ¦ src.ints[$index] ¦ $literal",
    uint="u ¦ src.mask ¦ 3u ¦ 0xffffffffu",
    float="x ¦ src.scale ¦ 0.5 ¦ -2.0",
    bool="(a < b) ¦ (src.ints[$index] > $literal) ¦ ((src.ints[$index] & 1) == 0) ¦ (u > src.mask)",
    index="0 ¦ 1 ¦ 2 ¦ 3",
    literal="0 ¦ 1 ¦ 2 ¦ 7 ¦ (-1) ¦ 2147483647",
    count="3 ¦ (src.ints[$index] & 3)",
    statement="a = $int; ¦ b += $int; ¦ a ^= $int; ¦ u = $uint; ¦ x = $float; ¦ b++;",
    ivec3="ivec3(a, b, 1) ¦ ivec3($literal) ¦ v",
    vec2="vec2(x, 1.0) ¦ vec2(src.scale)",
    mat2="m ¦ m ¦ frame.turn ¦ mat2(x) ¦ mat2(1.0, 2.0, 3.0, 4.0)",
    loop_hint=" ¦ ",
    branch_hint=" ¦ ",
    input_qualifier=" ¦ ",
    output_qualifier=" ¦ ",
    case_end="break;",
    order="row_major ¦ column_major",
)
"""These end an expansion."""

COMMON = _rules(
    int="($int + $int) ¦ ($int - $int) ¦ ($int * $int) ¦ src.ints[$int & 3] ¦ int($uint)",
    uint="($uint + $uint) ¦ uint($int)",
    float="($float + $float) ¦ ($float * $float)",
    bool="($int < $int) ¦ ($int != $int) ¦ ($uint >= $uint) ¦ !$bool",
)

_LOOPS = ("for", "while", "do")

CONTROL_FLOW = {
    "if": Feature(
        _rules(statement="$branch_hint if ($bool) { $block } ¦ if ($bool) { $block } else { $block }")
    ),
    "for": Feature(
        _rules(statement="$loop_hint for (int i# = 0; i# < $count; i#++) { a += i#; $loop_body }")
    ),
    "while": Feature(
        _rules(
            statement="int n# = $count; while (n#-- > 0) { $loop_body }"
            " ¦ int n# = 0; while (true) { if (++n# > $count) break; $loop_body }"
        )
    ),
    "do": Feature(
        _rules(
            statement="int n# = 0; do { $loop_body } while (++n# < $count); ¦ do { $block } while (false);"
        )
    ),
    "switch": Feature(
        _rules(
            statement="switch ($int & 3) { case 0: $block $case_end case 2: $block $case_end"
            " default: $block }"
            " ¦ switch ($int) { case -1: case 1: $block $case_end default: $block $case_end case 7: $block }"
            " ¦ switch ($uint & 1u) { case 1u: $block } ¦ switch ($int) { default: $block }",
            case_end=" ¦ break;",
        )
    ),
    "break": Feature(_rules(jump="if ($bool) break; ¦ if ($bool) { $block break; } ¦ break;"), needs=_LOOPS),
    "continue": Feature(
        _rules(jump="if ($bool) continue; ¦ if ($bool) { $block } else continue;"), needs=_LOOPS
    ),
    "return": Feature(
        _rules(statement="if ($bool) { $return } ¦ if ($bool) { $return } else { $block $return }")
    ),
    "short circuit": Feature(
        _rules(bool="($bool && $bool) ¦ ($bool || $bool) ¦ ($bool && a++ > 0)", int="int($bool || $bool)")
    ),
    "ternary": Feature(_rules(int="($bool ? $int : $int)", float="($bool ? $float : $float)")),
    "hints": Feature(
        _rules(
            loop_hint="[[unroll]] ¦ [[dont_unroll]] ¦ [[dependency_infinite]] ¦ [[dependency_length(2)]]",
            branch_hint="[[flatten]] ¦ [[dont_flatten]]",
        ),
        extension="GL_EXT_control_flow_attributes",
        needs=("if", "for"),
    ),
    "functions": Feature(has_helper=True),
}

DATA = {
    "bits": Feature(
        _rules(
            int="($int & $int) ¦ ($int | $int) ¦ ~$int ¦ ($int >> ($int & 31)) ¦ ($int << ($uint & 31u))"
            " ¦ bitCount($uint) ¦ findMSB($uint) ¦ bitfieldExtract($int, 3, 5) ¦ bitfieldReverse($int)",
            uint="($uint >> ($int & 31)) ¦ bitfieldInsert($uint, $uint, 4, 8) ¦ bitfieldExtract($uint, 0, 9)",
        )
    ),
    "integers": Feature(
        _rules(
            int="($int / (($int & 15) + 1)) ¦ (($int & 255) % 7) ¦ -($int) ¦ min($int, $int) ¦ sign($int)"
            " ¦ abs($int) ¦ clamp($int, -4, 9)",
            uint="($uint / ($uint | 1u)) ¦ ($uint % 5u) ¦ max($uint, $uint) ¦ uaddCarry($uint, $uint, u)",
            statement="imulExtended($int, $int, a, b);",
        )
    ),
    "floats": Feature(
        _rules(
            float="float($int & 255) ¦ float($uint >> 24) ¦ -($float) ¦ abs($float) ¦ floor($float)"
            " ¦ ($float / 4.0) ¦ min($float, $float) ¦ fma($float, $float, $float) ¦ sqrt(abs($float))"
            " ¦ mix($float, $float, 0.25) ¦ mod($float, 4.0) ¦ sin(clamp($float, -3.0, 3.0))",
            int="int(clamp($float, -99.0, 99.0)) ¦ floatBitsToInt(src.scale)",
            bool="($float < $float) ¦ ($float != $float) ¦ isnan($float)",
            statement="precise float p# = $float * $float + $float; x = p#;",
        )
    ),
    "vectors": Feature(
        _rules(
            ivec3="($ivec3 + $ivec3) ¦ ($ivec3 * $int) ¦ $ivec3.zxy ¦ ivec3($ivec3.xy, $int)"
            " ¦ mix($ivec3, $ivec3, lessThan($ivec3, $ivec3)) ¦ ($bool ? $ivec3 : $ivec3)",
            int="$ivec3.y ¦ $ivec3[$int & 1]",
            float="dot($vec2, $vec2) ¦ ($vec2 * $float).y",
            bool="any(equal($ivec3, $ivec3)) ¦ ($ivec3 == $ivec3)",
            statement="v = $ivec3; a += v.z; ¦ v.zx = $ivec3.xy; b = v.x; ¦ v[$int & 1] = $int; a = v.y;",
        ),
        locals="ivec3 v = ivec3(1, 2, 3);",
    ),
    "matrices": Feature(
        _rules(
            mat2="($mat2 * $mat2) ¦ ($mat2 * $float) ¦ transpose($mat2) ¦ mat2($vec2, $vec2)"
            " ¦ mat2(frame.wide) ¦ outerProduct($vec2, $vec2)",
            float="($mat2 * $vec2).x ¦ ($vec2 * $mat2).y ¦ $mat2[0][1] ¦ frame.wide[2][1]"
            " ¦ frame.turns[1][0].y",
            statement="m = $mat2; x += m[1][0]; ¦ m[$int & 1] = $vec2; x = m[0].y;",
        ),
        "layout(set = 1, binding = 0, $order) buffer Frame { mat2 turn; layout($order) mat3x2 wide;"
        " mat2 turns[2]; } frame;",
        "mat2 m = mat2(x);",
    ),
    "structs": Feature(
        _rules(
            int="pair.first ¦ Pair($int, $float).first ¦ table.rows[$int & 1].pair.first"
            " ¦ table.rows[1].at.z",
            float="pair.second",
            statement="pair.first = $int; a = pair.first;"
            " ¦ pair = table.rows[$int & 1].pair; x = pair.second;"
            " ¦ pair = Pair($int, $float); b = pair.first;",
        ),
        "struct Pair { int first; float second; }; struct Row { ivec3 at; Pair pair; };"
        " layout(set = 1, binding = 1) buffer Table { Row rows[2]; } table;",
        "Pair pair = Pair(src.ints[2], x);",
    ),
    "arrays": Feature(
        _rules(
            int="list[$int & 3] ¦ PRIMES[$int & 3] ¦ GRID[$int & 1][$int & 1] ¦ int[2]($int, $int)[$int & 1]",
            statement="list[$int & 3] = $int; a = list[1]; ¦ list = src.ints; b = list[2];",
        ),
        "const int PRIMES[4] = {2, 3, 5, 7}; const int GRID[2][2] = {{1, 2}, {3, -4}};",
        "int list[4] = {0, 1, 0, 1};",
    ),
    "constant structs": Feature(
        _rules(int="STEPS[$int & 1].size", float="STEPS[$int & 1].at.y"),
        "struct Step { int size; vec2 at; }; const Step STEPS[2] = {{1, vec2(0.5)}, {2, vec2(1.0, 3.0)}};",
    ),
    "specialization": Feature(
        _rules(
            int="SIZE ¦ TWICE ¦ (SIZE + 1) ¦ (ON ? SIZE : 2) ¦ ivec2(SIZE, 4)[$int & 1]",
            uint="FLAGS ¦ (FLAGS >> 1) ¦ uint(SIZE)",
            float="GAIN",
            bool="ON ¦ (SIZE > 2) ¦ !ON",
        ),
        "layout(constant_id = 0) const int SIZE = -3; layout(constant_id = 1) const bool ON = true;"
        " layout(constant_id = 2) const float GAIN = 1.5; layout(constant_id = 7) const uint FLAGS = 6u;"
        " const int TWICE = SIZE * 2;",
    ),
    "specialized length": Feature(
        _rules(statement="int s#[LENGTH]; s#[0] = $int; a = s#[0];"),
        "layout(constant_id = 8) const int LENGTH = 2;",
    ),
    "uniforms": Feature(
        _rules(int="params.steps[$int & 1] ¦ params.bias ¦ int(params.flag)", float="params.weights.z"),
        "layout(binding = 2) uniform Params { int bias; vec3 weights; int steps[2]; bool flag; } params;",
    ),
    "push constants": Feature(
        _rules(int="pushed.offset", uint="pushed.size.y"),
        "layout(push_constant) uniform Pushed { layout(offset = 4) int offset; uvec2 size; } pushed;",
    ),
    "runtime arrays": Feature(
        _rules(int="items[$int & 1] ¦ items[0] ¦ total ¦ items.length()"),
        "layout(binding = 3) buffer Items { int total; int items[]; };",
    ),
    "buffer arrays": Feature(
        _rules(int="banks[0].word ¦ banks[1].word"), "layout(binding = 4) buffer Bank { int word; } banks[2];"
    ),
    "globals": Feature(_rules(int="counter ¦ counter++", statement="counter = $int;"), "int counter = 5;"),
    "qualifiers": Feature(
        _rules(
            input_qualifier="readonly ¦ restrict ¦ restrict readonly ¦ coherent ¦ volatile",
            output_qualifier="writeonly ¦ restrict ¦ coherent",
            statement="mediump int q# = $int & 127; a = q#;",
        )
    ),
    "built-ins": Feature(
        _rules(
            uint="gl_LocalInvocationIndex ¦ gl_WorkGroupID.x ¦ gl_NumWorkGroups.y ¦ gl_WorkGroupSize.x"
            " ¦ gl_LocalInvocationID[$int & 1]"
        )
    ),
    "atomics": Feature(
        _rules(
            int="atomicAdd(sums.own[CELL], $int) ¦ atomicMin(sums.own[CELL], $int)"
            " ¦ atomicExchange(sums.own[CELL], $int) ¦ atomicCompSwap(sums.own[CELL], $int, $int)",
            uint="atomicMax(sums.bits[CELL], $uint) ¦ atomicOr(sums.bits[CELL], $uint)",
        ),
        "layout(binding = 5) buffer Sums { int own[4]; uint bits[4]; } sums;",
    ),
    "shared memory": Feature(
        _rules(
            uniform="tile[CELL] = a; barrier(); b += tile[0];"
            " ¦ tile[CELL] = b; memoryBarrierShared(); barrier(); a = tile[0];"
        ),
        "shared int tile[4];",
    ),
    "subgroups": Feature(
        _rules(uniform="a = subgroupAdd(a); ¦ u = subgroupExclusiveMax(u); ¦ b = int(subgroupElect());"),
        extension="GL_KHR_shader_subgroup_arithmetic",
    ),
    "other widths": Feature(
        _rules(
            int="int((int64_t($int) * -5000000000l) >> 20) ¦ int(int16_t($int) + int16_t(-3))"
            " ¦ int(int8_t($int) >> 1)",
            uint="uint(uint8_t($uint) + uint8_t(200)) ¦ uint((uint64_t($uint) + 0xffffffff00ul) >> 8)",
            float="float(double($float) * 0.1lf) ¦ float(float16_t(a & 15) + 1.5hf)",
        ),
        extension="GL_EXT_shader_explicit_arithmetic_types",
    ),
    "images": Feature(
        _rules(
            int="imageLoad(picture, ivec2(0)).x ¦ imageSize(picture).y",
            float="texelFetch(texels, ivec2(0), 0).x ¦ textureLod(texels, $vec2, 0.0).y",
        ),
        "layout(binding = 6, r32i) uniform iimage2D picture; layout(binding = 7) uniform sampler2D texels;",
    ),
}
