"""What makes a campaign the same campaign when it is resumed."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from spvcheck import families
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.case import Json
from spvcheck.ir.parser import parse_target
from spvcheck.ir.target import Target
from spvcheck.oracles.toolchain import Setup
from spvcheck.records import Count
from spvcheck.triage.family import NO_AIM, Aim

_UNCOMPARED = ("mlir_opt", "baseline_opt", "opencl_device")
"""Entries of `Setup.versions()` that may differ within a campaign: paths, and a tool that is optional."""


@dataclass(frozen=True)
class Shard:
    index: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def share(self, cases: int) -> int:
        return (cases + self.count - self.index) // self.count


@dataclass(frozen=True)
class StoredSettings:
    seed: Count
    shard: Count
    shards: Count
    families: tuple[str, ...]
    tools: Json
    target: str | None = None
    emulate: bool | None = None
    prove: bool | None = None
    ops: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    """A field that is None or empty is taken from the resumed campaign, or else has its default."""

    seed: int | None = None
    shard: Shard | None = None
    target: Target | None = None
    emulate: bool | None = None
    families: tuple[str, ...] = ()
    prove: bool | None = None
    aim: Aim = NO_AIM

    def started(self) -> "Settings":
        seed = secrets.randbelow(2**32) if self.seed is None else self.seed
        return replace(self, seed=seed, shard=self.shard or Shard())

    def resumed(self, stored: StoredSettings, folder: Path) -> "Settings":
        target = parse_target(stored.target) if stored.target else None
        shard, names = Shard(stored.shard, stored.shards), self.families or stored.families
        aim = Aim(stored.ops, stored.passes)
        earlier = Settings(stored.seed, shard, target, stored.emulate, names, stored.prove, aim)
        for name in ("ops", "passes"):
            if (given := getattr(self.aim, name)) and given != (kept := getattr(aim, name)):
                how = f"with other --{name}" if kept else f"without --{name}"
                raise InputError(f"{folder} was started {how}. Leave --{name} out, or give another --out.")
        for name in ("seed", "shard", "target", "emulate", "prove"):
            given, kept = getattr(self, name), getattr(earlier, name)
            if given is not None and given != kept:
                option = f"--no-{name}" if name in ("emulate", "prove") else f"--{name}"
                how = f"without {option}" if kept is None else f"with {option} {kept}"
                raise InputError(f"{folder} was started {how}. Leave {option} out, or give another --out.")
        return earlier

    def stored(self, tools: Json) -> StoredSettings:
        shard, target = self.shard or Shard(), str(self.target) if self.target else None
        return StoredSettings(
            self.seed or 0,
            shard.index,
            shard.count,
            self.families,
            tools,
            target,
            self.emulate,
            self.prove,
            self.aim.ops,
            self.aim.passes,
        )


def batch_sizes(settings: Settings, setup: Setup) -> tuple[dict[str, int], list[str]]:
    """The batch size of each family that will be tested, and a note for each that is left out."""
    asked, release = settings.families, setup.release
    subject = f"MLIR {release.major}" if release else "the reference"
    sizes, notes = {}, []
    for name in (*families.NAMES, *families.OF_IREE):
        if asked and name not in asked:
            continue
        if name in families.OF_IREE and not setup.iree:
            if asked:
                raise InputError(f"--family {name} needs --subject iree: only IREE compiles such programs")
            continue
        family = families.load(name)
        if not family.supports(release):
            why = f"cannot be tested on {subject}"
        elif setup.baseline and not family.supports(setup.baseline.release):
            why = "cannot be tested on the baseline"
        elif not (why := family.why_not(settings.aim, release, setup.mlir)):
            sizes[name] = family.batch_size
            continue
        if asked:
            raise InputError(f"--family {name}: {name} {why}")
        notes.append(f"Left out: {name} {why}.")
    if not sizes and settings.aim != NO_AIM:
        raise InputError(f"nothing is left to test. {' '.join(notes)}")
    if not sizes:
        raise ToolError(f"no family can be tested on {subject}")
    return sizes, notes


def tool_differences(ours: Json, theirs: Json) -> str:
    """Empty where two `Setup.versions()` name the same tools."""
    return "; ".join(
        f"{name} is {theirs.get(name, 'absent')}, not {ours.get(name, 'absent')}"
        for name in sorted(ours.keys() | theirs.keys())
        if name not in _UNCOMPARED and ours.get(name) != theirs.get(name)
    )
