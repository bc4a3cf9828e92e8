"""Where a wrong result first departs from the source's values, how, and for which inputs; and its title."""

import re
from collections.abc import Sequence

from msgspec import Struct, ValidationError, convert

from spvcheck.oracles.obligations import OF_POISON
from spvcheck.oracles.verdict import Failure

DEPARTURE = "departure"
"""Its key in a failure's evidence."""
ANY_INPUT = "for any input"
UNDEFINED = "undefined"
"""The hypothesis that the binary is undefined where the source is not."""
CONTAINER_WIDTH, UNMASKED, UPPER_BITS, SIGNEDNESS = "container-width", "unmasked", "upper-bits", "signedness"
SWAPPED, OPERAND_IGNORED, MISPLACED = "swapped", "operand-ignored", "misplaced"
LONGEST_TITLE = 100

_IMPLYING_CONDITION = (
    UNDEFINED,
    CONTAINER_WIDTH,
    UNMASKED,
    UPPER_BITS,
    SIGNEDNESS,
    SWAPPED,
    OPERAND_IGNORED,
    MISPLACED,
)

_FLOAT = re.compile(r"-?\d+\.\d+(?:e[-+]\d+)?")
_INSTRUCTION = re.compile(r"(Op\w+|(?:GLSL\.std\.450|OpenCL\.std) \w+) (.*)")


class Departure(Struct, frozen=True, omit_defaults=True):
    op: str
    """The source op whose lowering has to change."""
    subject: str
    """That op with its types, such as "arith.shrui on emulated i8"."""
    explanation: str
    """What it does wrong, as the rest of a sentence."""
    hypothesis: str = ""
    """The kind of explanation, without ops, types or numbers. None fitted if it is empty."""
    condition: str = ""
    """What all the failing inputs have in common, if that is known."""
    tried: tuple[int, int] = (0, 0)
    """For how many inputs it went wrong, and for how many it ran."""
    line: str = ""
    """The op whose value is the first to be wrong, with its operands' values in the place of their names."""
    instructions: tuple[str, ...] = ()
    """Those of the binary that give the wrong value, with the values of their operands and results."""

    @property
    def title(self) -> str:
        plain = f"{self.subject} {self.explanation}"
        if self.condition.startswith("with "):
            full = f"{self.subject} {self.condition} {self.explanation}"
        elif self.condition == ANY_INPUT or self.hypothesis in _IMPLYING_CONDITION:
            return plain
        else:
            full = f"{plain} {self.condition}".rstrip()
        return full if len(full) <= LONGEST_TITLE else plain


def departure_of(failure: Failure) -> Departure | None:
    try:
        return convert(failure.evidence.get(DEPARTURE), Departure)
    except ValidationError:
        return None


def code_that(reason: str) -> str:
    """Such as "an OpSDiv that divides by zero"."""
    reason = reason.replace(OF_POISON, ": UB, not poison")
    if found := _INSTRUCTION.fullmatch(reason):
        name = found[1].split()[-1]
        return f"{'an' if name[0] in 'AEIOaeio' else 'a'} {name} that {found[2]}"
    if found := re.fullmatch(r"an? (\w+) is read before it is written", reason):
        return f"code that reads an uninitialized {found[1]}"
    return f"code in which {reason}"


def instead(failure: Failure) -> str:
    """Such as "0.998132 instead of 1"."""
    exact = failure.actual, failure.expected.partition(" ±")[0]
    short = [f"{float(one):.6g}" if _FLOAT.fullmatch(one) else one for one in exact]
    return " instead of ".join(exact if short[0] == short[1] else short)


def enumerated(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def operand_name(place: int, count: int) -> str:
    if count == 1:
        return "its operand"
    ordinals = ("first", "second", "third", "fourth")
    return f"its {ordinals[place]} operand" if place < len(ordinals) else f"its operand #{place}"
