"""Rewrites from MLIR 22's syntax to other releases', and patterns for what has no older spelling."""

import re
from collections.abc import Iterator

from spvcheck.compilers import vocabulary
from spvcheck.ir import grammar

# The numbers that conversion read before memrefs carried storage classes.
NUMBERED_CLASSES = {
    "StorageBuffer": 0, "Generic": 1, "Workgroup": 3, "Uniform": 4, "Private": 5, "Function": 6,
    "PushConstant": 7, "UniformConstant": 8, "Input": 9, "Output": 10, "CrossWorkgroup": 11,
    "AtomicCounter": 12, "Image": 13, "PhysicalStorageBuffer": 20,
}  # fmt: skip

_ABOVE_32_BITS = (
    r"(?:\d{11,}|[5-9]\d{9}|4[3-9]\d{8}|429[5-9]\d{6}|42949[7-9]\d{4}|429496[89]\d{3}|4294967[3-9]\d\d"
    r"|429496729[6-9])"
)

FORMS = {
    flag: re.compile(pattern)
    for flag, pattern in {
        "storage_class_attributes": (
            rf"#spirv\.storage_class<(?!(?:{'|'.join(NUMBERED_CLASSES)})>)|#gpu\.address_space"
        ),
        "strided_attribute": r"strided<[^>]*-",
        "wide_offsets": rf"strided<[^>]*offset: {_ABOVE_32_BITS}",
        "wide_dimensions": rf"[<x]{_ABOVE_32_BITS}x",
        "bare_pointer_variables": (
            r"GlobalVariable(?!.*(?:Pointer|_pointer)).*: !spirv\.ptr<(?:!spirv\.\w*array<(?:\d+ x )?)*"
            r"!spirv\.ptr<.*PhysicalStorageBuffer"
        ),
        "zero_strides": r"strided<\[(?:[^\]]*, ?)?0[,\]]",
        "rank0_and_scalable_vectors": r"vector<(?:[a-z]|[\dx]*\[)",
        "leading_scalable_dimensions": r"vector<[\dx]*\[\d+\]x[\d\[]",
        "bf16_members": r"!spirv\.\w+<[^\n:%]*bf16|\bspirv\.(?:[A-Z]|func )[^\n]*bf16",
        "image_values": r'spirv\.(?:Load|Store) "\w+" [%\w, ]+ : !spirv\.image',
        "rounding_decoration": r"#spirv\.fp_rounding_mode<",
        "cooperative_matrix_ops": r"!spirv\.coopmatrix<",
        "construct_results": r"spirv\.mlir\.(?:selection|loop)[^\n{]* -> ",
        "joined_vectors": r'CompositeConstruct"[^:\n]*: \([^)\n]*vector<[^)\n]*\) -> \(vector<',
        "linkage_attributes": r"#spirv\.linkage_attributes<",
        "aliasing_decorations": r"#spirv\.decoration<",
        "scope_attributes": r"(?:function_control|storage_class|execution_model?) = #",
        "fast_math_decoration": r"#spirv\.fastmath_mode<",
        "struct_decorations": r"\), ?(?:Buffer)?Block\b",
    }.items()
}
"""For each flag of a release, text that does not parse without it."""

_FLOAT = re.compile(r"(?:(?<=[\d?*\]]x)|(?<![\w%@.]))(?:tf32|f\dE\dM\d[A-Z\d]*)")
_STORAGE_CLASS = re.compile(r"#spirv\.storage_class<(\w+)>")
_TRIPLE = re.compile(r"#spirv\.vce<\s*v(\d+)\.(\d+)\s*,\s*\[([^\]]*)\]\s*,\s*\[([^\]]*)\]")


def versions(text: str) -> Iterator[tuple[int, int]]:
    return ((int(triple[1]), int(triple[2])) for triple in _TRIPLE.finditer(text))


