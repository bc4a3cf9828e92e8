"""The types family: one type, lowered as the argument of a function."""

from spvcheck.families.types.family import TypesFamily
from spvcheck.families.types.traits import type_traits

FAMILY = TypesFamily()

__all__ = ["FAMILY", "type_traits"]
