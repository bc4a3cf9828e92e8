"""What speed.py compares a campaign with: the bare tools on ready-made cases, and the usual way."""

import subprocess
import time
from collections import defaultdict
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from spvcheck import families
from spvcheck.compilers import embedding, shell
from spvcheck.compilers.batching import Limits
from spvcheck.compilers.mlir_opt import MlirOpt, require_translate
from spvcheck.compilers.recipe import Optimize, Recipe, Serialize, Trace
from spvcheck.families.kernels import pipelines
from spvcheck.families.types import probe
from spvcheck.ir.case import TypeCase
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.runtimes.vulkan.jobs import DriverError, Job, UnsupportedError
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.targets import options, targets
from spvcheck.strategies.types import types
from spvcheck.tools import validator
from spvcheck.triage.family import DrawConfig

READY_TYPES = 24_000
READY_KERNEL_BATCHES = 4


@dataclass
class Ready:
    """Everything that the tools are given for some cases, so that nothing is left to do between them."""

    cases: int = 0
    chunks: dict[tuple[str, ...], list[str]] = field(default_factory=lambda: defaultdict(list))
    """By command."""
    binaries: list[tuple[bytes, list[str]]] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)

    def add(self, recipe: Recipe, trace: Trace, subject: MlirOpt) -> None:
        for step, text in zip(recipe.steps, (recipe.source, *trace.outputs), strict=False):
            if isinstance(step, Serialize):
                flags = shell.command(step, subject.release)[1:]
                self.chunks[require_translate(subject.tools), *flags].append(str(text))
            elif isinstance(step, Optimize):
                # The bare tool gets the benefit of one start for all pipelines too.
                whole = embedding.embed(step, str(text)) if subject.release.embedded_pipelines else None
                flags = (embedding.STEP if whole else step).arguments
                self.chunks[subject.tools.opt, *flags, "--mlir-disable-threading"].append(whole or str(text))

    def feed(self, toolchain: Toolchain) -> None:
        for command, chunks in self.chunks.items():
            text = "\n// -----\n".join(chunks).encode()
            ended = subprocess.run([*command, "--split-input-file"], input=text, capture_output=True)
            if ended.returncode not in (0, 1) or not ended.stdout:
                raise SystemExit(f"{command[0]} did not finish its batch: status {ended.returncode}")
        for binary, flags in self.binaries:
            toolchain.validator.first_error(binary, flags)
        for job in self.jobs:
            with suppress(UnsupportedError, DriverError):
                toolchain.runner.run(job)


def ready_types(toolchain: Toolchain) -> Ready:
    """Full modules that convert. The campaign also has types that need a module each, which cost more."""
    cases = families.load("types").draw(DrawConfig(1, 0, READY_TYPES, toolchain.release))
    packs = [[cases[number] for number in pack] for pack in probe.pack(cases) if len(pack) > 1]
    recipes = [probe.recipe(pack, toolchain.mlir.release) for pack in packs]
    ready = Ready()
    for pack, recipe, trace in zip(packs, recipes, toolchain.mlir.run(recipes), strict=True):
        if not trace.halt:
            ready.cases += len(pack)
            ready.add(recipe, trace, toolchain.mlir)
    return ready


def ready_kernels(toolchain: Toolchain) -> Ready:
    """Each binary is validated once. A crash would end its batch, so such kernels are left out.

    Those that give invalid IR may crash in another run. They count, but the tools are spared them.
    """
    family, ready, sound = families.load("kernels"), Ready(), []
    configs = (
        DrawConfig(number, number, family.batch_size, toolchain.release)
        for number in range(READY_KERNEL_BATCHES)
    )
    cases = [case for config in configs for case in family.draw(config)]
    recipes = [family.recipe(case, toolchain.release) for case in cases]
    for case, recipe, trace in zip(cases, recipes, toolchain.mlir.run(recipes), strict=True):
        if not trace.halt or trace.halt.how not in ("crash", "hang"):
            sound.append(replace(case, prove=False))
            if not trace.halt or trace.halt.how != "invalid-ir":
                ready.add(recipe, trace, toolchain.mlir)
            if trace.binary:
                ready.binaries.append((trace.binary, validator.arguments(trace.binary, case.target)))

    def note(job: Job) -> None:
        ready.jobs.append(job)
        raise UnsupportedError("it is kept for later")

    with patch.object(toolchain.runner, "run", note):
        family.examine(sound, toolchain)
    ready.cases = len(sound)
    return ready


def bare_rate(family: str, setup: Setup, jobs: int) -> float:
    """Each worker feeds the same cases to tools of its own. Its Vulkan device is open before the start."""
    with ExitStack() as stack, ThreadPoolExecutor(jobs) as pool:
        benches = [stack.enter_context(Toolchain(setup)) for _ in range(jobs)]
        ready = (ready_types if family == "types" else ready_kernels)(benches[0])
        for toolchain in benches:
            Ready(binaries=ready.binaries[:1], jobs=ready.jobs[:1]).feed(toolchain)
        started = time.monotonic()
        list(pool.map(ready.feed, benches))
        return jobs * ready.cases / (time.monotonic() - started)


def usual_rate(family: str, setup: Setup, jobs: int, seconds: float) -> float:
    """A Hypothesis test that starts the tools for each example. It is credited with perfect scaling."""
    assert setup.mlir
    assert setup.release
    release, tools = setup.release, setup.mlir
    strategy: st.SearchStrategy[Any] = kernels(without=pipelines.lacking(release))
    if family == "types":
        strategy = st.builds(TypeCase, types(), targets(), options())
    examine, distinct = families.load(family).examine, set[Hashable]()
    started = time.monotonic()

    class TimeIsUp(BaseException):
        pass

    @seed(1)
    @settings(
        max_examples=10**6,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def test(case: Any) -> None:
        if time.monotonic() - started > seconds:
            raise TimeIsUp
        with (
            Toolchain(setup) as toolchain,
            patch("spvcheck.tools.validator_server.library_of", lambda _: None),
        ):
            toolchain.compiler = MlirOpt(tools, release, Limits())
            examine([case], toolchain)
        distinct.add(case)

    with suppress(TimeIsUp):
        test()
    return jobs * len(distinct) / (time.monotonic() - started)
