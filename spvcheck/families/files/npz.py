"""The values of a function's arguments in a NumPy `.npz` file: the user's inputs, or a witness."""

import hashlib
import io
import re
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from spvcheck.errors import InputError
from spvcheck.ir.builtin import ComplexType, FloatType, MemRefType, ScalarType, TensorType, Type
from spvcheck.ir.kernel import extents, scalar_of, width_of
from spvcheck.semantics.interpreter import MOST_SCALARS
from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.reals import Array

MAX_BYTES = 64 << 20

_DAMAGED = (
    ValueError, EOFError, MemoryError, RuntimeError, OverflowError, SyntaxError, TypeError,
    zipfile.BadZipFile, zlib.error, tokenize.TokenError,
)  # fmt: skip


@dataclass(frozen=True)
class Supplied:
    """The value of one argument."""

    shape: tuple[int, ...]
    bits: tuple[int, ...]
    """Of each scalar, in row-major order."""


@dataclass(frozen=True, eq=False)
class Archive:
    path: Path
    arrays: dict[str, Array]
    """In argument order."""

    def fitted(self, function: str, types: Sequence[Type], index_width: int) -> tuple[Supplied, ...]:
        """The arrays as a function's arguments. Raises InputError."""
        if len(types) != len(self.arrays):
            raise InputError(
                f"{self.path}: the number of arrays is {len(self.arrays)}, but {function} takes {len(types)}"
            )
        found = []
        for number, (type_, (name, array)) in enumerate(zip(types, self.arrays.items(), strict=True)):
            try:
                found.append(_fitted(array, type_, index_width))
            except InputError as error:
                place = f"array {name!r}, for argument {number} of {function} ({type_}),"
                raise InputError(f"{self.path}: {place} {error}") from None
        return tuple(found)


def read(path: Path) -> Archive:
    """In the order of the file, or of their numbers if NumPy named the arrays. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: its arrays are larger than the limit of {MAX_BYTES >> 20} MiB")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except _DAMAGED as error:
        said = "it holds pickled objects" if "allow_pickle" in str(error) else str(error)[:200]
        raise InputError(f"{path}: not a .npz file of numbers, as numpy.savez writes it: {said}") from error
    if all(re.fullmatch(r"arr_\d+", name) for name in arrays):
        arrays = dict(sorted(arrays.items(), key=lambda pair: (len(pair[0]), pair[0])))
    return Archive(path, arrays)


def write(arrays: Sequence[Array], folder: Path | None) -> Path:
    """Into a file that is named after its contents. Without a folder, a temporary one is made."""
    data = io.BytesIO()
    np.savez(data, *arrays)
    digest = hashlib.sha256(b"".join(f"{one.shape}{one.dtype}".encode() + one.tobytes() for one in arrays))
    path = (folder or Path(tempfile.mkdtemp(prefix="spvcheck-"))) / f"witness-{digest.hexdigest()[:10]}.npz"
    path.write_bytes(data.getvalue())
    return path


def array_of(bits: Array, type_: Type, index_width: int) -> Array:
    """What `Archive.fitted` turns into these bits."""
    scalar = scalar_of(type_)
    dtype, width = _dtype(scalar, index_width), width_of(scalar, index_width)
    numbers = np.array(bits, object).reshape(-1)
    if dtype.kind == "i":
        return Bits(numbers, width).s.astype(dtype).reshape(extents(type_))
    return numbers.astype(f"u{dtype.itemsize}").view(dtype).reshape(extents(type_))


def _dtype(scalar: ScalarType, index_width: int) -> np.dtype[np.generic]:
    """For an integer of an odd width, the next that NumPy has."""
    width = width_of(scalar, index_width)
    if width > 64 or (isinstance(scalar, FloatType) and scalar.name not in ("f16", "f32", "f64")):
        raise InputError(f"cannot be used: NumPy has no dtype for {scalar}")
    if isinstance(scalar, FloatType):
        return np.dtype(reals.DTYPES[scalar.name])
    return np.dtype(bool if width == 1 else f"int{max(8, 1 << (width - 1).bit_length())}")


def _fitted(array: Array, type_: Type, index_width: int) -> Supplied:
    try:
        scalar = scalar_of(type_)
    except TypeError:
        raise InputError("cannot be used: the type is not made of scalars") from None
    sizes = (type_.shape or ()) if isinstance(type_, MemRefType | TensorType) else ()
    wanted = (*sizes, *extents(type_)[len(sizes) :])
    element = type_.element if isinstance(type_, MemRefType | TensorType) else type_
    if array.dtype.kind == "c" and isinstance(element, ComplexType):
        array = np.stack([array.real, array.imag], axis=-1)
    if array.ndim != len(wanted) or any(w not in (None, a) for a, w in zip(array.shape, wanted, strict=True)):
        raise InputError(f"has the shape {array.shape}, and must have {str(wanted).replace('None', '?')}")
    if not 0 < prod(array.shape) <= MOST_SCALARS:
        raise InputError(f"has {prod(array.shape)} scalars, and the limit is from 1 to {MOST_SCALARS}")
    return Supplied(array.shape, _bits(array.reshape(-1), scalar, index_width))


def _bits(array: Array, scalar: ScalarType, index_width: int) -> tuple[int, ...]:
    """An integer may be signed or unsigned. One whose width NumPy lacks, or an index, may be of any width."""
    dtype, width, given = _dtype(scalar, index_width), width_of(scalar, index_width), array.dtype
    sized = given.itemsize == dtype.itemsize or (
        dtype.kind == "i" and str(scalar) != f"i{8 * dtype.itemsize}"
    )
    if given.kind.replace("u", "i") != dtype.kind or not sized:
        raise InputError(f"has the dtype {given}, and must have {dtype}")
    numbers = (array.astype(dtype).view(f"u{dtype.itemsize}") if dtype.kind == "f" else array).tolist()
    if outside := [one for one in numbers if not -(1 << width - 1) <= one < 1 << width]:
        raise InputError(f"holds {outside[0]}, which does not fit {width} bits")
    return tuple(one % (1 << width) for one in numbers)
