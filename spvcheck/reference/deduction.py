"""The version, capabilities and extensions that a binary needs, from Khronos's grammar."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, enumerants, name, string_words
from spvcheck.ir.builtin import BF16, FloatType, IntegerType
from spvcheck.ir.target import Target
from spvcheck.reference.requirements import Need, long_vector_need, scalar_needs

EXTENSION_VERSIONS = {
    "SPV_KHR_vulkan_memory_model": (1, 3),
    "SPV_KHR_cooperative_matrix": (1, 3),
    "SPV_EXT_mesh_shader": (1, 4),
    "SPV_KHR_workgroup_memory_explicit_layout": (1, 4),
}
"""Extensions that cannot be used with the first version. The grammar does not say."""

_VALUE_KINDS = {"IdScope": "Scope", "IdMemorySemantics": "MemorySemantics"}
_TYPE_KINDS = ("StorageClass", "Dim", "ImageFormat", "FPEncoding")
_STORAGE_IMAGES = {"1D": "Image1D", "Rect": "ImageRect", "Buffer": "ImageBuffer", "Cube": "ImageCubeArray"}
_DECORATED = {"OpVariable": "variable", "OpFunction": "function", "OpSpecConstant": "constant"}


@dataclass(frozen=True)
class Demand:
    origin: str
    """The kind of thing that has the need, such as "execution mode". A compiler treats these alike."""
    need: Need
    optional: bool = False
    """Whether it is reasonable to meet it, although a binary is valid without."""

    def has_capability(self, triple: Target) -> bool:
        return not self.need.capabilities or any(map(triple.allows, self.need.capabilities))

    def has_version(self, triple: Target) -> bool:
        """Whether the version is high enough, or an extension is listed that stands in for it."""
        version, extensions = self.need.version, self.need.extensions
        if version is None:
            return not extensions or not triple.extensions.isdisjoint(extensions)
        return version <= triple.version or not triple.extensions.isdisjoint(extensions)

    def met_by(self, triple: Target) -> bool:
        return self.has_capability(triple) and self.has_version(triple)


def triple_of(binary: Binary) -> Target:
    return Target(binary.version, binary.capabilities, binary.extensions)


def with_triple(binary: Binary, triple: Target) -> Binary:
    values = sorted({grammar.enumerant("Capability", one).value for one in triple.capabilities})
    declared = (
        *(Instruction("OpCapability", (value,)) for value in values),
        *(Instruction("OpExtension", string_words(one)) for one in sorted(triple.extensions)),
    )
    rest = (one for one in binary.instructions if one.opname not in ("OpCapability", "OpExtension"))
    return replace(binary, version=triple.version, instructions=(*declared, *rest))


def demands(binary: Binary) -> list[Demand]:
    """What the binary's instructions need. `own_demands` gives what its triple needs."""
    models = {name("MemoryModel", one.operands[1]) for one in binary.find("OpMemoryModel")}
    reader = _Reader(binary.definitions(), "Vulkan" in models)
    found = (demand for one in binary.instructions for demand in reader.demands(one))
    return [one for one in dict.fromkeys(found) if one.need != Need(one.need.cause)]  # Most need nothing.


def own_demands(triple: Target) -> list[Demand]:
    """The versions and extensions that the listed capabilities and extensions need in turn."""
    entries = (grammar.enumerant("Capability", one) for one in sorted(triple.capabilities))
    return [
        *(Demand("capability", Need(one.name, (), one.extensions, one.version)) for one in entries),
        *(
            Demand("capability", Need(extension, version=version))
            for extension, version in EXTENSION_VERSIONS.items()
            if extension in triple.extensions
        ),
    ]


def completed(triple: Target, wanted: Iterable[Demand], target: Target) -> Target:
    """The triple with as little added as meets the demands and its own. It prefers what the target has."""
    # Those without a choice go first, as they may settle another's.
    for demand in sorted(wanted, key=lambda one: len(one.need.capabilities)):
        triple = _meeting(triple, demand, target)
    while unmet := [demand for demand in own_demands(triple) if not demand.met_by(triple)]:
        triple = _meeting(triple, unmet[0], target)
    return triple


