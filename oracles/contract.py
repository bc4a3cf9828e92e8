"""What a kernel's binary owes its source, although it is valid and runs well without.

A device gives no sign of an atomic whose scope is too narrow unless invocations happen to collide, and cannot
be given two buffers at one binding. So both are read from the binary.
"""

from collections import Counter
from collections.abc import Iterator

from spvcheck.ir.binary import Binary, MalformedError, name
from spvcheck.oracles.verdict import Failure

_SCOPES = ("Invocation", "Subgroup", "Workgroup", "QueueFamily", "Device", "CrossDevice")
_SHARED_AMONG = {
    "Workgroup": "Workgroup",
    "StorageBuffer": "QueueFamily",
    "Uniform": "QueueFamily",
    "CrossWorkgroup": "Device",
}


def judge(data: bytes) -> list[Failure]:
    try:
        binary = Binary.decode(data)
    except MalformedError:  # The validator says so.
        return []
    return list({failure.key: failure for failure in (*_scopes(binary), *_bindings(binary))}.values())


def _scopes(binary: Binary) -> Iterator[Failure]:
    """Two atomics race unless each one's scope takes in the other's invocation."""
    atomics = [one for one in binary.instructions if one.opname.startswith("OpAtomic") and one.result]
    made = binary.definitions() if atomics else {}
    for atomic in atomics:
        pointer, constant = (made.get(word) for word in (*atomic.operands, 0, 0, 0)[2:4])
        type_ = made.get(pointer.result_type or 0) if pointer else None
        if not (type_ and type_.opname == "OpTypePointer" and constant and constant.opname == "OpConstant"):
            continue
        place, scope = name("StorageClass", type_.operands[1]), name("Scope", constant.operands[2])
        if (needed := _SHARED_AMONG.get(place)) and scope in _SCOPES[: _SCOPES.index(needed)]:
            said = f"{atomic.opname} on {place} memory has only the scope {scope}"
            yield Failure("requirements", "atomic-scope", place, said, f"{needed} or wider", said)


def _bindings(binary: Binary) -> Iterator[Failure]:
    """A kernel's argument i is given binding i."""
    decorations = (one.operands for one in binary.find("OpDecorate") if len(one.operands) == 3)
    bound = {target: number for target, kind, number in decorations if name("Decoration", kind) == "Binding"}
    for binding, variables in Counter(bound.values()).items():
        if variables > 1:
            said = f"{variables} arguments have the binding {binding}"
            yield Failure("requirements", "own-binding", "", said, "a binding for each", said)
