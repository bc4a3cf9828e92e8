"""Strategies for modules of the SPIR-V dialect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from spvcheck.ir.builtin import Type
from spvcheck.ir.module_text import members_of
from spvcheck.ir.modules import (
    BLOCK_CLASSES,
    DECORATE_LAYOUT,
    LOWER_ABI,
    STAGE_CLASSES,
    Argument,
    Call,
    Entry,
    Function,
    Global,
    Module,
    ModuleCase,
    Placement,
    Snippet,
    SpecConstant,
    Statement,
    Use,
)
from spvcheck.ir.snippets import TEMPLATES
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    PointerType,
    RuntimeArrayType,
    StructMember,
    StructReference,
    StructType,
    walk,
)
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.module_rules import WRITABLE_CLASSES, laid_out
from spvcheck.strategies import combinators as st
from spvcheck.strategies import dialect_types as dialect
from spvcheck.strategies.dialect_types import rarely
from spvcheck.strategies.module_parts import BUILT_INS, DECORATIONS, MODES, leaves, operands, snippet_names
from spvcheck.strategies.module_targets import module_targets

_PLACEMENTS: tuple[Placement, ...] = (
    "module", "module", "module", "module", "enclosing", "enclosing", "enclosing", "enclosing",
    "distant", "shadowing", "absent",
)  # fmt: skip


def _anything(text: str) -> bool:
    return True


@dataclass
class _Builder:
    draw: st.DrawFn
    passes: tuple[str, ...]
    knows: Callable[[str], bool]
    model: str
    physical_buffers: bool

    @property
    def kernel(self) -> bool:
        return self.model == "Kernel"

    def pick(self, *choices: str) -> str:
        return self.draw(st.sampled_from(choices))

    def some(self, *counts: int) -> range:
        return range(self.draw(st.sampled_from(counts)))

    def value(self, *, stored: bool = False, depth: int = 2) -> Type:
        return self.draw(dialect.composites(leaves(self.kernel, stored), depth))

    def linked(self, types: list[Type], storage_class: str | None) -> tuple[list[Type], str | None]:
        """Now and then a name for a struct of these types, and a pointer from it to itself."""
        name = self.draw(dialect.struct_names()) if self.draw(rarely(3 if storage_class else 8)) else None
        if name and storage_class:
            return [*types, PointerType(StructReference(name), storage_class)], name
        return types, name

    def block(self, storage_class: str, *, bare: bool = False) -> PointerType:
        # An offset goes wrong by what comes before it, so blocks that await a layout have more members.
        counts, depths = ((2, 3, 4, 6), (0, 0, 1, 1, 2)) if bare else ((1, 2, 2, 3), (1,))
        types = [
            self.value(stored=True, depth=self.draw(st.sampled_from(depths))) for _ in self.some(*counts)
        ]
        if bare and self.draw(rarely(12)):
            types.insert(
                0,
                ArrayType(
                    self.draw(st.sampled_from((2**16, 2**30, 2**32 - 1))), self.value(stored=True, depth=0)
                ),
            )
        types, name = self.linked(types, "PhysicalStorageBuffer" if self.physical_buffers else None)
        if self.physical_buffers and self.draw(rarely(3)):
            types.append(PointerType(self.draw(dialect.numbers()), "PhysicalStorageBuffer"))
        if storage_class == "StorageBuffer" and not name and self.draw(rarely(3)):
            types[-1] = RuntimeArrayType(types[-1])
        members = (StructMember(type, None, self.draw(dialect.member_decorations())) for type in types)
        block = StructType(tuple(members), name)
        return PointerType(block if bare else laid_out(block), storage_class)

    def variable(self, number: int, constants: Sequence[SpecConstant]) -> Global:
        name = f"g{number}"
        awaits_layout = DECORATE_LAYOUT in self.passes
        if self.kernel:
            where = self.pick("CrossWorkgroup", "CrossWorkgroup", "UniformConstant", "Workgroup", "built-in")
        elif awaits_layout and not self.draw(rarely(5)):
            where = self.pick("StorageBuffer", *BLOCK_CLASSES)
        else:
            where = self.pick(
                "Private",
                "StorageBuffer",
                *BLOCK_CLASSES,
                *STAGE_CLASSES,
                "Workgroup",
                "UniformConstant",
                "built-in",
            )
        if where == "built-in":
            built_in = self.pick(*BUILT_INS[self.model])
            return Global(name, PointerType(BUILT_INS[self.model][built_in], "Input"), built_in=built_in)
        decorations = []
        if where in DECORATIONS and self.draw(rarely(4)):
            decorations.append(self.pick(*filter(self.knows, DECORATIONS[where])).replace("shared", name))
        if where in STAGE_CLASSES:
            decorations.append(f"location = {number * 16} : i32")
        binding = number if where in ("StorageBuffer", "Uniform", "UniformConstant") else None
        scalars = [constant for constant in constants if not members_of(constant.type)]
        if where in ("Private", "CrossWorkgroup") and scalars and self.draw(rarely(3)):
            source = self.draw(st.sampled_from(scalars))
            return Global(name, PointerType(source.type, where), initializer=source.name)
        type = self.block(where, bare=awaits_layout) if where in BLOCK_CLASSES else self.pointer(where)
        return Global(name, type, binding, decorations=tuple(decorations))

    def pointer(self, where: str) -> PointerType:
        if where == "UniformConstant" and not self.kernel:
            image = self.draw(dialect.images())
            return PointerType(ArrayType(2, image) if self.draw(rarely(4)) else image, where)
        type = self.value(stored=where not in ("Private", "Workgroup", "CrossWorkgroup"))
        if where == "CrossWorkgroup" and self.draw(rarely(3)):
            types, name = self.linked([type], where)
            type = StructType(tuple(map(StructMember, types)), name)
        return PointerType(type, where)

    def aliases(self, first: int) -> list[Global]:
        """Buffers of different elements behind one binding."""
        elements = st.one_of(dialect.numbers(), dialect.vectors_of(dialect.numbers()))
        blocks = (StructType((StructMember(RuntimeArrayType(self.draw(elements))),)) for _ in self.some(2, 3))
        return [
            Global(
                f"g{first + n}",
                PointerType(laid_out(block), "StorageBuffer"),
                first,
                decorations=("aliased",),
            )
            for n, block in enumerate(blocks)
        ]

    def constant(self, number: int) -> SpecConstant:
        type = self.draw(operands("flat", self.kernel))
        if not members_of(type) and self.draw(rarely(4)):
            type = ArrayType(2, type)
        return SpecConstant(f"c{number}", type, number if self.draw(st.booleans()) else None)

    def use(self, used: Global | SpecConstant | Argument) -> Use:
        if not isinstance(used.type, PointerType):
            return Use(used.name)
        uses = [Use(used.name, "load"), Use(used.name)]
        if used.type.storage_class in WRITABLE_CLASSES:
            uses.append(Use(used.name, "store"))
        if not any(isinstance(part, RuntimeArrayType) for part in walk(used.type)):
            uses.append(Use(used.name, "load whole"))
        return self.draw(st.sampled_from(uses))

    def body(
        self, usable: Sequence[Global | SpecConstant | Argument], callees: Sequence[Function]
    ) -> tuple[Statement, ...]:
        body: list[Statement] = [self.use(used) for used in usable if self.draw(st.booleans())]
        for _ in self.some(0, 1, 1, 2):
            name = self.pick(*snippet_names(self.model, self.knows))
            body.append(Snippet(name, self.draw(operands(TEMPLATES[name].operands, self.kernel))))
        return (*body, *(Call(callee.name) for callee in callees if not self.draw(rarely(4))))

    def helper(self, module: Module) -> Function:
        arguments = tuple(Argument(f"arg{n}", self.value(depth=1)) for n in self.some(0, 1, 2))
        return Function(
            f"f{len(module.functions)}",
            arguments,
            self.body([*module.globals, *module.constants, *arguments], module.functions),
            self.value(depth=1) if self.draw(rarely(3)) else None,
            self.pick("None", "None", "Inline", "DontInline", "Pure"),
        )

    def interface_argument(self, number: int) -> Argument:
        if self.kernel:
            return Argument(f"arg{number}", self.pointer("CrossWorkgroup"))
        if self.draw(rarely(40)):
            return Argument(f"arg{number}", self.pointer("StorageBuffer"), number)
        where = self.pick("StorageBuffer", "StorageBuffer", "Uniform", "scalar")
        return Argument(
            f"arg{number}", self.draw(dialect.numbers()) if where == "scalar" else self.block(where), number
        )

    def entry_point(self, module: Module, name: str) -> Function:
        if LOWER_ABI in self.passes and self.model in ("GLCompute", "Kernel"):
            arguments = tuple(map(self.interface_argument, self.some(0, 1, 1, 2)))
            body = self.body([*module.globals, *module.constants, *arguments], _helpers(module))
            return Function(name, arguments, body, entry=Entry(self.model, by_abi=True))
        # Whether the interface list has other variables depends on the version, which a pass may yet choose.
        visible = [variable for variable in module.globals if variable.type.storage_class in STAGE_CLASSES]
        callees = [one for one in _helpers(module) if set(module.used_globals(one)) <= set(visible)]
        modes, optional = MODES[self.model]
        extra = (self.pick(*optional),) if self.draw(rarely(3)) else ()
        body = self.body([*visible, *module.constants], callees)
        return Function(name, (), body, entry=Entry(self.model, modes + extra))


def _helpers(module: Module) -> list[Function]:
    return [function for function in module.functions if function.entry is None]


@st.composite
def modules(
    draw: st.DrawFn, *, passes: tuple[str, ...] = (), knows: Callable[[str], bool] = _anything
) -> Module:
    """Modules, nearly all of them valid, with the things that these passes work on.

    `knows` says whether the subject can read a piece of MLIR; ops and attributes that it cannot are left out.
    """
    model = draw(st.sampled_from(("GLCompute",) * 7 + ("Kernel",) * 3 + tuple(MODES)))
    if model == "Kernel":
        module = Module(draw(st.sampled_from(("Physical64", "Physical32"))), "OpenCL")
    else:
        addressing = "PhysicalStorageBuffer64" if draw(rarely(6)) else "Logical"
        module = Module(addressing, draw(st.sampled_from(("GLSL450",) * 4 + ("Vulkan", "Simple"))))
    build = _Builder(draw, passes, knows, model, module.addressing == "PhysicalStorageBuffer64")
    constants = tuple(map(build.constant, build.some(0, 0, 0, 1, 2)))
    counts = (1, 2, 3) if DECORATE_LAYOUT in passes else (0, 1, 1, 2, 2, 3)
    variables = [build.variable(number, constants) for number in build.some(*counts)]
    variables = list({variable.built_in or variable.name: variable for variable in variables}.values())
    if model != "Kernel" and "spirv-unify-aliased-resource" in passes and draw(st.booleans()):
        variables += build.aliases(3)
    module = replace(module, constants=constants, globals=tuple(variables))
    for _ in build.some(0, 1, 1, 2):
        module = replace(module, functions=(*module.functions, build.helper(module)))
    for name in ("main", "second")[: 1 + draw(rarely(8))]:
        module = replace(module, functions=(*module.functions, build.entry_point(module, name)))
    return module


@st.composite
def odd_modules(draw: st.DrawFn) -> Module:
    """Modules that the dialect's rules allow and SPIR-V's need not: any type, in any storage class."""
    tolerated = st.filtered(dialect.near_miss_types(), lambda type: not broken_rules(type)[0].binding)
    pointee = draw(tolerated if draw(rarely(4)) else dialect.dialect_types())
    storage_class = draw(
        st.sampled_from([one for one in dialect.STORAGE_CLASSES if one not in ("Function", "Generic")])
    )
    variable = Global("g0", PointerType(pointee, storage_class))
    body = draw(st.sampled_from(((), (Use("g0"),), (Use("g0", "load whole"),))))
    return Module(
        globals=(variable,),
        functions=(Function("main", (), body, entry=Entry("GLCompute", MODES["GLCompute"][0])),),
    )


@st.composite
def module_cases(
    draw: st.DrawFn, *, passes: tuple[str, ...] = (), knows: Callable[[str], bool] = _anything
) -> ModuleCase:
    """A module (one in ten is odd), a target that most likely suits it, and a place for the target."""
    module = draw(odd_modules() if draw(rarely(10)) else modules(passes=passes, knows=knows))
    target = draw(module_targets(module))
    target = replace(
        target,
        capabilities=frozenset(
            filter(lambda name: knows(f"#spirv.vce<v1.0, [{name}], []>"), target.capabilities)
        ),
        extensions=frozenset(
            filter(lambda name: knows(f"#spirv.vce<v1.0, [], [{name}]>"), target.extensions)
        ),
    )
    return ModuleCase(module, target, passes, draw(st.sampled_from(_PLACEMENTS)) if passes else "absent")
