"""Constants, and the tensors and complex numbers that are made of them. Attributes hold scalars' bits."""

from typing import Any

import numpy as np

from spvcheck.ir.builtin import I1, INDEX, ComplexType, FloatType, IndexType, ScalarType, TensorType
from spvcheck.ir.kernel import Op, extents, scalar_of
from spvcheck.semantics.ops import reals
from spvcheck.semantics.ops.casts import from_bits
from spvcheck.semantics.ops.definition import Builder, Machine, OpDef, listed, moving, spell_uniform, wrap
from spvcheck.semantics.ops.memory import subscript
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.symbolic import Prover, read
from spvcheck.semantics.symbolic.terms import TRUE, constant


def literal(type_: ScalarType, bits: int) -> str:
    """A scalar as MLIR reads it. An index constant holds its signed value, so that it suits both widths."""
    if isinstance(type_, IndexType):
        return str(bits)
    if isinstance(type_, FloatType):
        if type_.name in reals.DTYPES:
            value = float(reals.format_of(type_).from_bits(np.array([bits], object))[0])
            if np.isfinite(value):
                digits, marker, exponent = repr(value).partition("e")
                return f"{digits if '.' in digits else digits + '.0'}{marker}{exponent}"
        return f"0x{bits:0{-(-type_.width // 4)}X}"
    if type_ == I1:
        return "true" if bits else "false"
    return str(bits - (bits >> type_.width - 1 << type_.width) if type_.signedness != "u" else bits)


def _nested(items: Any) -> str:
    return f"[{listed(map(_nested, items))}]" if isinstance(items, list) else str(items)


def _spell_constant(op: Op) -> str:
    type_ = op.result.type
    literals = [literal(scalar_of(type_), bits) for bits in op.attributes]
    if isinstance(type_, ScalarType):
        return literals[0] if type_ == I1 else f"{literals[0]} : {type_}"
    if isinstance(type_, ComplexType):
        return f"[{listed(f'{text} : {type_.element}' for text in literals)}] : {type_}"
    if len(set(literals)) <= 1:
        return f"dense<{''.join(literals[:1])}> : {type_}"
    return f"dense<{_nested(np.array(literals).reshape(extents(type_)).tolist())}> : {type_}"


def _constant(m: Machine, op: Op) -> Array:
    type_ = op.result.type
    bits = wrap(np.array(op.attributes, object), m.width(type_))
    return np.repeat(from_bits(scalar_of(type_), bits).reshape(1, *extents(type_)), m.trials, axis=0)


def _prove_constant(m: Prover, op: Op) -> Array:
    terms = [constant(bits, m.width(op.result.type)) for bits in op.attributes]
    return np.array(terms, object).reshape(1, *extents(op.result.type))


def _build_tensor_extract(b: Builder, op: OpDef) -> None:
    sizes = (2, 3, 1, 0, 17) if b.wild else (2, 3, 1)
    shape = tuple(b.pick(sizes) for _ in range(b.pick((1, 1, 2, 2, 3, 0))))
    tensor = b.constant(TensorType(shape, b.scalar()))
    indices = [b.value(INDEX, (0, max(size - 1, 0))) for size in shape]
    b.emit(op.name, [tensor, *indices], [scalar_of(tensor.type)])


def _tensor_extract(m: Machine, op: Op, tensor: Array, *indices: Array) -> Array:
    if tensor.size == 0:
        m.undefined(True)
        return m.allocate(op.result.type)
    return tensor[subscript(m, tensor, indices)]


def _prove_tensor_extract(m: Prover, op: Op, tensor: Array, *indices: Array) -> Array:
    if tensor.size == 0:
        m.poison(TRUE)
        return m.allocate(op.result.type)
    return read(m, tensor, indices)


def _build_complex(b: Builder, op: OpDef) -> None:
    element = b.floating()
    b.emit(op.name, [b.value(element), b.value(element)], [ComplexType(element)])


def _part(name: str, position: int) -> OpDef:
    def build(b: Builder, op: OpDef) -> None:
        element = b.floating()
        b.emit(name, [b.value(ComplexType(element))], [element])

    return moving(name, build, spell_uniform, lambda m, op, pair: pair[:, position])


OPS = [
    OpDef(
        "arith.constant",
        lambda b, op: b.constant(b.shaped(b.scalar())),
        _spell_constant,
        _constant,
        symbolic=_prove_constant,
    ),
    OpDef(
        "index.constant",
        lambda b, op: b.emit(op.name, [], [INDEX], [b.pick((0, 1, -1, 7, 2**31 - 1, -(2**31)))]),
        lambda op: str(op.attributes[0]),
        _constant,
        symbolic=_prove_constant,
    ),
    OpDef(
        "index.bool.constant",
        lambda b, op: b.emit(op.name, [], [I1], [b.pick((0, 1))]),
        lambda op: literal(I1, op.attributes[0]),
        _constant,
        symbolic=_prove_constant,
        fits=lambda op: op.result.type == I1,
    ),
    OpDef(
        "ub.poison",
        lambda b, op: b.emit(op.name, [], [b.shaped(b.scalar())]),
        lambda op: f": {op.result.type}",
        None,
        lanewise=True,
        rare=True,
        why_not_run="its result is undefined",
    ),
    OpDef(
        "tensor.extract",
        _build_tensor_extract,
        lambda op: f"{op.operands[0]}[{listed(op.operands[1:])}] : {op.operands[0].type}",
        _tensor_extract,
        symbolic=_prove_tensor_extract,
    ),
    OpDef(
        "complex.constant",
        lambda b, op: b.constant(ComplexType(b.floating())),
        _spell_constant,
        _constant,
        symbolic=_prove_constant,
    ),
    moving(
        "complex.create",
        _build_complex,
        lambda op: f"{listed(op.operands)} : {op.result.type}",
        lambda m, op, real, imaginary: np.stack([real, imaginary], axis=1),
    ),
    _part("complex.re", 0),
    _part("complex.im", 1),
]
