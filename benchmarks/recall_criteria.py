"""How a finding is recognised as a public fault: by its kind, minimal case and evidence."""

import re
from dataclasses import dataclass

from spvcheck.triage.finding import Finding


@dataclass(frozen=True)
class Criterion:
    kinds: str
    case: tuple[str, ...] = ()
    """Each must occur in the minimal case's text."""
    said: str = ""
    """Must occur in the message or the evidence."""
    passes: str = ""
    without: str = ""
    """Must not occur in the case."""

    def fits(self, source: str) -> bool:
        excluded = self.without and re.search(self.without, source)
        return not excluded and all(re.search(pattern, source) for pattern in self.case)

    def matches(self, finding: Finding) -> bool:
        failure = finding.failure
        return (
            finding.kind in self.kinds.split()
            and self.fits(finding.recipe.source)
            and bool(re.search(self.said, f"{failure.message}\n{failure.actual}\n{failure.evidence}"))
            and bool(re.search(self.passes, str(finding.recipe.steps)))
        )


_NARROW = r"[ x]i(2|4|8|16)\b"
_TO_LLVM = "spirv-to-llvm"
_WRONG, _MISPLACED = "wrong-result", "layout wrong-result"
_ACCESS = r"vector\.(load|store) .*, vector<"
_HUGE = r"(\d+x)*(\d{10,}|\d{5,}x\d{5,})x"
_SIGNED_USE = r"arith\.(cmpi|(div|rem|min|max|shr)si|sitofp|extsi)"
_ARITHMETIC = rf"arith\.(addi|subi|muli|shli|addui_extended) .*{_NARROW}"

