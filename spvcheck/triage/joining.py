"""Which findings have one cause, and the one finding that they make.

Ids tell symptoms apart. Two symptoms have one cause if they come from the same code under the same
condition, if one repair mends both, or if both follow from one wider cause.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations, product

from spvcheck.oracles import repairs
from spvcheck.oracles.verdict import HALTS
from spvcheck.tools import crashes
from spvcheck.triage.departure import departure_of
from spvcheck.triage.finding import KINDS, Finding, Trigger, age, find_same, newest_first


def find_cause(finding: Finding, stored: Mapping[str, Finding]) -> Finding | None:
    """Which of the `stored`, by id, has this finding's cause. One that shares an id goes first."""
    alike = (stored[id] for id in sorted(stored) if _one_cause(stored[id], finding))
    return find_same(finding.ids, stored) or next(alike, None)


def _one_cause(one: Finding, other: Finding) -> bool:
    if one.baseline != other.baseline or "driver" in (one.culprit, other.culprit):
        return False
    pairs = list(product((one, *one.other_examples), (other, *other.other_examples)))
    return any(_alike(*pair) for pair in pairs) and not any(_fixed_apart(*pair) for pair in pairs)


def _fixed_apart(*pair: Finding) -> bool:
    """A version that has mended one and still shows the other proves that they need different fixes."""
    return any(
        version in left.affected and any(age(bad) < age(version) for bad in mended.affected)
        for mended, left in permutations(pair)
        for version in set(mended.clean) - set(mended.masked)
    )


def _alike(one: Finding, other: Finding) -> bool:
    ours, theirs = one.trigger or Trigger(), other.trigger or Trigger()
    if {ours.root, *one.ids}.intersection({theirs.root, *other.ids}) - {""}:
        return True
    if not (one.trigger and other.trigger) or ours.root or theirs.root:
        return False
    if _one_repair(one, other):
        return _dialect(ours) == _dialect(theirs)
    if not (_is_outcome(one) and _is_outcome(other)):
        # The validator goes on past an error, so each rule that is broken is a fault of its own.
        return False
    if _place(one) and _place(one) == _place(other):
        return bool(ours.condition) and ours.condition == theirs.condition
    if _is_same_code(one, other):
        return _explains(one, other) or _explains(other, one)
    # A template serves many ops. A fault for any type, or for some values only, lies in what one op gives it.
    is_same_template = _template(one) == _template(other) != "" and _dialect(ours) == _dialect(theirs)
    is_of_types = (
        bool(ours.condition) and ours.condition == theirs.condition and not ours.inputs + theirs.inputs
    )
    return is_same_template and is_of_types and _one_symptom(one, other)


def _explains(one: Finding, other: Finding) -> bool:
    """Of one pattern. If it mishandles a kind of operand, some of those operands may stop the compiler."""
    ours, theirs = one.trigger or Trigger(), other.trigger or Trigger()
    if other.kind in HALTS:
        return bool(ours.condition) and set(ours.condition) <= set(theirs.condition)
    # Reduction may fail to widen a condition, as when it cannot drop the lane that goes wrong.
    is_wider = set(ours.condition) < set(theirs.condition) and _explanation(one) == _explanation(other) != ""
    is_met = is_wider or ours.condition == theirs.condition
    return _one_symptom(one, other) and is_met and ours.inputs == theirs.inputs


def _explanation(finding: Finding) -> str:
    found = departure_of(finding.failure)
    return found.explanation if found and found.hypothesis else ""


def _one_symptom(one: Finding, other: Finding) -> bool:
    """Wrong results have no key, but they may go wrong in different ways."""
    ways = {found.hypothesis for each in (one, other) if (found := departure_of(each.failure))} - {""}
    return (one.kind, one.key) == (other.kind, other.key) and len(ways) < 2


def _is_outcome(finding: Finding) -> bool:
    """A case halts, or else it runs. One fault can do the one on some cases, and the other on others."""
    return finding.kind in (*HALTS, "wrong-result")


def _one_repair(one: Finding, other: Finding) -> bool:
    is_same_error = (one.property, one.key) == ("valid-binary", other.key) and other.property == one.property
    return is_same_error and repairs.has_repair(one.failure.message) and _pass(one) == _pass(other)


