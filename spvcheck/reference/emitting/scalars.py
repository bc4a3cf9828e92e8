"""A source scalar in a SPIR-V register: of its own type if the target computes with that, else of 32 bits."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace

from spvcheck.ir.builtin import BF16, F16, F32, I1, I16, I32, FloatType, IntegerType, VectorType
from spvcheck.reference import requirements
from spvcheck.reference.assembler import Assembler, Register
from spvcheck.reference.elements import Refusal, is_f8

Sized = IntegerType | FloatType

_STRUCT_CODES = {16: "<e", 32: "<f", 64: "<d"}
_PAIR = VectorType((2,), F32)


def holder(assembler: Assembler, type_: Sized) -> Sized:
    """The type of the register. An 8-bit float is held as its bits, and Vulkan cannot compute with bf16."""
    if isinstance(type_, IntegerType) or is_f8(type_):
        type_ = IntegerType(type_.width)
    if type_ not in (I1, BF16) and requirements.is_native(type_, None, assembler.target):
        assembler.require(*requirements.needs(type_))
        return type_
    if isinstance(type_, IntegerType) and type_.width < 32:
        return I32
    if type_ in (F16, BF16):
        return F32
    raise Refusal(f"the target has no type that holds {type_}")


def _operator(on_integers: str, on_floats: str = "") -> Callable[["Scalar", "Scalar | float"], "Scalar"]:
    return lambda self, other: self.apply(
        on_floats if isinstance(self.type, FloatType) else on_integers, other
    )


@dataclass(frozen=True)
class Scalar:
    """An integer's register is zero above its width. An i1 may also be a boolean, as a comparison left it.

    A Python number among the operands of a method is a constant of the same type.
    """

    type: Sized
    register: Register

    __add__, __sub__ = _operator("OpIAdd", "OpFAdd"), _operator("OpISub", "OpFSub")
    __mul__, __floordiv__ = _operator("OpIMul", "OpFMul"), _operator("OpUDiv")
    __and__, __or__ = _operator("OpBitwiseAnd"), _operator("OpBitwiseOr")
    __xor__, __mod__ = _operator("OpBitwiseXor"), _operator("OpUMod")
    __lshift__, __rshift__ = _operator("OpShiftLeftLogical"), _operator("OpShiftRightLogical")

    @staticmethod
    def constant(assembler: Assembler, type_: Sized, bits: int) -> "Scalar":
        held, bits = holder(assembler, type_), bits % (1 << type_.width)
        if type_ == BF16:
            bits <<= 16
        elif type_ == F16 and held == F32:
            bits = _float_bits(struct.unpack("<e", bits.to_bytes(2, "little"))[0], 32)
        return Scalar(type_, assembler.constant(held, bits))

    @staticmethod
    def of(type_: Sized, register: Register) -> "Scalar":
        """From a register of any width. An integer is cut or zero-extended."""
        held = holder(register.assembler, type_)
        register = register.converted(held)
        spare = isinstance(held, IntegerType) and held.width > type_.width
        return Scalar(type_, register & (1 << type_.width) - 1 if spare else register)

    @property
    def assembler(self) -> Assembler:
        return self.register.assembler

    @property
    def held(self) -> Sized:
        return holder(self.assembler, self.type)

    @property
    def truth(self) -> Register:
        """An i1 as a boolean."""
        return self.register if self.register.type == I1 else self.test("OpINotEqual", 0).register

    def read(self, *, signed: bool = False) -> Register:
        """As a number of the held type."""
        register, spare = self.register, self.held.width - self.type.width
        if register.type == I1:
            register = self.choose(self.like(1), self.like(0)).register
        if not signed or not spare:
            return register
        amount = self.assembler.constant(I32, spare)
        return self.assembler.compute("OpShiftRightArithmetic", self.held, (register << amount).id, amount.id)

    def like(self, number: "Scalar | float") -> "Scalar":
        if isinstance(number, Scalar):
            return number
        if isinstance(self.held, FloatType):
            return replace(
                self, register=self.assembler.constant(self.held, _float_bits(number, self.held.width))
            )
        return Scalar.constant(self.assembler, self.type, int(number))

    def apply(self, opname: str, *others: "Scalar | float", signed: bool = False) -> "Scalar":
        """An instruction whose result has the type of its operands."""
        return Scalar.of(self.type, self.assembler.compute(opname, self.held, *self._ids(others, signed)))

    def test(self, opname: str, *others: "Scalar | float", signed: bool = False) -> "Scalar":
        return Scalar(I1, self.assembler.compute(opname, I1, *self._ids(others, signed)))

    def _ids(self, others: "tuple[Scalar | float, ...]", signed: bool) -> list[int]:
        return [self.like(one).read(signed=signed).id for one in (self, *others)]

    def choose(self, yes: "Scalar", no: "Scalar") -> "Scalar":
        chosen = self.assembler.compute("OpSelect", yes.held, self.truth.id, yes.read().id, no.read().id)
        return Scalar(yes.type, chosen)

    def resized(self, type_: Sized, *, signed: bool = False) -> "Scalar":
        """As an integer, or as a float, of another width."""
        register, held = self.read(signed=signed), holder(self.assembler, type_)
        if signed and held != self.held:
            register = self.assembler.compute("OpSConvert", held, register.id)
        return Scalar.of(type_, register)

    def bitcast(self, type_: Sized) -> "Scalar":
        """A 16-bit float goes by way of f32, unless the target has both 16-bit types."""
        compute, held = self.assembler.compute, holder(self.assembler, type_)
        if self.type == type_ or (isinstance(held, IntegerType) and held == self.held):
            return replace(self, type=type_)
        if held.width == self.held.width == type_.width:
            return Scalar(type_, compute("OpBitcast", held, self.register.id))
        if self.type == BF16:
            return (self.resized(F32).bitcast(I32) >> 16).resized(I16).bitcast(type_)
        if self.type == F16:
            pair = compute("OpCompositeConstruct", _PAIR, *[self.resized(F32).register.id] * 2)
            return Scalar.of(I16, compute("PackHalf2x16", I32, pair.id)).bitcast(type_)
        word = self.resized(I32)
        if type_ == BF16:
            return (word << 16).bitcast(F32).resized(BF16)
        return Scalar.of(F16, compute("UnpackHalf2x16", _PAIR, word.register.id).part(0, F32))


def _float_bits(number: float, width: int) -> int:
    return int.from_bytes(struct.pack(_STRUCT_CODES[width], number), "little")