CRITERIA = {
    "odd-width-vector": Criterion(
        "crash", (r"vector<(\d+x)+[su]?i(?!(1|2|4|8|16|32|64)>)\d+>",), "VectorType::get"
    ),
    "load-bad-length": Criterion("crash", (rf"{_ACCESS}([5-9]|\d\d+)x",)),
    "load-unit-vector": Criterion("crash", (rf"{_ACCESS}1x[if](32|64)>",)),
    "dynamic-insert": Criterion("crash", (r"vector\.insert .*\[%",)),
    "recursive-struct": Criterion("crash", (r"struct<(\w+), .*struct<\1>",), passes="spirv-update-vce"),
    "empty-tensor": Criterion("layout wrong-type", (r"tensor<(\d+x)*0x",), "length 0"),
    "empty-bool-memref": Criterion("layout wrong-type", (r"memref<(\d+x)*0x(\d+x)*i1\b",), "length 0"),
    "tensor-length-wraps": Criterion("layout", (f"tensor<{_HUGE}",), "array"),
    "bool-arith": Criterion(
        "invalid-ir", (r"arith\.(?!cmp|select|const)\w+ %\S+, .*[ x]i1\b",), r"'spirv\.[\w.]+' op"
    ),
    # One finding has both i64 and f64, and `check` gives its id for the known file.
    "i64-truncated": Criterion("wrong-result wrong-type", (r"[ x][if]64\b",), without="Int64|Float64"),
    "narrow-extui": Criterion(_WRONG, (rf"arith\.extui .*{_NARROW}>? to",)),
    "narrow-uitofp": Criterion(_WRONG, (rf"arith\.uitofp .*{_NARROW}",)),
    "narrow-atomic": Criterion(_MISPLACED, (rf"memref\.atomic_rmw .*{_NARROW}",)),
    "memory-space-int": Criterion("wrong-type", (r"memref<.*, -?\d{10,}>",)),
    "logical-pointer-cast": Criterion("invalid-binary", (_ACCESS,), "logical pointer"),
    "entry-interface": Criterion(
        "invalid-binary", (r"vce<v1\.[4-6]",), "not listed as an interface", "lower-abi-attrs"
    ),
    "duplicate-int-type": Criterion("invalid-binary", (r"[ (<x]ui\d+",), "Duplicate non-aggregate.*TypeInt"),
    "binding-capability": Criterion("requirements", (r"bind\(",), "lacks Shader", "spirv-update-vce"),
    "capability-version": Criterion(
        "requirements", (), r"lacks v1\.\d, for (SPV_|capability)", "spirv-update-vce"
    ),
    "layout-matrix-member": Criterion(
        "crash layout", (r"spirv\.matrix",), passes="composite-type-layout|lower-abi"
    ),
    "abi-no-target-env": Criterion(
        "crash", (r"spv\.module",), passes="lower-abi-attrs", without="target_env"
    ),
    "rank0-offset": Criterion(_MISPLACED, (r"memref<[a-z]\w+, (strided<\[\], offset|affine_map<\(\))",)),
    "emulated-trunci-compare": Criterion(
        _WRONG, (rf"arith\.trunci .* to.*{_NARROW}", _SIGNED_USE), without=_ARITHMETIC
    ),
    "emulated-overflow-compare": Criterion(_WRONG, (_ARITHMETIC, _SIGNED_USE)),
    "emulated-shrui": Criterion(_WRONG, (rf"arith\.shrui .*{_NARROW}",)),
    "emulated-f16-overlap": Criterion(_MISPLACED, (r"memref<\d+xb?f16\b",), without="Float16"),
    "narrow-store-semantics": Criterion("invalid-binary", (r"memref\.(store|atomic)",), "Memory ?Semantics"),
    "vec3-stride": Criterion("portability", (r"memref<.*vector<3x",), "scalarBlockLayout"),
    "uniform-stride": Criterion("portability", (r"memref<.*(, 4>|Uniform)",), "uniformBufferStandardLayout"),
    "interface-list-version": Criterion(
        "invalid-binary", (r"vce<v1\.[4-6]",), "1.3 or earlier, OpEntryPoint interfaces"
    ),
    "load-i4-vector": Criterion("crash", (rf"{_ACCESS}[234]xi[24]>",)),
    "vector8-reparse": Criterion(
        "invalid-ir", (r"vector<(8|16)x",), "vector length has to be less than or equal to 4"
    ),
    "interleaved-strides": Criterion(
        _MISPLACED, (r"memref<\d+x\d+x[if]32, (strided<\[[2-9], [2-9]\]|affine_map)",)
    ),
    "strided-bool": Criterion(_MISPLACED, (r"memref<(\d+x)+i1, (strided|affine_map)",)),
    "memref-length-wraps": Criterion("layout", (f"memref<{_HUGE}",), "an array of"),
    "f8-without-int8": Criterion("requirements", (r"[ x]f8E",), "i8"),
    "all-reduce-workgroup-scope": Criterion("invalid-binary", (r"gpu\.all_reduce",), "[Ss]cope"),
    "subgroup-maximumf-drops-nan": Criterion(_WRONG, (r"gpu\.subgroup_reduce m..imumf",), "nan"),
    "barrier-omits-buffer-memory": Criterion("requirements", (r"gpu\.barrier",), "lack UniformMemory"),
    "umod-chain-fold": Criterion(_WRONG, (r"(?s)(remui|UMod).*(remui|UMod)",)),
    "powf-fraction-not-nan": Criterion(_WRONG, (r"math\.powf",), "must be nan"),
    "cf-index-block-argument": Criterion("invalid-ir", (r"\^\w+\([^)]*index",), "type mismatch for bb"),
    "inline-two-returns": Criterion(_WRONG, (r"FunctionCall|call @",), passes="inline"),
    "tanh-to-llvm-overflow": Criterion(_WRONG, (r"\.[Tt]anh",), passes=_TO_LLVM),
    "struct-to-llvm-null-member": Criterion("crash", (r"spirv\.struct",), passes=_TO_LLVM),
    "physical-memref-load-unaligned": Criterion("invalid-binary", (r"memref\.(load|store)",), "Aligned"),
    "declaration-after-definition": Criterion("invalid-binary", ("Import",), "declarations must appear"),
    "value-used-after-selection": Criterion(
        "round-trip",
        (r"OpSelectionMerge|mlir\.selection",),
        "outside of the enclosing|failed control flow structurization",
    ),
    "unify-chain-on-argument": Criterion("crash", (r"AccessChain",), passes="unify-aliased"),
    "switch-verifier-no-literals": Criterion("crash", (r"spirv\.Switch",), without=r"literals = dense"),
}

WIDER = {"empty-bool-memref": Criterion("layout wrong-type", (r"memref<(\d+x)*0x",), "length 0")}
"""Findings that would take in a fault's cases, although their minimal case is another. They do not count."""
