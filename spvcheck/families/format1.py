"""Cases as format 1 stored them, in finding.json and in the backlog of campaign.sqlite."""

from spvcheck.ir.case import Json


def upgraded(family: str, case: Json) -> Json:
    """A format-1 case in the shape that its family's `from_json` reads. `case` is left as it is."""
    return case
