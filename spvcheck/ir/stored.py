"""Frozen values as JSON, field by field, for those that no parser would take back (near misses)."""

from dataclasses import fields, is_dataclass
from typing import Any

from spvcheck.errors import InputError
from spvcheck.ir import builtin, memref_programs, modules, spirv_dialect, target

_CLASSES = {
    name: value
    for module in (builtin, spirv_dialect, target, modules, memref_programs)
    for name, value in vars(module).items()
    if isinstance(value, type) and is_dataclass(value)
}


def encode(value: object) -> Any:
    """Fields that have their default are left out."""
    if is_dataclass(value):
        given = (one.name for one in fields(value) if getattr(value, one.name) != one.default)
        return {"class": type(value).__name__} | {name: encode(getattr(value, name)) for name in given}
    if isinstance(value, frozenset):
        return {"set": sorted(value)}
    return list(map(encode, value)) if isinstance(value, tuple) else value


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(decode, stored))
    if not isinstance(stored, dict):
        return stored
    try:
        if "set" in stored:
            return frozenset(stored["set"])
        return _CLASSES[stored["class"]](
            **{name: decode(one) for name, one in stored.items() if name != "class"}
        )
    except (KeyError, TypeError) as error:
        raise InputError(
            f"the stored case has an unknown or malformed {stored.get('class', 'value')}: {error}"
        ) from None
