"""Handing the user's `--inputs` and `--groups` to the functions that they are for."""

from collections.abc import Sequence
from dataclasses import replace

from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files import given_passes, wrapping
from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.units import Unit
from spvcheck.ir.kernel import Launch
from spvcheck.semantics.invocations import MOST_INVOCATIONS
from spvcheck.userfiles.faults import Request


class MisfitError(InputError):
    """No function takes the user's inputs or grid."""


def supplied(units: Sequence[Unit], request: Request, release: Release) -> list[Unit]:
    """The grid goes to each kernel, and the inputs to each function that they fit. Some must take them."""
    if request.groups and not any(is_kernel(unit.op) for unit in units):
        raise MisfitError("--groups: there is no gpu.func kernel to launch")
    found, misfits = [], []
    for unit in units:
        if request.groups and is_kernel(unit.op):
            _check_launch(unit, Launch(unit.workgroup, request.groups))
            unit = replace(unit, groups=request.groups)
        if request.inputs and unit.op.is_function and unit.op.dialect in ("func", "gpu"):
            types, width = wrapping.argument_types(unit, release), given_passes.index_width(request.steps)
            try:
                unit = replace(unit, inputs=request.inputs.fitted(unit.name, types, width))
            except InputError as error:
                misfits.append((len(types) != len(request.inputs.arrays), str(error)))
        found.append(unit)
    if request.inputs and not any(unit.inputs for unit in found):
        nothing = (True, f"{request.inputs.path}: there is no kernel or function that takes arguments")
        raise MisfitError(min(misfits, key=lambda misfit: misfit[0], default=nothing)[1])
    return found


def _check_launch(unit: Unit, launch: Launch) -> None:
    if launch.invocations > MOST_INVOCATIONS:
        raise InputError(
            f"--groups: {unit.name} would have {launch.invocations} invocations, "
            f"and the limit is {MOST_INVOCATIONS}"
        )
