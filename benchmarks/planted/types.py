"""Faults in types, layouts, storage classes and requirements."""

from planted.fault import Example, Fault, misread, module, on

_LAYOUT, _VCE, _MAP = (
    "decorate-spirv-composite-type-layout",
    "spirv-update-vce",
    "map-memref-spirv-storage-class",
)
_ARGUMENT = r"(spirv\.func @\w+\(%arg0: )"
_BYTES = ("Shader, StorageBuffer8BitAccess", ", SPV_KHR_8bit_storage")

_SHORTS = ("Shader, StoragePushConstant16", ", SPV_KHR_16bit_storage")


def _variable(type_: str, pass_: str, *target: str, where: str = "StorageBuffer") -> Example:
    return module(f"spirv.GlobalVariable @g : !spirv.ptr<!spirv.struct<({type_})>, {where}>", pass_, *target)


def _dropped(name: str, needed: str, example: Example) -> Fault:
    """The deduced triple lacks a capability or an extension."""
    pattern = rf"(requires #spirv\.vce<[^>]*?)(, {needed}\b|\b{needed}, |\b{needed}(?=\]))"
    return Fault(name, pattern, r"\1", example, passes=_VCE)


_SUM = """spirv.func @f(%a: i32) "None" {
  %r = spirv.GroupNonUniformIAdd <Subgroup> <Reduce> %a : i32 -> i32
  spirv.Return
}"""
_GROUPS = "Shader, GroupNonUniformArithmetic"

# fmt: off
FAULTS = [
    Fault("types.f64-vector-narrowed", rf"{_ARGUMENT}(vector<\dx)f64", r"\1\2f32", on("vector<2xf64>")),
    Fault("types.complex-loses-a-part", rf"{_ARGUMENT}vector<2x(f16)>", r"\1\2", on("complex<f16>")),
    Fault("types.booleans-stored-as-i1", r"array<(\d+) x i8, stride=1>(?=.*Uniform>)",
          r"array<\1 x i1, stride=1>",
          on("memref<4xi1, 4>", "", "Shader, UniformAndStorageBuffer8BitAccess", _BYTES[1])),
    Fault("types.long-tensor-loses-an-element", rf"{_ARGUMENT}!spirv\.array<(\d{{3,6}}) ",
          lambda found: f"{found[1]}!spirv.array<{int(found[2]) - 1} ", on("tensor<16x16xf32>")),
    Fault("types.length-cut-to-16-bits", r"!spirv\.array<(\d{5,7}) ",
          lambda found: f"!spirv.array<{(int(found[1]) - 1) % 2**16 + 1} ", on("memref<65537xf32>")),
    Fault("types.dynamic-i64-buffer-is-fixed", r"!spirv\.rtarray<i64,", "!spirv.array<1 x i64,",
          on("memref<?xi64>")),

    Fault("layouts.pair-has-its-scalars-stride", r"vector<2xf32>, stride=8", "vector<2xf32>, stride=4",
          on("memref<4xvector<2xf32>>")),
    Fault("layouts.push-constant-has-no-stride", r", stride=\d+(?=> \[0\]\)>, PushConstant)", "",
          on("memref<4xf32, 7>")),
    Fault("layouts.runtime-f64-stride-is-12", r"rtarray<f64, stride=8", "rtarray<f64, stride=12",
          on("memref<?xf64>")),
    misread("layouts.rank-2-offset-ignored", r"(strided<\[\d+, \d+\]), offset: \d+", r"\1",
            on("memref<2x2xf32, strided<[2, 1], offset: 3>>")),
    Fault("layouts.wide-member-aligned-to-4", r"(\], [if]64 \[)(\d+)",
          lambda found: f"{found[1]}{int(found[2]) - 4}", _variable("i32, i64", _LAYOUT), passes=_LAYOUT),
    Fault("layouts.three-lanes-packed", r"(vector<3x[if]32>), stride=1[26]", r"\1, stride=8",
          _variable("!spirv.array<2 x vector<3xf32>>", _LAYOUT), passes=_LAYOUT),

    Fault("classes.private-is-function", r", Private>", ", Function>", on("memref<4xf32, 5>")),
    Fault("classes.uniform-vectors-are-buffers", r"(x vector<4x\w+>, stride=\d+> \[0\]\)>, )Uniform>",
          r"\1StorageBuffer>", on("memref<4xvector<4xf32>, 4>")),
    Fault("classes.opencl-local-is-global", r"storage_class<Workgroup>", "storage_class<CrossWorkgroup>",
          Example("func.func private @f(memref<2xf32, 3>)\n", (f"--{_MAP}=client-api=opencl",)),
          passes=f"{_MAP}.client-api=opencl"),
    Fault("classes.unranked-keeps-its-number", r"(memref<\*x\w+, )#spirv\.storage_class<Workgroup>",
          r"\g<1>3", Example("func.func private @f(memref<*xf32, 3>)\n", (f"--{_MAP}",)), passes=_MAP),

    _dropped("requirements.no-int16", "Int16", _variable("i16", _VCE, where="Private")),
    _dropped("requirements.no-8-bit-extension", "SPV_KHR_8bit_storage", _variable("i8", _VCE, *_BYTES)),
    _dropped("requirements.no-push-constant-16", "StoragePushConstant16",
             _variable("i16", _VCE, *_SHORTS, where="PushConstant")),
    _dropped("requirements.no-group-arithmetic", "GroupNonUniformArithmetic", module(_SUM, _VCE, _GROUPS)),
    Fault("requirements.version-1.3-is-1.2", r"(requires #spirv\.vce<)v1\.3", r"\1v1.2",
          module(_SUM, _VCE, _GROUPS), passes=_VCE),
    Fault("requirements.float64-brings-int64", r"(requires #spirv\.vce<(?![^>]*Int64)[^>]*Float64)",
          r"\1, Int64", _variable("f64", _VCE), passes=_VCE),
    misread("requirements.buffer-bytes-taken-for-push-constants",
            r"(target_env<[^>]*\bStorageBuffer8BitAccess)", r"\1, StoragePushConstant8",
            on("memref<4xi8, 7>", "", *_BYTES)),
]
