"""SPIR-V's ops on images, and those of the geometry and mesh stages. None is run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from spvcheck.ir.builtin import F32, I32, ScalarType, Type, VectorType
from spvcheck.ir.spirv_dialect import ImageType, SampledImageType
from spvcheck.semantics.ops.spirv_signatures import OpSignature, entries, of_lanes, typed

_AXES = {"Dim2D": 2, "Dim1D": 1, "Dim3D": 3, "Cube": 3, "Rect": 2, "Buffer": 1}
_LEVELLED = ("Dim2D", "Dim1D", "Dim3D", "Cube")
"""The kinds of image that have levels of detail."""


def _images(dims: Sequence[str], use: str, *, layers: bool = True) -> Iterator[ImageType]:
    for dim, texel, arrayed in product(dims, (F32, I32), ("NonArrayed", "Arrayed")):
        if arrayed == "NonArrayed" or (layers and dim in ("Dim1D", "Dim2D", "Cube")):
            image = ImageType(texel, dim, arrayed=arrayed, sampler_use=use)
            yield image
            if use == "NoSampler":
                yield from (replace(image, format=one) for one in ("Rgba32f", "Rg16f") if texel == F32)


def _coordinate(image: ImageType, scalar: ScalarType, more: int = 0) -> Type:
    return of_lanes(scalar, _AXES[image.dim] + (image.arrayed == "Arrayed") + more)


def _place(image: ImageType) -> Type:
    """Of a texel. A cube's face and layer share an index."""
    return of_lanes(I32, 3) if image.dim == "Cube" else _coordinate(image, I32)


def _texel(image: ImageType) -> Type:
    return VectorType((4,), F32 if image.element == F32 else I32)


def _operands(name: str) -> str:
    return f"#spirv.image_operands<{name}>"


def _sizes() -> Iterator[OpSignature]:
    for image in _images(tuple(_AXES), "NoSampler"):
        yield typed(image, _coordinate(image, I32, -(image.dim == "Cube")))


def _fetches() -> Iterator[OpSignature]:
    for image in _images([dim for dim in _AXES if dim != "Cube"], "NeedSampler"):
        yield typed(image, _place(image), _texel(image))


def _samples(*, explicit: bool) -> Iterator[OpSignature]:
    for image in _images(_LEVELLED, "NeedSampler"):
        given, slope = (SampledImageType(image), _coordinate(image, F32)), of_lanes(F32, _AXES[image.dim])
        yield typed(*given, F32, _texel(image), image_operands=_operands("Lod" if explicit else "Bias"))
        if explicit:
            yield typed(*given, slope, slope, _texel(image), image_operands=_operands("Grad"))
        else:
            yield typed(*given, _texel(image))


def _projections() -> Iterator[OpSignature]:
    for image in _images(("Dim2D", "Dim1D", "Rect"), "NeedSampler", layers=False):
        yield typed(SampledImageType(image), _coordinate(image, F32, 1), F32, image.element)


def _gathers() -> Iterator[OpSignature]:
    for image in _images(("Dim2D", "Cube", "Rect"), "NeedSampler"):
        yield typed(SampledImageType(image), _coordinate(image, F32), F32, _texel(image))


_STORAGE = list(_images(tuple(_AXES), "NoSampler"))
_image = partial(entries, "image", flavour="shader", why_not_run="generated modules are given no images")
_stage = partial(
    entries, "stage", flavour="shader", access="update", why_not_run="only compute shaders are run"
)

OPS = [
    *_image(
        "Image", lambda: (typed(SampledImageType(one), one) for one in _images(_LEVELLED, "NeedSampler"))
    ),
    *_image("ImageQuerySize", _sizes),
    *_image("ImageFetch", _fetches),
    *_image("ImageRead", lambda: (typed(one, _place(one), _texel(one)) for one in _STORAGE)),
    *_image(
        "ImageWrite",
        lambda: (typed(one, _place(one), _texel(one), None) for one in _STORAGE),
        access="update",
    ),
    *_image("ImageDrefGather", _gathers),
    *_image("ImageSampleExplicitLod", partial(_samples, explicit=True)),
    *_image("ImageSampleImplicitLod", partial(_samples, explicit=False), models=("Fragment",)),
    *_image("ImageSampleProjDrefImplicitLod", _projections, models=("Fragment",)),
    *_stage("EmitVertex EndPrimitive", lambda: [typed(None)], models=("Geometry",)),
    *_stage("EXT.SetMeshOutputs", lambda: [typed(I32, I32, None)], models=("MeshEXT",)),
]
