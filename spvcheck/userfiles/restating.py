"""A reduced file as a case of a family that campaigns draw, so that its fault has one id for both.

Whatever kept the whole file from being restated, such as a call of a declared function, has mostly gone.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from spvcheck import families
from spvcheck.compilers.releases import Release
from spvcheck.families.files import runline, wrapping
from spvcheck.families.files.file_case import FileCase
from spvcheck.families.files.units import Unit, units
from spvcheck.ir.spirv_module import is_spirv_module
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.reducer import same_fault
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.userfiles.faults import Fault, examine
from spvcheck.userfiles.written_modules import as_case


def restated(case: FileCase, failure: Failure, toolchain: Toolchain) -> Fault | None:
    """None unless a restatement fails just as the file does."""
    release = toolchain.mlir.release
    for unit in units(case.module, release):
        name, restate = ("modules", _modules) if is_spirv_module(unit.op) else ("kernels", _kernels)
        family = families.load(name)
        if family.supports(release):
            for other, result in examine(family, restate(unit, case, release), toolchain).items():
                for alike in same_fault(failure, result):
                    return Fault(family, other, alike)
    return None


def _kernels(unit: Unit, case: FileCase, release: Release) -> Iterator[Any]:
    """Through the usual passes, and through the file's own."""
    for steps in ((), case.steps):
        with suppress(UnmodelledError):
            yield wrapping.wrap(unit, release, steps).kernel


def _modules(unit: Unit, case: FileCase, release: Release) -> Iterator[Any]:
    return as_case(unit, tuple(name for name, _ in runline.passes(case.steps)), release)
