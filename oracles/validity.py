"""A binary must be valid, and stay within its target. One error must not hide the next."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from spvcheck.ir.binary import Binary, Instruction, MalformedError
from spvcheck.ir.builtin import I64
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.target import Target
from spvcheck.oracles import excision, repairs
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Kind, Skip
from spvcheck.tools import validator
from spvcheck.tools.validator import LAYOUT_FLAGS, Validator, ValidatorFailedError
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic

MOST_ROUNDS = 24

NO_ID = "Id is 0"
_FORBIDDEN = re.compile(r"Capability \w+ is not allowed by Vulkan|declared extension .* Vulkan")
_UNSTRUCTURED = re.compile(r"Selection must be structured|Back-edges .* can only be formed")
UNSTRUCTURED = Skip(
    "inconclusive",
    "Vulkan demands structured control flow, which MLIR does not add to cf branches: "
    "no Vulkan device takes this binary. Use scf ops, or an OpenCL target",
)


@dataclass(frozen=True)
class Validity:
    judgements: tuple[Judgement, ...]
    runnable: bytes | None
    """The binary after repairs that keep its meaning, or the original if they fail. None if unreadable."""
    features: frozenset[str] = frozenset()
    """The layout features to enable: those that it needs, and those that its target implies."""
    valid: bool = False
    """Whether `runnable` passes the validator, given those features."""

    @property
    def is_unstructured(self) -> bool:
        """If so, it is `valid` up to its control flow, and only the binary's interpreter may run it."""
        return UNSTRUCTURED in self.judgements


def examine(
    binary: bytes,
    target: Target,
    toolchain: Toolchain,
    *,
    requirements: bool = False,
    vulkan: bool | None = None,
    branches: bool = False,
) -> Validity:
    """Find every error.

    With `requirements`, a missing capability, extension or version is of that kind. `vulkan` says whether
    Vulkan's rules apply; by default they do unless the target has the Kernel capability. With
    `branches`, the source's control flow is not structured, so the binary's need not be.
    """
    vulkan = not target.is_kernel if vulkan is None else vulkan
    search = _ErrorSearch(toolchain.validator, target, vulkan, requirements)
    try:
        return search.run(binary, branches=branches)
    except ValidatorFailedError as error:
        return Validity((*search.found.values(), Skip("inconclusive", str(error))), binary)


def outside_target(binary: Binary, target: Target) -> Iterator[Failure]:
    beyond = [f"capability {name}" for name in sorted(binary.capabilities) if not target.allows(name)]
    beyond += [f"extension {name}" for name in sorted(binary.extensions) if not target.has_extension(name)]
    if binary.version > target.version:
        beyond.append("version {}.{}".format(*binary.version))
    for what in beyond:
        key = "version" if what.startswith("version") else what
        message = f"the binary declares {what}, which the target does not have"
        yield Failure("requirements", "within-target", key, message, target.vce, what)


def _key(diagnostic: ValidatorDiagnostic, data: bytes) -> str:
    """The diagnostic's, but for errors of parsing, whose words do not tell the cause."""
    with suppress(MalformedError, IndexError):
        if "OpSwitch" in diagnostic.message + diagnostic.instruction or diagnostic.message == NO_ID:
            binary = Binary.decode(data)
            if _has_narrow_literals(binary):
                return "OpSwitch has literals that are narrower than its selector"
            if diagnostic.message == NO_ID:
                return diagnostic.key + _place_of_no_id(binary)
    return diagnostic.key


def _has_narrow_literals(binary: Binary) -> bool:
    """The validator then takes labels for literals, and objects to whatever comes next."""
    types, labels = TypeReader(binary), {one.result for one in binary.find("OpLabel")}
    return any(
        len(cases) % 3 or not labels.issuperset(cases[2::3])
        for selector, _, *cases in (one.operands for one in binary.find("OpSwitch"))
        if types.type_of(selector) == I64
    )


def _place_of_no_id(binary: Binary) -> str:
    """Decorations and OpPhi may name what comes later, and each needs code of its own for that.

    Any other instruction only uses a value that never got an id. A decoration's target has the plain key,
    which stored findings have for it.
    """
    one = user_of_no_id(binary)
    return {"OpDecorate": "", "OpPhi": " in OpPhi"}.get(one.opname, " in an operand") if one else ""


def user_of_no_id(binary: Binary) -> Instruction | None:
    """The first instruction that uses the id 0."""
    return next((one for one in binary.instructions if any(one.operands[at] == 0 for at in one.uses())), None)


