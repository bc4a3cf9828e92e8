"""The types family: one type, lowered as the argument of a function."""

from spvcheck.families.types.family import TypesFamily

FAMILY = TypesFamily()