def _meeting(triple: Target, demand: Demand, target: Target) -> Target:
    need = demand.need
    if not demand.has_capability(triple):
        # Kernel brings rules of its own, which a shader need not follow.
        choices = sorted(need.capabilities, key=lambda one: (one == "Kernel", not target.allows(one)))
        triple = replace(triple, capabilities=triple.capabilities | {choices[0]})
    if demand.has_version(triple):
        return triple
    if need.extensions:
        extension = max(need.extensions, key=lambda one: (one in target.extensions, "_KHR_" in one))
        return replace(triple, extensions=triple.extensions | {extension})
    return replace(triple, version=need.version or triple.version)


def deduce(binary: Binary, target: Target) -> Target:
    """A least triple for the binary."""
    required = (one for one in demands(binary) if not one.optional)
    return completed(Target((1, 0), frozenset()), required, target)


def _listed(origin: str, entry: grammar.GrammarEntry) -> Demand:
    return Demand(origin, Need(entry.name, entry.capabilities, entry.extensions, entry.version))


@dataclass(frozen=True)
class _Reader:
    definitions: dict[int, Instruction]
    vulkan_memory_model: bool

    def demands(self, instruction: Instruction) -> Iterator[Demand]:
        opname, words = instruction.opname, instruction.operands
        if opname in ("OpCapability", "OpExtension"):
            return
        yield _listed("type" if opname.startswith("OpType") else "op", grammar.instruction(opname))
        for kind, start, _ in instruction.fields():
            word = words[start]
            if kind in _VALUE_KINDS and self._defines(word) == "OpConstant":
                kind, word = _VALUE_KINDS[kind], self.definitions[word].operands[2]
            for entry in enumerants(kind, word):
                yield _listed(self._origin(kind, instruction), entry)
            if self.vulkan_memory_model and kind == "Scope" and name(kind, word) == "Device":
                yield Demand("device scope", Need("Device scope", ("VulkanMemoryModelDeviceScope",)))
        yield from self._of_types(instruction)
        yield from self._beyond_the_grammar(instruction)

    def _of_types(self, instruction: Instruction) -> Iterator[Demand]:
        opname, words = instruction.opname, instruction.operands
        if opname == "OpTypePointer":
            yield from self._held(words[2], name("StorageClass", words[1]))
        elif opname in ("OpTypeImage", "OpTypeCooperativeMatrixKHR"):
            yield from self._held(words[1], None)
        elif opname == "OpTypeFunction":
            yield from (demand for type in words[1:] for demand in self._held(type, None))
        elif (type := instruction.result_type) is not None:
            # A storage capability is enough to load a number or a vector and to store it again.
            only_moves = opname == "OpLoad" and self._defines(type) not in ("OpTypeStruct", "OpTypeArray")
            yield from (replace(demand, optional=only_moves) for demand in self._held(type, None))

    def _beyond_the_grammar(self, instruction: Instruction) -> Iterator[Demand]:
        """What the specification says only in prose."""
        opname, words, type = instruction.opname, instruction.operands, instruction.result_type or 0
        if opname.startswith("OpAtomic") and self._scalar(type) == IntegerType(64):
            yield Demand("64-bit atomic", Need(f"a 64-bit {opname}", ("Int64Atomics",)))
        elif opname == "OpAtomicFAddEXT" and (real := self._scalar(type)):
            yield Demand(
                "float atomic", Need(f"a {real.width}-bit {opname}", (f"AtomicFloat{real.width}AddEXT",))
            )
        elif re.fullmatch("Op(?:S|U|SU)Dot(?:AccSat)?", opname):
            yield Demand("integer dot product", Need(opname, self._dot_inputs(self._type_of(words[2]))))
            # To ask for this in the place of what is needed is one mistake, and not two.
            yield Demand("integer dot product", Need(opname, ("DotProductInput4x8Bit",)), optional=True)
        elif opname == "OpDot" and self._scalar(type) == BF16:
            yield Demand("op", Need(opname, ("BFloat16DotProductKHR",)))
        elif opname == "OpTypeCooperativeMatrixKHR" and self._scalar(words[1]) == BF16:
            yield Demand("type", Need("a cooperative matrix of bf16", ("BFloat16CooperativeMatrixKHR",)))
        elif opname in ("OpImageRead", "OpImageWrite"):
            yield from self._of_storage_image(opname, self._type_of(words[2 if type else 0]))
        elif opname == "OpSelect" and self._defines(type) == "OpTypeVector":
            if self._defines(self._type_of(words[2])) == "OpTypeBool":
                yield Demand("op", Need(opname, version=(1, 4)))
        elif opname == "OpTypeImage" and words[6] != 1:
            if words[5] and words[6] == 2 and name("Dim", words[2]) != "SubpassData":
                yield Demand("type", Need("a multisampled storage image", ("StorageImageMultisample",)))
            # An image that may be used without a sampler needs more once it is read or written.
            for_dim = _STORAGE_IMAGES.get(name("Dim", words[2]))
            wanted = (for_dim, "StorageImageMultisample" * words[5], "ImageMSArray" * words[4] * words[5])
            yield from (Demand("type", Need(opname, (one,)), optional=True) for one in wanted if one)

    def _dot_inputs(self, factor: int) -> tuple[str, ...]:
        match self.definitions.get(factor):
            case Instruction("OpTypeVector", (_, element, 4)) if self._scalar(element) == IntegerType(8):
                return "DotProductInput4x8Bit", "DotProductInputAll"
            case Instruction("OpTypeVector"):
                return ("DotProductInputAll",)
        return ("DotProductInput4x8BitPacked",)

    def _of_storage_image(self, opname: str, image: int) -> Iterator[Demand]:
        """For reading or writing one."""
        match self.definitions.get(image):
            case Instruction("OpTypeImage", (_, _, dim, _, arrayed, _, 2, format, *_)):
                kind = name("Dim", dim)
                if kind in _STORAGE_IMAGES and (arrayed or kind != "Cube"):
                    yield Demand("type", Need(f"a {kind} storage image", (_STORAGE_IMAGES[kind],)))
                if name("ImageFormat", format) == "Unknown" and kind != "SubpassData":
                    capability = f"StorageImage{opname.removeprefix('OpImage')}WithoutFormat"
                    yield Demand("image without a format", Need(opname, (capability,)))

    def _origin(self, kind: str, instruction: Instruction) -> str:
        if kind in _TYPE_KINDS:
            return "type"
        if "LinkageType" in (field.kind for field in instruction.fields()):
            return "linkage"
        if kind != "Decoration":
            return re.sub("(?<=[a-z])(?=[A-Z])", " ", kind).lower().replace("built in", "built-in")
        decorated = self._defines(instruction.operands[0])
        what = "type" if decorated.startswith("OpType") else _DECORATED.get(decorated, "result")
        return f"decoration of a {what}"

    def _held(self, type: int, storage_class: str | None) -> Iterator[Demand]:
        """For the numbers in a type, without following pointers, which have a class of their own."""
        opname = self._defines(type)
        if scalar := self._scalar(type):
            yield from (Demand("type", need) for need in scalar_needs(scalar, storage_class))
        elif opname in ("OpTypeVector", "OpTypeMatrix", "OpTypeArray", "OpTypeRuntimeArray"):
            _, element, *size = self.definitions[type].operands
            if opname == "OpTypeVector" and size[0] > 4:
                yield Demand("type", long_vector_need())
            yield from self._held(element, storage_class)
        elif opname == "OpTypeStruct":
            for member in self.definitions[type].operands[1:]:
                yield from self._held(member, storage_class)

    def _scalar(self, type: int) -> IntegerType | FloatType | None:
        match self.definitions.get(type):
            case Instruction("OpTypeInt", (_, width, _)):
                return IntegerType(width)
            case Instruction("OpTypeFloat", (_, 16, _)):
                return BF16
            case Instruction("OpTypeFloat", (_, 16 | 32 | 64 as width)):
                return FloatType(f"f{width}")
        return None

    def _defines(self, id: int) -> str:
        return self.definitions[id].opname if id in self.definitions else ""

    def _type_of(self, id: int) -> int:
        return (self.definitions[id].result_type if id in self.definitions else None) or 0
