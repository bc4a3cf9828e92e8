"""Small binaries that apply one instruction to what their buffers hold."""

from dataclasses import replace

from spvcheck.ir.binary import Binary, Instruction, string_words
from spvcheck.ir.builtin import F16, F64, I1, I8, I16, I32, I64
from spvcheck.ir.kernel import extents, scalar_of
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, StructMember, StructType
from spvcheck.ir.target import PRESETS
from spvcheck.reference.assembler import ENTRY, Assembler
from spvcheck.reference.type_section import enum
from spvcheck.runtimes.vulkan.jobs import Job, Resource
from spvcheck.semantics.spirv import scheduler
from spvcheck.semantics.spirv.concrete import ChosenValues, ComputedFloats
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.spirv.values import size_of
from spvcheck.semantics.symbolic.evaluation import evaluate, ordered
from spvcheck.semantics.symbolic.terms import any_of, constant, variable

_BUFFER_BYTES = 32
_ARITHMETIC = {I8: "Int8", I16: "Int16", I64: "Int64", F16: "Float16", F64: "Float64"}


class Shader(Assembler):
    """Each operand and result has a buffer of its own. A truth value is kept as a word."""

    def __init__(self):
        super().__init__(replace(PRESETS["vulkan-full"], version=(1, 3)))
        self.glsl = next(self.ids)
        self.buffers = {}
        """The type that each holds, by the id of its variable."""

    def pointer(self, type_):
        stride = scalar_of(type_).width // 8 * size_of(type_)
        block = StructType((StructMember(ArrayType(1, type_, stride), 0),))
        id, zero = self.variable(PointerType(block, "StorageBuffer")), self.constant(I32, 0).id
        self.decorate(id, "DescriptorSet", 0)
        self.decorate(id, "Binding", len(self.buffers))
        self.buffers[id] = type_
        return self.compute("OpAccessChain", PointerType(type_, "StorageBuffer"), id, zero, zero)

    def operand(self, type_):
        if scalar_of(type_) != I1:
            return self.compute("OpLoad", type_, self.pointer(type_).id)
        words = self.operand(_words(type_))
        return self.compute("OpSLessThan", type_, words.id, self._all(words.type, 0))

    def result(self, value):
        if isinstance(value.type, StructType):
            for number, member in enumerate(value.type.members):
                self.result(self.compute("OpCompositeExtract", member.type, value.id, number))
            return
        if scalar_of(value.type) == I1:
            words = _words(value.type)
            value = self.compute("OpSelect", words, value.id, self._all(words, 1), self._all(words, 0))
        self.store(self.pointer(value.type), value)

    def fresh(self, count):
        return [next(self.ids) for _ in range(count)]

    def block(self, label, *, from_here=False):
        if from_here:
            self.act("OpBranch", label)
        self.act("OpLabel", label)

    def _all(self, type_, number):
        lanes = [self.constant(I32, number).id] * size_of(type_)
        return self.declare("OpConstantComposite", self.type(type_), *lanes) if extents(type_) else lanes[0]

    def binary(self):
        made = Binary.decode(self.finish())
        start = [one.opname for one in made.instructions].index("OpMemoryModel")
        used = {scalar_of(type_) for type_ in self.buffers.values()}
        names = [name for scalar, name in _ARITHMETIC.items() if scalar in used]
        needed = [Instruction("OpCapability", (enum("Capability", name),)) for name in names]
        imported = Instruction("OpExtInstImport", (self.glsl, *string_words("GLSL.std.450")))
        return replace(
            made, instructions=(*needed, *made.instructions[:start], imported, *made.instructions[start:])
        )


def _words(type_):
    return replace(type_, element=I32) if extents(type_) else I32


def on_device(shader, trials, runner):
    """From each trial's scalars, a list for each buffer, to what they are afterwards."""
    sizes = [scalar_of(type_).width // 8 for type_ in shader.buffers.values()]
    given = [
        [
            b"".join(bits.to_bytes(size, "little") for bits in cells).ljust(_BUFFER_BYTES, b"\0")
            for size, cells in zip(sizes, trial, strict=True)
        ]
        for trial in trials
    ]
    resources = tuple(Resource("storage", binding) for binding in range(len(sizes)))
    ran = runner.run(Job(shader.binary().encode(), ENTRY, resources, given))
    return [
        [
            [int.from_bytes(content[at * size : (at + 1) * size], "little") for at in range(len(cells))]
            for size, content, cells in zip(sizes, final, trials[0], strict=True)
        ]
        for final in ran
    ]


def concretely(shader, trial):
    """The same for one trial, by interpreting the binary."""
    before = {
        id: tuple(constant(bits, scalar_of(type_).width) for bits in cells)
        for (id, type_), cells in zip(shader.buffers.items(), trial, strict=True)
    }
    run = LaunchState(LoadedBinary(shader.binary()), 0, hazards=ChosenValues(), arithmetic=ComputedFloats())
    return [[cell.known for cell in cells] for cells in scheduler.launch(run, before).values()]


def symbolically(shader, trials):
    """The same for each trial, with None for what is undefined or uninterpreted; and the final terms."""
    before = {
        id: tuple(variable(f"{id}.{at}", scalar_of(type_).width) for at in range(size_of(type_)))
        for id, type_ in shader.buffers.items()
    }
    run = LaunchState(LoadedBinary(shader.binary()), 4)
    after = list(scheduler.launch(run, before).values())
    spoilt = any_of(run.hazards.behaviour.values())
    terms = ordered([spoilt, *(cell for cells in after for cell in cells)])
    finals = []
    for trial in trials:
        given = {
            term: bits
            for cells, numbers in zip(before.values(), trial, strict=True)
            for term, bits in zip(cells, numbers, strict=True)
        }
        low, high = (
            evaluate(terms, lambda term, rest=rest, given=given: given.get(term, rest)) for rest in (0, -1)
        )
        finals.append(
            [[None if low[spoilt] or low[c] != high[c] else low[c] for c in cells] for cells in after]
        )
    return finals, after