def _is_same_code(one: Finding, other: Finding) -> bool:
    """One pattern. Where neither has one, or one's build may name none, one op in one pass."""
    is_one_build = one.tools.get("mlir") == other.tools.get("mlir")
    if (_pattern(one) and _pattern(other)) or (is_one_build and _pattern(one) + _pattern(other)):
        return _pattern(one) == _pattern(other)
    ours, theirs = (finding.trigger.op if finding.trigger else "" for finding in (one, other))
    return ours == theirs != "" and _pass(one) == _pass(other)


def _pattern(finding: Finding) -> str:
    return finding.where.patterns[0] if finding.where and finding.where.patterns else ""


def _template(finding: Finding) -> str:
    return _pattern(finding).partition("<")[0]


def _pass(finding: Finding) -> str:
    return finding.where.pass_ if finding.where else ""


def _dialect(trigger: Trigger) -> str:
    return trigger.op.partition(".")[0]


def _place(finding: Finding) -> str | None:
    return crashes.place(finding.failure.evidence.get("frames", ())) if finding.kind == "crash" else None


def of_examples(examples: Sequence[Finding]) -> Finding:
    """The first, with the others as its further examples."""
    first, *others = examples
    return replace(first.filed_as(first.id, *others), other_examples=tuple(others)) if others else first


def gathered(first: Finding, other: Finding) -> Finding:
    """One finding with every example of both, under the first's id."""
    held = [(one.id, one.case) for one in first.examples]
    new = [one for one in other.examples if (one.id, one.case) not in held]
    affected, clean = (
        {*first.affected, *other.affected},
        tuple(one for one in first.clean if one in other.clean),
    )
    return replace(
        of_examples([*first.examples, *new]).filed_as(first.id, other),
        count=first.count + other.count * bool(new),
        known=first.known or other.known,
        first_seen=min(first.first_seen, other.first_seen),
        affected=tuple(sorted(affected, key=age)),
        clean=clean,
        masked=tuple(one for one in clean if one in first.masked + other.masked),
        untried=tuple(one for one in dict(other.untried + first.untried).items() if one[0] not in affected),
    )


def joined(earlier: Finding, later: Finding, *, prefer_later: bool = False) -> Finding:
    """One finding from two of the same cause, under the earlier's id and with its count.

    Of two examples of one symptom it keeps the simpler, unless the later is to be preferred.
    """
    if earlier.failure.is_shared != later.failure.is_shared and not prefer_later:
        # What the baseline shares must not explain the failures of a regression with the same id.
        new = min(earlier, later, key=newest_first)
        return replace(new, id=earlier.id, count=earlier.count)
    examples = list(earlier.examples)
    for example in later.examples:
        for at, held in enumerate(examples):
            if held.property == example.property and not set(held.ids).isdisjoint(example.ids):
                kept = example if prefer_later else min(held, example, key=_complexity)
                bisected = example if example.affected or example.clean else held
                examples[at] = kept.filed_as(held.id, held, example).with_releases_of(bisected)
                break
        else:
            examples.append(example)
    return replace(
        of_examples(examples),
        count=earlier.count,
        known=earlier.known or later.known,
        first_seen=min(earlier.first_seen, later.first_seen),
    )


def _complexity(finding: Finding) -> tuple[int, int, int, str]:
    """Blame goes before length: whatever reduction left in it may mislead a reader."""
    source = finding.recipe.source
    return newest_first(finding), len(finding.blame), len(source), source


def leading_first(finding: Finding) -> tuple[bool, int, str]:
    """Of findings with one cause: that which the others follow from, else the gravest."""
    return bool(finding.trigger and finding.trigger.root), KINDS.index(finding.kind), finding.id


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """In groups that have one cause. The first of a group is the first of them that was given."""
    leaders: dict[str, Finding] = {}
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        leader = find_cause(finding, leaders)
        id = (leader or finding).id
        leaders[id] = gathered(leader, finding) if leader else finding
        groups.setdefault(id, []).append(finding)
    return list(groups.values())
