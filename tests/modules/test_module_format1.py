"""Cases of format 1 become the programs that they were.

format1.jsonl has what spvcheck 0.1.0 stored and printed for a module with every kind of symbol and
statement, and for a program with a memref in every place.
"""

import json
import re
from pathlib import Path

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.families.format1 import upgraded
from spvcheck.families.modules import FAMILY
from spvcheck.families.modules.module_recipes import source
from spvcheck.ir.spirv_module import DialectTypeCase

HERE = Path(__file__).parent
FINDINGS = [json.loads(path.read_text()) for path in HERE.parent.glob("released/*/findings/*/finding.json")]
STORED = [
    *map(json.loads, (HERE / "format1.jsonl").read_text().splitlines()),
    *(one for one in FINDINGS if one["family"] == "modules"),
]


def test_a_migrated_case_has_the_ops_that_it_had(toolchain):
    def lines(texts):
        """As mlir-opt prints them, whatever their order and the names of values."""
        traces = toolchain.mlir.run([Recipe(text, (Optimize(),)) for text in texts])
        return [sorted(re.sub(r"%\w+", "%", trace.outputs[0]).splitlines()) for trace in traces]

    cases = [FAMILY.from_json(upgraded("modules", one["case"])) for one in STORED]
    assert lines(map(source, cases)) == lines(one["source"] for one in STORED)


def test_a_migrated_case_keeps_its_settings():
    module, program, *others = (FAMILY.from_json(upgraded("modules", one["case"])) for one in STORED)
    assert (module.passes, module.placement) == (("spirv-lower-abi-attrs",), "distant")
    assert (program.client, program.target.is_kernel) == ("opencl", True)
    assert any(isinstance(case, DialectTypeCase) for case in others)
