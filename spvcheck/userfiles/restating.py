"""A reduced file as a case of a family that campaigns draw, so that its fault has one id for both.

Whatever kept the whole file from being restated, such as a call of a declared function, has mostly gone.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spvcheck import families
from spvcheck.compilers.releases import Release
from spvcheck.families.files import runline, wrapping
from spvcheck.families.files.file_case import FileCase, is_spirv_module
from spvcheck.families.files.units import Unit, units
from spvcheck.ir.parser import parse_target
from spvcheck.ir.printer import stored_text
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import UPDATE_VCE, ModuleCase
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.reducer import same_fault
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.userfiles.faults import Fault, examine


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
    passes = tuple(name for name, _ in runline.passes(case.steps))
    triple = None if UPDATE_VCE in passes else unit.op.get("vce_triple")
    with suppress(ValueError, LookupError):
        module = read_generic(release.unspell(stored_text(unit.op)))
        kept = [pair for pair in (*module.properties, *module.attributes) if pair[0].endswith("_model")]
        module = replace(module, properties=tuple(kept), attributes=())
        if target := parse_target(triple) if triple else unit.target:
            yield ModuleCase(module, target, passes)
