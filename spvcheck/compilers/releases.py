"""The table of MLIR releases. A row translates from MLIR 22, but for what the ops' entries spell."""

import re
from dataclasses import dataclass, replace

from spvcheck.compilers import spelling, vocabulary

Renames = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Release:
    """The defaults describe the newest known release."""

    major: int

    # What can be tested.
    kernels: bool = True
    modules: bool = True
    gpu_pass_lowers_scf_and_vector: bool = True
    kernels_are_affine_scopes: bool = True
    """Whether any value of a `gpu.func`'s own block can be an affine symbol."""
    casts_between_passes: bool = True
    """Whether the memref, arith and func passes can run one after the other, leaving casts for the next."""
    wide_index: bool = True
    """Whether the GPU, memref and index passes all take `use-64bit-index`."""
    kernel_flavour: bool = True
    """Whether a target with the Kernel capability gets OpenCL's pointer types."""
    kernel_module_nested: bool = True
    """Whether a Kernel-flavour `spirv.module` lands inside the `gpu.module`, and not beside it."""
    float_emulation_option: bool = True
    matrices: bool = True
    """Whether the GPU pass lowers cooperative matrices."""
    image_loads: bool = True
    """Whether a memref in the Image class becomes a sampled image."""
    client_api_option: bool = True
    """Whether the conversion to the LLVM dialect can give storage classes OpenCL's address spaces."""
    highest_memory_space: int = 12
    """The last number that `map-memref-spirv-storage-class` maps."""

    # What parses.
    storage_class_attributes: bool = True
    """Whether memrefs carry `#spirv.storage_class`. If not, conversion reads numeric spaces itself."""
    strided_attribute: bool = True
    zero_strides: bool = True
    wide_offsets: bool = True
    wide_dimensions: bool = True
    """Whether a dimension (and above, a strided layout's offset) may have more than 32 bits."""
    rank0_and_scalable_vectors: bool = True
    leading_scalable_dimensions: bool = True
    bf16_members: bool = True
    """Whether SPIR-V dialect types may hold bf16."""
    struct_decorations: bool = True
    image_values: bool = True
    construct_results: bool = True
    """Whether SPIR-V's selections and loops can have results."""
    scope_attributes: bool = True
    """Whether SPIR-V's scopes, semantics and like enumerants are attributes of their own, not integers."""
    properties: bool = True
    """Whether ops have properties, which changed the name of their segments' sizes."""
    joined_vectors: bool = True
    """Whether CompositeConstruct makes a vector of shorter ones."""
    linkage_attributes: bool = True
    fast_math_decoration: bool = True
    rounding_decoration: bool = True
    cooperative_matrix_ops: bool = True
    """Whether the dialect's ops take `!spirv.coopmatrix` as they do today."""
    aliasing_decorations: bool = True
    """Whether a PhysicalStorageBuffer argument takes, and needs, an Aliased or Restrict decoration."""
    bare_pointer_variables: bool = True
    """Whether a global that holds physical pointers may leave open whether they alias."""
    newest_version: tuple[int, int] = (1, 6)

    # How things are written.
    keyword_attributes: bool = False
    """Whether, as after MLIR 22, an op's own attributes are keywords and not in its dictionary."""
    prefix: str = "spirv"
    workgroup_size: str = "#spirv.entry_point_abi<workgroup_size = [{}]>"
    resource_limits: str | None = None
    renamed: Renames = ()
    """Passes, options and the ops of functions: the newest name, and this release's."""

    # How the tools are driven.
    anchored_pipeline: bool = True
    embedded_pipelines: bool = True
    """Whether, under `--run-reproducer`, each chunk of a split input may name its own pipeline."""
    bytecode: bool = True
    action_log: bool = True
    translate_flags: tuple[str, ...] = ("--no-implicit-module",)

    missing: frozenset[str] = frozenset()
    """Ops, forms of ops and passes that the self-check did not find in this very build."""

    # The MLIR inside IREE.
    iree: bool = False
    iree_passes_skipped: int | None = None
    """How many passes of IREE's pipeline come before those on the `spirv.module`."""
    unavailable: frozenset[str] = frozenset()
    """Passes that recipes name as usual, and that cannot be run. No case is drawn for them."""

    def has_dialect_op(self, name: str) -> bool:
        return name not in self.missing and self._within(vocabulary.DIALECT_OPS.get(name, (0, None)))

    def has_pass(self, name: str) -> bool:
        span = vocabulary.PASSES.get(dict(self.renamed).get(name, name), (0, None))
        return name not in self.missing and self._within(span)

    def pipeline(self, *passes: str) -> str:
        """The argument that runs `passes`, such as "cse" and "spirv.module(a{option=1},b)"."""
        text = ",".join(passes)
        if not self.float_emulation_option:
            text = re.sub(r" ?emulate-unsupported-float-types=\w+", "", text)
            text = text.replace("{ ", "{").replace("{}", "")
        text = self.spell(text)
        if self.anchored_pipeline:
            return f"--pass-pipeline=builtin.module({text})"
        return f"--pass-pipeline={text}"

    def flag(self, name: str) -> str:
        """The argument that runs one pass, such as "a{option=1}", on whichever ops it is for."""
        text = self.pipeline(name).partition("=")[2].removeprefix("builtin.module(").removesuffix(")")
        return "--" + re.sub(r"\{(.*)\}", r"=\1", text)

    def spell(self, text: str) -> str:
        """Rewrite MLIR 22 text into this release's syntax."""
        if self.keyword_attributes:
            text = spelling.attributes_as_keywords(text)
        if not self.storage_class_attributes:
            text = spelling.number_storage_classes(text)
        if not self.scope_attributes:
            text = spelling.number_enumerants(text)
        if not self.strided_attribute:
            text = spelling.unwrap_strides(text)
        if self.workgroup_size != Release.workgroup_size:
            text = spelling.set_workgroup_size(text, self.workgroup_size)
        if self.resource_limits is not None:
            text = spelling.set_resource_limits(text, self.resource_limits)
        for new, old in self.renamed:
            if new in text:
                text = re.sub(rf"(?<![\w.%@-]){re.escape(new)}(?![\w.-])", old, text)
        return text if self.prefix == "spirv" else re.sub(r"\bspirv\.", f"{self.prefix}.", text)

    def spell_generic(self, text: str) -> str:
        """Like `spell`, for text in which the ops that have a custom form do without it."""
        if not self.properties:
            text = spelling.old_segment_sizes(text, arrays=self.scope_attributes)
        return self.spell(text if self.scope_attributes else spelling.number_enumerants(text, r"\w+"))

    def unspell(self, text: str) -> str:
        """Give this release's output today's dialect prefix."""
        return text if self.prefix == "spirv" else re.sub(rf"\b{self.prefix}\.", "spirv.", text)

    def can_spell(self, text: str) -> bool:
        """Whether this release knows the types, attributes and flags that this MLIR 22 text uses."""
        if any(not getattr(self, flag) and form.search(text) for flag, form in spelling.FORMS.items()):
            return False
        if any(version > self.newest_version for version in spelling.versions(text)):
            return False
        return all(name in table and self._within(table[name]) for table, name in spelling.names(text))

    def _within(self, span: vocabulary.Span) -> bool:
        first, last = span
        return first <= self.major <= (last or self.major)


