"""Cases as format 1 stored them, in finding.json and in the backlog of campaign.sqlite."""

from spvcheck.families.modules import module_format1
from spvcheck.ir.case import Json


def upgraded(family: str, case: Json) -> Json:
    """A format-1 case in the shape that its family's `from_json` reads. `case` is left as it is."""
    if family == "kernels":
        # NumPy is slow to load, and the other families do not need it.
        from spvcheck.families.kernels import kernel_format1

        return kernel_format1.upgraded(case)
    return module_format1.upgraded(case) if family == "modules" else case
