"""The functions of a generated module, which are defined for all inputs: plain ones and entry points."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.program import Operation, signature, walk
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, LOWER_ABI, keyword
from spvcheck.semantics.ops import entry_of
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import ModuleBuilder, linkage, spirv
from spvcheck.strategies.module_control import Control
from spvcheck.strategies.module_expressions import FOLDED_GROUPS
from spvcheck.strategies.module_memory import Role
from spvcheck.strategies.module_values import Scope, UnsuitableError, is_number, scalar_in
from spvcheck.strategies.spirv_instances import Knows

_ATTEMPTS = 6
_ENOUGH_VALUES = 48
"""Once a module has so many, nested blocks get no statements."""
_SWEPT = 24
_FOLDS = (*["repeated op"] * 3, "constant op", "inverse pair", "constant op", "folded ops", "composite")
_WORK_FOR = {
    "canonicalize": (*_FOLDS * 2, "conditional store", "variable"),
    "sccp": ("constant op", "folded ops", "selection", "loop", "switch", "call"),
    "cse": ("repetition", "repetition", "variable", "atomic"),
    "inline": ("call", "call", "call", "selection", "loop", "block"),
    "spirv-rewrite-inserts": ("insertions", "insertions", "composite"),
    "spirv-unify-aliased-resource": ("aliases", "aliases", "variable"),
    "spirv-canonicalize-gl": ("clamp",),
    "spirv-webgpu-prepare": ("wide op", "folded ops"),
    "spirv-promote-to-replicated-constants": ("composite", "constant op", "specialized op"),
}
"""The statements that give a pass something to do. Any other pass gets the usual mixture."""


class Functions(Control):
    """Each module draws on a few kinds of statement only, so that one fault does not hide all others."""

    def __init__(
        self, draw: st.DrawFn, b: ModuleBuilder, passes: tuple[str, ...], knows: Knows, scope: Scope
    ) -> None:
        self.model = "Kernel" if keyword(b.module, "memory_model") == "OpenCL" else "GLCompute"
        super().__init__(draw, b, self.model, knows, scope)
        self.passes = [name.partition("{")[0] for name in passes]
        self.awaits_layout = DECORATE_LAYOUT in self.passes
        needs_buffers = self.awaits_layout or LOWER_ABI in self.passes
        self.has_entry = scope.entry_points and (needs_buffers or self.rarely(2))
        self.has_buffers = scope.entry_points
        self.invocations = self.pick((8, 4, 8)) if self.has_entry and self.rarely(6) else 1
        self.links = self.rarely(4) and self.knows(linkage("f", "Export"))
        self.inputs, self.outputs, self.callees = [], [], []
        self._writers = self._statements()
        wanted = [kind for name in self.passes for kind in _WORK_FOR.get(name, ())]
        self.kinds = ["ops", *(self.pick(list(self._writers)) for _ in self.some(2, 3, 5))]
        if wanted and not self.rarely(6):
            self.kinds += [self.pick(wanted) for _ in self.some(3, 6, 12)]
        self.kinds += ["group op", "group op", "exchange", "tile op", "tile op"] * (self.invocations > 1)
        self._sweeps = "canonicalize" in self.passes and not needs_buffers and not self.rarely(3)
        self.specializes |= "spirv-promote-to-replicated-constants" in self.passes and self.rarely(2)

    def _statements(self) -> dict[str, Callable[[], None]]:
        return {
            "ops": self.operations,
            "folded ops": partial(self.operations, FOLDED_GROUPS),
            "any op": self.rare_operation,
            "another op": self.rare_operation,
            "wide op": partial(self.rare_operation, "arithmetic", "compare"),
            "matrix op": partial(self.rare_operation, "matrix", "vector"),
            "atomic": partial(self.rare_operation, "atomic", "atomic", "barrier"),
            "group op": partial(self.operations, ("group", "group", "arithmetic")),
            "tile op": partial(self.rare_operation, "coop"),
            "constant op": self.constant_operation,
            "repeated op": self.repeated_operation,
            "inverse pair": self.inverse_pair,
            "clamp": self.clamp,
            "specialized op": self.specialized_operation,
            "composite": self.composites,
            "insertions": self.insertions,
            "variable": self.use_variable,
            "aliases": self.use_aliases,
            "exchange": self._exchange,
            "repetition": self._repetition,
            "selection": self.selection,
            "another selection": self.selection,
            "conditional store": self.conditional_store,
            "switch": self.switch,
            "loop": self.loop,
            "another loop": self.loop,
            "block": self.next_block,
            "call": self.call,
        }

    def statements(self, *counts: int) -> None:
        for _ in self.some(*counts) if self.b.values_made < _ENOUGH_VALUES or not self.depth else ():
            any(self.attempt(self._writers[self.pick(self.kinds)]) for _ in range(_ATTEMPTS))

    def _exchange(self) -> None:
        if not self.uniform or self.role == "plain":
            raise UnsuitableError
        self.exchange()

    def _repetition(self) -> None:
        """An earlier op of this block once more, on the same operands. Memory may have changed since."""
        self.operations()
        self.attempt(self.use_variable)
        op = self.pick([op for op in self.b.ops if op.operands and op.results and op.result in self.visible])
        self.b.ops.append(replace(op, results=(self.b.value(op.result.type),)))
        self.computed(self.b.ops[-1].result)

    def write(self) -> None:
        """All functions, in any order, after the other symbols."""
        b = self.b
        if self._sweeps:
            self._sweep()
            return
        for number in self.some(0, 1, 1, 2) if self.links else ():
            self.attempt(partial(self._import, f"imported{number}"))
        calls = "call" in self.kinds
        for number in self.some(*((1, 1, 2) if calls else (0, 0, 0, 0, 1))):
            self._function(f"f{number}", "plain", (1, 1, 2))
        role: Role = "entry by ABI" if LOWER_ABI in self.passes else "entry"
        entries = ("main", "second")[: 1 + self.rarely(12)] if self.has_entry else ()
        for name in entries or ("user",):
            self._function(name, role if entries else "plain", (1, 2, 3, 4))
        symbols = [op for op in b.module.entry.ops if not op.regions]
        functions = [op for op in b.module.entry.ops if op.regions]
        b.module = b.module.holding((*symbols, *(self.shuffled(functions) if self.rarely(3) else functions)))
        for op in functions:
            if op.symbol in entries and role == "entry":
                b.entry_point(op.symbol, self.model, [f"LocalSize {self.invocations} 1 1"])

    def _sweep(self) -> None:
        """Many functions of one statement each. Folders are many, and each wants rare operands."""
        self.kinds, self.has_buffers, self.invocations, self.links = list(_FOLDS), False, 1, False
        self.specializes = False
        for number in range(_SWEPT):
            # Floats have few folders.
            type = min(
                self.drawn_type(), self.drawn_type(), key=lambda one: isinstance(scalar_in(one), FloatType)
            )
            self.palette = [type] if self.allows(type) else self.palette
            self.attempt(partial(self._write_function, f"f{number}", "plain", (1,)))

    def _import(self, name: str) -> None:
        types = [self.flat_type() for _ in self.some(0, 1, 2, 3)]
        if self.rarely(4) and types and is_number(types[0]):
            where = "CrossWorkgroup" if self.kernel else "Private"
            self.declare(PointerType(types[0], where), linkage(name, "Import"))
            return
        type = signature(types[1:], types[:1])
        op = spirv("func", sym_name=f'"{name}"', function_type=type, function_control="None")
        self.callees.append(self.b.add(replace(_linked(op, "Import"), regions=((),))))
        self.kinds.append("call")

    def _function(self, name: str, role: Role, counts: tuple[int, ...]) -> None:
        any(self.attempt(partial(self._write_function, name, role, counts)) for _ in range(_ATTEMPTS))

    def _write_function(self, name: str, role: Role, counts: tuple[int, ...]) -> None:
        b = self.b
        self.role, self.results, self.depth, self.in_region, self.may_return = role, None, 0, False, True
        self.uniform = self.invocations == 1 or role != "plain"
        self.visible, self.unused, self.arguments, self.pointers, self.variables = [], [], [], [], []
        self.shared = {}
        self.inputs, self.outputs = (
            [one for one in slots if isinstance(one.root, Operation)] for slots in (self.inputs, self.outputs)
        )
        b.begin()
        if self.callees and self.callees[-1].is_function and not name.startswith("f") and self.rarely(2):
            self.attempt(partial(self.call, self.callees[-1]))
        self.statements(*counts)
        if not (self.unused or self.variables):
            self.attempt(self.operations)
        if self._sweeps or not (
            self.rarely(3 if role == "plain" and "call" in self.kinds else 12)
            and self.attempt(self.several_returns)
        ):
            self.return_()
        control = (
            "None"
            if self._sweeps
            else self.pick(("None", "None", "None", "Inline", "DontInline", "Pure", "Inline|Const"))
        )
        ops = walk(*(op for block in b.blocks for op in block.ops))
        if ("Pure" in control or "Const" in control) and any(entry_of(op).access for op in ops):
            control = "None"
        by_abi = role == "entry by ABI"
        size = self.invocations if by_abi else None
        op = b.define(
            name, self.arguments, self.results or (), control, size, bound=by_abi and not self.kernel
        )
        if name.startswith("f") and not (self.links or self._sweeps) and self.rarely(4):
            op = op.set("sym_visibility", '"private"')
        if role == "plain":
            self.callees.append(op := _linked(op, "Export") if self.links and self.rarely(2) else op)
        b.add(op)


def _linked(function: Operation, how: str) -> Operation:
    return function.set(*linkage(function.symbol, how).partition(" = ")[::2])
