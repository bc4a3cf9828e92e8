"""Kernels of format 1 become the IR, and damaged ones of either format are refused with their cause."""

from dataclasses import replace
from pathlib import Path

import pytest

from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import stored_case
from spvcheck.errors import InputError
from spvcheck.families.kernels import FAMILY
from spvcheck.semantics.ops import verifies

RELEASED = read_findings([Path(__file__).parents[1] / "released/campaign/findings"])
KERNELS = [one for one in RELEASED if (one.family, one.format) == ("kernels", 1)]


def test_a_migrated_kernel_has_its_ops_and_inputs_and_survives_format_2():
    assert len(KERNELS) > 15
    for finding in KERNELS:
        case, names = stored_case(finding), [op["name"] for op in finding.case["ops"]]
        assert [op.name for op in case.ops] == [one for one in names if "." in one]
        assert (len(case.arguments), len(case.results)) == (
            names.count("input") + names.count("argument"),
            names.count("output"),
        )
        assert verifies(case.module)
        assert FAMILY.from_json(FAMILY.to_json(case)) == case


@pytest.mark.parametrize(
    ("field", "change", "cause"),
    [
        ("program", lambda text: text[: text.index("func.return")].rpartition("\n")[0], "ends early"),
        ("program", lambda text: text.replace("(%v", "(%w"), "does not define '%[vw]"),
        ("program", lambda text: '"builtin.module"() ({\n}) : () -> ()', "does not end in a function"),
        ("route", lambda route: "scenic", "no route scenic"),
        ("index_width", lambda width: 7, "an index of 7 bits"),
    ],
)
def test_a_damaged_kernel_is_refused(field, change, cause):
    finding = next(one for one in KERNELS if one.id == "same-result-82a30caeea")
    case = FAMILY.to_json(stored_case(finding))
    with pytest.raises(InputError, match=f"{finding.id}: its case cannot be read: .*{cause}"):
        stored_case(replace(finding, format=2, case=case | {field: change(case[field])}))


def test_an_unknown_op_of_format_1_is_named():
    damaged = KERNELS[0].case | {"ops": [{"name": "arith.nope"}]}
    with pytest.raises(InputError, match=r"no op arith\.nope"):
        stored_case(replace(KERNELS[0], case=damaged))