class _ErrorSearch:
    """Validates, works around the error with a repair, a flag or a deletion, and validates again."""

    def __init__(self, tool: Validator, target: Target, vulkan: bool, requirements: bool) -> None:
        self.found: dict[tuple[str, str], Failure] = {}
        self._tool, self._target, self._requirements = tool, target, requirements
        self._vulkan = vulkan
        self._lowest = target.version
        self._features = target.layout_features if vulkan else frozenset()
        self._validated: dict[tuple[bytes, tuple[str, ...]], ValidatorDiagnostic | None] = {}
        self._caused_by_repairs: list[str] = []
        self._undefined: set[int | None] = set()
        self._cut = False
        self._seen_keys: set[str] = set()

    def run(self, data: bytes, *, branches: bool) -> Validity:
        try:
            original = Binary.decode(data)
        except MalformedError:
            if diagnostic := self._validate(data):
                self._report(diagnostic, data)
            return Validity(tuple(self.found.values()), None if diagnostic else data, valid=not diagnostic)
        self.found = {(one.property, one.key): one for one in outside_target(original, self._target)}
        binary, current, valid, skips = original, data, False, []
        for _ in range(MOST_ROUNDS):
            diagnostic = self._validate(current)
            if branches and diagnostic and _UNSTRUCTURED.search(diagnostic.message):
                diagnostic, skips = None, [UNSTRUCTURED]
            valid = diagnostic is None and not self._cut
            following = self._work_around(diagnostic, binary, current) if diagnostic else None
            if following is None:
                break
            if following is not binary:
                binary, current = following, following.encode()
        return Validity((*self.found.values(), *skips), current if valid else data, self._features, valid)

    def _flags(self, data: bytes, features: frozenset[str]) -> list[str]:
        return validator.arguments(data, self._target, features, vulkan=self._vulkan, lowest=self._lowest)

    def _validate(self, data: bytes, *features: str) -> ValidatorDiagnostic | None:
        flags = tuple(self._flags(data, self._features.union(features)))
        if (data, flags) not in self._validated:
            error = self._tool.first_error(data, flags)
            self._validated[data, flags] = ValidatorDiagnostic.parse(error) if error else None
        return self._validated[data, flags]

    def _work_around(self, diagnostic: ValidatorDiagnostic, binary: Binary, data: bytes) -> Binary | None:
        if self._vulkan and _FORBIDDEN.search(diagnostic.message):
            # Either the target allowed it, or `outside_target` has said so. A later Vulkan may take it.
            self._vulkan = self._lowest < validator.NEWEST_VERSION
            self._lowest = validator.NEWEST_VERSION
            return binary
        if diagnostic.is_about_layout:
            if self._relax_layout(diagnostic, data):
                return binary
            # What is wrong even under the loosest rules is the fault.
            diagnostic = self._validate(data, "scalarBlockLayout") or diagnostic
        place = diagnostic.place(binary)
        if not self._is_caused_by_edits(diagnostic, binary, place):
            self._report(diagnostic, data)
        repeated = diagnostic.key in self._seen_keys
        self._seen_keys.add(diagnostic.key)
        try:
            if repair := repairs.repair(binary, diagnostic.message, self._target):
                self._caused_by_repairs += filter(None, [repair.may_cause])
                return repair.binary
            return None if place is None else self._excise(diagnostic, binary, place, repeated)
        except IndexError:
            # An instruction lacks operands, which the validator has just reported.
            return None

    def _relax_layout(self, diagnostic: ValidatorDiagnostic, data: bytes) -> bool:
        """Find the weakest feature under which the type that the diagnostic is about is valid."""
        for feature in LAYOUT_FLAGS:
            irrelevant = feature.startswith("uniform") and " Uniform " not in diagnostic.message
            if irrelevant or feature in self._features:
                continue
            remaining = self._validate(data, feature)
            if remaining and remaining.is_about_layout and remaining.line == diagnostic.line:
                continue
            reason = diagnostic.message
            key = f"{feature}: {'stride' if 'stride' in reason.lower() else 'offset'}"
            message = f"the layout is valid only with Vulkan's optional {feature}: {reason}"
            evidence = self._evidence(diagnostic, data) | {"feature": feature}
            expected = "a layout that every Vulkan device takes"
            failure = Failure("portability", "portable-layout", key, message, expected, reason, evidence)
            self.found.setdefault((failure.property, key), failure)
            self._features |= {feature}
            return True
        return False

    def _excise(
        self, diagnostic: ValidatorDiagnostic, binary: Binary, place: int, repeated: bool
    ) -> Binary | None:
        places = excision.alike(binary, place) if repeated else [place]
        if "logical pointer" in diagnostic.message:
            # The fault is the pointer's, and every other use of it would be reported as well.
            places += [at for at, one in enumerate(binary.instructions) if one.result in diagnostic.ids()]
        smaller = excision.excise(binary, places)
        if smaller is not None:
            self._cut = True
            self._undefined |= {one.result for one in {*smaller.find("OpUndef")} - {*binary.find("OpUndef")}}
        return smaller

    def _is_caused_by_edits(self, diagnostic: ValidatorDiagnostic, binary: Binary, place: int | None) -> bool:
        if any(re.search(pattern, diagnostic.message) for pattern in self._caused_by_repairs):
            return True
        if place is None:
            return self._cut
        instruction = binary.instructions[place]
        # OpUndef has the type of what it replaced, so its users can only object to what defines it.
        objects = re.search(r"[Cc]onstant|[Uu]ndef|must (?:come from|be the result)", diagnostic.message)
        used = {instruction.operands[position] for position in instruction.uses()} if objects else set()
        return not self._undefined.isdisjoint({instruction.result, *used})

    def _report(self, diagnostic: ValidatorDiagnostic, data: bytes) -> None:
        lacking = self._requirements and repairs.REQUIREMENT.search(diagnostic.message)
        kind: Kind = "requirements" if lacking else "invalid-binary"
        evidence = self._evidence(diagnostic, data)
        message = f"spirv-val: {diagnostic.message}"
        key = _key(diagnostic, data)
        failure = Failure(kind, "valid-binary", key, message, "a valid binary", message, evidence)
        self.found.setdefault((failure.property, failure.key), failure)

    def _evidence(self, diagnostic: ValidatorDiagnostic, data: bytes) -> dict[str, object]:
        return {
            "diagnostic": diagnostic.message,
            "instruction": diagnostic.instruction,
            "spirv_val_arguments": self._flags(data, self._features),
            # spirv-val on the original shows these first, as it stops at one error.
            "hidden_by": [
                one.evidence["diagnostic"] for one in self.found.values() if one.property == "valid-binary"
            ],
        }