# Each row says how a release differs from the next newer one. Renames add up.
_22 = Release(22)
_21 = replace(_22, major=21, float_emulation_option=False, struct_decorations=False, image_loads=False)
_20 = replace(
    _21, major=20, highest_memory_space=11, bf16_members=False, image_values=False, construct_results=False
)
_19 = replace(_20, major=19, zero_strides=False, kernels_are_affine_scopes=False, rounding_decoration=False)
_17 = replace(
    _19, major=17, highest_memory_space=10, fast_math_decoration=False, casts_between_passes=False,
    gpu_pass_lowers_scf_and_vector=False, wide_index=False, kernel_module_nested=False,
    aliasing_decorations=False, cooperative_matrix_ops=False, client_api_option=False,
)  # fmt: skip
_16 = replace(
    _17,
    major=16,
    properties=False,
    linkage_attributes=False,
    leading_scalable_dimensions=False,
    embedded_pipelines=False,
    action_log=False,
)
_15 = replace(
    _16, major=15, scope_attributes=False, joined_vectors=False, matrices=False, bytecode=False,
    kernel_flavour=False, storage_class_attributes=False, strided_attribute=False,
    wide_offsets=False, newest_version=(1, 5), prefix="spv", anchored_pipeline=False, translate_flags=(),
    workgroup_size="#spirv.entry_point_abi<local_size = dense<[{}]> : vector<3xi32>>",
    renamed=(("emulate-lt-32-bit-scalar-types", "emulate-non-32-bit-scalar-types"),),
)  # fmt: skip
_14 = replace(
    _15, major=14, kernels=False, modules=False, resource_limits="{}",
    workgroup_size="{{local_size = dense<[{}]> : vector<3xi32>}}",
    renamed=(
        *_15.renamed, ("func.func", "func"), ("func.return", "return"), ("func.call", "call"),
        ("convert-func-to-spirv", "convert-std-to-spirv"),
    ),
)  # fmt: skip
_13 = replace(_14, major=13, wide_dimensions=False, rank0_and_scalable_vectors=False)

RELEASES = {release.major: release for release in (_13, _14, _15, _16, _17, _19, _20, _21, _22)}
NEWEST = RELEASES[max(RELEASES)]


def release_for(major: int | None) -> Release:
    """That release's row, else the next newer one, else the newest."""
    return next((row for row in RELEASES.values() if major is not None and row.major >= major), NEWEST)
