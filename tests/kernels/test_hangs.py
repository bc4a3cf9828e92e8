import pytest
from kernels.building import kernel_of, make

from spvcheck.compilers.batching import Limits
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import I32
from spvcheck.ir.program import Value
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.attribution import Triage


@pytest.mark.slow
def test_a_planted_hang_is_reduced_to_its_op(wrapper):
    values = [Value(number, I32) for number in range(4)]
    names = ("arith.andi", "arith.xori", "arith.ori")
    chain = [make(name, (values[0], values[n]), (values[n + 1],)) for n, name in enumerate(names)]
    case = kernel_of(chain, values[3:])
    with Toolchain(make_setup(mlir_opt=wrapper("if 'arith.xori' in source: time.sleep(600)"))) as toolchain:
        toolchain.compiler = MlirOpt(toolchain.mlir.tools, toolchain.release, Limits(batch=1, lone=6))
        triage = Triage(FAMILY, toolchain)
        triage.judge([case])
    (finding,) = triage.findings.values()
    assert finding.title.endswith("does not terminate on arith.xori")
    assert [name for name in names if name in finding.recipe.source] == ["arith.xori"]