def names(text: str) -> Iterator[tuple[dict[str, vocabulary.Span], str]]:
    """Each name in `text` that a release may lack, with the table that says which have it."""
    yield from ((vocabulary.FLOATS, name) for name in _FLOAT.findall(text))
    yield from ((vocabulary.STORAGE_CLASSES, name) for name in _STORAGE_CLASS.findall(text))
    if "!spirv.ptr" in text:
        pointed = re.findall(r", (\w+(?:KHR|NV|EXT|INTEL|ALTERA|AMDX|QCOM))>", text)
        yield from ((vocabulary.STORAGE_CLASSES, name) for name in pointed)
    for triple in _TRIPLE.finditer(text):
        yield from ((vocabulary.CAPABILITIES, name) for name in re.findall(r"\w+", triple[3]))
        yield from ((vocabulary.EXTENSIONS, name) for name in re.findall(r"\w+", triple[4]))


def number_storage_classes(text: str) -> str:
    return _STORAGE_CLASS.sub(lambda found: str(NUMBERED_CLASSES.get(found[1], found[0])), text)


def number_enumerants(text: str, kinds: str = "scope|memory_semantics|memory_access|group_operation") -> str:
    def number(found: re.Match[str]) -> str:
        kind = found[1].title().replace("_", "")
        try:
            return f"{sum(grammar.enumerant(kind, name).value for name in found[2].split('|'))} : i32"
        except KeyError:
            return found[0]

    return re.sub(rf"#spirv\.({kinds})<([\w|]+)>", number, text)


def old_segment_sizes(text: str, *, arrays: bool) -> str:
    def sizes(found: re.Match[str]) -> str:
        dense = f"dense<[{found[2]}]> : vector<{found[2].count(',') + 1}xi32>"
        return f"operand_segment_sizes = {found[1] if arrays else dense}"

    return re.sub(r"operandSegmentSizes = (array<i32: ([^>]*)>)", sizes, text)


def unwrap_strides(text: str) -> str:
    return re.sub(
        r"strided<(\[[^\]]*\])(?:, ?offset: ?([^>]+))?>",
        lambda found: f"offset: {found[2] or 0}, strides: {found[1]}",
        text,
    )


def set_workgroup_size(text: str, template: str) -> str:
    pattern = r"#spirv\.entry_point_abi<workgroup_size = \[([^\]]*)\]>"
    return re.sub(pattern, lambda found: template.format(found[1]), text)


def set_resource_limits(text: str, limits: str) -> str:
    return re.sub(r"#spirv\.resource_limits<[^<>]*>", limits, text)


_KEYWORDS = (
    (
        r"(gpu\.subgroup_mma_\w+ .*)\{leadDimension = (\d+) : index(?:,( transpose))?\}",
        r"\1leadDimension \2\3",
    ),
    (r"(gpu\.subgroup_mma_compute .*)\{([ab]_transpose)(?:,( b_transpose))?\}", r"\1\2\3"),
    (r"(= vector\.\w+_strided_slice .*)\{(offsets = [^{}]*)\}", r"\1\2"),
    (r"(= memref\.alloca?\(.*)\{(alignment = \d+) : i64\}", r"\1\2"),
    (r"(= math\.is\w+ .*)\{fastmath = #arith\.(fastmath<[^>]*>)\}", r"\1\2"),
)
_HINTS = re.compile(r"(\b(memref|vector)\.(?:load|store) .*)\{((?:alignment|nontemporal) = [^{}]*)\}")


def attributes_as_keywords(text: str) -> str:
    def hints(found: re.Match[str]) -> str:
        form = "{}({})" if found[2] == "memref" else "{} = {}"
        return found[1] + " ".join(
            form.format(*pair) for pair in sorted(re.findall(r"(\w+) = (\w+)", found[3]))
        )

    text = _HINTS.sub(hints, text)
    for pattern, replacement in _KEYWORDS:
        text = re.sub(pattern, replacement, text)
    return text
