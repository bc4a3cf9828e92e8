"""A `spirv.func` in a binary: its regions become one list of blocks, and block arguments become OpPhi."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from spvcheck.ir import cfg
from spvcheck.ir.attribute_values import dictionaries, enum_value, integers, successor_operands
from spvcheck.ir.binary import Instruction, enumerants
from spvcheck.ir.builtin import IntegerType
from spvcheck.ir.program import Block, Operation, Region, Value
from spvcheck.ir.rewriting import function_type
from spvcheck.reference.op_operands import OpOperands, instruction_of
from spvcheck.reference.symbol_section import SymbolSection, mnemonic, required
from spvcheck.reference.type_section import UnserializableError, enum, modern

_STRUCTURED = ("mlir.selection", "mlir.loop")


@dataclass(eq=False)
class _BasicBlock:
    label: int
    arguments: tuple[Value, ...] = ()
    edges: dict[int, tuple[Value, ...]] = field(default_factory=dict)
    """What each predecessor passes."""
    body: list[Instruction] = field(default_factory=list)
    initial: tuple[Value, ...] = ()
    """What those predecessors pass that came before it became a loop's header."""
    reserved: bool = False
    """Whether it is a loop's header or continue target, and so can head nothing else."""


class FunctionSection:
    def __init__(self, section: SymbolSection, function: Operation, *, merged_headers: bool) -> None:
        self._section, self._function, self._merged_headers = section, function, merged_headers
        self._ids: dict[Value, int] = {}
        self._loops = int(function.is_function and cfg.has_loop(function.regions[0]))
        """How many loops may hold the op that is being emitted."""
        self._variables: list[Instruction] = []
        self._blocks: list[_BasicBlock] = []

    def instructions(self) -> Iterator[Instruction]:
        section, function = self._section, self._function
        inputs, results = function_type(function)
        returned = section.type(results[0]) if results else section.declare("OpTypeVoid")
        signature = section.declare("OpTypeFunction", returned, *map(section.type, inputs))
        control = enum_value("FunctionControl", function.get("function_control") or "0")
        yield Instruction("OpFunction", (returned, section.symbol(function.symbol), control, signature))
        parameters = [next(section.ids) for _ in inputs]
        for type_, parameter in zip(inputs, parameters, strict=True):
            yield Instruction("OpFunctionParameter", (section.type(type_), parameter))
        for parameter, attributes in zip(parameters, dictionaries(function.get("arg_attrs")), strict=False):
            for text in (text for name, text in attributes if name.endswith(".decoration")):
                section.annotate("OpDecorate", parameter, enum_value("Decoration", text))
        if function.is_function:
            self._ids.update(zip(function.entry.arguments, parameters, strict=True))
            self._body(function.regions[0])
        for block in self._blocks:
            yield Instruction("OpLabel", (block.label,))
            yield from self._variables if block is self._blocks[0] else self._phis(block)
            yield from block.body
        yield Instruction("OpFunctionEnd")

    def _id(self, value: Value) -> int:
        """Only code that is never reached uses a value that has none."""
        return self._ids.get(value) or self._section.declare("OpUndef", self._section.type(value.type))

    def _phis(self, block: _BasicBlock) -> Iterator[Instruction]:
        for number, argument in enumerate(block.arguments):
            edges = ((self._id((values or block.initial)[number]), to) for to, values in block.edges.items())
            words = self._section.type(argument.type), self._ids[argument], *sum(edges, ())
            yield Instruction("OpPhi" if block.edges else "OpUndef", words)

    def _new(self, arguments: tuple[Value, ...] = ()) -> _BasicBlock:
        self._ids.update((argument, next(self._section.ids)) for argument in arguments)
        return _BasicBlock(next(self._section.ids), arguments)

    def _act(self, opname: str, *words: int) -> None:
        self._blocks[-1].body.append(Instruction(opname, words))

    def _edge(self, target: _BasicBlock, values: tuple[Value, ...] = ()) -> int:
        target.edges[self._blocks[-1].label] = values
        return target.label

    def _go_on_in_new_block(self) -> None:
        self._act("OpBranch", self._edge(block := self._new()))
        self._blocks.append(block)

    def _body(self, region: Region) -> None:
        entry, *others = cfg.reachable(region)
        targets = {block.label: self._new(block.arguments) for block in others}
        self._blocks.append(self._new())
        self._block(entry, targets)
        self._each(others, targets)

    def _each(self, blocks: list[Block], targets: Mapping[str, _BasicBlock]) -> None:
        for block in blocks:
            self._blocks.append(targets[block.label])
            self._block(block, targets)

    def _block(
        self, block: Block, targets: Mapping[str, _BasicBlock], merge: Instruction | None = None
    ) -> None:
        for op in block.body:
            self._op(op)
        if block.ops[-1].successors:
            self._branch(block.ops[-1], targets, merge)
        else:
            self._op(block.ops[-1])

    def _branch(self, op: Operation, targets: Mapping[str, _BasicBlock], merge: Instruction | None) -> None:
        edges = list(zip((targets[label] for label in op.successors), successor_operands(op), strict=True))
        name = mnemonic(op)
        # An OpPhi cannot tell two edges from one block apart, so the second goes through a block of its own.
        labels, first, detours = [], dict[_BasicBlock, tuple[Value, ...]](), []
        for target, values in edges:
            if first.get(target, values) != values:
                detours.append((detour := self._new(), target, values))
                target, values = detour, ()
            first[target] = values
            labels.append(self._edge(target, values))
        self._blocks[-1].body += [merge] if merge else []
        if name == "BranchConditional":
            weights = (weight % 2**32 for weight in integers(op.get("branch_weights")))
            self._act("OpBranchConditional", self._id(op.operands[0]), *labels, *weights)
        elif name == "Switch" and isinstance(selector := op.operands[0].type, IntegerType):
            literals = integers(op.get("literals"))
            cases = zip(
                literals * (len(labels) - 1) if len(literals) == 1 else literals, labels[1:], strict=True
            )
            words = (word for bits, to in cases for word in (*self._section.literal(selector, bits), to))
            self._act("OpSwitch", self._id(op.operands[0]), labels[0], *words)
        else:
            self._act("OpBranch", *labels)
        for detour, target, values in detours:
            self._blocks.append(detour)
            self._act("OpBranch", self._edge(target, values))

    def _structured(self, op: Operation) -> None:
        region = op.regions[0]
        targets = {block.label: self._new(block.arguments) for block in region[1:]}
        if mnemonic(op) == "mlir.loop":
            self._loops += 1
            self._loop(op, targets)
            self._loops -= 1
        elif targets:
            if self._blocks[-1].reserved or not self._merged_headers:
                self._go_on_in_new_block()
            control = enum_value("SelectionControl", op.get("selection_control") or "0")
            merge = Instruction("OpSelectionMerge", (targets[region[-1].label].label, control))
            self._block(region[0], targets, merge)
            self._each([block for block in cfg.reachable(region)[1:] if block is not region[-1]], targets)
        if targets and (targets[region[-1].label].edges or region[0].ops[-1].successors):
            self._blocks.append(targets[region[-1].label])
        elif targets:
            self._blocks.append(self._new())
        self._ids.update(zip(op.results, map(self._id, region[-1].yields), strict=True))

    def _loop(self, op: Operation, targets: dict[str, _BasicBlock]) -> None:
        region = op.regions[0]
        entry, header, again, end = region[0], region[1], region[-2], region[-1]
        current = self._blocks[-1]
        vacant = current.edges and not (current.body or current.arguments or current.reserved)
        if self._merged_headers and vacant and not entry.body:
            current.arguments, current.initial = header.arguments, entry.yields
            targets[header.label] = current
        else:
            self._block(entry, targets)
            self._blocks.append(targets[header.label])
        targets[header.label].reserved = targets[again.label].reserved = True
        control = enum_value("LoopControl", op.get("loop_control") or "0")
        if any(entry.operands for entry in enumerants("LoopControl", control)):
            raise UnserializableError("a loop control that needs a parameter")
        merge = Instruction("OpLoopMerge", (targets[end.label].label, targets[again.label].label, control))
        if any(mnemonic(inner) in _STRUCTURED for inner in header.ops):
            self._blocks[-1].body.append(merge)
            self._go_on_in_new_block()
            self._block(header, targets)
        else:
            self._block(header, targets, merge)
        inner = [block for block in cfg.reachable(region)[2:] if block is not again and block is not end]
        self._each([*inner, again], targets)

    def _op(self, op: Operation) -> None:
        if mnemonic(op) in _STRUCTURED:
            if op.regions[0]:
                self._structured(op)
        elif (constant := self._constant(op)) is not None:
            self._ids[op.result] = constant
        elif mnemonic(op) == "Variable":
            self._variable(op)
        else:
            entry, operands = instruction_of(op), OpOperands(self._section, op, [*map(self._id, op.operands)])
            words = operands.words()
            if entry.operands and entry.operands[0].kind == "IdResultType":
                section, result = self._section, next(self._section.ids)
                type_ = section.type(op.result.type) if op.results else section.declare("OpTypeVoid")
                self._ids.update(dict.fromkeys(op.results, result))
                if op.results:
                    section.decorate_as(op, result, operands.taken)
                words = [type_, result, *words]
            self._act(entry.name, *words)

    def _constant(self, op: Operation) -> int | None:
        """The id of what a binary declares outside its functions."""
        section = self._section
        match mnemonic(op):
            case "Constant":
                return section.constant(required(op, "value"), modern(op.result.type))
            case "EXT.ConstantCompositeReplicate":
                return section.replicated(required(op, "value"), modern(op.result.type))
            case "Undef":
                return section.declare("OpUndef", section.type(op.result.type))
            case "mlir.addressof" | "mlir.referenceof":
                return section.referred(op.get("variable") or required(op, "spec_const"))[0]
            case "SpecConstantOperation":
                inner = op.entry.ops[0]
                words = OpOperands(section, inner, [*map(self._id, inner.operands)]).words()
                return section.add(
                    "OpSpecConstantOp", section.type(op.result.type), instruction_of(inner).value, *words
                )
        return None

    def _variable(self, op: Operation) -> None:
        """A binary declares it in the first block. In a loop, a store initializes it each time."""
        self._ids[op.result] = result = next(self._section.ids)
        initial = [self._id(value) for value in op.operands]
        if initial and self._loops:
            self._act("OpStore", result, initial.pop())
        words = self._section.type(op.result.type), result, enum("StorageClass", "Function"), *initial
        self._variables.append(Instruction("OpVariable", words))
        self._section.decorate_as(op, result)
