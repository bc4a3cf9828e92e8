"""Strategies for modules of the SPIR-V dialect."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import Type
from spvcheck.ir.program import Operation, Value, symbol
from spvcheck.ir.spirv_module import (
    BLOCK_CLASSES,
    DECORATE_LAYOUT,
    LOWER_ABI,
    STAGE_CLASSES,
    UPDATE_VCE,
    ModuleCase,
    Placement,
    declared_type,
    members,
    used_variables,
    variables,
)
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.module_rules import WRITABLE_CLASSES, laid_out
from spvcheck.strategies import combinators as st
from spvcheck.strategies import dialect_types as dialect
from spvcheck.strategies.module_builder import ModuleBuilder, with_interfaces
from spvcheck.strategies.module_functions import Functions
from spvcheck.strategies.module_parts import (
    BUILT_INS,
    DECORATIONS,
    MODES,
    constant_types,
    flat_types,
    known_part,
    leaves,
    module_targets,
)
from spvcheck.strategies.module_values import Scope as Scope
from spvcheck.strategies.module_values import anything
from spvcheck.strategies.spirv_instances import Knows

T = TypeVar("T")

_PLACEMENTS: tuple[Placement, ...] = (
    "module", "module", "module", "module", "enclosing", "enclosing", "enclosing", "enclosing",
    "distant", "shadowing", "absent",
)  # fmt: skip
_SHADER_PLACES = ("Private", "StorageBuffer", *BLOCK_CLASSES, *STAGE_CLASSES, "Workgroup", "UniformConstant")


_OF_DECLARATIONS = frozenset({UPDATE_VCE, LOWER_ABI, DECORATE_LAYOUT})
_ALL = Scope()


class _Declarations:
    """Draws a module of any symbols and types, whose functions only mention them."""

    def __init__(self, draw: st.DrawFn, passes: tuple[str, ...], knows: Callable[[str], bool]) -> None:
        self.draw, self.passes, self.knows = draw, passes, knows
        self.model = self.pick(*("GLCompute",) * 7, *("Kernel",) * 3, *MODES)
        self.kernel = self.model == "Kernel"
        self.physical_buffers = not self.kernel and self.rarely(6)
        if self.kernel:
            self.b = ModuleBuilder.empty(self.pick("Physical64", "Physical32"), "OpenCL")
        else:
            addressing = "PhysicalStorageBuffer64" if self.physical_buffers else "Logical"
            self.b = ModuleBuilder.empty(addressing, self.pick(*("GLSL450",) * 4, "Vulkan", "Simple"))
        self.constants = list(map(self.constant, self.some(0, 0, 0, 1, 2)))
        self.variables: list[Operation] = []
        self.helpers: list[Operation] = []

    def module(self) -> Operation:
        for number in self.some(*((1, 2, 3) if DECORATE_LAYOUT in self.passes else (0, 1, 1, 2, 2, 3))):
            self.variables.append(self.variable(number))
        if not self.kernel and "spirv-unify-aliased-resource" in self.passes and self.rarely(2):
            self.variables += self.aliases(3)
        for number in self.some(0, 1, 1, 2):
            self.helper(f"f{number}")
        for name in ("main", "second")[: 1 + self.rarely(8)]:
            self.entry_point(name)
        return self.b.module

    def pick(self, *choices: T) -> T:
        return self.draw(st.sampled_from(choices))

    def rarely(self, one_in: int) -> bool:
        return self.draw(st.rarely(one_in))

    def some(self, *counts: int) -> range:
        return range(self.pick(*counts))

    def value(self, *, stored: bool = False, depth: int = 2) -> Type:
        return self.draw(dialect.composites(leaves(self.kernel, stored), depth))

    def linked(self, types: list[Type], storage_class: str | None) -> tuple[list[Type], str | None]:
        """Now and then a name for a struct of these types, and a pointer from it to itself."""
        name = self.draw(dialect.struct_names()) if self.rarely(3 if storage_class else 8) else None
        if name and storage_class:
            return [*types, spirv.PointerType(spirv.StructReference(name), storage_class)], name
        return types, name

    def block(self, storage_class: str, *, bare: bool = False) -> spirv.PointerType:
        # An offset depends on the earlier members, so a block for the layout pass gets more of them.
        counts, depths = ((2, 3, 4, 6), (0, 0, 1, 1, 2)) if bare else ((1, 2, 2, 3), (1,))
        types = [self.value(stored=True, depth=self.pick(*depths)) for _ in self.some(*counts)]
        if bare and self.rarely(12):
            types.insert(
                0, spirv.ArrayType(self.pick(2**16, 2**30, 2**32 - 1), self.value(stored=True, depth=0))
            )
        types, name = self.linked(types, "PhysicalStorageBuffer" if self.physical_buffers else None)
        if self.physical_buffers and self.rarely(3):
            types.append(spirv.PointerType(self.draw(dialect.numbers()), "PhysicalStorageBuffer"))
        if storage_class == "StorageBuffer" and not name and self.rarely(3):
            types[-1] = spirv.RuntimeArrayType(types[-1])
        members = (spirv.StructMember(type, None, self.draw(dialect.member_decorations())) for type in types)
        block = spirv.StructType(tuple(members), name)
        return spirv.PointerType(block if bare else laid_out(block), storage_class)

    def variable(self, number: int) -> Operation:
        name = f"g{number}"
        awaits_layout = DECORATE_LAYOUT in self.passes
        if self.kernel:
            where = self.pick("CrossWorkgroup", "CrossWorkgroup", "UniformConstant", "Workgroup", "built-in")
        elif awaits_layout and not self.rarely(5):
            where = self.pick("StorageBuffer", *BLOCK_CLASSES)
        else:
            where = self.pick(*_SHADER_PLACES, "built-in")
        if where == "built-in":
            taken = {symbol(one.get("built_in")) for one in self.variables}
            free = {key: type for key, type in BUILT_INS[self.model].items() if key not in taken}
            if free:
                built_in = self.pick(*free)
                pointer = spirv.PointerType(free[built_in], "Input")
                return self.b.variable(name, pointer, None, [f'built_in = "{built_in}"'])
            where = "Input"
        decorations = []
        if where in DECORATIONS and self.rarely(4):
            decorations.append(self.pick(*filter(self.knows, DECORATIONS[where])).replace("shared", name))
        if where in STAGE_CLASSES:
            decorations.append(f"location = {number * 16} : i32")
        binding = number if where in ("StorageBuffer", "Uniform", "UniformConstant") else None
        scalars = [one for one in self.constants if not spirv.members_of(declared_type(one))]
        if where in ("Private", "CrossWorkgroup") and scalars and self.rarely(3):
            source = self.pick(*scalars)
            initializer = f"initializer = @{source.symbol}"
            return self.b.variable(name, spirv.PointerType(declared_type(source), where), None, [initializer])
        type = self.block(where, bare=awaits_layout) if where in BLOCK_CLASSES else self.pointer(where)
        return self.b.variable(name, type, binding, decorations)

    def pointer(self, where: str) -> spirv.PointerType:
        if where == "UniformConstant" and not self.kernel:
            image = self.draw(dialect.images())
            return spirv.PointerType(spirv.ArrayType(2, image) if self.rarely(4) else image, where)
        type = self.value(stored=where not in ("Private", "Workgroup", "CrossWorkgroup"))
        if where == "CrossWorkgroup" and self.rarely(3):
            types, name = self.linked([type], where)
            type = spirv.StructType(tuple(map(spirv.StructMember, types)), name)
        return spirv.PointerType(type, where)

    def aliases(self, first: int) -> Iterator[Operation]:
        """Buffers of different elements behind one binding."""
        elements = st.one_of(dialect.numbers(), dialect.vectors_of(dialect.numbers()))
        for number in self.some(2, 3):
            block = laid_out(
                spirv.StructType((spirv.StructMember(spirv.RuntimeArrayType(self.draw(elements))),))
            )
            pointer = spirv.PointerType(block, "StorageBuffer")
            yield self.b.variable(f"g{first + number}", pointer, first, ["aliased"])

    def constant(self, number: int) -> Operation:
        type = self.draw(flat_types(self.kernel))
        if not spirv.members_of(type) and self.rarely(4):
            type = spirv.ArrayType(2, type)
        return self.b.spec_constant(f"c{number}", type, number if self.draw(st.booleans()) else None)

    def use(self, used: Operation | Value) -> None:
        type, ways = used.type if isinstance(used, Value) else declared_type(used), ["load", "mention"]
        if isinstance(type, spirv.PointerType) and type.storage_class in WRITABLE_CLASSES:
            ways.append("store")
        if not any(isinstance(part, spirv.RuntimeArrayType) for part in spirv.walk(type)):
            ways.append("load whole")
        self.b.use(used, self.pick(*ways))

    def mention_type(self) -> None:
        """Any type, in a constant, an undefined value, a variable or a chain of insertions."""
        b, how = self.b, self.pick("undef", "constant", "splat", "variable", "inserts")
        if how in ("constant", "splat"):
            (b.constant if how == "constant" else b.splat)(self.draw(constant_types(self.kernel)))
            return
        type = self.value()
        if how == "variable":
            access: dict[str, object] = self.pick(
                {}, {}, {"memory_access": "Aligned", "alignment": 4}, {"memory_access": "Volatile"}
            )
            b.emit("Load", type, b.local(type), **access)
        elif how == "inserts" and spirv.members_of(type):
            b.inserts(type)
        else:
            b.undef(type)

    def body(self, usable: Sequence[Operation | Value], callees: Sequence[Operation]) -> None:
        for used in (*usable, *self.constants):
            if self.draw(st.booleans()):
                self.use(used)
        for _ in self.some(0, 1, 1, 2):
            self.mention_type()
        for callee in callees:
            if not self.rarely(4):
                self.b.use(callee)

    def helper(self, name: str) -> None:
        inputs = [self.value(depth=1) for _ in self.some(0, 1, 2)]
        result = self.value(depth=1) if self.rarely(3) else None
        control = self.pick("None", "None", "Inline", "DontInline", "Pure")
        with self.b.function(name, inputs, result, control) as arguments:
            self.body([*self.variables, *arguments], self.helpers)
        self.helpers.append(self.b.symbol(name))

    def interface_argument(self) -> Type:
        if self.kernel or self.rarely(40):
            return self.pointer("CrossWorkgroup" if self.kernel else "StorageBuffer")
        where = self.pick("StorageBuffer", "StorageBuffer", "Uniform", "scalar")
        return self.draw(dialect.numbers()) if where == "scalar" else self.block(where)

    def entry_point(self, name: str) -> None:
        b = self.b
        if LOWER_ABI in self.passes and self.model in ("GLCompute", "Kernel"):
            inputs = [self.interface_argument() for _ in self.some(0, 1, 1, 2)]
            with b.function(name, inputs, by_abi=True, bound=not self.kernel) as arguments:
                self.body([*self.variables, *arguments], self.helpers)
            return
        # Whether the interface list has other variables depends on the version, which a pass may yet choose.
        visible = {one for one, type in variables(b.module).items() if type.storage_class in STAGE_CLASSES}
        callees = [one for one in self.helpers if visible.issuperset(used_variables(b.module, one))]
        with b.function(name):
            self.body([one for one in self.variables if one.symbol in visible], callees)
            if self.model == "Fragment" and self.rarely(3) and self.knows("spirv.Kill"):
                b.terminator = Operation("spirv.Kill")
        modes, optional = MODES[self.model]
        b.entry_point(name, self.model, (*modes, self.pick(*optional)) if self.rarely(3) else modes)


def _executable(draw: st.DrawFn, passes: tuple[str, ...], knows: Knows, scope: Scope) -> Operation:
    if draw(st.rarely(3)) if scope.kernel is None else scope.kernel:
        b = ModuleBuilder.empty("Physical64", "OpenCL")
    else:
        b = ModuleBuilder.empty("Logical", "Vulkan" if draw(st.rarely(5)) else "GLSL450")
    Functions(draw, b, passes, knows, scope).write()
    return b.module


def _is_executable(draw: st.DrawFn, passes: tuple[str, ...], scope: Scope) -> bool:
    """Declarations are what matters to some passes, and function bodies to the others."""
    if scope.executable is not None:
        return scope.executable
    return draw(st.rarely(2)) if _OF_DECLARATIONS.issuperset(passes) else not draw(st.rarely(8))


@st.composite
def modules(
    draw: st.DrawFn, *, passes: tuple[str, ...] = (), knows: Knows = anything, scope: Scope = _ALL
) -> Operation:
    """Modules, nearly all of them valid, with the things that these passes work on.

    `knows` says whether the subject can read a piece of MLIR; ops and attributes that it cannot are left out.
    """
    if _is_executable(draw, passes, scope):
        return _executable(draw, passes, knows, scope)
    return _Declarations(draw, passes, knows).module()


@st.composite
def odd_modules(draw: st.DrawFn) -> Operation:
    """Modules that the dialect's rules allow and SPIR-V's need not: any type, in any storage class."""
    tolerated = st.filtered(dialect.near_miss_types(), lambda type: not broken_rules(type)[0].binding)
    pointee = draw(tolerated if draw(st.rarely(4)) else dialect.dialect_types())
    classes = [one for one in dialect.STORAGE_CLASSES if one not in ("Function", "Generic")]
    b = ModuleBuilder.empty()
    variable = b.variable("g0", spirv.PointerType(pointee, draw(st.sampled_from(classes))))
    with b.function("main"):
        if how := draw(st.sampled_from(("", "mention", "load whole"))):
            b.use(variable, how)
    b.entry_point("main")
    return b.module


@st.composite
def module_cases(
    draw: st.DrawFn, *, passes: tuple[str, ...] = (), knows: Knows = anything, scope: Scope = _ALL
) -> ModuleCase:
    """A module, a target that most likely suits it, and a place for the target.

    Of the modules that are only compiled, one in ten is odd.
    """
    if _is_executable(draw, passes, scope):
        module = _executable(draw, passes, knows, scope)
        # An entry point's list of variables depends on the version, which a pass may yet lower.
        is_open = UPDATE_VCE in passes and members(module, "spirv.EntryPoint")
        minors = (3,) if is_open else (3, 3, 4, 5, 5, 6) if knows("#spirv.vce<v1.6, [], []>") else (3, 4, 5)
        target, placements = draw(module_targets(module, minors, odd=False)), _PLACEMENTS[:-1]
    else:
        declaring = modules(passes=passes, knows=knows, scope=Scope(executable=False))
        module = draw(odd_modules() if draw(st.rarely(10)) else declaring)
        target, placements = draw(module_targets(module)), _PLACEMENTS
    target = known_part(target, knows)
    placement = draw(st.sampled_from(placements)) if passes else "absent"
    return ModuleCase(with_interfaces(module, target.version), target, passes, placement)
