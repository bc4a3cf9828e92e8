"""Prints the program IR: in generic form, or in custom form for the ops that have one."""

import re
from collections.abc import Callable

from spvcheck.ir.program import Attributes, Block, Operation, Region, Value, signature, types_of

REGION, REGION_WITH_ARGUMENTS = "\0", "\1"
"""In an op's custom form, each stands for its next region. The second also declares the entry's arguments."""
FIRST_REGION = "\2"
"""Stands for the first region, where the custom form has it after the others."""

CustomForm = Callable[[Operation], str | None]
"""An op's text from its name on, with values as `str` prints them; or None, for generic form."""

_VALUE = re.compile(r"%v(\d+)")
_REGIONS = re.compile(f"([{REGION}{REGION_WITH_ARGUMENTS}{FIRST_REGION}])")


def text_of(op: Operation, custom: CustomForm) -> str:
    return _Printer(custom, {}).op(op, "")


def module_text(module: Operation) -> str:
    """Generic form inside a custom-form top module, which is what a batch can tell apart."""
    attributes = f"attributes {dictionary(module.attributes)} " if module.attributes else ""
    return f"module {attributes}{_Printer(lambda op: None, {}).region(module.regions[0], '', REGION)}\n"


def stored_text(op: Operation) -> str:
    """Generic form in which values keep their ids, for `reader.read_generic`."""
    return _Printer(lambda op: None, None).op(op, "")


def dictionary(pairs: Attributes) -> str:
    return "{" + ", ".join(f"{name} = {text}" if text else name for name, text in pairs) + "}"


class _Printer:
    def __init__(self, custom: CustomForm, numbers: dict[int, int] | None) -> None:
        self._custom, self._numbers = custom, numbers

    def op(self, op: Operation, indent: str) -> str:
        head = f"{indent}{self._names(op.results)} = " if op.results else indent
        text = self._custom(op)
        if text is None:
            return f"{head}{self._generic(op, indent)}\n"
        text = _VALUE.sub(lambda found: self._name(int(found[1])), text)
        if op.regions:
            parts = _REGIONS.split(text)
            regions = (*op.regions[1:], op.regions[0]) if FIRST_REGION in text else op.regions
            parts[1::2] = (
                self.region(one, indent, mark) for one, mark in zip(regions, parts[1::2], strict=False)
            )
            text = "".join(parts)
        return f"{head}{text}\n"

    def region(self, region: Region, indent: str, mark: str) -> str:
        labelled = mark == REGION_WITH_ARGUMENTS
        blocks = (self._block(block, indent, labelled or number > 0) for number, block in enumerate(region))
        return f"{{\n{''.join(blocks)}{indent}}}"

    def _generic(self, op: Operation, indent: str) -> str:
        text = f'"{op.name}"({self._names(op.operands)})'
        if op.successors:
            text += f"[{', '.join(op.successors)}]"
        if op.properties:
            text += f" <{dictionary(op.properties)}>"
        if op.regions:
            text += f" ({', '.join(self.region(one, indent, REGION_WITH_ARGUMENTS) for one in op.regions)})"
        if op.attributes:
            text += f" {dictionary(op.attributes)}"
        return f"{text} : {signature(types_of(op.operands), types_of(op.results))}"

    def _block(self, block: Block, indent: str, labelled: bool) -> str:
        arguments = ", ".join(f"{self._name(value.id)}: {value.type}" for value in block.arguments * labelled)
        label = f"{indent}{block.label}{f'({arguments})' if arguments else ''}:\n" if labelled else ""
        return label + "".join([self.op(op, indent + "  ") for op in block.ops])

    def _names(self, values: tuple[Value, ...]) -> str:
        return ", ".join([self._name(value.id) for value in values])

    def _name(self, id: int) -> str:
        return f"%v{id}" if self._numbers is None else f"%{self._numbers.setdefault(id, len(self._numbers))}"
