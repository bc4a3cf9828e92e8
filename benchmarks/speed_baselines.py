"""What speed.py compares a campaign with: the bare tools on the very same cases, and the usual way."""

import ctypes
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Any
from unittest.mock import patch

import psutil
from footprint import cpu_seconds
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from spvcheck import families
from spvcheck.campaign.tasks import Batch
from spvcheck.compilers import embedding, shell
from spvcheck.compilers.batching import Limits
from spvcheck.compilers.mlir_opt import MlirOpt, require_translate
from spvcheck.compilers.recipe import Optimize, Recipe, Serialize, Trace
from spvcheck.families.kernels import pipelines
from spvcheck.ir.case import TypeCase
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.oracles.verdict import Result
from spvcheck.runtimes.driver_process import DriverProcess, Trials
from spvcheck.runtimes.vulkan.jobs import DriverError
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.targets import options, targets
from spvcheck.strategies.types import types
from spvcheck.triage.attribution import Outcome, Triage
from spvcheck.triage.family import Family

SET_CHILD_SUBREAPER = 36
CHUNKS_IN_A_RUN = 200
"""About the quickest: mlir-opt's time for a chunk grows with the length of its input."""


def spent() -> float:
    """The CPU time of this process and of all that it has started. It adopts a replaced worker's children."""
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ours = os.times()
    started = psutil.Process().children(recursive=True)
    return ours.user + ours.system + ours.children_user + ours.children_system + cpu_seconds(started)


def cases_of(batch: Batch, toolchain: Toolchain) -> list[Any]:
    """In the order in which it tests them."""
    drawn: list[Any] = []

    def note(_: Triage[Any], cases: Sequence[Any]) -> list[Outcome[Any]]:
        drawn.extend(cases)
        return [Outcome(case, Result()) for case in cases]

    with patch.object(Triage, "examine", note):
        batch.run(toolchain, lambda event: None)
    return drawn


@dataclass
class Ready:
    """The least that the tools must be given for some cases, so that nothing is left to do between them.

    Each case is compiled, validated and run at most once. The tools are spared whatever crashes them, or
    may: a crash would end their one run. Such cases count all the same.
    """

    cases: int = 0
    chunks: dict[tuple[str, ...], list[str]] = field(default_factory=lambda: defaultdict(list))
    """By command."""
    binaries: list[tuple[bytes, Sequence[str]]] = field(default_factory=list)
    jobs: list[tuple[DriverProcess, object]] = field(default_factory=list)
    """For Vulkan and for OpenCL."""

    def add(self, family: Family[Any], cases: Sequence[Any], toolchain: Toolchain) -> None:
        """Judges them, and notes what the tools are given."""
        subject, validator = toolchain.mlir, toolchain.validator
        compile_, ask, validate, run = subject.run, family.ask, validator.first_error, DriverProcess.run
        binaries: list[tuple[bytes, Sequence[str]]] = []
        jobs: list[tuple[DriverProcess, object]] = []

        def compiling(recipes: Sequence[Recipe]) -> list[Trace]:
            for recipe, trace in zip(recipes, traces := compile_(recipes), strict=True):
                if not trace.halt or trace.halt.how == "rejected":
                    self._add_steps(recipe, trace, subject)
            return traces

        def validating(binary: bytes, flags: Sequence[str]) -> Any:
            binaries.append((binary, flags))
            return validate(binary, flags)

        def running(process: DriverProcess, job: object) -> Trials:
            final = run(process, job)
            jobs.append((process, job))
            return final

        def asking(context: Context[Any]) -> Result:
            result = ask(context)
            self.binaries += binaries[:1]
            self.jobs += jobs[-1:]  # The first may be a probe of the device.
            binaries.clear()
            jobs.clear()
            return result

        with (
            patch.object(subject, "run", compiling),
            patch.object(family, "ask", asking),
            patch.object(validator, "first_error", validating),
            patch.object(DriverProcess, "run", running),
        ):
            family.examine(cases, toolchain)
        self.cases += len(cases)

    def _add_steps(self, recipe: Recipe, trace: Trace, subject: MlirOpt) -> None:
        for step, text in zip(recipe.steps, (recipe.source, *trace.outputs), strict=False):
            if isinstance(step, Serialize):
                flags = shell.command(step, subject.release)[1:]
                self.chunks[require_translate(subject.tools), *flags].append(str(text))
            elif isinstance(step, Optimize):
                # The bare tool gets the benefit of one start for all pipelines too.
                whole = embedding.embed(step, str(text)) if subject.release.embedded_pipelines else None
                flags = (embedding.STEP if whole else step).arguments
                self.chunks[subject.tools.opt, *flags, "--mlir-disable-threading"].append(whole or str(text))

    def rate(self, toolchain: Toolchain) -> float:
        """Cases in a second of CPU time. Each device is open before the start."""
        for process, job in dict(self.jobs).items():
            process.run(job)
        started = spent()
        runs = (
            (command, chunks[at : at + CHUNKS_IN_A_RUN])
            for command, chunks in self.chunks.items()
            for at in range(0, len(chunks), CHUNKS_IN_A_RUN)
        )
        for command, chunks in runs:
            text = "\n// -----\n".join(chunks).encode()
            ended = subprocess.run(
                [*command, "--split-input-file"],
                input=text,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            if ended.returncode not in (0, 1):
                raise SystemExit(f"{command[0]} did not finish its batch: status {ended.returncode}")
        for binary, flags in self.binaries:
            toolchain.validator.first_error(binary, flags)
        for process, job in self.jobs:
            with suppress(DriverError):  # An invalid binary may crash a driver only now and then.
                process.run(job)
        return self.cases / (spent() - started)


def usual_rate(family: str, setup: Setup, seconds: float) -> float:
    """A Hypothesis test that starts the tools for each example. Cases in a second of CPU time."""
    assert setup.mlir
    assert setup.release
    release, tools = setup.release, setup.mlir
    strategy: st.SearchStrategy[Any] = kernels(without=pipelines.lacking(release))
    if family == "types":
        strategy = st.builds(TypeCase, types(), targets(), options())
    examine, distinct = families.load(family).examine, set[Hashable]()
    started, spent_before = time.monotonic(), spent()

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
            patch("spvcheck.tools.fork_server.PLAIN_STARTS", inf),
        ):
            toolchain.compiler = MlirOpt(tools, release, Limits())
            examine([case], toolchain)
        distinct.add(case)

    with suppress(TimeIsUp):
        test()
    return len(distinct) / (spent() - spent_before)
