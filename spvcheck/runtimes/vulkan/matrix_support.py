"""The cooperative matrices that a binary uses, and whether a device has them."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import IntegerType
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.spirv_dialect import MATRIX_USES, CooperativeMatrixType

COMPONENT_TYPES = dict(
    enumerate(("f16", "f32", "f64", "si8", "si16", "si32", "si64", "ui8", "ui16", "ui32", "ui64"))
)
"""By their numbers in VkComponentTypeKHR."""

_ROLES = ("A", "B", "C", "Result")


class Component(NamedTuple):
    """A matrix as Vulkan tells them apart. An integer has a signedness only in a product."""

    use: str
    rows: int
    columns: int
    element: str

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}x{self.element}"


class Product(NamedTuple):
    a: Component
    b: Component
    c: Component
    result: Component
    saturates: bool

    def __str__(self) -> str:
        return (
            f"{'saturating ' * self.saturates}products of {self.a} and {self.b} matrices into {self.result}"
        )


def uses(binary: Binary) -> Iterator[Component | Product]:
    types = TypeReader(binary)

    def component(matrix: object, signedness: str = "") -> Component:
        if not isinstance(matrix, CooperativeMatrixType):
            return Component("", 0, 0, str(matrix))
        prefix = signedness if isinstance(matrix.element, IntegerType) else ""
        return Component(matrix.use, matrix.rows, matrix.columns, f"{prefix}{matrix.element}")

    for one in binary.find("OpTypeCooperativeMatrixKHR"):
        yield component(types.read(one.operands[0]))
    for one in binary.find("OpCooperativeMatrixMulAddKHR"):
        _, result, a, b, c, *flags = one.operands
        a_, b_, c_, result_ = (
            component(types.type_of(id), "s" if sum(flags) & _flag(f"Matrix{role}SignedComponents") else "u")
            for id, role in zip((a, b, c, result), _ROLES, strict=True)
        )
        yield Product(a_, b_, c_, result_, bool(sum(flags) & _flag("SaturatingAccumulation")))


def _flag(name: str) -> int:
    return grammar.enumerant("CooperativeMatrixOperands", f"{name}KHR").value


def offered(properties: Any) -> Product:
    """From a VkCooperativeMatrixPropertiesKHR."""
    m, n, k = properties.MSize, properties.NSize, properties.KSize
    a, b, c, result = (
        Component(use, *shape, COMPONENT_TYPES.get(getattr(properties, f"{role}Type"), ""))
        for role, use, shape in zip(
            _ROLES, (*MATRIX_USES, MATRIX_USES[-1]), ((m, k), (k, n), (m, n), (m, n)), strict=True
        )
    )
    return Product(a, b, c, result, bool(properties.saturatingAccumulation))


def lack(used: Collection[Component | Product], products: Collection[Product]) -> str | None:
    """A device lists products. It has a matrix if that is a part of one."""
    parts = {part._replace(element=part.element.lstrip("su")) for one in products for part in one[:4]}
    for one in used:
        if isinstance(one, Component) and one not in parts:
            return f"cooperative matrices of {one} as {one.use}"
        if isinstance(one, Product) and one not in products:
            return str(one)
    return None
