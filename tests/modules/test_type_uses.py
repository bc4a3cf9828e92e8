"""The modules that use any type of the dialect."""

import re
from itertools import islice

from spvcheck.ir.spirv_module import members
from spvcheck.strategies.op_functions import type_uses
from spvcheck.strategies.sampling import samples

PHYSICAL = re.compile(r"!spirv\.ptr<.*PhysicalStorageBuffer>(?:, \w+>)?")


def test_no_parameter_is_a_physical_pointer_as_it_would_have_to_say_whether_it_aliases():
    modules = list(islice(samples(type_uses(), 0), 1000))
    functions = [one for module in modules for one in members(module, "spirv.func")]
    assert any("PhysicalStorageBuffer" in one.get("function_type") for one in functions)
    assert not [
        value for one in functions for value in one.entry.arguments if PHYSICAL.fullmatch(str(value.type))
    ]
